# What an editor shows over a key, by the rule of manifest.lark that has it.
skill:
  name: Names the runs and the package.
  description: What the skill does and when to use it. Harnesses and matching read it.
  version: The version of the skill's wheel.
  initial_state: Where a run starts.
  states: Each state by its name, which cannot contain a dot.
  context_keys: Payload fields that are copied into the context.
  default_context: The starting context.
  fixed_context: Context keys that cannot change once they are set.
  strict_execution: Deny tools that a state does not list, and stop a run that is bypassed.
  keep_launchers: Do not replace the TypeScript runtime's command names in prompts and SKILL.md.
  deliverable_projections: Files that are rendered from the run's log.
  invariants: Claims that `skillc check` has to prove.
  runtime_requirements: What `skillc preflight` checks.
state:
  prompt: The prompt's text, in place of a file.
  prompt_template: The prompt's file. The default is states/NAME.md, in lower case.
  tools: What the agent may use here, such as view_file or "run_command(pytest *)". None means no limit.
  context_scope: Limits the prompt and the view to these context keys.
  model: "A tier (decision, fast, balanced or reasoning), or a map with one."
  human_gate: A question that the user answers before the run goes on.
  on_enter: Actions on entering the state.
  on_exit: Actions on leaving the state.
  transitions: Each signal with its target, its transition, or a list of which the first that passes wins.
  substates: States inside this one. They take its transitions and tools too.
  initial_substate: The substate that entering leads to.
  final: Overrides whether the state ends a run.
  outcome: Whether a run that ends here is a success or a failure.
  max_idle_turns: Turns that may change something without a signal, under strict execution.
  bypass_target: Where a bypass leads, instead of BYPASS_DETECTED.
  runtime_action: A step that the runtime performs itself.
  parallel: Makes every substate an active region.
  for_each: Runs the substates once for each item of a list.
  invoke: Runs a child skill and waits for it.
  on_done: The transition that the runtime takes when the loop, child, regions or substates are done.
  on_error: The transition that the runtime takes when the child does not succeed.
  after: The transition that the runtime takes after each duration, such as 30m or 2d.
  read_only_files: Workspace patterns whose files must be unchanged when the state is left.
for_each:
  items: An expression whose value is a list, such as context.tasks.
  as: The context key for the item. The same name with _index holds its index.
invocation:
  skill: The child's name or path.
  input: An expression for each key of the child's starting context.
  output: An expression for each context key to write. It reads the child's last context as child.
field:
  enum: The values that are allowed.
  items: The specification of each item of an array.
  fields: The specification of each field of an object.
  description: What the sender should put in this field.
transition:
  assign: An expression for each context key to write, such as context.attempts + 1.
  reenter: Exits and enters the state again if the target is the state itself.
  allow_changes: Allows leaving although read_only_files have changed.
  target: A dotted path from the top, or a name that only one state has.
  guard: A JavaScript expression over payload and context, such as payload.exit_code == 0.
  guard_message: What to do next, added to the refusal when the guard is false.
  guardFunction: A JavaScript or Python file in the skill's directory that has to pass.
  observe: A command that the runtime runs. Its results replace the sender's claims.
  judgment: A criterion that a model or a person decides, after every other check.
  payload_contract: The fields that the payload must have.
  invoke: A skill to start as a child run.
observe:
  command: The program and each argument, run without a shell. An argument can use {{context.KEY}}.
  cwd: The directory to run it in, from the workspace.
  junit: A JUnit report that the command writes. Its counts become facts.
  json: A JSON report that the command writes. Its fields become the facts.
judgment:
  criterion: A question in prose, or a JavaScript expression.
  min_confidence: A less confident verdict does not pass.
  fallback_target: Where the run goes if the judgment does not pass. Without it, the signal is refused.
  escalate: Where the run goes if the judge is unsure.
human_gate:
  prompt: The question.
  in_person: Accept only an answer that skillc itself saw, not one that the agent relays.
  answers: Each option with the signal and payload that it stands for.
action:
  set_context: Literal values to merge into the context.
  assign: An expression for each context key to write.
  emit_signal: A signal to queue, with an empty payload.
  action: A label for the log. It is never executed.
projection:
  template: A Handlebars file in the skill's directory.
  output: The file to write, from the workspace.
  trigger_on: The events or signals after which it is written.
invariant:
  always: An expression over the context that must hold in every state.
  reach: The state that only_after is about.
  only_after: States that every path to it passes through.
  always_can_reach: From anywhere, a run can still get here.
