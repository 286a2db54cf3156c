"""Prefixes of run ids. A UUIDv7 starts with its creation time, so runs share their first digits."""

from collections.abc import Iterable
from itertools import pairwise

from ..base.errors import SkillError
from .store import Job, Store

MIN_PREFIX_LENGTH = 4
# Where an unknown name starts a job, a shorter text is more likely a name than a prefix.
MIN_STARTING_PREFIX_LENGTH = 8
# The timestamp's digits. No run that starts in a later millisecond shares them.
TIMESTAMP_LENGTH = 13
MAX_LISTED_IDS = 5


def is_id_prefix(text: str, min_length: int = MIN_PREFIX_LENGTH) -> bool:
    """Whether `text` has at least `min_length` characters, and only those of a run id."""
    return len(text) >= min_length and not text.strip("0123456789abcdef-")


def is_selected_by_id(job: Job, selector: str | None) -> bool:
    """Whether `selector` refers to `job` by its run id or a prefix of it, and not by its name."""
    if selector is None or (selector == job.name != job.id):
        return False
    return is_id_prefix(selector) and job.id.startswith(selector)


def find_job_by_prefix(
    store: Store, skill: str | None, prefix: str, min_length: int = MIN_PREFIX_LENGTH
) -> Job | None:
    """Return the job of `skill`, or of any skill, whose run id starts with `prefix`.

    Raise `SkillError` if there are several.
    """
    if not is_id_prefix(prefix, min_length):
        return None
    rows = store.query(
        "SELECT id FROM skillc_runs WHERE substr(id, 1, ?) = ? AND skill = coalesce(?, skill) "
        "ORDER BY number DESC LIMIT ?",
        (len(prefix), prefix, skill, MAX_LISTED_IDS + 1),
    )
    run_ids = [row[0] for row in rows]
    if len(run_ids) > 1:
        run_ids[MAX_LISTED_IDS:] = ["..."] * (len(run_ids) > MAX_LISTED_IDS)
        raise SkillError(
            f"several run ids start with {prefix}: {', '.join(run_ids)}",
            "give more of the id; `skillc jobs` lists a unique prefix of each",
        )
    return store.find_job(skill, run_ids[0]) if run_ids else None


def abbreviate_run_ids(run_ids: Iterable[str]) -> dict[str, str]:
    """Map each of `run_ids` to its shortest unique prefix that includes the whole timestamp."""
    lengths = dict.fromkeys(sorted(run_ids), TIMESTAMP_LENGTH)
    for first, second in pairwise(list(lengths)):
        unique_length = TIMESTAMP_LENGTH
        while first[:unique_length] == second[:unique_length]:
            unique_length += 1
        for run_id in (first, second):
            lengths[run_id] = max(lengths[run_id], unique_length)
    return {run_id: run_id[:length] for run_id, length in lengths.items()}


def list_run_ids(store: Store) -> list[str]:
    """Return the id of every run in `store`."""
    return [row[0] for row in store.query("SELECT id FROM skillc_runs")]
