name: tdd
initial_state: WORK
context_keys: [test_file, coverage]
states:
  WORK:
    prompt: Make {{context.test_file}} pass.
    transitions:
      PASSED: {target: DONE, guard: payload.coverage >= 80}
      GAVE_UP: FAILED
  DONE:
  FAILED:
