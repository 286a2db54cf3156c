name: gate-rules
initial_state: A
evidence: {context: {/draft: {media_type: text/plain}}}
deliverable_projections:
  - {template: report.hbs, output: /etc/report.md}
states:
  A:
    human_gate: {type: aproval}
    transitions:
      JUDGED:
        target: A
        judgment: {type: predicate, criterion: Is it good?, min_confidence: 2, fallback_target: B}
      CONTRACT:
        target: A
        payload_contract: {fields: {n: {type: int}, s: {type: string, const: 1}}}
      SCRIPT: {target: A, guardFunction: guards/check.sh}
      OBSERVED: {target: A, observe: {command: pytest -q}}
