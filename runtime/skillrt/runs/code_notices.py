"""Tells a finished run's reader that the code has changed since its last gate."""

from collections.abc import Iterator

from ..base.errors import SkillError
from ..storage.records import PAGE_ROW_COUNT, Record
from .base_run import BaseRun
from .children import open_child_run
from .evidence import format_paths, list_code_changes


def describe_changes_since_gates(run: BaseRun) -> list[str]:
    """Return a notice if the code differs from what the last gate of `run` or a child saw."""
    has_gates = any(each.human_gate or each.runtime_action for each in run.chart.states.values())
    has_gates |= any(each.observe or each.judgment for each in run.chart.iter_transitions())
    if not (has_gates or run.snapshot.run_metadata.children):
        return []
    runs = list(_iter_descendants(run))
    records = filter(None, map(_find_last_gate_record, runs))
    last = max(records, key=lambda record: record.time, default=None)
    if not (last and last.code_state and (paths := list_code_changes(runs, last.code_state))):
        return []
    return [
        f"The code has changed since this run's last gate: {format_paths(paths)}. "
        "The run says nothing about those changes."
    ]


def _iter_descendants(run: BaseRun) -> Iterator[BaseRun]:
    """Yield `run`, and those of its listed descendants that can be read."""
    yield run
    for child in run.snapshot.run_metadata.children.values():
        job = "path" in child and run.store.find_job(child["child_skill_id"], child["child_run_id"])
        if job:
            try:
                descendants = list(_iter_descendants(open_child_run(run, child["path"], job)))
            except SkillError:
                continue
            yield from descendants


def _find_last_gate_record(run: BaseRun) -> Record | None:
    """Return the newest accepted step of `run` that has a code state."""
    for end_seq in range(run.snapshot.transition_seq, 0, -PAGE_ROW_COUNT):
        after_seq = max(0, end_seq - PAGE_ROW_COUNT)
        rows = run.store.read_steps(run.job.number, after_seq, end_seq - after_seq)
        for _, text in reversed(rows):
            record = Record.decode(text) if '"code_state"' in text else None
            if record and record.code_state and "to" in record.microsteps[0]:
                return record
    return None
