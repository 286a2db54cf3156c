"""A durable run: the engine decides, effects run outside any store lock, and one record commits.

Modules that a plain `emit` or `state` does not need are imported on first use, to start faster.
"""

from collections.abc import Mapping, Sequence

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..base.redaction import MASKED_NOTICE
from ..base.serialization import encode_json
from ..engine.configuration import Snapshot
from ..engine.effect_requests import EffectHandler, EffectRequest
from ..engine.failures import FailureCode
from ..engine.process import find_pending_event, find_unstarted_state, process_event
from ..engine.results import Accepted, RecordedStep, Step, create_refusal
from ..storage.records import MALFORMED_RECORD_ERRORS, Record, create_unreadable_error, read_record
from ..storage.snapshots import NO_RUN_METADATA, NO_STATE_METADATA
from ..storage.store import StoreCorruptionError
from .base_run import BaseRun
from .effect_results import EffectResults
from .events import read_events
from .payloads import (
    prepare_payload,
    require_count,
    require_idempotency_key,
    require_text,
    serialize_payload,
)
from .versions import find_changed_script
from .views import View

# How often a signal is evaluated again because another region moved while its gates ran.
MAX_RESTARTS = 20


class Run(BaseRun):
    """One run of a skill. Close it, or use it as a context manager."""

    # The engine's snapshot after the record `_machine_seq`.
    _machine: Snapshot
    _machine_seq = -1

    def __enter__[RunT: Run](self: RunT) -> RunT:  # `Self` would import `typing`.
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        # After an error the store may be unreachable, so no snapshot is attempted.
        with self.lock:
            (self.store if error_type else self).close()

    def close(self) -> None:
        with self.lock:
            try:
                self.log.close()
            finally:
                self.store.close()

    @property
    def active_state(self) -> str:
        """The active leaf, or the nearest common ancestor of the active leaves."""
        with self.lock:
            self.advance()
            return self.snapshot.state

    @property
    def active_states(self) -> list[str]:
        """The paths of the active leaves, sorted."""
        with self.lock:
            self.advance()
            return self.snapshot.states

    def advance(self) -> None:
        """Read the newest records, then log what is due: timers, and children's starts and ends."""
        with self.lock:
            self.store.require_not_replaced()
            self.log.catch_up()
            metadata = self.snapshot.run_metadata
            if metadata.children or (not metadata.archived and self.configuration.states_with_data):
                from .scheduler import process_pending_events

                process_pending_events(self)

    def emit(
        self,
        signal: str,
        payload: Mapping[str, JsonValue] | None = None,
        *,
        idempotency_key: str | None = None,
        expect_seq: int | None = None,
        source: str = "python",
        answer: EffectHandler | None = None,
        region: str | None = None,
        events: Sequence[JsonObject] = (),
    ) -> Step:
        """Send `signal`. A refusal is logged and returned, not raised.

        `answer` replaces the configured gates. With `region`, the path of an active leaf,
        `expect_seq` ignores the moves of other regions. `events` are logged with the step.
        """
        if type(signal) is not str:
            require_text(signal, "a signal")
        if expect_seq is not None:
            require_count(expect_seq, "expect_seq")
        text, fields, is_masked = prepare_payload(EMPTY if payload is None else payload)
        self.step_notices = {MASKED_NOTICE: None} if is_masked else {}
        sender = '"python"' if source == "python" else encode_json(source)
        members, key = f'"source":{sender},"payload":{text}', idempotency_key
        if key is not None:
            require_idempotency_key(key)
            members += f',"key":{encode_json(key)}'
        if events:
            members += f',"events":{encode_json(events)}'
        snapshot, log, store = self.snapshot, self.log, self.store
        effects: EffectResults | None = None
        advanced_seq = -1
        with self.lock:
            if (
                snapshot.state_metadata is not NO_STATE_METADATA or snapshot.region_metadata
            ) and self.list_open_gates():
                from .human_gates import withdraw_outdated_approvals

                withdraw_outdated_approvals(self, signal)
            try:
                # The log is not read first: if the snapshot is stale, the append fails and the
                # signal is decided again.
                while True:
                    if key and (earlier := store.find_step_by_key(self.job.number, key)):
                        return self._repeat_step(*earlier)
                    if self._machine_seq != snapshot.seq:
                        self._machine, self._machine_seq = self.get_machine_snapshot(), snapshot.seq
                    machine, now = self._machine, int(self.jobs.clock() * 1000)
                    if (
                        machine.configuration.states_with_data
                        and advanced_seq != snapshot.seq
                        and effects is None
                        and self._may_have_pending_event(machine, now)
                    ):
                        store.release_write_lock()
                        self.advance()
                        advanced_seq = snapshot.seq
                        continue
                    step: Step | EffectRequest | None = self._check_preconditions(
                        machine, signal, fields, expect_seq, region, effects
                    )
                    # A signal that was never evaluated may be sent again with the same key.
                    used_key = key if step is None else None
                    if step is None:
                        results = effects.results if effects else ()
                        step = process_event(machine, signal, fields, results, now)
                    if isinstance(step, Step):
                        logged = members + self._encode_evidence(step, effects)
                        if log.append_signal(now, logged, step, used_key, bool(events)):
                            break
                    elif not log.catch_up():  # Effects are slow, so they need a current snapshot.
                        store.release_write_lock()
                        effects = effects or EffectResults(snapshot.transition_seq, self.workspace)
                        effects.resolve(step, answer or self.handle_effect)
            finally:
                if store.holds_write_lock:
                    store.release_write_lock()
            if type(step) is Accepted:
                self._machine, self._machine_seq = step, snapshot.seq
            self.record_step(step)
            if self._chart.projections or snapshot.run_metadata is not NO_RUN_METADATA:
                self._finish_step(step)
        return step

    def _encode_evidence(self, step: Step, effects: EffectResults | None) -> str:
        """Return the `answers` and `code_state` members of the record of `step`, if it has any."""
        text, code_state, snapshot = "", None, self.snapshot
        if effects is not None:
            text = f',"answers":{encode_json(effects.results)}' if effects.results else ""
            code_state = effects.code_state
        # An expression's verdict and a person's answer need no effect.
        has_metadata = snapshot.state_metadata is not NO_STATE_METADATA or snapshot.region_metadata
        if type(step) is Accepted and (has_metadata or step.verdicts or step.index):
            from .evidence import find_step_code_state

            code_state = code_state or find_step_code_state(self, step)
        return f'{text},"code_state":{encode_json(code_state)}' if code_state else text

    def _may_have_pending_event(self, machine: Snapshot, now: int) -> bool:
        has_child = any("child" in data for data in machine.state_data.values())
        return has_child or find_pending_event(machine, now) is not None

    def _check_preconditions(
        self,
        machine: Snapshot,
        signal: str,
        payload: JsonObject,
        expect_seq: int | None,
        region: str | None,
        effects: EffectResults | None,
    ) -> Step | None:
        """Return a refusal that comes from the run and not from the statechart, if there is one."""
        snapshot, metadata = self.snapshot, self.snapshot.run_metadata
        if metadata is not NO_RUN_METADATA and (metadata.archived or metadata.paused):
            self.require_live()
            code = FailureCode.PAUSED
            reason = f"the run is paused. Ask the user to run {self.format_command('resume')}."
        elif effects and not self._revalidate_effects(effects, machine, signal):
            code = FailureCode.SEQUENCE_CONFLICT
            reason = "the run moved while its gate was being checked. Read its state again."
        elif expect_seq is not None and (
            snapshot.has_moved_since(expect_seq, region)
            if region
            else expect_seq != snapshot.transition_seq
        ):
            code, seq = FailureCode.SEQUENCE_CONFLICT, snapshot.transition_seq
            reason = f"the run is at seq {seq}, not {expect_seq}. Read its state again."
        elif machine.configuration.states_with_data and (state := find_unstarted_state(machine)):
            code = FailureCode.EFFECT_FAILED
            reason = " ".join(
                [f"{state.path} cannot start.", *snapshot.state_metadata.blocked.values()]
            )
        elif snapshot.region_metadata or machine.configuration.leaves[0].human_gate:
            from .human_gates import check_gate_signal

            return check_gate_signal(self, signal, payload)
        else:
            return None
        return create_refusal(machine, signal, code, reason, hindered=True)

    def _revalidate_effects(self, effects: EffectResults, machine: Snapshot, signal: str) -> bool:
        """Return whether `effects` still apply: no region that takes `signal` has moved since."""
        snapshot = self.snapshot
        if effects.transition_seq == snapshot.transition_seq:
            return True
        transitions = machine.configuration.get_candidate_transitions()
        owners = {transition.owner for transition in transitions if transition.signal == signal}
        has_moved = any(snapshot.has_moved_since(effects.transition_seq, each) for each in owners)
        if has_moved or not owners or effects.restart_count >= MAX_RESTARTS:
            return False
        effects.restart(snapshot.transition_seq)
        return True

    def _repeat_step(self, seq: int, text: str) -> Step:
        """Return the step of the record `seq`, whose idempotency key was sent again."""
        self.store.release_write_lock()
        self.advance()
        try:
            step = RecordedStep(self.get_machine_snapshot(), Record.decode(text).microsteps)
        except MALFORMED_RECORD_ERRORS:
            raise create_unreadable_error(self.store, seq) from None
        requests = (each for each in self.list_approval_requests() if each["request"] == seq)
        step.replayed, step.waiting = True, next(map(dict, requests), None)
        if seq == self.snapshot.transition_seq and not self.snapshot.run_metadata.archived:
            self._finish_step(step)  # The first sender may have been killed just after its commit.
        self.deliverables = []
        return step

    def _finish_step(self, step: Step) -> None:
        """Do what follows the commit of `step`: deliverables, children, and telling the parent."""
        self.deliverables = []
        self.write_due_deliverables(step)
        metadata = self.snapshot.run_metadata
        if metadata.children or metadata.parent:
            from .children import notify_parent

            try:
                self.advance()
                notify_parent(self)
            except StoreCorruptionError as error:
                self._report_unfinished_step(error)

    def write_due_deliverables(self, step: Step) -> None:
        """Write the deliverables that the committed `step` triggers, and add to `deliverables`."""
        if not self.chart.projections:
            return
        from .projections import list_accepted_signals, write_due_deliverables

        is_start = "signal" not in step.trace[0]
        try:
            paths = write_due_deliverables(
                self, () if is_start else list_accepted_signals(step.trace)
            )
            self.deliverables = list(dict.fromkeys([*self.deliverables, *paths]))
        except StoreCorruptionError as error:
            # A deliverable may list records that the step did not read.
            self._report_unfinished_step(error)

    def _report_unfinished_step(self, error: SkillError) -> None:
        """A notice replaces the exception, because the sender must not retry."""
        notice = f"The step is logged, but what follows it was not done: {error.message}"
        self.step_notices[notice] = None

    def handle_effect(self, request: EffectRequest) -> JsonObject:
        """Return the result of `request` from the configured gates."""
        if request.kind == "child":
            from .children import plan_child

            return plan_child(self, request)
        if _runs_own_script(request) and (script := find_changed_script(self.chart, self.latest)):
            return {
                "error": f"the script {script} has changed since this run began. Restore it, "
                f"or move the run with {self.format_command('jobs upgrade')}"
            }
        from ..effects import Gates

        is_judged = request.kind == "verdict" and self.job.number
        diff_base = read_record(self.store, self.job.number, 1).diff_base if is_judged else None
        return Gates(self.chart, self.workspace, store=self.store, diff_base=diff_base)(request)

    def view(self) -> View:
        """Return what the agent should see now."""
        with self.lock:
            self.advance()
            return View(self)

    def events(self, limit: int | None = None) -> Sequence[JsonObject]:
        """Return the run's events, oldest first; with `limit`, only that many of the last."""
        if limit is not None:
            require_count(limit, "limit")
        with self.lock:
            self.store.require_not_replaced()
            if self.snapshot.state_data:
                self.advance()
            return read_events(self.store, self.job, limit)

    def upgrade(self, renamed: Mapping[str, str] | None = None) -> bool:
        """Move the run to the skill as it is now. `renamed` maps old states to new ones."""
        from .upgrades import upgrade_run

        subject = "the map of renamed states"
        new_paths = {} if renamed is None else serialize_payload(renamed, subject)[1]
        for path in new_paths.values():
            require_text(path, "a state's new name")
        return upgrade_run(self, new_paths)

    def approve(self, by: str, *, approved: bool = True, channel: str = "python") -> Step:
        """Decide the judgment that has waited longest, in the name of the person `by`."""
        from .approvals import decide_approval

        require_text(by, "a person's name")
        require_text(channel, "a channel")
        with self.lock:
            return decide_approval(self, by, approved, channel)

    def answer(
        self,
        choice: str,
        *,
        by: str | None = None,
        feedback: str | None = None,
        state: str | None = None,
    ) -> Step | None:
        """Answer the open human gate, or that of the region `state`.

        Without `by`, the log says that an agent relayed the answer. Return None if it was recorded
        and stands for no signal, and a refusal with `waiting` if the gate does not accept it.
        """
        from .human_gates import answer_gate, require_answer_types

        require_answer_types(choice, by, feedback, state)
        with self.lock:
            return answer_gate(self, choice, by, feedback, state=state)


def _runs_own_script(request: EffectRequest) -> bool:
    """Whether `request` runs a guard script, or a command that names the skill's directory."""
    observe = request.transition and request.transition.observe
    is_own_command = observe and any("skillDir" in part for part in observe["shown"])
    return request.kind == "script" or bool(request.kind == "observation" and is_own_command)
