name: workflow-faults
initial_state: LOOP.WORK
context_keys: [tasks, total]
fixed_context: [limit]
default_context: {limit: 3}
invariants:
  - always: payload.count < 3
  - {always: context.limit > 0, always_can_reach: DONE}
states:
  LOOP:
    for_each: {items: context.tasks, as: task}
    initial_substate: WORK
    substates:
      WORK:
        transitions:
          WORKED:
            target: INNER
            assign: {limit: 4, total: 1, context.count: 1, status: done, sum: 1 +}
      INNER:
        for_each: {items: context.task.steps, as: task, parallel: true}
        on_done: FAILED
      FAILED: {final: true}
      PASSED: {final: true, outcome: success}
    on_done: LOOP
  CHILD:
    invoke: {skill: workflow-faults, output: {coverage: coverage}}
    on_error: {target: DONE, observe: {command: [make]}}
  OUTSIDE:
    invoke: ../other
    on_done: DONE
  REGIONS:
    parallel: true
    initial_substate: ONE
    substates: {ONE: {}, TWO: {}}
  EMPTY: {parallel: true}
  WAIT:
    prompt: Wait for {{#if context.total}}.
    read_only_files: [/etc/**, "{{payload.file}}", ""]
    after:
      10: DONE
      0s: DONE
      60s: {target: DONE, guard: payload.late}
      1m: DONE
    on_done: DONE
    on_error: DONE
    transitions:
      on_done: DONE
      SENT:
        target: DONE
        payload_contract:
          fields:
            level: {type: integer, enum: [1, 2.5]}
            name: {type: string, minimum: 1}
            size: {minimum: 2, maximum: 1}
            rows: {items: {fields: {kind: {enum: []}}}}
  PING: {initial_substate: READY, substates: {READY: {final: true}}, on_done: PONG}
  PONG: {initial_substate: READY, substates: {READY: {final: true}}, on_done: PING}
  DONE:
