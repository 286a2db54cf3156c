schema_version: "2.1.0"
name: verified-loop
version: 1.1.0
description: A red-green loop in which skillc runs pytest itself. Use when a Python change must be shown to work.
initial_state: CHOOSE
context_keys: [test_file]
deliverable_projections:
  - template: templates/evidence.md.hbs
    output: .docs/verified-loop/evidence.md

states:
  CHOOSE:
    description: Name the test file. An observed command uses it, so it is fixed from then on.
    transitions:
      FILE_CHOSEN:
        target: RED
        guard: >-
          typeof context.test_file === "string" && context.test_file.endsWith(".py")
          && !context.test_file.startsWith("-") && !context.test_file.startsWith("@")
        guard_message: Give the path of a Python test file.

  RED:
    description: Write a test that fails
    transitions:
      TEST_RAN:
        target: GREEN
        observe: &one_file
          command: [pytest, -q, --junitxml=.skillc/verified-loop.xml, "{{context.test_file}}"]
          junit: .skillc/verified-loop.xml
        # A test that cannot be imported is an error, not a failure.
        guard: payload.failures > 0 && payload.errors == 0
        guard_message: A test has to run and fail. Make it assert the missing behaviour.

  GREEN:
    description: Make it pass, leaving the test as it is
    read_only_files: &tests ["{{context.test_file}}", "**/conftest.py"]
    transitions:
      TEST_RAN:
        target: REFACTOR
        observe: *one_file
        guard: payload.exit_code == 0 && payload.passed > 0 && payload.skipped == 0
        guard_message: Fix the code until every test in the file runs and passes.
      REWRITE_TEST: {target: RED, allow_changes: true}

  REFACTOR:
    description: Tidy up while the whole suite stays green
    read_only_files: *tests
    transitions:
      TEST_RAN:
        target: DONE
        observe:
          command: [pytest, -q, --junitxml=.skillc/verified-loop.xml]
          junit: .skillc/verified-loop.xml
        guard: payload.exit_code == 0 && payload.passed > 0
        guard_message: The whole suite has to pass.

  DONE:
    description: The behaviour is built, and was seen to fail and then to pass
