name: plan
description: Execute a plan one task at a time, with a failing test, an implementation and a review for each. Use for work that has several steps.
initial_state: PLAN
default_context:
  test_command: pytest -q
  finished_tests: []
  rejections: 0
  findings: ""
invariants:
  - always: context.rejections <= 2
  - {reach: DONE, only_after: [PLAN]}

states:
  PLAN:
    description: List the tasks
    prompt: |
      Read the user's plan, or write one. Split it into tasks that each add one behaviour, in the order in which
      they must be done. Put documentation and refactoring into the task that needs them. Change no code yet.

      Send PLANNED with `tasks`: a list of `{title, test_file}`, with a different test file for each task.
    read_only_files:
      - &sources "**/*.{py,js,jsx,mjs,cjs,ts,tsx,vue,svelte,go,rs,java,kt,scala,cs,rb,php,swift,c,h,cc,cpp,hpp,ex,dart,lua,sh,sql}"
      - &not_build_output "!**/{build,dist,out,target,obj,coverage,.next}"
    transitions:
      PLANNED:
        target: TASKS
        payload_contract:
          fields:
            tasks:
              type: array
              items:
                type: object
                fields:
                  title: {type: string, description: The behaviour that the task adds}
                  test_file: {type: string, description: The path of the file that will test it}
        guard: >-
          payload.tasks.length > 0
          && payload.tasks.every((task, index) => payload.tasks.findIndex(other => other.test_file === task.test_file) === index)
        guard_message: List at least one task, and give each its own test file.
        assign: {tasks: payload.tasks}
      GAVE_UP: &give_up {target: ESCALATED, allow_changes: true}

  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: TASK
    on_done: DONE
    transitions:
      GAVE_UP: *give_up
    substates:
      TASK:
        # TEST_IS_WRONG does not leave this state, so it cannot unlock the tests of finished tasks.
        read_only_files: ["{{context.finished_tests}}"]
        initial_substate: TEST
        substates:
          TEST:
            description: Write the task's test
            prompt: |
              Task: {{context.task.title}}

              Write its test in `{{context.task.test_file}}`. The code and the tests of finished tasks are read-only
              until this test has failed. Then send TEST_WRITTEN. skillc runs `{{context.test_command}}`.
            read_only_files:
              - *sources
              - *not_build_output
              - "!**/{test,tests,spec,__tests__,testdata}"
              - "!**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py}"
              - "!{{context.task.test_file}}"
              - "{{context.finished_tests}}"
            transitions:
              TEST_WRITTEN:
                target: TASKS.TASK.IMPLEMENT
                observe: &run_tests
                  command: [sh, -c, "{{context.test_command}}"]
                  timeout_ms: 600000
                guard: payload.exit_code != 0
                guard_message: The tests pass already. Make the new test assert what this task adds.

          IMPLEMENT:
            description: Make the test pass
            prompt: |
              Implement this task and nothing else: {{context.task.title}}
              {{#if context.findings}}
              The review found: {{context.findings}}
              {{/if}}

              The tests and their configuration are read-only. Send IMPLEMENTED, which runs them. If this task's test
              is wrong, or you must add a dependency, send TEST_IS_WRONG first.
            read_only_files: &tests
              - "**/{test,tests,spec,__tests__,testdata}"
              - "**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py}"
              # Files that decide which tests run.
              - "**/{pytest.{ini,toml},.pytest.{ini,toml},tox.ini,setup.cfg,pyproject.toml,Makefile,.rspec,phpunit.xml*}"
              - "**/{package.json,.mocharc*,{jest,vite,vitest}.config.*}"
              - *not_build_output
              - "{{context.task.test_file}}"
              - "{{context.finished_tests}}"
            transitions:
              IMPLEMENTED:
                target: TASKS.TASK.REVIEW
                observe: *run_tests
                guard: payload.exit_code == 0
                guard_message: Fix the code until every test passes.
              TEST_IS_WRONG: {target: TASKS.TASK.TEST, allow_changes: true}

          REVIEW:
            description: Review the task's changes
            prompt: |
              Review the changes for this task: {{context.task.title}}

              Give the diff and the task to a subagent if you can; otherwise read the diff as if another person had
              written it. Check that it does all that the task asks and no more, and then check its quality.

              Send REVIEW_PASSED with a `summary` of what was checked, or CHANGES_REQUESTED with the `findings`.
            read_only_files: *tests
            transitions:
              REVIEW_PASSED:
                target: TASKS.REVIEWED
                observe: *run_tests
                guard: payload.exit_code == 0 && payload.summary.trim().length > 0
                guard_message: The tests must still pass, and the summary must not be empty.
                assign:
                  finished_tests: context.finished_tests.concat([context.task.test_file])
                  rejections: "0"
                  findings: '""'
              CHANGES_REQUESTED:
                - {target: ESCALATED, guard: context.rejections >= 2, allow_changes: true}
                - target: TASKS.TASK.IMPLEMENT
                  assign: {rejections: context.rejections + 1, findings: payload.findings}

      REVIEWED: {final: true}

  DONE:
    prompt: Every task is implemented and reviewed, and the tests pass. Tell the user what was done.
  ESCALATED:
    outcome: failure
    prompt: Stop changing the code. Tell the user which tasks are finished and what blocks the next one.
