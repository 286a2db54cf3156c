"""Reading and opening bound runs in their store. The common path of a hook never imports this."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress

from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.base.paths import get_cache_path, get_state_root, get_store_url, is_inside
from skillrt.runs.base_run import list_unfinished_leaves, merge_limits
from skillrt.runs.run import Run
from skillrt.storage.backends import open_store, store_exists
from skillrt.storage.log import Log
from skillrt.storage.records import read_record
from skillrt.storage.snapshots import RunSnapshot

from ...operations.target import Target
from .bindings import Binding, BindingMode, RunStatus
from .conversation import Conversation, read_note, write_note
from .invocations import SkillcInvocation

CREATOR_SKILL = "reactive-skill-creator"


def save_store_url(url: str | None, run_id: str) -> None:
    """Remember a run's store. `url` may hold a password, so it is kept outside the workspace."""
    if url and url != read_store_url(run_id):
        os.makedirs(get_cache_path("stores"), mode=0o700, exist_ok=True)
        write_note(get_cache_path("stores", run_id), {"store": url})


def read_store_url(run_id: str) -> str | None:
    note = read_note(get_cache_path("stores", run_id))
    return note["store"] if note else None


def get_bound_store_url(binding: Binding) -> str | None:
    """Return the URL of `binding`'s store, or None for the workspace's own store."""
    if not binding.has_remote_store:
        return None
    if url := get_store_url(read_store_url(binding.run_id)):
        return url
    raise SkillError(f"the store of run {binding.run_id} is not known", "run `skillc state`")


def create_target(invocation: SkillcInvocation) -> Target:
    """Return the target that `invocation` resolves to. This changes the working directory."""
    os.chdir(invocation.directory)
    return Target(invocation.skill, invocation.job, invocation.workspace, invocation.store)


def create_bound_target(binding: Binding, workspace: str | None = None) -> Target:
    target = Target(binding.skill_directory, binding.run_id, workspace or binding.workspace)
    target.store = get_bound_store_url(binding)  # Even if that is None and SKILLC_STORE is set.
    return target


@contextmanager
def open_run(binding: Binding) -> Iterator[Run]:
    target = create_bound_target(binding)
    with target as jobs:
        yield target.load_run(jobs)


def create_binding(
    conversation: Conversation, target: Target, run: Run, needs_store_option: bool
) -> Binding:
    """Return a persistent binding of `conversation` to `run`, which is not saved yet."""
    job, workspace = run.job, target.workspace
    skill_files = [target.directory]
    if is_inside(workspace, target.directory):
        # The skill's directory holds the work too, so only its source files are protected.
        skill_files = [os.path.join(target.directory, name) for name in run.latest.read_sources()]
    save_store_url(target.store, job.id)
    stored = {
        **_describe_status(run),
        "run_id": job.id,
        "skill": job.skill,
        "skill_key": job.skill_key,
        "shares_name": len(run.jobs.registry.skills) > 1,
        "job": job.name,
        "parent": job.parent,
        "builds": run.snapshot.context.get("folder") if job.skill == CREATOR_SKILL else None,
        "named": run.jobs.get_active_id() != job.id or target.job is not None,
        "workspace": _make_relative(workspace, conversation.workspace),
        "state_root": _make_relative(get_state_root(workspace), conversation.workspace),
        "agent_tree": conversation.worktree.tree,
        "folder": os.path.join(".", _make_relative(target.directory, workspace)),
        "files": [_make_relative(path, workspace) for path in skill_files],
        "remote": bool(target.store),
        "store_given": needs_store_option,
        "stamp": None,
        "agent": conversation.event.agent_id,
        "driven": time.time_ns(),
        "hold": BindingMode.PERSISTENT,
    }
    return Binding(conversation, stored)


def bind_children(parent: Binding, run_ids: Collection[str]) -> list[Binding]:
    """Bind `parent`'s conversation to the awaited children `run_ids` that can be read."""
    with open_run(parent) as run:
        children = run.snapshot.run_metadata.children
    bindings = []
    for run_id in filter(children.__contains__, run_ids):
        # Without its child, the waiting state's own limits apply.
        with suppress(SkillError):
            target = Target(parent.resolve_path(children[run_id]["path"]), run_id, parent.workspace)
            target.store = get_bound_store_url(parent)
            with target as jobs:
                run = target.load_run(jobs)
                run.advance()
                child = create_binding(parent.conversation, target, run, parent.needs_store_option)
            if child.run.status != "completed" and not run.job.archived:
                child.agent_id = parent.agent_id
                child.save()
                bindings.append(child)
    return bindings


def reload_status(binding: Binding, signature: list[int] | None, is_overdue: bool) -> bool:
    """Update `binding` from its store. If its run has ended, delete it and return False.

    `signature` must have been read before this call. The skill is loaded only if the run has
    changed, has a timer that `is_overdue`, or waits for a child.
    """
    snapshot, previous = _read_snapshot(binding), binding.run
    if snapshot is None:
        binding.delete()
        return False
    is_unchanged = signature == binding.store_signature and snapshot.seq == previous.seq
    if is_overdue or previous.awaited_run_ids or _get_revision(snapshot) != previous.revision:
        with open_run(binding) as run:
            run.advance()
            binding.run = RunStatus(_describe_status(run))
        is_unchanged &= binding.run.seq == previous.seq
    else:
        binding.run.seq = snapshot.seq
    if binding.run.status == "completed":
        binding.delete()
        return False
    if not is_unchanged:
        binding.store_signature = signature
        binding.save()
    if previous.awaited_run_ids and not binding.run.awaited_run_ids:
        binding.request_reminder("it no longer waits for its child skill")
    return True


def _describe_status(run: Run) -> JsonObject:
    """Return the stored form of the `RunStatus` of `run`."""
    snapshot, configuration = run.snapshot, run.configuration
    state_data = snapshot.state_data.values()
    awaited_ids = _list_awaited_run_ids(snapshot)
    own_leaves = [leaf for leaf in list_unfinished_leaves(configuration.leaves) if not leaf.invoke]
    transitions = configuration.get_candidate_transitions()
    is_paused = snapshot.run_metadata.paused
    tools = run.allowed_tools
    return {
        "seq": snapshot.seq,
        "position": _get_revision(snapshot),
        "state": " and ".join(snapshot.states),
        "status": run.status,
        "paused": is_paused,
        "strict": run.chart.strict,
        "tools": tools,
        "signals": list(dict.fromkeys(transition.signal for transition in transitions)),
        "has_gates": any(state.human_gate for state in run.chart.states.values()),
        "gates": {leaf.path: leaf.human_gate for leaf in run.list_open_gates()},
        "deadline": None if is_paused else _find_deadline(snapshot),
        "awaited": awaited_ids,
        "own_tools": merge_limits([leaf.tools for leaf in own_leaves]) if awaited_ids else tools,
        "read_only": [data["patterns"] for data in state_data if "patterns" in data],
    }


def is_last_signal_refused(run: Run) -> bool:
    if run.snapshot.seq == run.snapshot.transition_seq:
        return False
    record = read_record(run.store, run.job.number, run.snapshot.seq)
    return record.source is not None and not record.trigger


def _read_snapshot(binding: Binding) -> RunSnapshot | None:
    """Return the snapshot of `binding`'s run, or None if the run is missing or archived."""
    url = get_bound_store_url(binding)
    if not store_exists(binding.workspace, url):
        return None
    with closing(open_store(binding.workspace, url)) as store:
        job = store.find_job(binding.skill, binding.run_id)
        return Log(store, job.number).snapshot if job and not job.archived else None


def _get_revision(snapshot: RunSnapshot) -> JsonObject:
    """Return the parts of `snapshot` that `_describe_status` depends on."""
    flags = [
        f"{path} {name}"
        for path in snapshot.states
        for name in ("approval", "decision", "bypassed_from")
        if getattr(snapshot.get_leaf_metadata(path), name)
    ]
    return {
        "moved": snapshot.transition_seq,
        "held": flags,
        "paused": snapshot.run_metadata.paused,
        "deadline": _find_deadline(snapshot),
        "data": {path: sorted(data) for path, data in snapshot.state_data.items()},
    }


def _find_deadline(snapshot: RunSnapshot) -> int | None:
    timers = (data.get("timers", EMPTY) for data in snapshot.state_data.values())
    return min((deadline for each in timers for deadline in each.values()), default=None)


def _list_awaited_run_ids(snapshot: RunSnapshot) -> list[str]:
    children = (data.get("child", EMPTY) for data in snapshot.state_data.values())
    return [
        child["child_run_id"]
        for child in children
        if child.get("child_run_id") and "is_consumed" not in child
    ]


def _make_relative(path: str, directory: str) -> str:
    """Return `path` relative to `directory` if it is inside, so that a workspace can be moved."""
    relative_path = os.path.relpath(path, directory)
    return os.path.abspath(path) if relative_path.split(os.sep)[0] == os.pardir else relative_path
