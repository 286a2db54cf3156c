- name: every task is tested, implemented and reviewed
  steps:
    - &plan
      signal: PLANNED
      payload:
        tasks:
          - {title: Sum the prices, test_file: tests/test_total.py}
          - {title: Apply a discount, test_file: tests/test_discount.py}
      expect: {state: TASKS.TASK.TEST, prompt: Sum the prices}
    - &test {changed_files: tests/test_total.py, signal: TEST_WRITTEN, observed: {exit_code: 1}, expect: TASKS.TASK.IMPLEMENT}
    - &implement {signal: IMPLEMENTED, observed: {exit_code: 0}, expect: TASKS.TASK.REVIEW}
    - signal: REVIEW_PASSED
      payload: {summary: It does what the task asks}
      observed: {exit_code: 0}
      expect: {state: TASKS.TASK.TEST, prompt: Apply a discount}
    - &second_test {changed_files: tests/test_discount.py, signal: TEST_WRITTEN, observed: {exit_code: 1}}
    - {signal: TEST_IS_WRONG, expect: TASKS.TASK.TEST}
    - *second_test
    - *implement
    - {signal: REVIEW_PASSED, payload: {summary: No findings}, observed: {exit_code: 0}, expect: DONE}

- name: three rejections of one task end the run
  steps:
    - *plan
    - *test
    - *implement
    - &reject
      signal: CHANGES_REQUESTED
      payload: {findings: An empty cart crashes}
      expect: {state: TASKS.TASK.IMPLEMENT, prompt: An empty cart crashes}
    - *implement
    - *reject
    - *implement
    - {signal: CHANGES_REQUESTED, payload: {findings: It still crashes}, expect: ESCALATED}

- name: a plan needs a task
  steps:
    - {signal: PLANNED, payload: {tasks: []}, expect: {refused: at least one task}}
    - {signal: GAVE_UP, expect: ESCALATED}
