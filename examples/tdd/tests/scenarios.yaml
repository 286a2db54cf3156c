- name: red, green, refactor
  steps:
    - &red
      changed_files: tests/test_cart.py
      signal: TEST_WRITTEN
      payload: {test_file: tests/test_cart.py}
      observed: {exit_code: 1}
      expect: GREEN
    - &green {signal: CODE_WRITTEN, observed: {exit_code: 0}, expect: REFACTOR}
    - {signal: REFACTORED, observed: {exit_code: 0}, expect: DONE}

- name: the test has to fail first
  steps:
    - {signal: TEST_WRITTEN, payload: {test_file: tests/test_cart.py}, observed: {exit_code: 0}, expect: {refused: pass already}}
    - {signal: GAVE_UP, expect: ABORTED}

- name: a claimed result does not count
  steps:
    - *red
    - {signal: CODE_WRITTEN, payload: {exit_code: 0}, observed: {exit_code: 1}, expect: {refused: got 1}}
    - {signal: TEST_IS_WRONG, expect: RED}

- name: a refactoring must keep the tests passing
  steps:
    - *red
    - *green
    - {signal: REFACTORED, observed: {exit_code: 1}, expect: {refused: true, state: REFACTOR}}

- name: the test cannot be edited to make it pass
  steps:
    - *red
    - {changed_files: tests/test_cart.py, signal: CODE_WRITTEN, observed: {exit_code: 0}, expect: {refused: was changed}}
