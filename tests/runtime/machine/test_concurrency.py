"""What subscribers, snapshots and other tasks see while steps nest or overlap."""

import asyncio
import copy

import pytest

from support import Workspace

MANIFEST = """
    name: counter
    initial_state: IDLE
    states:
      IDLE: {transitions: {START: BUSY, PING: IDLE}}
      BUSY:
        on_enter: [{action: work}]
        transitions: {STOP: IDLE, FINISH: DONE}
      DONE:
"""


@pytest.fixture(scope="module")
def machine_class(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("counter"))
    return workspace.build_package(workspace.write_skill(MANIFEST)).Machine


def record_signals(machine):
    signals = []
    machine.subscribe(lambda step: signals.append(step.signal))
    return signals


@pytest.mark.parametrize("subscriber_count", [1, 2])
def test_coroutine_that_a_plain_subscriber_returns_is_awaited(machine_class, subscriber_count):
    machine, states = machine_class(), []

    async def record_state(state):
        states.append(state)

    for _ in range(subscriber_count):
        machine.subscribe(lambda step: record_state(step.state))
    machine.send("START", {})
    assert states == ["BUSY"] * subscriber_count


@pytest.mark.parametrize("signal", ["START", "STOP"])
def test_subscriber_that_raises_does_not_skip_the_others(machine_class, signal):
    machine = machine_class()
    machine.subscribe(lambda step: 1 / 0)
    signals = record_signals(machine)
    with pytest.raises(ZeroDivisionError):
        machine.send(signal, {})
    assert signals == [signal]


def test_steps_arrive_in_order_when_a_subscriber_sends(machine_class):
    machine = machine_class()
    machine.subscribe(lambda step: step.signal == "START" and machine.send("STOP", {}))
    signals = record_signals(machine)
    machine.send("START", {})
    assert signals == ["START", "STOP"]


def test_step_that_an_action_sends_is_published_only_if_it_is_not_undone(machine_class):
    def work(context, payload):
        machine.send("STOP")
        assert payload["succeeds"]

    machine = machine_class(actions={"work": work})
    signals = record_signals(machine)
    with pytest.raises(AssertionError):
        machine.send("START", {"succeeds": False})
    machine.send("START", {"succeeds": True})
    assert signals == ["START", "STOP"]


def test_other_task_does_not_save_a_step_that_can_be_undone(machine_class):
    async def main():
        started, release, saved_by_action = asyncio.Event(), asyncio.Event(), []

        async def work(context, payload):
            saved_by_action.extend(machine.get_snapshot()["states"])
            started.set()
            await release.wait()

        machine = machine_class(actions={"work": work})
        task = asyncio.create_task(machine.send_async("START"))
        await started.wait()
        assert machine.get_snapshot()["states"] == copy.copy(machine).active_states == ["IDLE"]
        release.set()
        await task
        assert machine.get_snapshot()["states"] == saved_by_action == ["BUSY"]

    asyncio.run(main())


def test_send_waits_for_a_background_send_that_a_subscriber_started(machine_class):
    async def main():
        started, tasks = asyncio.Event(), []

        async def work(context, payload):
            started.set()
            for _ in range(10):
                await asyncio.sleep(0)
            raise OSError

        async def start_in_background(step):
            if step.signal == "PING":
                tasks.append(asyncio.create_task(machine.send_async("START")))
                await started.wait()

        machine = machine_class(actions={"work": work})
        machine.subscribe(start_in_background)
        await machine.send_async("PING")
        step = await machine.send_async("FINISH")
        with pytest.raises(OSError):
            await tasks[0]
        assert (step.accepted, machine.active_state) == (False, "IDLE")

    asyncio.run(main())


def test_machine_takes_concurrent_sends_in_successive_event_loops(machine_class):
    async def work(context, payload):
        await asyncio.sleep(0)

    machine = machine_class(actions={"work": work})

    async def main():
        assert all(await asyncio.gather(machine.send_async("START"), machine.send_async("STOP")))

    asyncio.run(main())
    asyncio.run(main())
