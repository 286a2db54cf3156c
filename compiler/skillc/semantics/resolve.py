"""Completes the parsed manifest: paths, targets, triggers, and what each state inherits."""

import re

from skillrt.engine.chart import BYPASS_STATE

from .. import ir
from ..base import limits
from ..base.diagnostics import (
    Diagnostic,
    ParseError,
    SpellChecker,
    collect_errors,
    create_error,
    format_suggestion,
)
from ..sources import Sources
from ..syntax.template import iter_root_paths, iter_variables
from .expressions import ExpressionResolver
from .files import SKILL_DIRECTORY_TAG, FileResolver
from .outcomes import resolve_ends

DURATION = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?([smhd])")
UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def resolve_manifest(skill: ir.Skill, sources: Sources, diagnostics: list[Diagnostic]) -> ir.Skill:
    """Return the parsed `skill` with its resolved fields set. Append problems to `diagnostics`."""
    return _Resolver(skill, sources, diagnostics).resolve_skill()


def _uses_skill_directory(template: ir.Template) -> bool:
    paths = (variable.keys for variable, _ in iter_variables(template))
    return any(path in (("skillDir",), ("root", "skillDir")) for path in paths)


class _Resolver:
    def __init__(self, parsed: ir.Skill, sources: Sources, diagnostics: list[Diagnostic]) -> None:
        self.parsed = parsed
        self.diagnostics = diagnostics
        self.declared = ir.flatten_states(parsed.states)
        self.paths_by_name: dict[str, list[str]] = {}
        for path in self.declared:
            self.paths_by_name.setdefault(path.rpartition(".")[2], []).append(path)
        self.spell_checker = SpellChecker(lambda: [*self.declared, *self.paths_by_name])
        self.needs_bypass_state = parsed.strict_execution
        self.written_keys = dict.fromkeys(
            key for state in self.declared.values() for key, _ in state.iter_written_keys()
        )
        declared_keys = set(parsed.context_keys)
        keys = [*parsed.context_keys, *(k for k in self.written_keys if k not in declared_keys)]
        # By the name that makes them visible, the keys with their order. "" is in every scope.
        self.scoped_keys: dict[str, list[tuple[int, str]]] = {}
        for index, key in enumerate(keys):
            self.scoped_keys.setdefault("" if key[:1] == "_" else key, []).append((index, key))
        loops = [state.for_each for state in self.declared.values() if state.for_each]
        self.expressions = ExpressionResolver(parsed.context_keys, loops)
        self.files = FileResolver(sources, diagnostics)

    def resolve_skill(self) -> ir.Skill:
        parsed, root = self.parsed, ir.State({})
        self.check_size()
        states = {name: self.resolve_state(name, s, root) for name, s in parsed.states.items()}
        skill = parsed._replace(
            initial_state=self.resolve_target(parsed.initial_state, parsed.spans, "initial_state"),
            invariants=tuple(map(self.resolve_invariant, parsed.invariants)),
            deliverable_projections=tuple(
                map(self.resolve_projection, parsed.deliverable_projections)
            ),
        )
        if self.needs_bypass_state and BYPASS_STATE not in states:
            bypass_state = ir.State({"": parsed.spans[""]}, is_synthetic=True)
            states[BYPASS_STATE] = self.resolve_state(BYPASS_STATE, bypass_state, root)
        skill = resolve_ends(
            skill._replace(states=states, states_by_path=ir.flatten_states(states))
        )
        self.diagnostics += self.files.check_prompt_names(skill.states_by_path.values())
        observations = [each.observe for each in skill.iter_transitions() if each.observe]
        # A sender must not redirect a command in mid-run, so the keys that one reads are fixed.
        observed_keys = [
            path[1]
            for observe in observations
            for argument in observe.arguments
            for path, _ in iter_root_paths(argument)
            if len(path) > 1 and path[0] == "context" and path[1] not in self.written_keys
        ]
        commands = [text for observe in observations for text in observe.command]
        for state in skill.states_by_path.values():
            if action := state.runtime_action:
                commands += [action.command or "", *action.args]
        skill = skill._replace(
            fixed_context=tuple(dict.fromkeys([*parsed.fixed_context, *observed_keys])),
            uses_skill_directory=any(map(_uses_skill_directory, skill.list_templates()))
            or any(map(SKILL_DIRECTORY_TAG.search, commands)),
        )
        with collect_errors(self.diagnostics):
            skill = skill._replace(scripts=self.files.hash_scripts(skill, commands))
        with collect_errors(self.diagnostics):
            skill = skill._replace(entry=self.files.sources.read("SKILL.md"))
        return skill._replace(sources=dict(sorted(self.files.sources.used_files.items())))

    def check_size(self) -> None:
        if len(self.declared) > limits.STATES:
            message = f"a skill may have at most {limits.STATES:,} states"
            raise ParseError("limit", self.parsed.spans["states"], message)
        for path, state in self.declared.items():
            if path.count(".") >= limits.STATE_DEPTH:
                message = f"states may nest {limits.STATE_DEPTH} deep"
                raise ParseError("limit", state.spans[""], message)

    def resolve_target(self, name: str, spans: ir.Spans, key: str) -> str:
        """Return the path of the state `name`, which the manifest gives under `key`."""
        if name in self.declared or key not in spans:
            return name
        if name == BYPASS_STATE:
            self.needs_bypass_state = True
            return name
        paths = self.paths_by_name.get(name, [])
        if len(paths) == 1:
            return paths[0]
        if paths:
            message, help = f'several states are named "{name}"', "write one of " + ", ".join(paths)
        else:
            message = f'no state is named "{name}"'
            help = self.spell_checker.suggest(name) or "declare it under states"
        if name or not any(each.span == spans[key] for each in self.diagnostics):
            self.diagnostics.append(
                create_error("unknown-state", spans[key].find(name), message, help)
            )
        return name

    def resolve_state(self, path: str, state: ir.State, parent: ir.State) -> ir.State:
        """Resolve `state` and its substates. `parent` holds the values that it inherits."""
        tools, scope = parent.effective_tools, parent.context_scope
        if state.tools is not None:
            tools = tuple(dict.fromkeys([*(tools or ()), *state.tools]))
        if state.context_scope is not None:
            scope = (*(scope or ()), *state.context_scope)
        bypass_target = self.resolve_target(state.bypass_target or "", state.spans, "bypass_target")
        gate, action = state.human_gate, state.runtime_action
        loop, invocation, expressions = state.for_each, state.invoke, self.expressions
        timers = {
            trigger: self.parse_duration(trigger.removeprefix("after "), state)
            for trigger in state.triggers
            if trigger.startswith("after ")
        }
        state = state._replace(
            path=path,
            initial_leaf=path,
            transitions={
                signal: self.resolve_alternatives(path, signal, each)
                for signal, each in state.transitions.items()
            },
            triggers={
                trigger: self.resolve_alternatives(
                    path, trigger, each, True, bool(invocation) and trigger not in timers
                )
                for trigger, each in state.triggers.items()
            },
            timers=timers,
            for_each=loop and loop._replace(items=expressions.resolve_value(loop.items)),
            invoke=invocation and self.resolve_invocation(invocation),
            on_enter=tuple(map(self.resolve_action, state.on_enter)),
            on_exit=tuple(map(self.resolve_action, state.on_exit)),
            prompt=self.files.resolve_prompt(path, state) or parent.prompt,
            effective_tools=tools,
            visible_keys=None if scope is None else self.list_visible_keys(scope),
            bypass_target=bypass_target or None,
            runtime_action=action
            and action._replace(expression=expressions.resolve_condition(action.expression)),
            human_gate=gate and gate._replace(options=gate.options or tuple(gate.answers)),
        )
        inherited = state._replace(context_scope=scope) if state.substates else state
        substates = {
            name: self.resolve_state(f"{path}.{name}", substate, inherited)
            for name, substate in state.substates.items()
        }
        return self.resolve_initial_leaf(
            state._replace(substates=substates) if substates else state
        )

    def list_visible_keys(self, scope: ir.Names) -> ir.Names:
        entries = (entry for name in {"", *scope} for entry in self.scoped_keys.get(name, ()))
        return tuple(key for _, key in sorted(entries))

    def resolve_initial_leaf(self, state: ir.State) -> ir.State:
        if state.parallel and state.substates:
            return state._replace(initial_leaf=next(iter(state.substates.values())).initial_leaf)
        if (name := state.initial_substate) is None:
            return state
        if initial := state.substates.get(name.removeprefix(f"{state.path}.")):
            return state._replace(initial_leaf=initial.initial_leaf, initial_substate=initial.name)
        message = f'{state.path} has no substate named "{name}"'
        help = format_suggestion(name, state.substates, "declare it under substates")
        span = state.spans["initial_substate"]
        self.diagnostics.append(create_error("unknown-state", span, message, help))
        return state._replace(final=False)

    def resolve_invocation(self, invocation: ir.Invocation) -> ir.Invocation:
        return invocation._replace(
            input=self.expressions.resolve_assignments(invocation.input),
            output=self.expressions.resolve_assignments(invocation.output, has_child=True),
        )

    def parse_duration(self, duration: str, state: ir.State) -> int:
        """Return `duration`, a key of the `after` of `state`, in milliseconds."""
        match = DURATION.fullmatch(duration)
        delay_ms = round(float(match[1]) * UNIT_MS[match[2]]) if match else 0
        if not 0 < delay_ms <= limits.TIMER_DAYS * UNIT_MS["d"]:
            message = f'"{duration}" is not a duration above 0s and up to {limits.TIMER_DAYS}d'
            help = "write one number and a unit (s, m, h or d), such as 90m"
            span = state.spans["after"].find(duration)
            self.diagnostics.append(create_error("invalid-duration", span, message, help))
        return delay_ms

    def resolve_alternatives(
        self,
        owner: str,
        signal: str,
        alternatives: tuple[ir.Transition, ...],
        is_trigger: bool = False,
        has_child: bool = False,
    ) -> tuple[ir.Transition, ...]:
        """Resolve the transitions of `owner` on `signal`. With `has_child`, they read `child`."""
        return tuple(
            each._replace(
                owner=owner,
                signal=signal,
                alternative_index=index,
                is_trigger=is_trigger,
                target=self.resolve_target(each.target, each.spans, "target"),
                guard=self.expressions.resolve_condition(each.guard, has_child),
                assign=self.expressions.resolve_assignments(each.assign, has_child),
                guardFunction=self.files.resolve_script(each),
                observe=each.observe and self.resolve_observe(each.observe),
                judgment=each.judgment and self.resolve_judgment(each.judgment),
            )
            for index, each in enumerate(alternatives)
        )

    def resolve_action(self, action: ir.Action) -> ir.Action:
        return action._replace(assign=self.expressions.resolve_assignments(action.assign))

    def resolve_observe(self, observe: ir.Observe) -> ir.Observe:
        span = observe.spans.get("command", observe.spans[""])
        arguments = (self.files.parse_inline_template(a, span.find(a)) for a in observe.command)
        return observe._replace(arguments=tuple(filter(None, arguments)))

    def resolve_judgment(self, judgment: ir.Judgment) -> ir.Judgment:
        if escalate := judgment.escalate:
            target = self.resolve_target(escalate.target, escalate.spans, "target")
            escalate = escalate._replace(target=target)
        fallback = judgment.fallback_target or ""
        return judgment._replace(
            escalate=escalate,
            fallback_target=self.resolve_target(fallback, judgment.spans, "fallback_target")
            or None,
            parsed_criterion=self.expressions.parse_criterion(judgment, self.diagnostics),
        )

    def resolve_invariant(self, invariant: ir.Invariant) -> ir.Invariant:
        spans = invariant.spans
        return invariant._replace(
            reach=invariant.reach and self.resolve_target(invariant.reach, spans, "reach"),
            only_after=tuple(
                self.resolve_target(name, spans, "only_after") for name in invariant.only_after
            ),
            always_can_reach=tuple(
                self.resolve_target(name, spans, "always_can_reach")
                for name in invariant.always_can_reach
            ),
            always=self.expressions.resolve_condition(invariant.always),
        )

    def resolve_projection(self, projection: ir.Projection) -> ir.Projection:
        if not projection.template or not projection.output:
            return projection
        spans = projection.spans
        return projection._replace(
            body=self.files.load_template(projection.template, spans["template"]),
            destination=self.files.parse_inline_template(projection.output, spans["output"]),
        )
