"""A host's gates, actions, subscribers and tracer on durable runs, plain and async."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from skillrt import SkillError
from support import Workspace, needs

MANIFEST = f"""
    initial_state: OPEN
    context_keys: [amount]
    default_context: {{count: 0}}
    states:
      OPEN:
        on_enter: [{{action: greet}}]
        transitions:
          REQUESTED: {{target: REVIEW, guard: payload.amount <= 100}}
          COUNT: {{target: OPEN, assign: {{count: context.count + 1}}}}
      REVIEW:
        on_enter: [{{action: notify}}]
        after: {{1h: OPEN}}
        transitions:
          CHECKED: {{target: DONE, observe: {{command: ["{sys.executable}", check.py]}}}}
          REOPEN: OPEN
      DONE:
"""
PASSING_RESULT = {"facts": {"exit_code": 0}}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("hosted"))
    return workspace.build_package(workspace.write_skill(MANIFEST))


@pytest.fixture(autouse=True)
def enter_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace.path)


def run_async(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 30))


def test_subscriber_receives_refusals_and_timers_but_no_repeated_step(package):
    now, steps = [0.0], []
    with package.open_run(clock=lambda: now[0]) as run:
        unsubscribe = run.subscribe(steps.append)
        run.emit("REQUESTED", {"amount": 500})
        for _ in range(2):
            run.emit("REQUESTED", {"amount": 5}, idempotency_key="once")
        now[0] = 3600.0
        run.emit("COUNT")
        unsubscribe()
        run.emit("COUNT")
    assert [(step.accepted, step.previous_state, step.state) for step in steps] == [
        (False, "OPEN", "OPEN"),
        (True, "OPEN", "REVIEW"),
        (True, "REVIEW", "OPEN"),
        (True, "OPEN", "OPEN"),
    ]


def test_action_runs_once_after_the_commit(package):
    calls = []

    def notify(context, payload):
        with package.open_run() as reader:
            calls.append((reader.active_state, context["amount"], payload))

    actions = {"notify": notify, "greet": lambda context, payload: calls.append("greeted")}
    for _ in range(2):
        with package.open_run(actions=actions) as run:
            run.emit("REQUESTED", {"amount": 5}, idempotency_key="once")
    assert calls == ["greeted", ("REVIEW", 5, {"amount": 5})]


def test_subscriber_that_raises_stops_neither_the_step_nor_its_action(package):
    calls = []
    with package.open_run(actions={"notify": lambda *arguments: calls.append("notified")}) as run:
        run.subscribe(lambda step: 1 / 0)
        with pytest.raises(ZeroDivisionError, match="already logged"):
            run.emit("REQUESTED", {"amount": 5})
        assert (run.active_state, calls) == ("REVIEW", ["notified"])


def test_gate_function_that_returns_none_leaves_the_request_to_the_real_gate(package, workspace):
    workspace.write("check.py", "raise SystemExit(1)")
    replies = [None, PASSING_RESULT]
    with package.open_run(answer=lambda request: replies.pop(0)) as run:
        run.emit("REQUESTED", {"amount": 5})
        assert [run.emit("CHECKED").accepted for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    "options", [{"actions": {"notfy": print}}, {"actions": {"notify": 1}}, {"answer": "yes"}]
)
def test_unknown_action_or_non_callable_is_an_error(package, options):
    async def open_async():
        await package.open_async_run(**options)

    for open_workflow in (package.open_run, package.Machine, lambda **_: run_async(open_async())):
        with pytest.raises(SkillError):
            open_workflow(**options)


def test_memory_store_is_shared_between_runs_and_writes_no_file(package, workspace, monkeypatch):
    monkeypatch.setenv("SKILLC_STORE", "not-a-url")
    store = package.MemoryStore()

    def emit_count_signals(_):
        with package.open_run(job="a", store=store) as run:
            assert all(run.emit("COUNT") for _ in range(25))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(emit_count_signals, range(4)))
    for memory_store, expected in ((store, 100), (package.MemoryStore(), 0)):
        with package.open_run(job="a", store=memory_store) as run:
            assert run.get_view().context["count"] == expected
    assert os.listdir(workspace.path) == [".git"]


@needs(find_spec("opentelemetry.sdk"), "opentelemetry-sdk")
def test_each_step_is_a_span_under_the_callers_span(package):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")

    async def main():
        with tracer.start_as_current_span("request"):
            async with package.open_async_run(job="a", tracer=tracer) as run:
                await run.emit("REQUESTED", {"amount": 654321})
                await run.emit("REQUESTED", {"amount": 5})

    run_async(main())
    start, refused, accepted, request = exporter.get_finished_spans()
    assert (start.name, refused.name) == ("demo start", "demo REQUESTED")
    assert refused.attributes["skillc.refusal_code"] == "guard-failed"
    assert "654321" not in str(dict(refused.attributes))
    assert (accepted.attributes["skillc.state"], accepted.attributes["skillc.job"]) == (
        "REVIEW",
        "a",
    )
    assert accepted.parent.span_id == request.context.span_id
    assert refused.end_time <= accepted.start_time < accepted.end_time


def test_async_functions_run_on_the_callers_loop_and_can_emit(package):
    log = []

    async def main():
        loop = asyncio.get_running_loop()

        async def answer(request):
            log.append(asyncio.get_running_loop() is loop)
            with pytest.raises(SkillError, match="a gate cannot use the run"):
                await run.get_view()
            return PASSING_RESULT

        async def notify(context, payload):
            await asyncio.gather(run.emit("CHECKED"))

        async def record_step(step):
            log.append(step.state)

        async with package.open_async_run(answer=answer, actions={"notify": notify}) as run:
            run.subscribe(record_step)
            await run.emit("REQUESTED", {"amount": 5})
        with pytest.raises(SkillError, match="not open"):
            await run.get_view()

    run_async(main())
    assert log == ["REVIEW", True, "DONE"]


def test_concurrent_emits_are_serialized_in_order(package):
    async def main():
        async with package.open_async_run() as run:
            steps = await asyncio.gather(*(run.emit("COUNT") for _ in range(20)))
        assert [step.changes["count"] for step in steps] == list(range(1, 21))

    run_async(main())


@pytest.mark.parametrize("kind", ["async function", "plain function", "command"])
def test_emit_that_is_cancelled_in_its_gate_leaves_the_run_unchanged(package, workspace, kind):
    os.mkfifo(fifo := workspace.path / "started")
    workspace.write("check.py", "import signal; open('started', 'w').close(); signal.pause()")
    release = threading.Event()

    def wait_in_thread(request):
        fifo.write_text("")
        release.wait(30)
        return PASSING_RESULT

    async def wait_on_loop(request):
        await asyncio.to_thread(fifo.write_text, "")
        await asyncio.Event().wait()

    async def main():
        answer = {"async function": wait_on_loop, "plain function": wait_in_thread}.get(kind)
        async with package.open_async_run(answer=answer) as run:
            await run.emit("REQUESTED", {"amount": 5})
            running, queued = (
                asyncio.create_task(run.emit(signal)) for signal in ("CHECKED", "REOPEN")
            )
            await asyncio.to_thread(fifo.read_text)
            queued.cancel()
            running.cancel()
            await asyncio.wait([running, queued])
            assert running.cancelled() and (await run.get_view()).state == "REVIEW"
            release.set()
            assert await run.emit("REOPEN")

    run_async(main())


def test_emit_that_is_cancelled_after_its_commit_still_finishes_its_action(package):
    async def main():
        started, release, log = asyncio.Event(), asyncio.Event(), []

        async def notify(context, payload):
            started.set()
            await release.wait()
            log.append("notified")

        async with package.open_async_run(actions={"notify": notify}) as run:
            task = asyncio.create_task(run.emit("REQUESTED", {"amount": 5}))
            await started.wait()
            task.cancel()
            await asyncio.wait([task])
            release.set()
            assert ((await run.get_view()).state, log) == ("REVIEW", ["notified"])

    run_async(main())
