"""Child runs. A step only names its child, which is started once that step is committed.

Every operation here is idempotent and derives from the two logs, so whichever process next uses
the parent completes what a crash interrupted.
"""

import os
import shlex
from collections.abc import Iterator

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..base.paths import is_inside
from ..engine.chart import Chart
from ..engine.effect_requests import EffectRequest
from ..loader import ChartLoader
from ..storage.log import Log
from ..storage.records import Record, create_event, read_record
from ..storage.snapshots import RunSnapshot
from ..storage.store import Job
from .base_run import BaseRun
from .job_index import JobIndex
from .starting import StartRefusedError, create_run_id, start_run

MANIFEST_NAMES = ("skill.yaml", "skill.yml", "skill.json")
MAX_LISTED_ENDED_CHILDREN = 10
# Reported as the state of a child that has no run.
NOT_STARTED = "not started"


def plan_child(run: BaseRun, request: EffectRequest) -> JsonObject:
    """Validate a child skill and name its run. Nothing starts, as the step may yet be refused."""
    try:
        if request.transition:
            path = os.path.normpath(request.transition.invoke or "")
        else:
            assert request.state.invoke
            path = locate_awaited_skill(
                request.state.invoke.skill, run.latest, run.workspace, run.jobs.loader
            )
        directory = os.path.join(run.workspace, path)
        if not _has_manifest(directory):
            if not os.path.isfile(os.path.join(directory, "SKILL.md")):
                raise SkillError(f"the workspace has no skill in {path}")
            name = os.path.basename(path)
            return {"child_skill_id": name, "child_run_id": None, "path": path, "key": path}
        name, callers = run.jobs.loader.load_directory(directory).name, [*_iter_callers(run)][::-1]
        if name in callers:
            cycle = " -> ".join([*callers[callers.index(name) :], name])
            raise SkillError(f"skills cannot invoke each other in a cycle: {cycle}")
    except SkillError as error:
        return {"error": f"its child skill cannot be started: {error}"}
    run_id = create_run_id()
    return {"child_skill_id": name, "child_run_id": run_id, "path": path, "key": run_id}


def _has_manifest(directory: str) -> bool:
    return any(os.path.isfile(os.path.join(directory, name)) for name in MANIFEST_NAMES)


def locate_awaited_skill(reference: str, parent: Chart, workspace: str, loader: ChartLoader) -> str:
    """Return the path of the skill that `parent` invokes as `reference`, a path or a name."""
    own_directory = parent.script_directory or workspace
    is_name = os.path.basename(reference) == reference
    roots = [workspace, own_directory]
    if is_name:
        roots[:0] = [os.path.dirname(own_directory), os.path.join(workspace, "skills")]
    candidates = (os.path.normpath(os.path.join(root, reference)) for root in roots)
    directory = next(filter(_has_manifest, candidates), None)
    if directory is None and is_name:
        directory = loader.locate_skill(reference, workspace)
    if directory is None or not _has_manifest(directory):
        raise SkillError(f"there is no skill with a skill.yaml in {reference}")
    return _to_stored_path(directory, workspace)


def _to_stored_path(directory: str, workspace: str) -> str:
    """A path inside the workspace is relative, so that it holds in every worktree."""
    if not is_inside(directory, workspace):
        return os.path.abspath(directory)
    return os.path.relpath(os.path.realpath(directory), os.path.realpath(workspace))


def _iter_callers(run: BaseRun) -> Iterator[str]:
    """Yield the skill of `run`, then those of the runs that invoked it."""
    job = run.job
    yield job.skill
    while job.parent and (parent := run.store.find_job(None, job.parent)):
        job = parent
        yield job.skill


def open_child_jobs(run: BaseRun, path: str) -> JobIndex:
    """Return the jobs of the skill at `path`, with the store, loader and clock of `run`."""
    loader = run.jobs.loader
    chart = loader.load_directory(os.path.join(run.workspace, path))
    return JobIndex(chart, run.store, run.workspace, loader, run.jobs.clock)


def open_child_run(run: BaseRun, path: str, job: Job) -> BaseRun:
    """Return the run of `job`, whose skill is at `path`, as an instance of the class of `run`."""
    return type(run)(open_child_jobs(run, path), job)


def _list_children(run: BaseRun) -> list[JsonObject]:
    """Return the children that `plan_child` named. Another effect handler gives no `path`."""
    return [child for child in run.snapshot.run_metadata.children.values() if "path" in child]


def _find_awaiting_states(snapshot: RunSnapshot) -> dict[str, tuple[str, JsonObject]]:
    """Return each state that waits for a child, and that child's input, by the child's key."""
    state_data = {**snapshot.suspended.get("state_data", EMPTY), **snapshot.state_data}
    return {
        child.get("key"): (path, child["input"])
        for path, data in state_data.items()
        if (child := data.get("child")) and "is_consumed" not in child
    }


def _is_abandoned(parent: BaseRun, child: JsonObject) -> bool:
    """Whether `parent` was waiting for `child`, and no longer is."""
    snapshot = parent.snapshot
    is_awaited = child["key"] in _find_awaiting_states(snapshot)
    return "awaited" in child and (snapshot.run_metadata.archived or not is_awaited)


def synchronize_child_runs(run: BaseRun) -> None:
    """Start the children of `run` that are not started, archive abandoned ones, and log ends."""
    if run.store.is_read_only:
        return
    # Each visit reads the newest records, in which another process may have named a new child.
    visited_keys: set[str] = set()
    while children := [child for child in _list_children(run) if child["key"] not in visited_keys]:
        for child in children:
            visited_keys.add(child["key"])
            if not child["child_run_id"] or "outcome" in child:
                continue
            if ending := _synchronize_child(run, child):
                _record_end(run, child["key"], ending)


def _synchronize_child(parent: BaseRun, child: JsonObject) -> JsonObject | None:
    """Bring `child` up to date, and return how it ended, if it has."""
    store, run_id = parent.store, child["child_run_id"]
    job = store.find_job(child["child_skill_id"], run_id)
    if job is None and _is_abandoned(parent, child):
        return _create_failure(parent, NOT_STARTED, None)
    if job is None:
        try:
            jobs = open_child_jobs(parent, child["path"])
        except SkillError as error:
            return _create_failure(parent, NOT_STARTED, error.message)
        try:
            job = _start_child(jobs, parent, child).job
        except StartRefusedError as error:
            return _create_failure(parent, NOT_STARTED, error.message)
    if job.id != run_id:
        return _create_failure(parent, NOT_STARTED, f"another job is named {run_id}")
    try:
        run = open_child_run(parent, child["path"], job)
        _link_parent(run, parent, "awaited" in child)
        run.advance()
        ending = _find_ending(run)
    except SkillError:
        # The view reports an unreadable child, which may yet be repaired.
        if not _is_abandoned(parent, child):
            return None
        run, ending = type(parent)(parent.jobs, job), None  # Archiving needs no chart.
    # The parent may have left the state while the child was starting.
    parent.log.catch_up()
    if ending is None and _is_abandoned(parent, child):
        store.run_transaction(lambda: parent.jobs.mark_archived(run.job))
        run.advance()  # This archives its own children.
        return _create_failure(parent, run.snapshot.state, None)
    return ending


def _start_child(jobs: JobIndex, parent: BaseRun, child: JsonObject) -> BaseRun:
    """The job is named by its id, so that it does not replace the skill's active job."""
    if "awaited" in child:
        context = _find_awaiting_states(parent.snapshot)[child["key"]][1]
    else:
        trusted_keys = parent.chart.locked_keys
        context = jobs.chart.filter_inherited_context(parent.snapshot.context, trusted_keys)
    run_id = child["child_run_id"]
    return start_run(jobs, type(parent), context, run_id, parent_id=parent.job.id, run_id=run_id)[0]


def _link_parent(run: BaseRun, parent: BaseRun, is_awaited: bool) -> None:
    link = {"skill": parent.job.skill, "run_id": parent.job.id}
    if is_awaited and (directory := parent.latest.script_directory):
        link["path"] = _to_stored_path(directory, parent.workspace)
    event = create_event(
        "PARENT_RUN_LINKED", parent_skill_id=parent.job.skill, parent_run_id=parent.job.id
    )
    record = Record(events=[event], run_metadata={"parent": link})
    run.append_record(lambda: None if run.snapshot.run_metadata.parent else record)


def _create_failure(run: BaseRun, state: str, summary: str | None) -> JsonObject:
    """Return the ending of a child that did not finish. Without `summary`, it was abandoned."""
    ending = {"outcome": "failed", "state": state, "ended_at": run.jobs.get_time_ms()}
    return ending | ({"summary": summary} if summary else {"abandoned": True})


def _find_ending(run: BaseRun) -> JsonObject | None:
    """Return how the child `run` ended, or None if it has not."""
    snapshot = run.snapshot
    if run.status != "completed":
        is_archived = snapshot.run_metadata.archived
        return _create_failure(run, snapshot.state, "its job was archived") if is_archived else None
    outcome = run.configuration.outcome
    ending = {
        "outcome": "completed" if outcome == "success" else "failed",
        "state": snapshot.state,
        "ended_at": read_record(run.store, run.job.number, snapshot.transition_seq).time,
    }
    if outcome == "undecided":
        ending["summary"] = "the end state has no outcome; add outcome: success if it is one"
    return ending


def _record_end(parent: BaseRun, key: str, ending: JsonObject) -> None:
    def create_record() -> Record | None:
        children = parent.snapshot.run_metadata.children
        child = children.get(key)
        if child is None or "outcome" in child:
            return None
        payload = {name: child[name] for name in ("child_skill_id", "child_run_id")}
        payload |= {name: value for name, value in ending.items() if name != "ended_at"}
        event_type = "CHILD_RUN_COMPLETED"
        if ending["outcome"] == "failed":
            event_type, payload["failed_state"] = "CHILD_RUN_FAILED", ending["state"]
        awaited = _find_awaiting_states(parent.snapshot)
        ended = [each for each in children if "outcome" in children[each] and each not in awaited]
        dropped = ended[: 1 - MAX_LISTED_ENDED_CHILDREN]
        kept = {each: children[each] for each in children if each not in dropped}
        return Record(
            events=[create_event(event_type, **payload)],
            run_metadata={"children": {**kept, key: {**child, **ending}}},
        )

    parent.append_record(create_record)


def create_end_payload(parent: BaseRun, key: str) -> JsonObject:
    """Return the payload of the event that tells `parent` how its child `key` ended."""
    child = parent.snapshot.run_metadata.children[key]
    job = parent.store.find_job(child["child_skill_id"], child["child_run_id"])
    return {
        "outcome": "success" if child["outcome"] == "completed" else "failure",
        "child": Log(parent.store, job.number).snapshot.context if job else {},
    }


def notify_parent(run: BaseRun) -> None:
    """If `run` is a child that has ended, log that in its parent, and advance a waiting parent."""
    link = run.snapshot.run_metadata.parent
    ending = link and _find_ending(run)
    job = link and ending and run.store.find_job(link["skill"], link["run_id"])
    if not (link and ending and job) or run.store.is_read_only:
        return
    # Appending this record needs no chart, so the child's jobs can open the parent.
    parent = type(run)(run.jobs, job)
    _record_end(parent, run.job.id, ending)
    if "path" in link and run.job.id in _find_awaiting_states(parent.snapshot):
        try:
            parent = open_child_run(run, link["path"], job)
            parent.advance()
        except SkillError:
            return  # The next use of the parent takes the step, and reports the error.
        notify_parent(parent)


def describe_children(run: BaseRun) -> tuple[list[JsonObject], list[str]]:
    """Return the `children` of the view of `run`, and the notices about them."""
    awaited, descriptions, notices = _find_awaiting_states(run.snapshot), [], []
    for child in _list_children(run):
        name, run_id = child["child_skill_id"], child["child_run_id"]
        description = {"skill": name, "run_id": run_id, **_get_child_status(run, child)}
        path = _format_path(run, child["path"])
        if run_id is None:
            description["command"] = shlex.join(["skillc", "inspect", "--instructions", path])
        elif child.get("state") != NOT_STARTED:
            description["command"] = _format_state_command(run, path, run_id)
        if "awaited" in child and "outcome" in child:
            description["was_awaited"] = True
        if "summary" in child:
            notices.append(f"The child skill {name} failed: {child['summary']}")
        if child["key"] in awaited and "outcome" not in child:
            description["awaited_by"] = state = awaited[child["key"]][0]
            description["path"] = child["path"]
            notices.append(
                f"{state} waits for the skill {name}. Run it to its end, starting with: "
                f"{description['command']}"
            )
        descriptions.append(description)
    if error := run.snapshot.state_metadata.child_error:
        notices.append(error)
    return descriptions, notices


def _get_child_status(parent: BaseRun, child: JsonObject) -> JsonObject:
    if child["child_run_id"] is None:
        return {"state": "no states", "status": "instructions only"}
    if "outcome" in child:
        status = "archived" if "abandoned" in child else child["outcome"]
        return {"state": child["state"], "status": status}
    job = parent.store.find_job(child["child_skill_id"], child["child_run_id"])
    if job is None:
        return {"state": NOT_STARTED, "status": "active"}
    try:
        run = open_child_run(parent, child["path"], job)
        return {"state": run.snapshot.state, "status": run.status}
    except SkillError as error:
        return {"state": "unknown", "status": f"cannot be read: {error.message}"}


def describe_parent(run: BaseRun, link: JsonObject) -> tuple[JsonObject, list[str]]:
    """Return the `parent` of the view of `run`, and the notices about it."""
    path = _format_path(run, link["path"]) if "path" in link else None
    command = _format_state_command(run, path or link["skill"], link["run_id"])
    notices = [f"Go back to the skill that invoked this one: {command}"]
    description = {"skill": link["skill"], "run_id": link["run_id"], "command": command}
    return description, notices if run.configuration.is_finished else []


def _format_path(run: BaseRun, path: str) -> str:
    return os.path.join("." if os.path.samefile(run.workspace, ".") else run.workspace, path)


def _format_state_command(run: BaseRun, skill: str, run_id: str) -> str:
    options = [] if os.path.samefile(run.workspace, ".") else ["--workspace", run.workspace]
    return shlex.join(["skillc", "state", skill, "--job", run_id, *options])
