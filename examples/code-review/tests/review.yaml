- name: a clean change is approved
  steps:
    - signal: SCOPED
      payload: {files: [cart.py]}
      expect: {state: CORRECTNESS, prompt: "- cart.py"}
    - signal: READ
      payload: {findings: []}
    - signal: TEST_RAN
      payload: {exit_code: 0}
      expect: {state: APPROVED, context: {stage: reviewed}}

- name: a finding needs its line, and holds the change back
  steps:
    - signal: SCOPED
      payload: {files: [cart.py]}
    - signal: READ
      payload:
        findings: [{file: cart.py, problem: The total ignores discounts}]
      expect: {refused: "payload.findings[].line"}
    - signal: READ
      payload:
        findings: [{file: cart.py, line: 12, problem: The total ignores discounts}]
    - signal: TEST_RAN
      payload: {exit_code: 0}
      expect: CHANGES_REQUESTED
