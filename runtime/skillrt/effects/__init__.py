"""Performs the engine's effect requests: commands, scripts, judges, actions and file checks."""

from ..base.cancellation import raise_if_cancelled
from ..base.errors import EffectError
from ..base.json_types import JsonObject
from ..base.redaction import redact_result
from ..engine.effect_requests import EffectRequest
from .environment import Environment

__all__ = ["EffectError", "Gates"]


class Gates(Environment):
    """The real effect handler, for the `answer=` parameter of a machine or of `Run.emit`."""

    def __call__(self, request: EffectRequest) -> JsonObject:
        """Return the result of `request` with secrets masked, or raise `GateCancelledError`."""
        try:
            result = self._perform_effect(request)
        except EffectError as error:
            result = {"error": str(error)}
        raise_if_cancelled()
        return redact_result(result)

    def _perform_effect(self, request: EffectRequest) -> JsonObject:
        # Imports are deferred, so that `emit` loads only the code of the kind that it needs.
        match request.kind:
            case "observation":
                from .observation import run_observation

                return run_observation(self, request)
            case "script":
                from .script import run_script

                return run_script(self, request)
            case "verdict":
                from .judges.dispatch import request_verdict

                return request_verdict(self, request)
            case "action":
                from .action import run_action

                return run_action(self, request)
            case "fingerprint":
                from .fingerprints import fingerprint_files

                return fingerprint_files(self, request)
            case "comparison":
                from .fingerprints import compare_files

                return compare_files(self, request)
        raise EffectError("a child skill needs a durable run. Use open_run()")
