"""The commands that messages suggest. Each reaches the job that the message is about."""

import os

from ..base.errors import SkillError
from ..base.paths import find_workspace
from ..storage.store import Job, Store


def format_command_hint(verb: str, store: Store, job: Job) -> str:
    """Return the command in backticks. It gives an archived job's id, as its name may be reused."""
    import shlex  # Deferred: most steps suggest no command.

    words = [*verb.split(), job.skill, "--job", job.id if job.archived else job.name]
    if not _is_default_workspace(store.workspace):
        words += ["--workspace", store.workspace]
    # A store's URL may hold a password, so it is never repeated.
    return f"`skillc {shlex.join(words)}{' --store <URL>' if store.needs_store_option else ''}`"


def _is_default_workspace(workspace: str) -> bool:
    try:
        return os.path.samefile(os.environ.get("WORKSPACE_DIR") or find_workspace(), workspace)
    except OSError:
        return False


def create_archived_error(store: Store, job: Job) -> SkillError:
    """Return the error for using the archived `job`. After a reset, it names the new run."""
    successor = store.find_named_job(job.skill, job.skill_key, job.name, job.tree)
    if successor and successor.id != job.id and not successor.archived:
        return SkillError(
            f"job {job.name} has started afresh, and its run {job.id} is archived",
            "nothing was done. Read the new run with "
            + format_command_hint("state", store, successor),
        )
    return SkillError(f"job {job.name} is archived", "start a run with `skillc invoke`")
