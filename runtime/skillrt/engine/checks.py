"""The checks that a transition must pass, in order. `list_checks` is their one definition.

A check returns True, or returns False so that the next alternative is evaluated, or raises
`CheckIndeterminate`. The verifier interprets the same objects symbolically.
"""

from functools import partial

from ..base.json_types import EMPTY, JsonObject
from ..expressions.guard import MissingFact
from ..expressions.js import JsError
from .assignments import evaluate_assignments
from .chart import State, Transition
from .context_writes import check_declared_writes, extract_context_fields, set_carried_fields
from .contracts import iter_violations
from .failures import CheckIndeterminate, Failure, FailureCode, shorten_text
from .judgments import evaluate_without_judge, get_choices
from .microstep import Event, Microstep

FALLBACK = "fallback"
ESCALATE = "escalate"


class Check:
    """One condition of `transition`, evaluated while `leaf` is active."""

    def __init__(self, transition: Transition, leaf: State) -> None:
        self.transition = transition
        self.leaf = leaf

    def evaluate(self, microstep: Microstep) -> bool:
        raise NotImplementedError


def list_checks(transition: Transition, leaf: State) -> list[Check]:
    """Return the checks that the manifest gives `transition`, in the order of evaluation."""
    conditions = (
        (ObservationCheck, transition.observe),
        (ContractCheck, transition.contract),
        (GuardCheck, transition.guard),
        (DeclaredWritesCheck, transition.contract),
        (ScriptCheck, transition.script),
        (JudgmentCheck, transition.judgment),
    )
    return [check(transition, leaf) for check, is_present in conditions if is_present]


def list_observed_fields(junit_path: str | None) -> set[str]:
    """Return the payload fields that an observation always supplies in place of the sender."""
    counts = {"tests", "failures", "errors", "skipped", "passed"} if junit_path else set()
    return {"exit_code", "output", *counts}


class InputsReset(Check):
    """Undoes what an earlier alternative's report or script did to the payload and context."""

    def evaluate(self, microstep: Microstep) -> bool:
        _merge_facts(microstep, {**microstep.sent_payload, **microstep.facts})
        return True


class ObservationCheck(Check):
    """Runs the observed command, once for all alternatives that share it, and merges its facts."""

    def evaluate(self, microstep: Microstep) -> bool:
        observe, sent = self.transition.observe or EMPTY, microstep.sent_payload
        facts = next((facts for spec, facts in microstep.observations if spec == observe), None)
        if facts is None:
            result = microstep.request_effect(
                "observation", self.leaf, self.transition, sent, microstep.initial_context
            )
            facts = {key: fact for key, fact in result["facts"].items() if key != "contextUpdates"}
            microstep.observations += ((observe, facts),)
        microstep.facts = {**microstep.facts, **facts}
        if observe.get("json"):
            # Any field may be the report's, so the checks see no claim. Claims are stored later.
            microstep.updates = {**microstep.carried, **microstep.updates}
            _merge_facts(microstep, facts)
        else:
            _merge_facts(microstep, {**sent, **microstep.facts})
        return True


def _merge_facts(microstep: Microstep, payload: JsonObject) -> None:
    """Let the checks see `payload`, and replace each claimed update by the fact of its name."""
    chart, facts = microstep.configuration.chart, microstep.facts
    microstep.updates = {key: facts.get(key, claim) for key, claim in microstep.updates.items()}
    if "contextUpdates" in payload:
        payload["contextUpdates"] = microstep.updates
    microstep.payload = payload
    fields = extract_context_fields(chart, payload).items()
    writable = {key: value for key, value in fields if key not in chart.protected_keys}
    authored = {key: value for key, value in microstep.carried.items() if key in payload}
    set_carried_fields(microstep, {**authored, **writable})


class ContractCheck(Check):
    def evaluate(self, microstep: Microstep) -> bool:
        fields = (self.transition.contract or EMPTY)["fields"]
        if violations := list(iter_violations("payload", fields, microstep.payload)):
            message = "needs " + "; and ".join(violations)
            return microstep.fail(Failure(FailureCode.CONTRACT_VIOLATION, message, self.transition))
        return True


class GuardCheck(Check):
    def __init__(self, transition: Transition, leaf: State) -> None:
        super().__init__(transition, leaf)
        assert transition.guard
        self.guard, self.test, self.leaf_path = transition.guard, transition.guard.test, leaf.path

    def evaluate(self, microstep: Microstep) -> bool:
        try:
            test = self.test
            if test(microstep.payload, microstep.context, self.leaf_path):
                return True
        except (MissingFact, JsError, RecursionError) as error:
            raise self._convert_error(error) from None
        describe = partial(self._describe, microstep.event, microstep.payload, microstep.context)
        return microstep.fail(Failure(FailureCode.GUARD_FAILED, describe, self.transition))

    def _describe(self, event: Event, payload: JsonObject, context: JsonObject) -> str:
        expected = self.guard.explain(True, payload, context, self.leaf_path, self.leaf.scope)
        retry_hint = "Send the signal again when that holds" if isinstance(event, str) else ""
        return f"needs {expected}. {self.transition.guard_message or retry_hint}".rstrip()

    def _convert_error(self, error: Exception) -> CheckIndeterminate:
        guard_text = shorten_text(self.transition.guard_text)
        if not isinstance(error, MissingFact):
            return CheckIndeterminate(
                FailureCode.GUARD_ERROR,
                f"needs {guard_text}, which failed: {error}. "
                "Check the payload's fields and send the signal again",
            )
        report = (self.transition.observe or EMPTY).get("json")
        hint = f"{report} has to give" if report else "Send the signal again with"
        return CheckIndeterminate(
            FailureCode.MISSING_FACT,
            f"{error.describe(self.leaf.scope)}, so {guard_text} cannot be decided. "
            f"{hint} {error.field}. {self.transition.guard_message or ''}".rstrip(),
        )


class DeclaredWritesCheck(Check):
    def evaluate(self, microstep: Microstep) -> bool:
        check_declared_writes(microstep, self.transition)
        return True


class ScriptCheck(Check):
    def evaluate(self, microstep: Microstep) -> bool:
        transition = self.transition
        result = microstep.request_effect(
            "script", self.leaf, transition, microstep.payload, microstep.context
        )
        microstep.script_results = {**microstep.script_results, transition: result}
        if not result["passed"]:
            reason = result.get("reason") or transition.guard_message or "it gave no reason"
            message = f"needs {transition.script} to pass: {reason}"
            return microstep.fail(Failure(FailureCode.SCRIPT_FAILED, message, transition))
        microstep.context = {**microstep.context, **result.get("changes", EMPTY)}
        return True


class JudgmentCheck(Check):
    """Passes on an accepting verdict. After any other, a `DetourCheck` may pass."""

    def evaluate(self, microstep: Microstep) -> bool:
        transition, judgment = self.transition, self.transition.judgment or EMPTY
        payload, context = microstep.payload, microstep.context
        verdict = evaluate_without_judge(transition, payload, context, self.leaf.path)
        if verdict is None:
            verdict = microstep.request_effect("verdict", self.leaf, transition, payload, context)
        elif "band" not in verdict:
            raise CheckIndeterminate(FailureCode.MISSING_FACT, verdict["error"])
        band, criterion = verdict["band"], shorten_text(judgment["criterion"])
        if band == "person":
            message = f"waits for a person to decide: {criterion}"
            request = self._create_approval_request(microstep)
            raise CheckIndeterminate(FailureCode.APPROVAL_REQUIRED, message, request)
        microstep.verdicts = {**microstep.verdicts, transition: verdict}
        if band == "accept" or get_detour(verdict) in list_detours(transition):
            return bool(band == "accept")
        subject = ": ".join(filter(None, [f'"{criterion}"', verdict.get("reason")]))
        if band == "failed":
            message = f"the judge gave no verdict on {subject}"
            raise CheckIndeterminate(FailureCode.JUDGMENT_UNDECIDED, message)
        message = f"needs a favourable judgment on {subject}"
        return microstep.fail(Failure(FailureCode.JUDGMENT_REJECTED, message, transition))

    def _create_approval_request(self, microstep: Microstep) -> JsonObject:
        transition, judgment = self.transition, self.transition.judgment or EMPTY
        return {
            "state": self.leaf.path,
            "owner": transition.owner,
            "index": transition.index,
            "signal": transition.signal,
            "target": transition.target,
            "criterion": judgment["criterion"],
            "judgmentType": judgment["type"],
            "payload": microstep.sent_payload,
            "facts": microstep.facts,
            **get_choices(judgment),
        }


def list_detours(transition: Transition) -> dict[str, str]:
    """Return the targets that a judgment which does not accept leads to, by kind of detour."""
    judgment = transition.judgment or EMPTY
    targets = {
        FALLBACK: judgment.get("fallback_target"),
        ESCALATE: judgment.get("escalate", EMPTY).get("target"),
    }
    return {detour: target for detour, target in targets.items() if target}


def get_detour(verdict: JsonObject) -> str:
    return ESCALATE if verdict["band"] == "escalate" else FALLBACK


class DetourCheck(Check):
    """Passes if the transition's judgment gave a verdict that leads to `detour`."""

    def __init__(self, transition: Transition, leaf: State, detour: str) -> None:
        super().__init__(transition, leaf)
        self.detour = detour

    def evaluate(self, microstep: Microstep) -> bool:
        verdict = microstep.verdicts.get(self.transition)
        return verdict is not None and get_detour(verdict) == self.detour


class ActionOutcomeCheck(Check):
    """Performs the leaf's runtime action, and passes if the transition's signal is its outcome."""

    def evaluate(self, microstep: Microstep) -> bool:
        action, context = self.leaf.runtime_action or EMPTY, microstep.initial_context
        if microstep.action_result is None:
            microstep.action_result = microstep.request_effect(
                "action", self.leaf, None, EMPTY, context
            )
        result = microstep.action_result["result"]
        signal = action["on_success" if result["outcome"] == "success" else "on_failure"]
        if signal != self.transition.signal:
            message = f"this state's runtime action decides the signal, and it gave {signal}"
            code = FailureCode.ACTION_OUTCOME
            return microstep.fail(Failure(code, f"{message}. Send {signal}", self.transition))
        microstep.payload = {"runtime_result": result}
        microstep.updates = EMPTY
        if key := action.get("record_as"):
            microstep.updates = microstep.payload["contextUpdates"] = {key: result}
        set_carried_fields(microstep, EMPTY)
        return True


class NextItemCheck(Check):
    """Passes if the loop that owns the transition has another item."""

    def evaluate(self, microstep: Microstep) -> bool:
        loop = microstep.state_data[self.transition.owner]
        return bool(loop["index"] + 1 < len(loop["items"]))


class ChildSuccessCheck(Check):
    """Passes if the awaited child succeeded and every `output` has a value, which it then sets."""

    def evaluate(self, microstep: Microstep) -> bool:
        state = microstep.configuration.chart.states[self.transition.owner]
        assert state.invoke
        problem = f"the child skill {state.invoke.skill} did not succeed"
        if microstep.payload["outcome"] == "success":
            try:
                microstep.context = microstep.initial_context
                output = evaluate_assignments(state.invoke.output, microstep, state, "output")
                set_carried_fields(microstep, output)
                return True
            except CheckIndeterminate as error:
                problem = str(error)
        return microstep.fail(Failure(FailureCode.CHILD_FAILED, problem, self.transition))
