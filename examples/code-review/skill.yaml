schema_version: "2.1.0"
name: code-review
version: 1.0.0
description: Review a change for correctness and tests, and report findings that cite their lines.
initial_state: SCOPE
context_keys: [files, findings, stage]
default_context:
  files: []
  findings: []

states:
  SCOPE:
    description: List what changed
    tools: [view_file, "run_command(git *)"]
    transitions:
      SCOPED:
        target: REVIEW
        guard: payload.files.length > 0
        payload_contract:
          fields:
            files: {type: array}
          refusal_hint: List the paths from `git diff --name-only`.

  REVIEW:
    description: Read the change; its transitions apply in every substate
    initial_substate: CORRECTNESS
    tools: [view_file]
    on_enter:
      - set_context: {stage: reviewing}
    on_exit:
      - set_context: {stage: reviewed}
    transitions:
      CHANGE_UPDATED: SCOPE
      ABANDON:
        target: CANCELLED
        guard: typeof payload.reason === "string" && payload.reason.trim().length > 0
    substates:
      CORRECTNESS:
        model: reasoning
        context_scope: [files]
        transitions:
          READ:
            target: TESTS
            guard: >-
              Array.isArray(payload.findings)
              && payload.findings.every(f => f?.file && Number.isInteger(f.line) && f.problem)
            guard_message: Give each finding a file, a line and the problem.
      TESTS:
        tools: [run_command]
        transitions:
          TEST_RAN:
            - target: APPROVED
              guard: payload.exit_code === 0 && context.findings.length === 0
            - target: CHANGES_REQUESTED

  APPROVED: {outcome: success}
  CHANGES_REQUESTED: {outcome: failure}
  CANCELLED: {}

deliverable_projections:
  - template: templates/report.md.hbs
    output: .docs/code-review/report.md
