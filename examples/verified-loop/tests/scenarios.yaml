- name: red, green, refactor
  steps:
    - {changed_files: tests/test_cart.py, signal: FILE_CHOSEN, payload: {test_file: tests/test_cart.py}, expect: RED}
    - signal: TEST_RAN
      observed: &red {exit_code: 1, tests: 1, failures: 1, errors: 0, skipped: 0, passed: 0}
      expect: GREEN
    - signal: TEST_RAN
      observed: &green {exit_code: 0, tests: 1, failures: 0, errors: 0, skipped: 0, passed: 1}
      expect: REFACTOR
    - {signal: TEST_RAN, observed: *green, expect: DONE}

- name: a claim does not count
  steps:
    - {changed_files: tests/test_cart.py, signal: FILE_CHOSEN, payload: {test_file: tests/test_cart.py}}
    - {signal: TEST_RAN, observed: *red}
    - signal: TEST_RAN
      payload: {exit_code: 0, passed: 1}
      observed: *red
      expect: {refused: got 1, state: GREEN}
    - {signal: REWRITE_TEST, expect: RED}
