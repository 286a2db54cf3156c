import json
import sys
import threading

import pytest

from git_repository import Repository
from skillc.pipeline import compile_skill
from skillc.sources import Sources
from skillrt.base.errors import SkillError
from skillrt.effects import Gates
from skillrt.effects.judges import breaker
from skillrt.engine.judgments import parse_rubric

PREDICATE_JUDGMENT = {"type": "predicate", "criterion": "Is it good?"}
CATEGORICAL_JUDGMENT = {
    "type": "categorical",
    "criterion": "How risky?",
    "options": ["low", "medium"],
}
EVALUATION_JUDGMENT = {
    "type": "evaluation",
    "criterion": "How clear?",
    "rubric": "bad | fair | good",
}
ESCALATION_KEYS = {"min_probability": 0.9, "escalate": {"min_probability": 0.4, "target": "D"}}


@pytest.fixture
def open_judged_run(open_demo_run):
    def open_run(judgment, context=None, fallback=True):
        fallback_keys = {"fallback_target": "C"} if fallback else {}
        return open_demo_run(
            {"GO": {"target": "B", "judgment": judgment | fallback_keys}}, context=context
        )

    return open_run


def emit_with_judge(run, judge, payload=None):
    return run.emit("GO", payload, answer=Gates(run.chart, run.workspace, judge=judge))


def get_verdict(step):
    return step.trace[0]["tried"][-1]["judgment"]


@pytest.mark.parametrize(
    ("judgment", "reply", "band"),
    [
        (PREDICATE_JUDGMENT, {"verdict": True}, "accept"),
        (PREDICATE_JUDGMENT, {"verdict": False}, "reject"),
        (PREDICATE_JUDGMENT, {"probability": 0.875}, "accept"),
        (PREDICATE_JUDGMENT, {"probability": 0.87}, "reject"),
        (PREDICATE_JUDGMENT, {"probability": 0.01}, "reject"),
        (PREDICATE_JUDGMENT, {"verdict": True, "confidence": 0.5}, "reject"),
        (PREDICATE_JUDGMENT | {"min_confidence": 0.9}, {"probability": 0.95}, "accept"),
        (PREDICATE_JUDGMENT | ESCALATION_KEYS, {"probability": 0.9}, "accept"),
        (PREDICATE_JUDGMENT | ESCALATION_KEYS, {"probability": 0.4}, "escalate"),
        (PREDICATE_JUDGMENT | ESCALATION_KEYS, {"probability": 0.39}, "reject"),
        (CATEGORICAL_JUDGMENT, {"verdict": "low"}, "accept"),
        (CATEGORICAL_JUDGMENT, {"verdict": "high"}, "reject"),
        (CATEGORICAL_JUDGMENT, {"verdict": "low", "probability": 0.5}, "reject"),
        (
            CATEGORICAL_JUDGMENT | ESCALATION_KEYS,
            {"verdict": "low", "probability": 0.5},
            "escalate",
        ),
        (CATEGORICAL_JUDGMENT | ESCALATION_KEYS, {"verdict": "high", "probability": 0.5}, "reject"),
        (CATEGORICAL_JUDGMENT | ESCALATION_KEYS, {"verdict": "low", "confidence": 1}, "reject"),
        (EVALUATION_JUDGMENT, {"verdict": 1.5, "confidence": 0.8}, "accept"),
        (EVALUATION_JUDGMENT, {"verdict": 2, "confidence": 0.7}, "reject"),
        (EVALUATION_JUDGMENT, {"verdict": 0}, "reject"),
        (PREDICATE_JUDGMENT, {"verdict": "false"}, "failed"),
        (PREDICATE_JUDGMENT, {"verdict": False, "probability": 0.99}, "failed"),
        (PREDICATE_JUDGMENT, {"probability": 95}, "failed"),
        (PREDICATE_JUDGMENT, {"probability": float("nan")}, "failed"),
        (PREDICATE_JUDGMENT, {}, "failed"),
        (PREDICATE_JUDGMENT, True, "failed"),
        (EVALUATION_JUDGMENT, {"verdict": True}, "failed"),
    ],
)
def test_reply_is_graded_into_a_band(open_judged_run, judgment, reply, band):
    step = emit_with_judge(open_judged_run(judgment), lambda request: reply)
    assert get_verdict(step)["band"] == band
    assert step.state == {"accept": "B", "escalate": "D"}.get(band, "C")


@pytest.mark.parametrize(
    ("judgment", "payload", "state"),
    [
        ({"criterion": "payload.n > 1"}, {"n": 2}, "B"),
        ({"criterion": "payload.n > 1"}, {"n": 1}, "C"),
        ({"criterion": "payload.n > 1"}, {}, "A"),
        ({"criterion": "payload.a.b"}, {}, "A"),
        ({"criterion": "payload.a.trim()"}, {"a": 1}, "A"),
        ({"criterion": "payload.n > 1", "adapter_hint": "jev"}, {"n": 2}, "B"),
        (CATEGORICAL_JUDGMENT | {"criterion": "payload.risk"}, {"risk": "low"}, "B"),
        (CATEGORICAL_JUDGMENT | {"criterion": "payload.risk"}, {"risk": "high"}, "C"),
        (EVALUATION_JUDGMENT | {"criterion": "payload.n - 1"}, {"n": 1}, "C"),
        (EVALUATION_JUDGMENT | {"criterion": "payload.n - 1"}, {}, "A"),
        ({"criterion": "payload.b == null", "payload_paths": ["a"]}, {"a": 1, "b": 1}, "B"),
    ],
)
def test_expression_needs_no_judge(open_judged_run, write_user_config, judgment, payload, state):
    write_user_config(judge={"adapter": "command", "command": ["false"]})
    assert open_judged_run(PREDICATE_JUDGMENT | judgment).emit("GO", payload).state == state


def test_judge_is_sent_only_what_is_selected(open_judged_run):
    paths = {"context_paths": ["plan.steps.1", "absent"], "payload_paths": ["a.b", "list.0.x"]}
    requests = []
    run = open_judged_run(
        EVALUATION_JUDGMENT | paths, {"plan": {"steps": [1, 2]}, "token": "secret"}
    )
    emit_with_judge(
        run, requests.append, {"a": {"b": None, "c": 2}, "list": [{"x": 1, "y": 2}, 3], "d": 4}
    )
    emit_with_judge(
        open_judged_run(PREDICATE_JUDGMENT | {"include_payload": False}, {"k": 1}),
        requests.append,
        {"d": 4},
    )
    assert [(item["payload"], item["context"]) for item in requests] == [
        ({"a": {"b": None}, "list": [{"x": 1}]}, {"plan.steps.1": 2}),
        ({}, {"k": 1}),
    ]
    assert requests[0]["rubric"] == ["bad", "fair", "good"]


@pytest.mark.parametrize(
    ("rule", "invalid_payload", "valid_payload"),
    [
        ({"payload_paths": ["a.b"]}, {"a": {}}, {"a": {"b": None}}),
        ({"precondition": {"payload_schema": {"a.b": {"type": "number"}}}}, {}, {"a": {"b": 1}}),
        ({"precondition": {"payload_schema": {"a": {"const": True}}}}, {"a": 1}, {"a": True}),
        ({"precondition": {"non_empty": {"payload_paths": ["a"]}}}, {"a": " \n"}, {"a": 0}),
        ({"precondition": {"non_empty": {"payload_paths": ["a"]}}}, {"a": []}, {"a": False}),
    ],
)
def test_unmet_precondition_calls_no_judge_and_takes_no_fallback(
    open_judged_run, rule, invalid_payload, valid_payload
):
    run = open_judged_run(PREDICATE_JUDGMENT | rule)
    refusal = run.emit("GO", invalid_payload)
    assert "its judgment needs payload.a" in refusal.reason and not refusal.waiting
    assert run.emit("GO", valid_payload).waiting


def test_missing_or_empty_required_context_refuses_the_signal(open_judged_run):
    rule = {
        "required_context_paths": ["a"],
        "precondition": {"non_empty": {"context_paths": ["b"]}},
    }
    reason = open_judged_run(PREDICATE_JUDGMENT | rule, {"b": {}}).emit("GO").reason
    assert "context.a, which is missing" in reason and "context.b not to be empty" in reason


@pytest.mark.parametrize("text", ['["a, b", "c"]', "a, b | c", "a, b\nc\n"])
def test_rubric_string_is_split_into_levels(text):
    assert parse_rubric(text) == ["a, b", "c"]


def test_without_a_fallback_a_rejection_and_a_failure_refuse(open_judged_run):
    run = open_judged_run(PREDICATE_JUDGMENT, fallback=False)
    assert (
        "(too vague)"
        in emit_with_judge(run, lambda _: {"verdict": False, "reason": "too vague"}).reason
    )
    assert "ZeroDivisionError" in emit_with_judge(run, lambda _: 1 / 0).reason
    assert run.active_state == "A"


def test_python_judge_has_a_timeout(open_judged_run):
    release = threading.Event()
    step = emit_with_judge(
        open_judged_run(PREDICATE_JUDGMENT | {"timeout_ms": 10}), lambda _: release.wait()
    )
    release.set()
    assert "timed out" in get_verdict(step)["reason"]


def create_command_judge(name, text):
    return {"adapter": "command", "name": name, "command": ["sh", "-c", text]}


ACCEPT_SCRIPT, REJECT_SCRIPT = "echo '{\"verdict\": true}'", "echo '{\"verdict\": false}'"
FAILING_JUDGE = create_command_judge("broken", "exit 1")


@pytest.mark.parametrize(
    ("judges", "keys", "expected_judges", "state"),
    [
        (
            [create_command_judge("a", ACCEPT_SCRIPT), create_command_judge("b", REJECT_SCRIPT)],
            {},
            "a",
            "B",
        ),
        (
            [create_command_judge("a", ACCEPT_SCRIPT), create_command_judge("b", REJECT_SCRIPT)],
            {"adapter_hint": "b"},
            "b",
            "C",
        ),
        ([create_command_judge("a", ACCEPT_SCRIPT)], {"adapter_hint": "jev"}, "a", "B"),
        (
            [
                FAILING_JUDGE,
                create_command_judge("a", REJECT_SCRIPT),
                create_command_judge("b", ACCEPT_SCRIPT),
            ],
            {},
            "broken a",
            "C",
        ),
        (
            [
                FAILING_JUDGE,
                create_command_judge("a", REJECT_SCRIPT),
                create_command_judge("b", ACCEPT_SCRIPT),
            ],
            {"fallback_adapter": "b"},
            "broken b",
            "B",
        ),
        ([FAILING_JUDGE], {"fallback_adapter": "broken"}, "broken", "C"),
        (
            [FAILING_JUDGE],
            {
                "fallback_adapter": "broken",
                "total_timeout_ms": 60_000,
                "retry_policy": {"max_attempts_per_adapter": 2},
            },
            "broken broken",
            "C",
        ),
        (
            [create_command_judge("slow", "sleep 60"), create_command_judge("a", ACCEPT_SCRIPT)],
            {"total_timeout_ms": 30},
            "slow",
            "C",
        ),
        ([FAILING_JUDGE], {"adapter_hint": "broken", "criterion": "state == 'A'"}, "broken", "B"),
    ],
)
def test_judges_are_called_in_order(
    open_judged_run, write_user_config, judges, keys, expected_judges, state
):
    write_user_config(judge=judges)
    step = open_judged_run(PREDICATE_JUDGMENT | keys).emit("GO")
    assert [
        item["adapterName"] for item in get_verdict(step)["attempts"]
    ] == expected_judges.split()
    assert step.state == state


def test_breaker_opens_allows_one_probe_and_closes(open_judged_run, write_user_config, monkeypatch):
    directory = write_user_config(
        judge=create_command_judge("a", f"echo >> calls; test -f healthy && {REJECT_SCRIPT}")
    )
    run, start_time_ms = open_judged_run(PREDICATE_JUDGMENT, fallback=False), breaker.get_time_ms()

    def count_calls_at(seconds, signal_count):
        monkeypatch.setattr(breaker, "get_time_ms", lambda: start_time_ms + seconds * 1000)
        for _ in range(signal_count):
            run.emit("GO")
        return len((directory / "calls").read_text())

    assert [count_calls_at(0, 4), count_calls_at(59, 1), count_calls_at(60, 3)] == [2, 2, 3]
    (directory / "healthy").touch()
    assert count_calls_at(120, 3) == 6


def test_program_is_not_taken_from_the_workspace(workspace, open_judged_run, write_user_config):
    directory = write_user_config(judge={"adapter": "command", "command": ["sh", "judge.sh"]})
    (directory / "judge.sh").write_text(f"cat > request; {REJECT_SCRIPT}")
    workspace.write("judge.sh", ACCEPT_SCRIPT)
    workspace.write(
        ".skillc/config.json", json.dumps({"judge": create_command_judge("mine", ACCEPT_SCRIPT)})
    )
    open_judged_run(PREDICATE_JUDGMENT)
    assert workspace.emit("GO", {"judge": "mine", "verdict": True})["view"]["state"] == "C"
    assert json.loads((directory / "request").read_text())["criterion"] == "Is it good?"


def test_configured_python_judge_is_imported_and_called(
    workspace, open_judged_run, write_user_config, home
):
    (home / "mine.py").write_text(
        "def judge(request): return {'verdict': request['payload']['ok']}"
    )
    write_user_config(judge={"adapter": "python", "object": "mine:judge"})
    open_judged_run(PREDICATE_JUDGMENT)
    arguments = ("emit", "demo", "GO", '{"ok": true}')
    assert "cannot be loaded" in workspace.run_json(*arguments, status=2)["error"]
    assert workspace.run_json(*arguments, env={"PYTHONPATH": str(home)})["view"]["state"] == "B"


@pytest.mark.parametrize(
    "judge",
    [
        "claud",
        7,
        {"command": ["x"]},
        {"adapter": "command"},
        {"adapter": "command", "command": "x -y"},
        {"adapter": "command", "command": []},
        {"adapter": "claude", "timeout": 5},
        {"adapter": "claude", "timeout_ms": "5"},
    ],
)
def test_invalid_configuration_leaves_the_run_unchanged(open_judged_run, write_user_config, judge):
    write_user_config(judge=judge)
    run = open_judged_run(PREDICATE_JUDGMENT)
    with pytest.raises(SkillError, match=r"config\.json"):
        run.emit("GO")
    assert run.active_state == "A"


@pytest.fixture
def install_fake_program(home, monkeypatch):
    """Return a function that puts a program on PATH, which prints `reply` and records its call."""

    def install(name, reply):
        path = home / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            f"#!{sys.executable} -S\nimport json, os, sys\n"
            f"json.dump([sys.argv[1:], os.getcwd(), sys.stdin.read()], open({str(home / 'call.json')!r}, 'w'))\n"
            f"print({json.dumps(reply)!r})"
        )
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(path.parent), prepend=":")
        return lambda: json.loads((home / "call.json").read_text())

    return install


@pytest.mark.parametrize(("name", "key"), [("claude", "result"), ("gemini", "response")])
def test_preset_judge_receives_the_diff_without_secrets(
    workspace, open_judged_run, write_user_config, install_fake_program, name, key
):
    read_call = install_fake_program(name, {key: 'Sure:\n```json\n{"probability": 0.99}\n```'})
    write_user_config(judge={"adapter": name, "model": "small"})
    workspace.write("api.py", "def old(): ...\n")
    Repository.create(workspace.path).commit()
    workspace.write("api.py", "def new(): ...\n")
    workspace.write("added.py", "@cache\ndef added(): ...\n")
    workspace.write(".env", "TOKEN=secret\n")
    open_judged_run(PREDICATE_JUDGMENT)
    assert workspace.emit("GO")["view"]["state"] == "B"
    arguments, directory, prompt = read_call()
    assert arguments[-4:] == ["--model", "small", "--output-format", "json"]
    assert not directory.startswith(str(workspace.path))
    assert all(part in prompt for part in ("Is it good?", "-def old", "+def new", "def added"))
    assert "TOKEN" not in prompt and "@" not in prompt


@pytest.mark.parametrize(
    "reply",
    [
        {"is_error": True, "result": '{"probability": 1}'},
        {"result": "Yes, it is good."},
        {"result": '{"verdict": true}'},
        {},
    ],
)
def test_preset_that_gives_no_clear_verdict_fails(
    open_judged_run, write_user_config, install_fake_program, reply
):
    install_fake_program("claude", reply)
    write_user_config(judge="claude")
    assert get_verdict(open_judged_run(PREDICATE_JUDGMENT).emit("GO"))["band"] == "failed"


def test_judgments_that_cannot_work_are_reported():

    judgments = [
        PREDICATE_JUDGMENT
        | {"context_paths": ["plan.a"], "required_context_paths": ["plan.a.b", "plan.ab"]},
        PREDICATE_JUDGMENT | {"type": "categorical"},
        EVALUATION_JUDGMENT | {"rubric": "good"},
        PREDICATE_JUDGMENT | {"adapter_hint": "script"},
    ]
    signals = {
        f"S{index}": {"target": "B", "judgment": item} for index, item in enumerate(judgments)
    }
    manifest = {
        "name": "x",
        "initial_state": "A",
        "states": {"A": {"transitions": signals}, "B": {}},
    }
    diagnostics = compile_skill(Sources("x", {"skill.yaml": json.dumps(manifest)})).diagnostics
    assert [item.severity for item in diagnostics] == ["error", "warning", "warning", "warning"]
    assert '"plan.ab"' in diagnostics[0].message
