- name: the second fix works
  steps:
    - &reproduce
      changed_files: tests/test_cart.py
      signal: REPRODUCED
      payload: {test_file: tests/test_cart.py}
      observed: {exit_code: 1}
      expect: DIAGNOSE
    - &diagnose {signal: CAUSE_FOUND, payload: {hypothesis: The total is rounded twice}, expect: FIX}
    - &fail {signal: FIX_APPLIED, observed: {exit_code: 1}, expect: {state: DIAGNOSE, prompt: rounded twice}}
    - *diagnose
    - {signal: FIX_APPLIED, observed: {exit_code: 0}, expect: DONE}

- name: three failed fixes end the run
  steps:
    - *reproduce
    - *diagnose
    - *fail
    - *diagnose
    - *fail
    - *diagnose
    - {signal: FIX_APPLIED, observed: {exit_code: 1}, expect: {state: ESCALATED, context: {failed_fixes: 3}}}

- name: a bug that no test shows cannot be fixed
  steps:
    - {signal: REPRODUCED, payload: {test_file: tests/test_cart.py}, observed: {exit_code: 0}, expect: {refused: true}}
    - {signal: GAVE_UP, expect: ESCALATED}
