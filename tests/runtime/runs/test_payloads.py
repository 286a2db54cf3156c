"""How a durable run limits, copies and logs payloads."""

import json
import types

import pytest

from runtime.runs.common import COUNTER_MANIFEST
from skillrt.base.errors import SkillError


def create_nested_value(depth):
    value = []
    for _ in range(depth - 2):
        value = [value]
    return {"note": value}


def test_payload_limit_counts_utf8_bytes(sqlite_workspace, monkeypatch):
    monkeypatch.setattr("skillrt.runs.payloads.MAX_PAYLOAD_BYTES", 1011)
    with sqlite_workspace.open_run() as run:
        assert run.emit("TICK", {"note": "é" * 500}).accepted
        with pytest.raises(SkillError, match="has 1,015 bytes"):
            run.emit("TICK", {"note": "é" * 500 + "😀"})


def test_changing_a_payload_or_a_result_afterwards_changes_no_run(any_workspace):
    note = {"items": [1]}
    with any_workspace.open_run(context={"start": note}) as run:
        for signal in ("TICK", "ROUND"):
            step = run.emit(signal, {"contextUpdates": {signal: note}})
            step.changes[signal]["items"].append("result")
        note["items"].append("payload")
        run.view().context["start"]["items"].append("view")
        expected = {"items": [1]}
        assert run.view().context == {
            "n": 0,
            "start": expected,
            "TICK": expected,
            "ROUND": expected,
        }


def test_step_is_decided_on_the_payload_as_it_is_logged(any_workspace):
    any_workspace.write_skill(
        COUNTER_MANIFEST.replace("payload.score >= 80", '"payload.by[1] >= 80"')
    )
    with any_workspace.open_run() as run:
        assert run.emit("FINISH", types.MappingProxyType({"by": {1: 80}})).accepted
    assert any_workspace.run_json("replay", "demo")["differences"] == []


def test_special_characters_round_trip_through_the_log(any_workspace):
    text = "\ud800 \0 😀 \\ \" ' %s ? \u2028"
    any_workspace.emit("TICK", {"note": text})
    any_workspace.emit("\udcff\0", status=1)
    assert any_workspace.run_json("state", "demo")["context"]["note"] == text
    assert any_workspace.list_events("SIGNAL_REFUSED")[0]["payload"]["signal"] == "\udcff\0"


def test_unserializable_or_oversized_payload_is_refused(sqlite_workspace):
    cyclic_value = {}
    cyclic_value["self"] = cyclic_value
    errors = [
        ({"note": float("nan")}, "only JSON"),
        ({"note": {1}}, "only JSON"),
        ({"note": 10**5000}, "only JSON"),
        ([1], "must be a JSON object"),
        (cyclic_value, "in itself"),
        (create_nested_value(101), "more than 100 deep"),
        (create_nested_value(50_000), "nested"),
        ({"note": "x" * 2**24}, "the limit is 16,777,216"),
    ]
    with sqlite_workspace.open_run() as run:
        for payload, message in errors:
            with pytest.raises(SkillError, match=message):
                run.emit("TICK", payload)
            with pytest.raises(SkillError, match=message):
                sqlite_workspace.open_run("other", payload)
        assert run.snapshot.seq == 1 and len(run.store.list_jobs()) == 1
        assert run.emit("TICK", create_nested_value(100)).accepted
        assert run.view().context["note"] == create_nested_value(100)["note"]
        refused = run.emit("LOOK", answer=lambda request: {"facts": create_nested_value(500)})
        assert "observation's result is nested more than 100 deep" in refused.reason


@pytest.mark.parametrize(
    "payload", [{}, {"n": -3, "_a1": 0}, {"n": True}, {"n": 2**70}, {'a"b': 1}, {"é": 1}, {1: 1}]
)
def test_integer_fields_are_logged_as_the_json_encoder_writes_them(sqlite_workspace, payload):
    with sqlite_workspace.open_run() as run:
        run.emit("TICK", payload)
        ((_, text),) = run.store.read_steps(run.job.number, 1, 1)
    assert f'"payload":{json.dumps(payload, separators=(",", ":"))},' in text
