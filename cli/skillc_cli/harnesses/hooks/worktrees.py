"""Keeping an agent's run commands in the git worktree where the agent works."""

import os

from skillrt.base.paths import find_workspace
from skillrt.base.worktrees import MAIN_TREE, find_worktree

from .active_runs import refresh_binding
from .bindings import Binding, load_bindings
from .conversation import Conversation
from .invocations import BINDING_VERBS, SkillcInvocation

# The commands that can run a gate or write a deliverable.
WORKSPACE_VERBS = frozenset((*BINDING_VERBS, "jobs switch"))


def check_worktree(invocations: list[SkillcInvocation], conversation: Conversation) -> str | None:
    """Return why `invocations` must be denied, if one acts on a worktree that is not the agent's.

    Otherwise make the conversation's runs reachable from the worktrees that they act on.
    """
    agent_worktree = conversation.worktree
    if not agent_worktree.list_linked_roots() and not conversation.has_notes:
        return None
    for invocation in invocations:
        is_mcp, verb = invocation.is_mcp, invocation.verb
        # The MCP server stays in the directory where the harness started it.
        default = conversation.project_directory if is_mcp else invocation.directory
        worktree = find_worktree(os.path.join(default, invocation.workspace or ""))
        if worktree.shared_root != agent_worktree.shared_root:
            continue
        # From the main checkout, an agent may choose to work in a linked worktree by its path.
        is_chosen = agent_worktree.tree == MAIN_TREE and (invocation.workspace or not is_mcp)
        if worktree.tree != agent_worktree.tree and not is_chosen:
            if is_mcp and verb in (*WORKSPACE_VERBS, "jobs archive"):
                workspace = find_workspace(conversation.event.cwd)
                return (
                    f'You work in {workspace}. Call the tool again with workspace: "{workspace}".'
                )
            if verb in WORKSPACE_VERBS:
                return (
                    f"You work in {agent_worktree.root}, but this command would check "
                    f"{worktree.root}. Run it in your own worktree, without --workspace."
                )
        elif not invocation.job and verb != "invoke":
            for binding in load_bindings(conversation):
                path = worktree.from_shared_path(os.path.realpath(binding.state_root))
                if path and path != os.path.realpath(binding.driven_workspace):
                    _activate_run(binding, path)
    return None


def _activate_run(binding: Binding, workspace: str) -> None:
    """Make `binding`'s run the active one in `workspace`, unless an unfinished run is already."""
    from .run_access import create_bound_target

    if not refresh_binding(binding):
        return
    target = create_bound_target(binding, workspace)
    with target as jobs:
        active_id = jobs.get_active_id()
        active_job = jobs.find(active_id) if active_id else None
        if active_job is None or jobs.load(active_job).configuration.is_finished:
            jobs.switch(target.load_run(jobs).job)
