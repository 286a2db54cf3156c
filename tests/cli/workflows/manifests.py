"""Small skills that the command line's and the MCP server's tests share."""

LOOP_MANIFEST = """
initial_state: FILES
default_context: {files: [a, b]}
states:
  FILES:
    for_each: {items: context.files, as: file}
    initial_substate: READ
    substates:
      READ:
        prompt: Read the next file.
        transitions: {READ_IT: FILES.CHECKED, NOTED: FILES.READ}
      CHECKED: {final: true}
    on_done: DONE
  DONE:
"""
CONTRACT_MANIFEST = """
initial_state: REVIEW
states:
  REVIEW:
    transitions:
      REVIEWED:
        target: DONE
        payload_contract:
          fields:
            risk: {enum: [low, high], description: The highest risk that remains}
            score: {type: integer, minimum: 1, maximum: 5}
            is_final: {const: true}
            note: {type: string, required: false}
            files: {items: {fields: {path: {type: string, description: It's relative}}}}
  DONE:
"""
GATES_MANIFEST = """
initial_state: SIGN_OFF
states:
  SIGN_OFF:
    parallel: true
    substates:
      LEGAL:
        initial_substate: ASK
        substates:
          ASK:
            human_gate: {type: approval, prompt: Is it legal?, options: [Approve, Reject]}
            transitions: {USER_APPROVED: SIGN_OFF.LEGAL.SIGNED, USER_REJECTED: REJECTED}
          SIGNED: {final: true}
      BUDGET:
        initial_substate: ASK
        substates:
          ASK:
            human_gate:
              type: approval
              prompt: Can we pay?
              answers: {Approve: {signal: FUNDED}, Reject: {signal: UNFUNDED}}
            transitions: {FUNDED: SIGN_OFF.BUDGET.SIGNED, UNFUNDED: REJECTED}
          SIGNED: {final: true}
      NOTES:
        initial_substate: WRITE
        substates:
          WRITE: {prompt: Write the notes., transitions: {WRITTEN: SIGN_OFF.NOTES.SAVED}}
          SAVED: {final: true}
    on_done: DONE
  DONE:
  REJECTED:
"""
