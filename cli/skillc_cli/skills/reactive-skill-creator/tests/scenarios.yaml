- name: finishes only after check and test have passed
  context: {request: A skill that fixes bugs}
  steps:
    - signal: IDENTITY_AGREED
      payload: {skill_name: Fix Bug, objective: Fix one bug., inputs: []}
      expect: {refused: lower-case words, prompt: A skill that fixes bugs}
    - &identity
      signal: IDENTITY_AGREED
      payload: {skill_name: fix-bug, objective: Fix one bug., inputs: [issue]}
    - &phases
      signal: PHASES_AGREED
      payload:
        phases: [{name: FIX, purpose: Change the code}, {name: COMPLETE, purpose: Fixed}]
    - signal: SIGNALS_AGREED
      payload:
        moves: [{from: FIX, signal: TEST_RAN, to: ELSEWHERE}]
      expect: {refused: agreed phases}
    - &moves
      signal: SIGNALS_AGREED
      payload:
        moves: [{from: FIX, signal: TEST_RAN, to: COMPLETE, requires: the tests pass}]
    - &rollbacks {signal: FAILURES_AGREED, payload: {rollbacks: []}}
    - &deliverables
      signal: DELIVERABLES_AGREED
      payload: {deliverables: []}
      expect:
        state: CONFIRM
        deliverables:
          .docs/reactive-skill-creator/design.md: FIX → [TEST_RAN] → COMPLETE, if the tests pass
    - choice: Build it
    - {signal: SCAFFOLDED, payload: {folder: skills/fix-bug}}
    - signal: WRITTEN
      payload: {exit_code: 0}
      observed: {exit_code: 1}
      expect: {refused: Fix what the check reports}
    - {signal: WRITTEN, observed: {exit_code: 0}, script: false, expect: {refused: true}}
    - &written {signal: WRITTEN, observed: {exit_code: 0}, script: true, expect: BUILD.TEST}
    - {signal: TESTED, observed: {exit_code: 1}, expect: {refused: Send FIX}}
    - signal: FIX
    - *written
    - {signal: TESTED, observed: [{exit_code: 0}, {exit_code: 1}], expect: BUILD.WRITE}
    - *written
    - {signal: TESTED, observed: [{exit_code: 0}, {exit_code: 0}], script: true, expect: DONE}

- name: a rejected design is revised, starting from what was agreed
  steps:
    - *identity
    - *phases
    - *moves
    - *rollbacks
    - *deliverables
    - choice: Revise it
      expect: {state: INTERVIEW.IDENTITY, prompt: "So far: `fix-bug`"}
    - {signal: CANCEL, expect: CANCELLED}

- name: a changed design is confirmed again
  steps:
    - *identity
    - signal: START_OVER
    - *identity
    - *phases
    - *moves
    - *rollbacks
    - *deliverables
    - choice: Build it
    - signal: REDESIGN
    - *identity
    - *phases
    - *moves
    - *rollbacks
    - *deliverables
    - {choice: Cancel, expect: CANCELLED}

- name: the user can stop while it is being built
  steps:
    - *identity
    - *phases
    - *moves
    - *rollbacks
    - *deliverables
    - choice: Build it
    - {signal: CANCEL, expect: CANCELLED}

- name: an import finishes only after check, test and the comparison have passed
  steps:
    - signal: IMPORT_REQUESTED
    - {signal: CONVERTED, payload: {folder: skills/fix-bug}}
    - signal: SUGGESTIONS_LISTED
      payload:
        suggestions:
          - {state: FIX, line: 7, message: run the tests}
          - {state: SHIP, line: 9, message: wait for approval}
      observed: {exit_code: 0}
      expect: {state: IMPORT.REVIEW.DECIDE, prompt: run the tests}
    - choice: Enforce it
    - {signal: APPLIED, observed: {exit_code: 1}, expect: {refused: Fix what the check reports}}
    - {signal: APPLIED, observed: {exit_code: 0}, expect: {prompt: wait for approval}}
    - {choice: Leave it, expect: IMPORT.VERIFY}
    - {signal: VERIFIED, observed: [{exit_code: 0}, {exit_code: 1}], expect: IMPORT.VERIFY}
    - signal: VERIFIED
      observed: [{exit_code: 0}, {exit_code: 0}, {exit_code: 1}]
      expect: IMPORT.VERIFY
    - signal: VERIFIED
      observed: [{exit_code: 0}, {exit_code: 0}, {exit_code: 0}]
      expect: IMPORTED

- name: the user can stop an import
  steps:
    - signal: IMPORT_REQUESTED
    - {signal: CANCEL, expect: CANCELLED}
