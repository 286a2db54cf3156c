import copy
import pickle
import sys

import pytest
import statemachine

from skillc.codegen.machine import RESERVED
from skillrt.base.errors import SkillError
from skillrt.machine import SkillChart
from support import EXAMPLES, Workspace

FINDING = {"file": "a.py", "line": 1, "problem": "off by one"}


@pytest.fixture(scope="module")
def review_package(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("review")).build_package(EXAMPLES / "code-review")


def test_machine_is_a_statechart_with_nested_states(review_package):
    machine = review_package.CodeReview()
    assert isinstance(machine, statemachine.StateChart)
    assert review_package.Machine is review_package.CodeReview
    machine.send("SCOPED", payload={"files": ["a.py"]})
    assert [state.id for state in machine.configuration] == ["review", "correctness"]
    assert machine.review.is_active
    assert machine.allowed_events == ["READ", "CHANGE_UPDATED", "ABANDON"]
    assert machine.enabled_events(payload={"reason": "stale"}) == ["CHANGE_UPDATED", "ABANDON"]
    assert not machine.is_terminated
    machine.send("ABANDON", payload={"reason": "stale"})
    assert machine.is_terminated


def test_calling_an_event_goes_through_the_guards(review_package):
    machine = review_package.Machine()
    assert not machine.SCOPED(payload={"files": []}).accepted
    assert machine.allowed_events[0](payload={"files": ["a.py"]}).accepted
    assert machine.context["files"] == ["a.py"]


def test_subclass_callbacks_see_the_payload_and_can_send(review_package):
    calls = []

    class SendingMachine(review_package.Machine):
        def on_SCOPED(self, payload):
            calls.append(payload)

        def on_enter_correctness(self):
            calls.append((self.active_state, self.context["stage"]))
            self.send("READ", payload={"findings": [FINDING]})

    machine = SendingMachine()
    machine.send("SCOPED", payload={"files": ["a.py"]})
    assert calls == [{"files": ["a.py"]}, ("REVIEW.CORRECTNESS", "reviewing")]
    assert machine.active_state == "REVIEW.TESTS"


@pytest.mark.parametrize(
    "copy_step", [copy.copy, copy.deepcopy, lambda step: pickle.loads(pickle.dumps(step))]
)
def test_step_can_be_copied_and_pickled(review_package, tmp_path, copy_step):
    payloads = ({"files": []}, {"files": ["a.py"]})
    machine = review_package.Machine()
    steps = [machine.send("SCOPED", payload) for payload in payloads]
    with review_package.open_run(tmp_path) as run:
        steps += [run.emit("SCOPED", payloads[1], idempotency_key="key") for _ in range(2)]
    assert [step.accepted for step in steps] == [False, True, True, True] and steps[3].replayed
    for step in steps:
        duplicate = copy_step(copy_step(step))
        assert duplicate.to_json() == step.to_json() and repr(duplicate) == repr(step)
        assert duplicate.snapshot.context == step.snapshot.context


@pytest.mark.parametrize("signal", [None, 1, ["SCOPED"], ()])
def test_signal_that_is_no_string_is_an_error(review_package, signal):
    with pytest.raises(SkillError, match="a signal must be a string"):
        review_package.Machine().send(signal, {})


def test_listener_can_be_added_after_creation(review_package):
    class TransitionRecorder(list):
        def after_transition(self, event, source, target):
            self.append((str(event), source.id, target.id))

    machine, recorder = review_package.Machine(), TransitionRecorder()
    machine.send("SCOPED", payload={"files": ["a.py"]})
    machine.add_listener(recorder)
    machine.send("CHANGE_UPDATED")
    assert recorder == [("CHANGE_UPDATED", "review", "scope")]


def test_callback_that_raises_rolls_back_the_step(review_package):
    class FailingMachine(review_package.Machine):
        def after_SCOPED(self):
            raise KeyError("boom")

    machine = FailingMachine()
    with pytest.raises(KeyError):
        machine.send("SCOPED", payload={"files": ["a.py"]})
    assert (machine.active_state, machine.context) == ("SCOPE", {"files": [], "findings": []})


def test_model_keeps_the_state_and_resumes(review_package):
    class Row:
        state = None

    row = Row()
    review_package.Machine(model=row).send("SCOPED", payload={"files": ["a.py"]})
    assert list(row.state) == ["REVIEW", "REVIEW.CORRECTNESS"]
    assert (
        review_package.Machine(model=row).send("READ", payload={"findings": []}).state
        == "REVIEW.TESTS"
    )
    assert (
        review_package.Machine(start_value="REVIEW.TESTS").send("TEST_RAN", {"exit_code": 0}).state
        == "APPROVED"
    )


def test_copies_and_instances_share_nothing(review_package):
    machine = review_package.Machine()
    machine.context["findings"].append(FINDING)
    assert review_package.Machine().context["findings"] == []
    machine.send("SCOPED", payload={"files": ["a.py"]})
    for other in (copy.deepcopy(machine), pickle.loads(pickle.dumps(machine))):
        assert other.send("CHANGE_UPDATED").state == other.active_state == "SCOPE"
        assert machine.active_state == "REVIEW.CORRECTNESS"


def test_python_statemachine_renders_a_diagram_with_guards(review_package):
    diagram = format(review_package.Machine, "mermaid")
    assert "correctness --> tests" in diagram
    assert "payload.files.length" in diagram


def test_gate_without_an_effect_handler_refuses_the_signal(workspace):
    manifest = """
        initial_state: A
        states:
          A: {transitions: {GO: [{target: B, observe: {command: [make]}, guard: payload.exit_code == 0}, B]}}
          B:
    """
    package = workspace.build_package(workspace.write_skill(manifest))
    assert "open_run" in package.Machine().send("GO", {"exit_code": 0}).reason
    assert package.Machine(answer=lambda request: {"facts": {"exit_code": 0}}).send("GO").accepted


def test_payload_must_be_a_dict(review_package):
    with pytest.raises(SkillError, match="must be a dict"):
        review_package.Machine().send("SCOPED", ["a.py"])


def test_every_name_that_the_library_uses_is_reserved(review_package):
    skill_states = {*review_package.Machine.states_map.values()}
    names = {
        *dir(SkillChart),
        *dir(type(SkillChart)),
        *dir(statemachine.State()),
        *vars(review_package.Machine()),
    }
    assert {name for name in names if name[0] != "_"} - {
        state.id for state in skill_states
    } <= RESERVED


def test_durable_run_does_not_import_the_library(workspace):
    workspace.build_package(workspace.copy_example("red-green"))
    script = "import sys, red_green; red_green.open_run().emit('X'); print('statemachine' in sys.modules)"
    assert (
        workspace.execute([sys.executable, "-c", script], env={"PYTHONPATH": "generated"}).out
        == "False\n"
    )
