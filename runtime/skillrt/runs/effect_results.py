"""The effect results of one event, kept across write conflicts so that no effect is repeated."""

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..base.redaction import redact_result
from ..engine.effect_requests import EffectHandler, EffectRequest
from .payloads import serialize_payload


def get_loggable_result(request: EffectRequest, handle_effect: EffectHandler) -> JsonObject:
    """Return the masked result of `request`. One that the log cannot store becomes an error."""
    result = handle_effect(request)
    try:
        return redact_result(serialize_payload(result, f"the {request.kind}'s result")[1])
    except SkillError as error:
        return {"error": error.message}


class EffectResults:
    """`results` answers the requests made so far, on the run as it was at `transition_seq`.

    `code_state` is that of `workspace` just before the last gate was performed.
    """

    __slots__ = (
        "_requests",
        "_reusable",
        "code_state",
        "restart_count",
        "results",
        "transition_seq",
        "workspace",
    )

    def __init__(self, transition_seq: int, workspace: str) -> None:
        self.workspace = workspace
        self.code_state: JsonObject | None = None
        self.transition_seq = transition_seq
        self.results: list[JsonObject] = []
        self.restart_count = 0
        self._requests: list[EffectRequest] = []
        self._reusable: list[tuple[EffectRequest, JsonObject]] = []

    def restart(self, transition_seq: int) -> None:
        """Begin again after another region has moved, which may change what is requested."""
        self._reusable += zip(self._requests, self.results, strict=True)
        self._requests, self.results = [], []
        self.transition_seq = transition_seq
        self.restart_count += 1

    def resolve(self, request: EffectRequest, handle_effect: EffectHandler) -> None:
        """Append the result of `request`: an earlier one if it still applies, or else a new one."""
        for index, (earlier, _) in enumerate(self._reusable):
            if _is_equivalent(earlier, request):
                result = self._reusable.pop(index)[1]
                break
        else:
            from .evidence import GATE_EFFECT_KINDS, capture_code_state

            if request.kind in GATE_EFFECT_KINDS:
                self.code_state = capture_code_state(self.workspace)
            result = get_loggable_result(request, handle_effect)
        self._requests.append(request)
        self.results.append(result)


def _is_equivalent(earlier: EffectRequest, request: EffectRequest) -> bool:
    return (
        (earlier.kind, earlier.state, earlier.transition, earlier.payload)
        == (request.kind, request.state, request.transition, request.payload)
    ) and (earlier.context == request.context or not _checks_context(request))


def _checks_context(request: EffectRequest) -> bool:
    """Whether `request` is a check whose result depends on the context."""
    if request.kind == "observation" and request.transition and request.transition.observe:
        return not all(isinstance(part, str) for part in request.transition.observe["command"])
    return request.kind in ("script", "verdict")
