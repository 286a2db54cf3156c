name: minimal
description: Say here what this skill does, and when to use it.
initial_state: START

states:
  START:
    prompt: Do what the user asked. When it is finished, send DONE.
    transitions:
      DONE: DONE
  DONE:
    prompt: Tell the user what was done.
