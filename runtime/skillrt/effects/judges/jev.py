"""TypeSafe's hosted model as a judge, through its own SDK."""

from typing import Any

import typesafe_sdk as sdk

from ...base.errors import EffectError
from ...base.json_types import JsonObject
from .adapters import Adapter, JudgeUnavailableError, call_with_timeout

QUESTION = "judgment"


class JevAdapter(Adapter):
    timeout_ms = 3000

    def request_reply(self, request: JsonObject, timeout_ms: float) -> JsonObject:
        question = _create_question(request)
        state = {
            "event": request["payload"],
            "context": request["context"],
            "currentState": request["state"],
        }
        try:
            client = sdk.TypeSafeClient(
                model=self.settings.get("model"),
                retry=sdk.RetryPolicy(max_retries=0),
                timeout=timeout_ms / 1000,
            )
        except sdk.TypeSafeError as error:
            raise JudgeUnavailableError(str(error), is_judge_fault=False) from None

        def call() -> Any:
            try:
                with client:
                    return client.system_one(state, {QUESTION: question}).answers.get(QUESTION)
            except (sdk.TypeSafeAuthenticationError, sdk.TypeSafePermissionDeniedError) as error:
                message = f"TYPESAFE_API_KEY was refused as bad credentials (HTTP {error.status})"
                raise JudgeUnavailableError(message, is_judge_fault=True) from None

        # The SDK's timeout applies to each read, so a slow response could exceed it.
        answer = call_with_timeout(timeout_ms, call)
        if getattr(answer, "type", None) != question.type:
            raise EffectError("its reply does not answer the question")
        if isinstance(answer, sdk.NoulAnswer):
            return {"probability": answer.noul}
        if isinstance(answer, sdk.ScoreAnswer):
            # The score is a weighted mean of levels, so an unfavourable one is seldom exactly 0.
            score = answer.score if round(answer.score) else 0
            return {"verdict": score, "confidence": answer.confidence}
        probability = answer.probabilities.get(answer.choice)
        return {
            "verdict": answer.choice,
            "probability": probability,
            "confidence": answer.confidence,
        }


def _create_question(request: JsonObject) -> sdk.Noul | sdk.Choice | sdk.Score:
    kind, criterion = request["type"], request["criterion"]
    if kind == "predicate":
        return sdk.Noul(instructions=criterion)
    if kind == "categorical" and request.get("options"):
        return sdk.Choice(instructions=criterion, criteria=dict.fromkeys(request["options"]))
    if kind == "evaluation" and len(request.get("rubric", ())) > 1:
        return sdk.Score(instructions=criterion, criteria=request["rubric"])
    missing = "options" if kind == "categorical" else "a rubric of two levels or more"
    raise JudgeUnavailableError(
        f"the skill has to give this judgment {missing}", is_judge_fault=False
    )
