"""A durable run agrees with an independent model under any order of operations."""

import json
import os
import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from runtime.runs.common import InProcessWorkspace

MANIFEST = """
initial_state: WORK
context_keys: [score]
default_context: {{threshold: 50}}
states:
  WORK:
    transitions:
      SUBMIT: {{target: {review_state}, guard: "!(payload.score < context.threshold + {margin})"}}
      NOTE: WORK
  {review_state}:
    human_gate:
      type: approval
      prompt: Ship it?
      answers:
        Ship: {{signal: USER_APPROVED}}
        Rework: {{signal: USER_REJECTED}}
    transitions: {{USER_APPROVED: SHIPPED, USER_REJECTED: WORK}}
  SHIPPED:
    transitions: {{REOPEN: WORK, CLOSE: DONE}}
  DONE:
"""
# The skill's versions, which differ in a guard and in the name of a state.
VERSIONS = [
    {"margin": 0, "review_state": "REVIEW"},
    {"margin": 20, "review_state": "REVIEW"},
    {"margin": 0, "review_state": "SIGN_OFF"},
]
EXIT_OK, EXIT_REFUSED, EXIT_ERROR, EXIT_WAITING = range(4)
SCORES = st.sampled_from([90, 70, 69, 50, 49])
UPDATES = st.dictionaries(st.sampled_from(["score", "threshold"]), SCORES, min_size=1)
PAYLOADS = st.one_of(
    st.fixed_dictionaries({"score": SCORES}),
    st.fixed_dictionaries({}, optional={"score": SCORES, "contextUpdates": UPDATES}),
)
SIGNAL_BY_CHOICE = {"Ship": "USER_APPROVED", "Rework": "USER_REJECTED"}
SIGNALS = ["SUBMIT", "NOTE", "USER_APPROVED", "USER_REJECTED", "REOPEN", "CLOSE", "UNKNOWN"]


class RunModel:
    """What the manual says that a run of `MANIFEST` does. Methods return the exit status."""

    def __init__(self, version):
        self.version = version
        self.state = "WORK"
        self.context = {"threshold": 50}
        self.is_paused = False
        # An answer that was recorded during a pause, and whose signal is still to be sent.
        self.recorded_choice = None
        self.status_by_key = {}
        self.transitions = []

    @property
    def is_at_gate(self):
        return self.state == self.version["review_state"]

    def transition_to(self, target):
        self.transitions.append((self.state, target))
        self.state, self.recorded_choice = target, None

    def emit(self, signal, payload, key):
        if key in self.status_by_key:
            return self.status_by_key[key]
        if self.is_paused:
            return EXIT_REFUSED
        if self.recorded_choice:
            if signal != SIGNAL_BY_CHOICE[self.recorded_choice]:
                return EXIT_REFUSED
            self.transition_to("SHIPPED" if self.recorded_choice == "Ship" else "WORK")
            return EXIT_OK
        if self.is_at_gate and signal in ("USER_APPROVED", "USER_REJECTED"):
            return EXIT_WAITING
        status = self.apply_signal(signal, payload)
        if key:
            self.status_by_key[key] = status
        return status

    def apply_signal(self, signal, payload):
        target = {
            ("WORK", "SUBMIT"): self.version["review_state"],
            ("WORK", "NOTE"): "WORK",
            ("SHIPPED", "REOPEN"): "WORK",
            ("SHIPPED", "CLOSE"): "DONE",
        }.get((self.state, signal))
        fields = {"score": payload["score"]} if "score" in payload else {}
        updates = payload.get("contextUpdates", {})
        is_contradictory = any(fields.get(key, value) != value for key, value in updates.items())
        if target is None or is_contradictory or updates.get("threshold", 50) != 50:
            return EXIT_REFUSED
        if signal == "SUBMIT" and fields.get("score", 0) < 50 + self.version["margin"]:
            return EXIT_REFUSED
        self.context |= fields | updates
        self.transition_to(target)
        return EXIT_OK

    def answer(self, choice):
        if not self.is_at_gate or choice not in SIGNAL_BY_CHOICE:
            return EXIT_ERROR
        if self.is_paused:
            self.recorded_choice = choice
            return EXIT_REFUSED
        self.context |= {"user_choice": choice, "user_feedback": None}
        self.transition_to("SHIPPED" if choice == "Ship" else "WORK")
        return EXIT_OK

    def upgrade(self, version, has_map):
        if self.is_at_gate and self.state != version["review_state"]:
            if not has_map:
                return EXIT_ERROR
            self.transition_to(version["review_state"])
        if version != self.version:
            self.version, self.recorded_choice = version, None
        return EXIT_OK


class RunStateMachine(RuleBasedStateMachine):
    def __init__(self, directory, packages):
        super().__init__()
        self.packages = packages
        self.workspace = InProcessWorkspace(Path(tempfile.mkdtemp(dir=directory)))
        self.job_arguments = ("demo", "--job", self.workspace.path.name.replace("_", "0"))

    def run_command(self, verb, *arguments):
        return self.workspace.run(verb, *self.job_arguments, *arguments, "--json")

    @initialize(version=st.sampled_from(VERSIONS))
    def start(self, version):
        self.edit_skill(version)
        assert self.run_command("invoke").status == EXIT_OK
        self.model = RunModel(version)

    @rule(version=st.sampled_from(VERSIONS))
    def edit_skill(self, version):
        self.latest_version = version
        self.workspace.write_skill(MANIFEST.format(**version))

    @rule(signal=st.sampled_from(SIGNALS), payload=PAYLOADS, key=st.sampled_from([None, "a", "b"]))
    def emit(self, signal, payload, key):
        is_gate_signal = self.model.is_at_gate and signal.startswith("USER_")
        # The manual does not say which refusal comes first, or whether waiting uses up a key.
        payload, key = ({}, None) if is_gate_signal else (payload, key)
        options = ["--idempotency-key", key] if key else []
        is_retry = key in self.model.status_by_key
        result = self.run_command("emit", signal, "--payload", json.dumps(payload), *options)
        assert result.status == self.model.emit(signal, payload, key), result
        assert result.json.get("replayed", False) == is_retry

    @rule(signal=st.sampled_from(SIGNALS), payload=PAYLOADS)
    def emit_from_python(self, signal, payload):
        package = self.packages[VERSIONS.index(self.latest_version)]
        payload = {} if signal.startswith("USER_") else payload
        with package.open_run(self.workspace.path, self.job_arguments[-1]) as run:
            step = run.emit(signal, payload)
        status = EXIT_OK if step.accepted else EXIT_WAITING if step.waiting else EXIT_REFUSED
        assert status == self.model.emit(signal, payload, None), step.reason

    @precondition(lambda self: self.model.state == "WORK")
    @rule(payload=PAYLOADS)
    def submit(self, payload):
        self.emit("SUBMIT", payload, None)

    @precondition(lambda self: self.model.is_at_gate)
    @rule(signal=st.sampled_from(["USER_APPROVED", "USER_REJECTED"]))
    def emit_without_an_answer(self, signal):
        self.emit(signal, {}, None)

    @rule(choice=st.sampled_from(["Ship", "Rework", "Perhaps"]))
    def answer(self, choice):
        result = self.run_command("answer", choice)
        assert (result.status == EXIT_OK) == (self.model.answer(choice) == EXIT_OK), result

    @rule(should_resume=st.booleans())
    def pause(self, should_resume):
        assert self.run_command("pause").status == EXIT_OK
        self.model.is_paused = True
        if should_resume:
            self.resume()

    @rule()
    def resume(self):
        assert self.run_command("resume").status == (
            EXIT_OK if self.model.is_paused else EXIT_ERROR
        )
        self.model.is_paused = False

    @rule(has_map=st.booleans())
    def upgrade(self, has_map):
        renaming = f"{self.model.version['review_state']}={self.latest_version['review_state']}"
        options = ["--map", renaming] if has_map else []
        result = self.workspace.run("jobs", "upgrade", *self.job_arguments, *options)
        assert result.status == self.model.upgrade(self.latest_version, has_map), result

    @rule()
    def replay(self):
        replayed = self.run_command("replay", "--check").json
        assert replayed["differences"] == []
        assert (replayed["state"], replayed["context"]) == (self.model.state, self.model.context)
        events = self.run_command("events").json["events"]
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        payloads = [event["payload"] for event in events if event["type"] == "STATE_TRANSITION"]
        assert [(payload["from"], payload["to"]) for payload in payloads] == self.model.transitions

    @invariant()
    def check_view(self):
        view, model = self.run_command("state").json, self.model
        is_waiting = model.is_at_gate and not model.recorded_choice
        status = "waiting" if is_waiting else "completed" if model.state == "DONE" else "active"
        assert (view["state"], view["status"]) == (model.state, status)
        assert (view["context"], view.get("paused", False)) == (model.context, model.is_paused)

    def teardown(self):
        if hasattr(self, "model"):
            self.replay()


def test_run_agrees_with_the_model(any_workspace):
    """`any_workspace` selects the store. Each example has a workspace and a job name of its own."""
    workspaces = [
        InProcessWorkspace(any_workspace.path / f"version-{index}")
        for index in range(len(VERSIONS))
    ]
    packages = [
        workspace.build_package(workspace.write_skill(MANIFEST.format(**version)))
        for workspace, version in zip(workspaces, VERSIONS, strict=True)
    ]
    options = settings(
        # On PostgreSQL each command opens a connection, which takes most of the time.
        max_examples=6 if "SKILLC_STORE" in os.environ else 30,
        stateful_step_count=30,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
    )
    run_state_machine_as_test(
        lambda: RunStateMachine(any_workspace.path, packages), settings=options
    )
