"""Subscriptions, bound actions, snapshots and async use of the generated class."""

import asyncio
import copy
import json
import pickle
import sys
import threading

import pytest

from skillrt import SkillError
from support import Workspace

MANIFEST = """
    name: refund
    initial_state: OPEN
    context_keys: [amount, items]
    states:
      OPEN:
        transitions:
          REQUESTED: {target: REVIEW, guard: payload.amount <= 100}
          PING: OPEN
      REVIEW:
        on_enter: [{action: notify_finance}]
        transitions:
          CHECKED: {target: DONE, observe: {command: [check]}, guard: payload.exit_code == 0}
          REOPEN: OPEN
      DONE:
"""
PASSING_RESULT = {"facts": {"exit_code": 0}}


@pytest.fixture(scope="module")
def machine_class(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("refund"))
    return workspace.build_package(workspace.write_skill(MANIFEST)).Machine


def test_subscriber_receives_accepted_and_refused_steps_until_it_unsubscribes(machine_class):
    machine, steps = machine_class(), []
    unsubscribe = machine.subscribe(steps.append)
    machine.send("REQUESTED", {"amount": 500})
    machine.send("REQUESTED", {"amount": 5})
    unsubscribe()
    unsubscribe()
    machine.send("REOPEN")
    refused, accepted = json.loads(json.dumps([step.to_json() for step in steps]))
    assert (refused["accepted"], refused["code"]) == (False, "guard-failed")
    assert accepted == {
        "signal": "REQUESTED",
        "accepted": True,
        "previous_state": "OPEN",
        "state": "REVIEW",
        "states": ["REVIEW"],
        "changes": {"amount": 5},
        "reason": None,
        "code": None,
        "waiting": None,
        "replayed": False,
    }


def test_machine_shares_nothing_with_payloads_steps_or_other_machines(machine_class):
    machine, payload = machine_class(), {"amount": 500, "items": [{"id": 1}]}
    refused = machine.send("REQUESTED", payload)
    payload["amount"] = 5
    step = machine.send("REQUESTED", payload)
    payload["items"][0]["id"] = 2
    step.changes["items"].clear()
    assert "got 500" in refused.reason
    assert machine.context == {"amount": 5, "items": [{"id": 1}]}
    machine.send("REOPEN").changes["leak"] = True
    assert machine_class().send("PING").changes == {}


def test_bound_action_gets_the_context_and_payload(machine_class):
    calls = []
    machine = machine_class(actions={"notify_finance": lambda *arguments: calls.append(arguments)})
    machine.send("REQUESTED", {"amount": 500})
    machine.send("REQUESTED", {"amount": 5, "note": "x"})
    assert calls == [({"amount": 5}, {"amount": 5, "note": "x"})]


def test_action_that_raises_undoes_the_step(machine_class):
    machine = machine_class(actions={"notify_finance": lambda context, payload: 1 / 0})
    with pytest.raises(ZeroDivisionError):
        machine.send("REQUESTED", {"amount": 5})
    assert (machine.active_state, machine.context) == ("OPEN", {})


def test_misspelled_action_is_an_error(machine_class):
    with pytest.raises(SkillError, match="notify_finance"):
        machine_class(actions={"notify_finanse": print})


def test_snapshot_restores_without_entry_actions(machine_class):
    machine, calls = machine_class(), []
    machine.send("REQUESTED", {"amount": 5})
    snapshot = json.loads(json.dumps(machine.get_snapshot()))
    restored = machine_class.from_snapshot(
        snapshot,
        answer=lambda request: PASSING_RESULT,
        actions={"notify_finance": lambda *arguments: calls.append(arguments)},
    )
    assert (restored.active_state, restored.context, calls) == ("REVIEW", {"amount": 5}, [])
    assert restored.review.is_active and restored.send("CHECKED").state == "DONE"
    assert machine.active_state == "REVIEW"


@pytest.mark.parametrize(
    "change",
    [
        {"skill": "other"},
        {"version": "0" * 16},
        {"format": 99},
        {"states": ["MISSING"]},
        {"states": ["OPEN", "REVIEW"]},
        {"states": []},
        {"states": "OPEN"},
        {"states": [1]},
        {"context": None},
        {"state_data": {"REVIEW": {}}},
        {"state_data": {"OPEN": {"index": 3}}},
    ],
)
def test_incompatible_snapshot_is_rejected(machine_class, change):
    with pytest.raises(SkillError):
        machine_class.from_snapshot({**machine_class().get_snapshot(), **change})


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda machine: pickle.loads(pickle.dumps(machine))]
)
def test_copy_keeps_state_and_attributes_but_no_subscriptions(machine_class, duplicate):
    machine, steps = machine_class(), []
    machine.send("REQUESTED", {"amount": 5, "items": [1]})
    machine.subscribe(lambda step: steps.append(step))
    machine.tenant = "acme"
    other = duplicate(machine)
    other.context["items"].append(2)
    assert other.REOPEN().accepted and other.open.is_active and other.tenant == "acme"
    assert (machine.active_state, machine.context["items"], steps) == ("REVIEW", [1], [])


def test_threads_lose_no_write(machine_class):
    machine, previous_interval = machine_class(), sys.getswitchinterval()

    def write_keys(prefix):
        for index in range(300):
            machine.send("PING", {"contextUpdates": {f"{prefix}{index}": 1}})

    threads = [threading.Thread(target=write_keys, args=(prefix,)) for prefix in "abcd"]
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(previous_interval)
    assert len(machine.context) == 1200


class AsyncListener(list):
    async def on_enter_state(self, state):
        await asyncio.sleep(0)
        self.append(state.id)


def test_async_listeners_gates_actions_and_subscribers_are_awaited(machine_class):
    log = AsyncListener()

    async def answer(request):
        return PASSING_RESULT

    async def notify(context, payload):
        log.append("notified")

    async def record_step(step):
        log.append(step.signal)

    async def main():
        machine = machine_class(answer=answer, actions={"notify_finance": notify}, listeners=[log])
        machine.subscribe(record_step)
        await machine.send_async("REQUESTED", {"amount": 5})
        assert (await machine.send_async("CHECKED")).state == "DONE"

    asyncio.run(main())
    assert log == ["open", "review", "notified", "REQUESTED", "done", "CHECKED"]


def test_send_awaits_async_listeners_only_outside_an_event_loop(machine_class):
    log = AsyncListener()
    machine = machine_class(listeners=[log])
    machine.send("REQUESTED", {"amount": 5})

    async def main():
        with pytest.raises(SkillError, match="send_async"):
            machine.send("REOPEN")

    asyncio.run(main())
    assert (log, machine.active_state) == (["open", "review"], "REVIEW")


def test_plain_gate_does_not_block_the_event_loop(machine_class):
    loop_has_run = threading.Event()
    machine = machine_class(
        answer=lambda request: PASSING_RESULT if loop_has_run.wait(10) else {"error": "blocked"},
        start_value="REVIEW",
    )

    async def main():
        asyncio.get_running_loop().call_soon(loop_has_run.set)
        assert await machine.send_async("CHECKED")

    asyncio.run(main())


def test_concurrent_sends_are_serialized(machine_class):
    async def notify(context, payload):
        await asyncio.sleep(0)

    async def main():
        machine = machine_class(actions={"notify_finance": notify})
        sends = [machine.send_async("REQUESTED", {"amount": amount}) for amount in (1, 2, 3)]
        assert [step.accepted for step in await asyncio.gather(*sends)] == [True, False, False]
        assert machine.context == {"amount": 1}

    asyncio.run(main())


def test_cancelled_send_leaves_the_machine_unchanged_and_usable(machine_class):
    async def main():
        started = asyncio.Event()

        async def notify(context, payload):
            started.set()
            await asyncio.Event().wait()

        machine = machine_class(actions={"notify_finance": notify})
        task = asyncio.create_task(machine.send_async("REQUESTED", {"amount": 5}))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (machine.active_state, machine.context) == ("OPEN", {})
        assert await machine.send_async("PING")

    asyncio.run(main())


def test_async_callback_can_send(machine_class):
    class Reopening(machine_class):
        async def on_enter_review(self):
            await self.send_async("REOPEN")

    async def main():
        machine = Reopening()
        await asyncio.wait_for(machine.send_async("REQUESTED", {"amount": 5}), 10)
        assert machine.active_state == "OPEN"

    asyncio.run(main())


def test_callback_can_send_from_a_task_that_it_awaits(machine_class):
    class Reopening(machine_class):
        async def on_enter_review(self):
            await asyncio.gather(self.send_async("REOPEN"))

    async def main():
        machine = Reopening()
        await asyncio.wait_for(machine.send_async("REQUESTED", {"amount": 5}), 10)
        assert machine.active_state == "OPEN"

    asyncio.run(main())


def test_send_is_an_error_while_an_async_step_can_still_be_undone(machine_class):
    async def main():
        started, release = asyncio.Event(), asyncio.Event()

        async def notify(context, payload):
            started.set()
            await release.wait()

        machine = machine_class(actions={"notify_finance": notify})
        task = asyncio.create_task(machine.send_async("REQUESTED", {"amount": 5}))
        await started.wait()
        with pytest.raises(SkillError, match="send_async"):
            machine.send("REOPEN")
        release.set()
        assert (await task).state == machine.active_state == "REVIEW"

    asyncio.run(main())


def test_decorated_callbacks_run_only_on_the_subclass_that_defines_them(workspace):
    base_class, log = workspace.build_package(workspace.write_skill(MANIFEST)).Machine, []
    base_class()

    class Decorated(base_class):
        @base_class.review.enter
        def record_entry(self, payload):
            log.append((self.active_state, payload))

        @base_class.review.transitions.after
        def record_transition(self, event):
            log.append(event.id)

    for machine in (base_class(), Decorated()):
        machine.send("REQUESTED", {"amount": 5})
        machine.send("REOPEN")
    assert log == [("REVIEW", {"amount": 5}), "REOPEN"]
    assert machine.open.is_active


def test_decorated_condition_is_an_error(workspace):
    base_class = workspace.build_package(workspace.write_skill(MANIFEST)).Machine

    class Guarded(base_class):
        @base_class.open.transitions.cond
        def is_allowed(self):
            return False

    with pytest.raises(SkillError, match="is_allowed is attached as `cond`"):
        Guarded()


def test_library_api_reflects_steps_and_listeners_from_before_its_first_use(machine_class):
    listener = AsyncListener()
    machine = machine_class(listeners=[listener])
    machine.send("REQUESTED", {"amount": 5})
    assert (machine.current_state_value, machine.model.state) == ("REVIEW", "REVIEW")
    assert machine.active_listeners == [listener] and not hasattr(machine, "missing")
    assert copy.deepcopy(machine).review.is_active
