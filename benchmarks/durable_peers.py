"""The loop of `charts.create_loop_manifest`, implemented with other durable-state libraries."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

StepRunner = Callable[[int], None]
STATES = [f"s{index}" for index in range(5)]
NEXT_STATES = dict(zip(STATES, [*STATES[1:], STATES[0]], strict=True))


def _connect(path: Path, use_wal: bool, **options: Any) -> sqlite3.Connection:
    connection = sqlite3.connect(path, **options)
    if use_wal:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    return connection


def create_sqlite_runner(path: Path, row: str) -> StepRunner:
    """Return a runner whose step only inserts and commits `row` in the database at `path`."""
    connection = _connect(path, True, isolation_level=None)
    connection.execute("CREATE TABLE log (id INTEGER PRIMARY KEY, row TEXT)")

    def run_steps(step_count: int) -> None:
        for _ in range(step_count):
            connection.execute("INSERT INTO log (row) VALUES (?)", (row,))

    return run_steps


def create_burr_runner(path: Path, use_wal: bool) -> StepRunner:
    from burr.core import ApplicationBuilder, State, action, when
    from burr.core.persistence import SQLitePersister

    @action(reads=[], writes=["exit_code"])
    def record_exit_code(state: State, exit_code: int) -> State:
        return state.update(exit_code=exit_code)

    persister = SQLitePersister(str(path), connection=_connect(path, use_wal))
    persister.initialize()
    application = (
        ApplicationBuilder()
        .with_actions(**dict.fromkeys(STATES, record_exit_code))
        .with_transitions(
            *((source, target, when(exit_code=0)) for source, target in NEXT_STATES.items())
        )
        .with_entrypoint(STATES[0])
        .with_state_persister(persister)
        .build()
    )

    def run_steps(step_count: int) -> None:
        for _ in range(step_count):
            assert application.step(inputs={"exit_code": 0})

    return run_steps


class GraphState(TypedDict):
    exit_code: int


def create_langgraph_runner(path: Path) -> StepRunner:
    """Return a runner whose graph is interrupted after each node, and resumed for each step."""
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    graph = StateGraph(GraphState)
    for name, next_state in NEXT_STATES.items():
        graph.add_node(name, lambda state: {"exit_code": 0})
        graph.add_conditional_edges(
            name, lambda state: state["exit_code"] == 0, {True: next_state, False: END}
        )
    graph.add_edge(START, STATES[0])
    saver = SqliteSaver(_connect(path, True, check_same_thread=False))
    compiled = graph.compile(checkpointer=saver, interrupt_after="*")
    thread_config = {"configurable": {"thread_id": "run"}}
    compiled.invoke({"exit_code": 0}, thread_config)

    def run_steps(step_count: int) -> None:
        for _ in range(step_count):
            compiled.invoke(None, thread_config, durability="sync")

    return run_steps
