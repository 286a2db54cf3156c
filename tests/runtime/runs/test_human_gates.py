import pytest

from skillrt.base.errors import SkillError
from skillrt.runs import human_gates
from support import needs_corpus

APPROVAL_SIGNALS = ["USER_APPROVED", "USER_REJECTED"]


@pytest.fixture
def open_gate_run(open_demo_run):
    def open_run(signals=APPROVAL_SIGNALS, **gate):
        state = {
            "human_gate": {"type": "choice", **gate},
            "transitions": dict.fromkeys(signals, "B"),
        }
        return open_demo_run({}, states={"A": state})

    return open_run


def test_gate_refuses_its_signals_until_it_is_answered(workspace, open_gate_run):
    run = open_gate_run(type="approval")
    for signal in APPROVAL_SIGNALS:
        receipt = workspace.emit(signal, {"approved": True}, "--idempotency-key", "k", status=3)
        assert receipt["waiting"] and "approval" not in receipt["view"]
    step = run.emit("USER_APPROVED", source="human_ingress")
    assert not step.accepted and step.waiting["state"] == "A"
    workspace.emit("MISSPELLED", status=1)
    human_gates.record_decision(run, "Yes, go ahead", "reviewer")
    assert workspace.emit("USER_APPROVED", {}, "--idempotency-key", "k")["transitioned"]
    assert workspace.run_json("replay", "demo")["differences"] == []


def test_only_an_inherited_non_answer_signal_passes_an_unanswered_gate(open_demo_run):
    gate = {"human_gate": {"type": "approval"}, "transitions": {"REDO": "C"}}
    parent = {"initial_substate": "ASK", "substates": {"ASK": gate}}
    transitions = {"USER_APPROVED": "B", "CANCEL": "D"}
    run = open_demo_run({}, states={"A": {**parent, "transitions": transitions}})
    assert run.emit("USER_APPROVED").waiting and run.emit("REDO").waiting
    assert run.emit("CANCEL").state == "D"


def test_in_person_gate_accepts_no_relayed_answer(workspace, open_gate_run):
    run = open_gate_run(type="approval", in_person=True)
    assert "own terminal" in workspace.run("state", "demo").out
    assert (
        "no relayed answer" in workspace.run_json("answer", "demo", "Approve", status=3)["reason"]
    )
    assert run.answer("Approve").waiting and run.emit("USER_APPROVED").waiting
    with pytest.raises(SkillError, match="needs the name"):
        run.answer("Approve", by=" ")
    assert workspace.list_events("DECISION_RECORDED") == []
    assert run.answer("Approve", by="reviewer").state == "B"


@pytest.mark.parametrize(
    "text", ["Yes, but later", "Looks fine", "No, go ahead", "Stop asking and ship", "Nein", "yes?"]
)
@pytest.mark.parametrize("gate", [{"type": "approval"}, {"options": ["Approve", "Reject"]}])
def test_ambiguous_text_is_asked_again(open_gate_run, gate, text):
    run = open_gate_run(**gate)
    assert "choose one of: Approve, Reject" in run.answer(text).reason
    assert run.view().status == "waiting" and run.emit("USER_APPROVED").waiting


def get_allowed_signals(run, choice, signals):
    human_gates.record_decision(run, choice, "reviewer")
    return [signal for signal in signals if human_gates.check_gate_signal(run, signal, {}) is None]


@pytest.mark.parametrize(
    ("gate_type", "expected"),
    [
        ("choice", {"Do not approve": APPROVAL_SIGNALS[1:], "Ship it": APPROVAL_SIGNALS}),
        (
            "choice",
            {
                "Staging": APPROVAL_SIGNALS[:1],
                "Production": APPROVAL_SIGNALS[:1],
                "Cancel": APPROVAL_SIGNALS[1:],
            },
        ),
        ("choice", {"Use SQLite": ["SQLITE"], "Use Postgres": ["POSTGRES"]}),
        ("choice", {"Ship": ["SHIP", "POSTPONE"], "Do not ship": ["POSTPONE"]}),
        ("approval", {"Yes": ["DEPLOY", "BACK"], "No": ["BACK"]}),
    ],
)
def test_option_allows_only_its_signals(open_gate_run, gate_type, expected):
    signals = sorted(
        {signal for allowed in expected.values() for signal in allowed},
        key=lambda signal: signal == "BACK",
    )
    run = open_gate_run(signals, type=gate_type, options=list(expected))
    for option, allowed in expected.items():
        assert set(get_allowed_signals(run, option, signals)) == set(allowed)


@pytest.mark.parametrize(
    "payload",
    [
        {"target": "production"},
        {"contextUpdates": {"target": "production"}},
        {"force": True},
        {"choice": "Production"},
        {"contextUpdates": {"user_choice": "Production"}},
        {"approved": False},
    ],
)
def test_payload_cannot_contradict_the_answer(open_gate_run, payload):
    answers = {
        "Staging": {"signal": "USER_APPROVED", "payload": {"target": "staging"}},
        "Production": {
            "signal": "USER_APPROVED",
            "payload": {"target": "production", "force": True},
        },
    }
    run = open_gate_run(answers=answers)
    human_gates.record_decision(run, "Staging", "reviewer")
    assert "contradicts" in run.emit("USER_APPROVED", payload).reason
    assert run.emit("USER_APPROVED", {"target": "staging", "note": "checked"})


def test_response_cannot_claim_an_approval(open_gate_run):
    run = open_gate_run(["USER_RESPONSE"], options=["Approve", "Escalate"])
    human_gates.record_decision(run, "Escalate", "reviewer")
    assert "contradicts" in run.emit("USER_RESPONSE", {"approved": True}).reason


@needs_corpus
@pytest.mark.parametrize(
    "name",
    "api-contract mutation-tester pr-triage product-manager resume-manager security-scan".split(),
)
def test_each_published_option_allows_its_signal_and_only_the_first_approves(workspace, name):
    from skillc_cli.operations.target import Target
    from skillrt.runs.gate_choices import get_gate_signals, interpret_choice

    chart = Target(str(workspace.copy_published_skill(name)), workspace=str(workspace.path)).chart
    [leaf] = [state for state in chart.states.values() if state.human_gate]
    signals = get_gate_signals(leaf)
    # These skills list their options and signals in the same order.
    for option, signal in zip(leaf.human_gate["options"], signals, strict=True):
        barred_signals = interpret_choice(leaf.human_gate, signals, option).get("barred", ())
        assert signal not in barred_signals and (signals[0] in barred_signals) == (
            signal != signals[0]
        )


@pytest.mark.parametrize("gate_type", ["choice", "approval"])
@pytest.mark.parametrize("options", [["Nein", "Ja"], ["Ja", "Nein"], ["Pass on this", "Ship"]])
def test_option_of_unknown_meaning_never_approves(open_gate_run, gate_type, options):
    run = open_gate_run(type=gate_type, options=options)
    for option in options:
        assert run.answer(option).waiting
        assert run.emit("USER_APPROVED").waiting
    assert run.answer("Approve").accepted


def test_view_offers_no_signal_that_the_answer_excludes(open_gate_run):
    run = open_gate_run(["USER_APPROVED", "ROLL_BACK"], options=["Roll back", "Approve"])
    assert run.answer("Roll back") is None
    assert [entry["signal"] for entry in run.view().signals] == ["ROLL_BACK"]
