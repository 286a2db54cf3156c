"""Deciding which git worktree a tool call is about. The server cannot see where its agent works."""

import os
from typing import Any

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.base.paths import find_workspace
from skillrt.base.worktrees import MAIN_TREE, find_worktree
from skillrt.engine.effect_requests import EffectRequest
from skillrt.engine.results import Step
from skillrt.runs.jobs import Jobs
from skillrt.runs.run import Run

from ..operations.target import Target


class UnknownWorktreeError(SkillError):
    def __init__(self) -> None:
        super().__init__(
            "this repository has several git worktrees, and this step depends on which one you "
            "work in. Call the tool again with workspace set to your working directory."
        )


def resolve_workspace(server_workspace: str, directory: str | None) -> str:
    """Return the workspace of `directory`, which must be in the server's repository."""
    if not directory:
        return server_workspace
    if not (os.path.isabs(directory) and os.path.isdir(directory)):
        raise SkillError(f"workspace must be the absolute path of a directory, got {directory!r}")
    server_worktree, worktree = find_worktree(server_workspace), find_worktree(directory)
    if worktree.shared_root != server_worktree.shared_root:
        raise SkillError(f"workspace {directory} is not a worktree of {server_worktree.root}")
    shared_path = server_worktree.to_shared_path(os.path.realpath(server_workspace))
    return worktree.from_shared_path(shared_path) or find_workspace(directory)


def has_ambiguous_worktree(server_workspace: str) -> bool:
    """Return whether the server is in a main checkout whose agent may be in a linked worktree."""
    worktree = find_worktree(server_workspace)
    return worktree.tree == MAIN_TREE and bool(worktree.list_linked_roots())


class UnlocatedRun(Run):
    """A run that refuses every step that would run a gate or write a deliverable."""

    def emit(self, *arguments: Any, **options: Any) -> Step:
        if self.chart.projections:
            raise UnknownWorktreeError
        return super().emit(*arguments, **options)

    def handle_effect(self, request: EffectRequest) -> JsonObject:
        raise UnknownWorktreeError


class UnlocatedTarget(Target):
    """The target of a call whose worktree is not known."""

    def __enter__(self) -> Jobs:
        jobs = super().__enter__()
        jobs.run_class = UnlocatedRun
        return jobs
