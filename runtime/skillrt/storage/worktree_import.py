"""Moving the runs that version 0.1 kept in a linked worktree into the repository's store."""

import os
from contextlib import closing

from ..base.errors import SkillError
from ..base.paths import restrict_access
from ..base.worktrees import find_worktree
from .skill_keys import FIRST_KEY, SkillRegistry, get_active_setting, to_source_path
from .sqlite import SqliteStore
from .store import MAX_SEQ, SEQ_BITS, Job, Store

BATCH_ROW_COUNT = 1000


def import_worktree_stores(store: Store, paths: dict[str, str]) -> None:
    """Import each store of `paths`, which maps workspaces to store files. Closes `store` on error.

    Only a failure in `store`'s own workspace is raised; another worktree's is reported there.
    """
    for workspace, path in paths.items():
        try:
            _import_store(store, workspace, path)
        except SkillError, OSError:
            # The file is gone if another process has imported it meanwhile.
            if workspace == os.path.realpath(store.workspace) and os.path.exists(path):
                store.close()
                raise


def _import_store(store: Store, workspace: str, path: str) -> None:
    restrict_access(os.path.dirname(path), path)
    backup_path = f"{path}.imported-{os.urandom(4).hex()}"
    with closing(SqliteStore(path, workspace)) as source:
        source.query("PRAGMA wal_checkpoint(TRUNCATE)")

        def move_runs() -> None:
            source.require_not_replaced()
            store.run_transaction(lambda: _copy_store(source, store))
            os.rename(path, backup_path)

        # The write lock keeps older programs from appending steps that would not be copied.
        source.run_transaction(move_runs)
    for suffix in ("-wal", "-shm"):
        if os.path.exists(path + suffix):
            os.rename(path + suffix, backup_path + suffix)


def _copy_store(source: Store, target: Store) -> None:
    """Idempotent, so an import that was killed before its rename is completed by the next."""
    tree = find_worktree(source.workspace).tree
    jobs = source.list_jobs()[::-1]
    keys = {skill: _register_skill(source, target, skill) for skill in {job.skill for job in jobs}}
    for job in jobs:
        source_number = job.number
        job.skill_key, job.tree = keys[job.skill], tree
        copy = target.find_job(job.skill, job.id) or target.add_job(job)
        _copy_steps(source, source_number, target, copy)
        if job.archived:
            target.archive_job(copy.number)
    for row in source.query("SELECT behaviour, sources, checksum FROM skillc_versions"):
        target.query("INSERT INTO skillc_versions VALUES (?, ?, ?) ON CONFLICT DO NOTHING", row)
    for skill, key in keys.items():
        if run_id := source.get_setting(f"active:{skill}"):
            target.set_setting(get_active_setting(skill, key, tree), run_id)


def _copy_steps(source: Store, source_number: int, target: Store, copy: Job) -> None:
    """A checksum is XORed with its row id, so a damaged step stays detectable in the copy."""
    first_id = source_number << SEQ_BITS
    sql = "SELECT id, key, record, checksum FROM skillc_steps WHERE id > ? AND id <= ? ORDER BY id"
    while rows := source.query(
        f"{sql} LIMIT {BATCH_ROW_COUNT}",
        (first_id | target.get_last_seq(copy.number), first_id | MAX_SEQ),
    ):
        for old_id, key, record, checksum in rows:
            new_id = copy.number << SEQ_BITS | old_id & MAX_SEQ
            row = (new_id, key, record, checksum ^ old_id ^ new_id)
            target.query("INSERT INTO skillc_steps VALUES (?, ?, ?, ?)", row)


def _register_skill(source: Store, target: Store, skill: str) -> str:
    """Return the key in `target` of the skill whose runs `source` holds."""
    workspace = source.workspace
    paths = SkillRegistry(source, skill, workspace).skills[0]["paths"]
    if not paths:
        return FIRST_KEY
    directory = os.path.join(workspace, paths[-1])
    path = to_source_path(directory, workspace)
    registry = SkillRegistry(target, skill, workspace)
    matches = (each for each in registry.skills if path in each["paths"] or not each["paths"])
    key: str = next((each["key"] for each in matches), registry.create_key(path))
    registry.register(key, directory)
    return key
