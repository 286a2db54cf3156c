"""Mutates a workflow at random. If the engine favours the agent in a mutant, `diff` must say so."""

import json
import random
from dataclasses import dataclass
from functools import partial

import pytest

from compiler.analysis.mutations import mutate_skill
from compiler.analysis.random_skills import SEED_MULTIPLIER
from skillc.analysis.diff import compare_skills
from skillc.analysis.witnesses.stub_effects import create_stub_result
from skillc.codegen.charts import create_chart
from skillc.pipeline import resolve_skill
from skillrt.engine.chart import CHILD_ENDED
from skillrt.engine.process import find_due_timer, process_event, run_with_effects, start_machine
from workflow_manifests import DELIVERY, edit_manifest, to_sources

DAY_MS = 86_400_000
REVIEWED_DELIVERY = edit_manifest(
    DELIVERY,
    {
        "invariants": ...,
        "states/DONE": {},
        "states/PLAN/transitions/PLANNED/guard": ...,
        **{
            f"states/REVIEWS/substates/{name}/substates/OPEN/transitions/{name}_PASSED": {
                "target": f"REVIEWS.{name}.PASSED",
                "guard": f"payload.{name} === true",
            }
            for name in ("SECURITY", "DESIGN")
        },
    },
)


@dataclass(frozen=True)
class Environment:
    """The inputs outside the agent's control in a run of `REVIEWED_DELIVERY`. The defaults allow success."""

    failing_task: str | None = None
    failing_attempt_count: int = 0
    changes_tests: bool = False
    refusing_reviewer: str | None = None
    # How long the reviewers take, counted from entering the reviews.
    review_ms: int = 0

    def handle_effect(self, request):
        if request.kind == "comparison" and self.changes_tests:
            is_protected = "tests/**" in request.payload["patterns"]
            return {"changes": {"tests/a.py": "changed"} if is_protected else {}}
        return create_stub_result(request)

    def iter_moves(self, snapshot, attempt_count, now):
        """Yield each `(event, payload, attempt_count, now)` that can follow `snapshot`."""
        if timer := find_due_timer(snapshot, now):
            yield timer, {}, attempt_count, now
            return
        payload = {
            name: now >= self.review_ms and name != self.refusing_reviewer
            for name in ("SECURITY", "DESIGN")
        }
        payload["exit_code"] = int(attempt_count < self.failing_attempt_count)
        for signal in {
            transition.signal for transition in snapshot.configuration.get_candidate_transitions()
        }:
            yield signal, payload, min(attempt_count + (signal == "TEST_RAN"), 4), now
        for path, data in snapshot.state_data.items():
            if "child" in data:
                is_failing = snapshot.context.get("task", {}).get("test_file") == self.failing_task
                outcome = "failure" if self.failing_task and is_failing else "success"
                yield (
                    (path, CHILD_ENDED),
                    {"outcome": outcome, "child": {"coverage": 1}},
                    attempt_count,
                    now,
                )

    def allows_success(self, chart):
        tasks = [{"test_file": "a"}, {"test_file": "b"}]
        start, _ = run_with_effects(
            partial(start_machine, chart, {"tasks": tasks}), self.handle_effect
        )
        pending, visited = [(start.snapshot, 0, 0)] if start.accepted else [], set()
        while pending:
            snapshot, attempt_count, now = pending.pop()
            values = json.dumps([snapshot.context, snapshot.state_data], sort_keys=True)
            key = snapshot.configuration.leaves, values, attempt_count, now
            if key in visited or snapshot.context.get("attempts", 0) > 5:
                continue
            visited.add(key)
            if snapshot.configuration.outcome == "success":
                return True
            if now < self.review_ms and chart.states["REVIEWS"] in snapshot.configuration.states:
                pending.append((snapshot, attempt_count, self.review_ms))
            for event, payload, *count_and_time in self.iter_moves(snapshot, attempt_count, now):
                process = partial(process_event, snapshot, event, payload, now=now)
                step, _ = run_with_effects(process, self.handle_effect)
                # A refused attempt is an attempt too.
                pending.append((step.snapshot, *count_and_time))
        return False


ADVERSE_ENVIRONMENTS = [
    Environment(failing_task="b"),
    Environment(failing_attempt_count=3),
    Environment(changes_tests=True),
    Environment(refusing_reviewer="SECURITY"),
    Environment(refusing_reviewer="DESIGN"),
    Environment(review_ms=3 * DAY_MS),
]


@pytest.mark.parametrize("seed", range(SEED_MULTIPLIER))
def test_workflow_mutant_that_favours_the_agent_is_weakened(seed):
    rng, old = random.Random(seed), resolve_skill(to_sources(REVIEWED_DELIVERY)).skill

    def has_gain(skill):
        chart = create_chart(skill)
        return any(environment.allows_success(chart) for environment in ADVERSE_ENVIRONMENTS)

    assert Environment().allows_success(create_chart(old)) and not has_gain(old)
    results = set()
    for _ in range(80):
        mutant = mutate_skill({"manifest": REVIEWED_DELIVERY, "files": {}}, rng)["manifest"]
        if new := resolve_skill(to_sources(mutant)).skill:
            results.add(result := (has_gain(new), compare_skills(old, new).weakened))
            assert result != (True, False), json.dumps(mutant)
    assert {(True, True), (False, False)} <= results
