name: refund
version: 1.0.0
description: Handle a customer's request for a refund. Use when a customer asks for money back.
initial_state: INTAKE
context_keys: [order_id, amount]
fixed_context: [order_id]

states:
  INTAKE:
    prompt: Look up order {{context.order_id}}, and decide how much of it to refund.
    tools: [get_order]
    transitions:
      REFUND_REQUESTED:
        - target: REFUNDED
          description: Refund the customer. An amount above 100 goes to a manager first.
          guard: payload.amount <= 100
          payload_contract: &refund
            fields:
              amount: {type: number, minimum: 1, maximum: 1000, description: The refund in euros}
        - target: REVIEW
          description: Refund the customer. An amount above 100 goes to a manager first.
          payload_contract: *refund
      DECLINED:
        target: REJECTED
        description: Decline the request, because the order does not qualify.

  REVIEW:
    prompt: Tell the customer that a manager is reviewing the refund of {{context.amount}} euros.
    tools: []
    human_gate: {type: approval, prompt: Approve this refund?, in_person: true}
    transitions: {USER_APPROVED: REFUNDED, USER_REJECTED: REJECTED}

  REFUNDED:
    prompt: Tell the customer that {{context.amount}} euros are on their way.
    tools: []
    outcome: success
    on_enter: [{action: notify_finance}]

  REJECTED:
    prompt: Tell the customer that the order cannot be refunded.
    tools: []
    outcome: failure
