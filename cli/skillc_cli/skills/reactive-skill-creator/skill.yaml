schema_version: "2.1.0"
name: reactive-skill-creator
version: 1.0.0
description: >-
  Design and write a new reactive skill (a skill.yaml statechart with prompts, guards and
  deliverables) by interviewing the user, or by importing a prose skill. Use when asked to create,
  author or import a skill, or to turn a workflow into one.
initial_state: INTERVIEW
strict_execution: true
context_keys:
  [request, skill_name, objective, inputs, phases, moves, rollbacks, deliverables, folder, suggestions]

invariants:
  - {reach: DONE, only_after: [CONFIRM, BUILD.WRITE, BUILD.TEST, BUILD.RECHECK]}
  - {reach: IMPORTED, only_after: [IMPORT.REVIEW, IMPORT.VERIFY, IMPORT.RETEST, IMPORT.COMPARE]}

states:
  INTERVIEW:
    description: Five questions that settle the design
    initial_substate: IDENTITY
    tools: [view_file]
    transitions:
      START_OVER: INTERVIEW.IDENTITY
      CANCEL: CANCELLED
    substates:
      IDENTITY:
        description: The single objective, and what a run starts with
        transitions:
          IDENTITY_AGREED:
            target: PHASES
            payload_contract:
              fields:
                skill_name: {type: string}
                objective: {type: string}
                inputs: {type: array}
            guard: >-
              /^[a-z0-9]+(-[a-z0-9]+)*$/.test(payload.skill_name)
              && payload.skill_name.length <= 64 && payload.objective.trim().length > 0
              && payload.inputs.every(name => typeof name === "string")
            guard_message: >-
              Give a name of lower-case words joined by hyphens, an objective, and the inputs' names.
          IMPORT_REQUESTED: IMPORT

      PHASES:
        description: The phases of the work, in order
        transitions:
          PHASES_AGREED:
            target: SIGNALS
            payload_contract:
              fields:
                phases: {type: array}
            guard: >-
              payload.phases.length >= 2
              && payload.phases.every(p => typeof p?.name === "string" && p.name && p.purpose)
            guard_message: Give at least one phase and an end, each with a name and a purpose.

      SIGNALS:
        description: The signals that make progress, and the facts that they need
        transitions:
          SIGNALS_AGREED:
            target: FAILURES
            payload_contract:
              fields:
                moves: {type: array}
            guard: >-
              payload.moves.length > 0 && payload.moves.every(m => m?.signal
              && context.phases.some(p => p.name === m.from)
              && context.phases.some(p => p.name === m.to))
            guard_message: Give each move a signal, and a from and a to that are agreed phases.

      FAILURES:
        description: Where the work returns when something fails
        transitions:
          FAILURES_AGREED:
            target: DELIVERABLES
            payload_contract:
              fields:
                rollbacks: {type: array}
            guard: >-
              payload.rollbacks.every(m => m?.signal
              && context.phases.some(p => p.name === m.from)
              && context.phases.some(p => p.name === m.to))
            guard_message: Give each rollback a signal, and a from and a to that are agreed phases.

      DELIVERABLES:
        description: The reports that a run writes
        transitions:
          DELIVERABLES_AGREED:
            target: CONFIRM
            payload_contract:
              fields:
                deliverables: {type: array}
            guard: payload.deliverables.every(d => typeof d?.output === "string" && d.content)
            guard_message: Give each deliverable an output path and its content.

  CONFIRM:
    description: The user accepts the design
    tools: [view_file]
    human_gate:
      type: approval
      prompt: Build the skill to this design?
      answers:
        Build it: {signal: USER_APPROVED}
        Revise it: {signal: USER_REJECTED}
        Cancel: {signal: CANCEL}
    transitions:
      USER_APPROVED: BUILD
      USER_REJECTED: INTERVIEW
      CANCEL: CANCELLED

  BUILD:
    description: Write the skill, until skillc has seen it pass
    initial_substate: SCAFFOLD
    tools: [view_file, "run_command(skillc *)"]
    transitions:
      REDESIGN: INTERVIEW
      CANCEL: CANCELLED
    substates:
      SCAFFOLD:
        description: Start from the skeleton
        transitions:
          SCAFFOLDED:
            target: WRITE
            guard: typeof payload.folder === "string" && payload.folder.trim().length > 0

      WRITE:
        description: The manifest, prompts, templates and scenarios
        tools: [write_to_file, replace_file_content, run_command]
        max_idle_turns: 10
        transitions:
          WRITTEN:
            target: TEST
            observe: &check
              command: [skillc, check, "{{context.folder}}", --strict]
            guard: payload.exit_code == 0 # skillc: ignore[guard-and-script]
            guard_message: Fix what the check reports.
            guardFunction: guards/follows_design.py

      TEST:
        description: Run the scenarios
        transitions:
          TESTED:
            target: RECHECK
            observe:
              command: [skillc, test, "{{context.folder}}"]
            guard: payload.exit_code == 0
            guard_message: Send FIX, and repair the skill or its scenarios.
          FIX: WRITE

      # Entered and left within TESTED, so both results are about the same files.
      RECHECK:
        description: Check again, in case the files changed
        on_enter:
          - emit_signal: CHECK_AGAIN
        transitions:
          CHECK_AGAIN:
            - target: DONE
              observe: *check
              guard: payload.exit_code == 0 # skillc: ignore[guard-and-script]
              guardFunction: guards/follows_design.py
            - target: WRITE

  IMPORT:
    description: Import a prose skill, and decide each suggestion with the user
    initial_substate: CONVERT
    tools: [view_file, "run_command(skillc *)"]
    transitions:
      CANCEL: CANCELLED
    substates:
      CONVERT:
        description: Run the importer
        transitions:
          CONVERTED:
            target: LIST
            guard: typeof payload.folder === "string" && payload.folder.trim().length > 0

      LIST:
        description: Pass on the importer's suggestions
        transitions:
          SUGGESTIONS_LISTED:
            target: REVIEW
            observe: &compare
              command: [skillc, import, --check, "{{context.folder}}"]
            payload_contract:
              fields:
                suggestions:
                  type: array
                  items:
                    type: object
                    fields: {state: {type: string}, line: {type: integer}, message: {type: string}}
            guard: payload.exit_code == 0
            guard_message: The directory must be one that skillc import created.

      REVIEW:
        for_each: {items: context.suggestions, as: suggestion}
        initial_substate: DECIDE
        on_done: IMPORT.VERIFY
        substates:
          DECIDE:
            description: The user decides one suggestion
            human_gate:
              type: approval
              prompt: Enforce this rule?
              answers:
                Enforce it: {signal: USER_APPROVED}
                Leave it: {signal: USER_REJECTED}
            transitions:
              USER_APPROVED: APPLY
              USER_REJECTED: DECIDED
          APPLY:
            description: Edit the manifest
            tools: [write_to_file, replace_file_content]
            max_idle_turns: 10
            transitions:
              APPLIED:
                target: DECIDED
                observe:
                  command: [skillc, check, "{{context.folder}}"]
                guard: payload.exit_code == 0
                guard_message: Fix what the check reports.
          DECIDED: {final: true}

      # VERIFIED passes through RETEST and COMPARE, so all three results are about the same files.
      VERIFY:
        description: Check and test the skill, and compare it with its source
        tools: [write_to_file, replace_file_content]
        max_idle_turns: 10
        transitions:
          VERIFIED:
            target: RETEST
            observe:
              command: [skillc, check, "{{context.folder}}"]
            guard: payload.exit_code == 0
            guard_message: Fix what the check reports.
      RETEST:
        prompt: The tests could not run. Send `RUN_TESTS`.
        on_enter:
          - emit_signal: RUN_TESTS
        transitions:
          RUN_TESTS:
            - target: COMPARE
              observe:
                command: [skillc, test, "{{context.folder}}"]
              guard: payload.exit_code == 0
            - target: VERIFY
      COMPARE:
        prompt: The comparison could not run. Send `COMPARE_TEXT`.
        on_enter:
          - emit_signal: COMPARE_TEXT
        transitions:
          COMPARE_TEXT:
            - target: IMPORTED
              observe: *compare
              guard: payload.exit_code == 0
            - target: VERIFY

  DONE:
    description: The skill passes check and test
  IMPORTED:
    description: The imported skill passes check and test, and has all of its text
    outcome: success
  CANCELLED:
    description: The user stopped the work

deliverable_projections:
  - template: templates/design.md.hbs
    output: .docs/reactive-skill-creator/design.md
