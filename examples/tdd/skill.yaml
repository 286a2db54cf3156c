name: tdd
description: Build one behaviour test first, with skillc running the tests. Use for a new feature or a change of behaviour.
initial_state: RED
default_context:
  test_command: pytest -q
invariants:
  - {reach: DONE, only_after: [RED, GREEN]}

states:
  RED:
    description: Write a test that fails
    prompt: |
      Write a test for the behaviour that is missing. Change only tests and their configuration: the rest of
      the code is read-only until the test has failed. A missing module or function counts as a failure.

      Then send TEST_WRITTEN with the test's path as `test_file`. skillc runs `{{context.test_command}}`.
    # All source files but the tests, so that the failure cannot come from broken code.
    read_only_files:
      - "**/*.{py,js,jsx,mjs,cjs,ts,tsx,vue,svelte,go,rs,java,kt,scala,cs,rb,php,swift,c,h,cc,cpp,hpp,ex,dart,lua,sh,sql}"
      - &not_build_output "!**/{build,dist,out,target,obj,coverage,.next}"
      - "!**/{test,tests,spec,__tests__,testdata}"
      - "!**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py}"
    transitions:
      TEST_WRITTEN:
        target: GREEN
        payload_contract:
          fields:
            test_file: {type: string, description: The path of the file that holds the new test}
        observe: &run_tests
          command: [sh, -c, "{{context.test_command}}"]
          timeout_ms: 600000
        guard: payload.exit_code != 0
        guard_message: The tests pass already. Make the new test assert the missing behaviour.
        assign: {test_file: payload.test_file}
      GAVE_UP: &give_up {target: ABORTED, allow_changes: true}

  GREEN:
    description: Make the test pass
    prompt: |
      Write the least code that makes `{{context.test_file}}` pass. The tests and their configuration are
      read-only. Then send CODE_WRITTEN, which runs the tests.

      If a test is wrong, or you must add a dependency, send TEST_IS_WRONG first. The tests then have to fail again.
    read_only_files: &tests
      - "**/{test,tests,spec,__tests__,testdata}"
      - "**/{test_*,*_test.*,*_spec.*,*.test.*,*.spec.*,*Test.*,*Tests.*,test.*,tests.*,conftest.py}"
      # Files that decide which tests run.
      - "**/{pytest.{ini,toml},.pytest.{ini,toml},tox.ini,setup.cfg,pyproject.toml,Makefile,.rspec,phpunit.xml*}"
      - "**/{package.json,.mocharc*,{jest,vite,vitest}.config.*}"
      - *not_build_output
      - "{{context.test_file}}"
    transitions:
      CODE_WRITTEN:
        target: REFACTOR
        observe: *run_tests
        guard: payload.exit_code == 0
        guard_message: Fix the code until every test passes.
      TEST_IS_WRONG: {target: RED, allow_changes: true}
      GAVE_UP: *give_up

  REFACTOR:
    description: Clean up while the tests pass
    prompt: |
      Remove duplication and improve names in the code that you wrote, without changing its behaviour. The tests
      are still read-only. Send REFACTORED, even if you changed nothing; it runs the tests once more.
    read_only_files: *tests
    transitions:
      REFACTORED:
        target: DONE
        observe: *run_tests
        guard: payload.exit_code == 0
        guard_message: The tests passed before. Undo what broke them.
      GAVE_UP: *give_up

  DONE:
    prompt: The tests failed, and now pass unchanged. Tell the user. For another behaviour, start a new run.
  ABORTED:
    prompt: Tell the user why you stopped, and which files you changed.
