name: debug
description: Reproduce a bug with a test, find its cause, and stop after three failed fixes. Use when something is broken.
initial_state: REPRODUCE
default_context:
  test_command: pytest -q
  failed_fixes: 0
  hypotheses: []
invariants:
  - always: context.failed_fixes <= 3
  - {reach: DONE, only_after: [REPRODUCE, DIAGNOSE]}

states:
  REPRODUCE:
    description: Show the bug with a failing test
    prompt: |
      Write a test that fails because of the bug, unless one does already. Do not fix anything yet: only tests
      and their configuration may change.

      Then send REPRODUCED with the test's path as `test_file`. skillc runs `{{context.test_command}}`.
    # All source files but the tests, so that the failure cannot come from newly broken code.
    read_only_files:
      - "**/*.{py,js,jsx,mjs,cjs,ts,tsx,vue,svelte,go,rs,java,kt,scala,cs,rb,php,swift,c,h,cc,cpp,hpp,ex,dart,lua,sh,sql}"
      - &not_build_output "!**/{build,dist,out,target,obj,coverage,.next}"
      - "!**/{test,tests,spec,__tests__,testdata}"
      - "!**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py}"
    transitions:
      REPRODUCED:
        target: DIAGNOSE
        payload_contract:
          fields:
            test_file: {type: string, description: The path of the file that holds the failing test}
        observe: &run_tests
          command: [sh, -c, "{{context.test_command}}"]
          timeout_ms: 600000
        guard: payload.exit_code != 0
        guard_message: The tests pass, so none of them shows the bug yet.
        assign: {test_file: payload.test_file}
      GAVE_UP: &give_up {target: ESCALATED, allow_changes: true}

  DIAGNOSE:
    description: Find the cause
    prompt: |
      Find out why `{{context.test_file}}` fails. Read the whole error, and trace the wrong value back to where
      it arises. The tests and their configuration are read-only from now on.
      {{#each context.hypotheses}}
      - A fix has failed for this cause: {{this}}
      {{/each}}

      Send CAUSE_FOUND with the cause, in one sentence, as `hypothesis`.
    read_only_files: &tests
      - "**/{test,tests,spec,__tests__,testdata}"
      - "**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py}"
      # Files that decide which tests run.
      - "**/{pytest.{ini,toml},.pytest.{ini,toml},tox.ini,setup.cfg,pyproject.toml,Makefile,.rspec,phpunit.xml*}"
      - "**/{package.json,.mocharc*,{jest,vite,vitest}.config.*}"
      - *not_build_output
      - "{{context.test_file}}"
    transitions:
      CAUSE_FOUND:
        target: FIX
        guard: payload.hypothesis.trim().length > 0
        guard_message: Name the cause before you change the code.
        assign:
          hypotheses: context.hypotheses.concat([payload.hypothesis])
      GAVE_UP: *give_up

  FIX:
    description: Try one fix
    prompt: |
      Make the smallest change that removes that cause, and undo earlier fixes that did not help. Then send
      FIX_APPLIED, which runs the tests. So far, {{context.failed_fixes}} of 3 fixes have failed.
    read_only_files: *tests
    transitions:
      FIX_APPLIED:
        - target: DONE
          observe: *run_tests
          guard: payload.exit_code == 0
        - target: ESCALATED
          guard: context.failed_fixes >= 2
          assign: &count_failure {failed_fixes: context.failed_fixes + 1}
          allow_changes: true
        - target: DIAGNOSE
          assign: *count_failure
      GAVE_UP: *give_up

  DONE:
    prompt: The test that showed the bug now passes unchanged. Tell the user the cause and the fix.
  ESCALATED:
    outcome: failure
    prompt: |
      Stop changing the code. Tell the user what you observed and what you tried, and ask how to continue.
      {{#each context.hypotheses}}
      - {{this}}
      {{/each}}
