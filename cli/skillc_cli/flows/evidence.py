"""Finding the skill uses since a plan was written, in runs, hook records, transcripts and logs."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.storage.backends import open_store, store_exists
from skillrt.storage.store import Job, Store

from .journal import JOURNAL_FORMAT, append_entry, get_journal_path
from .markdown import normalize_label
from .plan import Plan
from .project import Project, format_path
from .transcripts import SkillCall, find_transcripts, is_project_path, read_calls


class SkillUse(NamedTuple):
    """`source` is `run`, `hook`, `transcript` or `log`."""

    name: str
    source: str
    location: str
    time: float


class Evidence:
    """The evidence for `plan`. An unreadable source adds to `warnings` and is skipped."""

    def __init__(self, project: Project, plan: Plan) -> None:
        self.project = project
        self.plan = plan
        self.warnings: list[str] = []
        self.journal: list[JsonObject] = []
        try:
            self.journal = self._read_journal()
        except (OSError, SkillError) as error:
            self.warnings.append(f"the uses that hooks recorded were left out: {error}")

    def _read_journal(self) -> list[JsonObject]:
        path = get_journal_path(self.project.root)
        if not os.path.exists(path):
            return []
        project, results = os.path.relpath(self.project.root, self.project.workspace), []
        with open(path, "rb") as file:
            for line in filter(bytes.strip, file):
                try:
                    entry = json.loads(line)
                    if entry["format"] > JOURNAL_FORMAT:
                        raise SkillError(f"a newer skillc wrote to {format_path(path)}")
                    if entry["project"] == project and entry["time"] > 0:
                        results.append(entry)
                except ValueError, KeyError, TypeError:
                    continue  # A crash truncated the line.
        return results

    def _hash_plan(self) -> str:
        """Hash the plan's path and tasks, ignoring checkboxes and the `<skills>` section."""
        path = os.path.relpath(self.plan.document.path, self.project.root)
        work = [normalize_label(task.text.replace("[x]", "")) for task in self.plan.tasks]
        return hashlib.sha256(json.dumps([path, work]).encode()).hexdigest()[:24]

    def _list_recorded_times(self) -> list[float]:
        identity = self._hash_plan()
        times = (entry.get("written") for entry in self.journal if entry.get("plan") == identity)
        return [time for time in times if isinstance(time, float)]

    def get_plan_time(self) -> float:
        """Return when the plan was written, in seconds since the epoch."""
        return min([os.path.getmtime(self.plan.document.path), *self._list_recorded_times()])

    def record_plan_time(self) -> None:
        """Record the plan's time, so that later edits of the file do not discard evidence."""
        if not self.warnings and not self._list_recorded_times():
            append_entry(
                self.project.root, {"plan": self._hash_plan(), "written": self.get_plan_time()}
            )

    def list_uses(
        self,
        since: float,
        logs: Sequence[str],
        store: str | None,
        is_relevant: Callable[[str], bool],
    ) -> list[SkillUse]:
        """Return the uses after `since` of the skills that satisfy `is_relevant`, oldest first."""
        results = [use for path in logs for use in self._iter_log_uses(path, since)]
        results += [
            SkillUse(str(entry["skill"]), "hook", str(entry.get("via")), entry["time"])
            for entry in self.journal
            if "skill" in entry
        ]
        for source_name, source in (
            ("runs", self._iter_run_uses(since, store, is_relevant)),
            ("transcripts", self._iter_transcript_uses(since)),
        ):
            try:
                results.extend(source)
            except (OSError, SkillError) as error:
                self.warnings.append(f"the {source_name} could not be read: {error}")
        kept = (use for use in results if use.time >= since and is_relevant(use.name))
        return sorted(kept, key=lambda use: use.time)

    def _iter_run_uses(
        self, since: float, location: str | None, is_relevant: Callable[[str], bool]
    ) -> Iterator[SkillUse]:
        if not store_exists(self.project.workspace, location):
            return
        with closing(open_store(self.project.workspace, location)) as store:
            for job in store.list_jobs():
                time = is_relevant(job.skill) and _find_last_transition_time(store, job, since)
                if time:
                    yield SkillUse(job.skill, "run", f"job {job.name}", time)

    def _iter_transcript_uses(self, since: float) -> Iterator[SkillUse]:
        roots = {self.project.root, os.path.realpath(self.project.root)}
        for root in sorted(roots):
            for path, is_own in find_transcripts(root):
                try:
                    modified = os.path.getmtime(path)
                    calls = read_calls(path) if modified >= since else []
                except OSError as error:
                    self.warnings.append(f"{path} could not be read: {error.strerror}")
                    continue
                for call in calls:
                    if _belongs_to_project(root, call.directory, is_own):
                        yield _create_use(call, "transcript", path, modified)

    def _iter_log_uses(self, path: str, since: float) -> Iterator[SkillUse]:
        modified = os.path.getmtime(path)
        with open(path, "rb") as file:
            if b"\0" in file.read(4096):
                self.warnings.append(f"{path} is not UTF-8 text, so it was left out")
        calls = read_calls(path, as_log=True)
        if modified < since and any(call.time is None for call in calls):
            self.warnings.append(f"{path} is older than the plan, so it was left out; see --since")
        yield from (_create_use(call, "log", path, modified) for call in calls)


def _create_use(call: SkillCall, source: str, path: str, default_time: float) -> SkillUse:
    location = f"{path}:{call.line} ({call.mechanism})"
    return SkillUse(call.name, source, location, call.time or default_time)


def _belongs_to_project(root: str, directory: str | None, is_own: bool) -> bool:
    """Return whether a call made in `directory` belongs to the project `root`.

    A conversation that started in the project (`is_own`) counts even if it moves to a worktree. But
    `a-b` and `a/b` share a transcript directory, and only `directory` distinguishes them.
    """
    if directory is None:
        return is_own
    return is_project_path(directory, root) or (
        is_own and not normalize_label(directory).startswith(normalize_label(root))
    )


def _find_last_transition_time(store: Store, job: Job, since: float) -> float | None:
    """Return when `job` last started or changed state after `since`, or None."""
    for seq in range(store.get_last_seq(job.number), 0, -1):
        record = json.loads(store.read_steps(job.number, seq - 1, 1)[0][1])
        # The log keeps whole milliseconds, so the step may have been up to one later.
        time: float = (record["time"] + 1) / 1000
        if time < since:
            break
        if any("to" in microstep for microstep in record.get("hops", ())):
            return time
    return None
