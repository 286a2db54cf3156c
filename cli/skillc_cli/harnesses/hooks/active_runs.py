"""Selecting the runs that apply to the agent now, with their cached status brought up to date."""

import os

from .bindings import Binding, BindingMode, load_bindings
from .conversation import Conversation
from .store_signature import get_store_signature


def refresh_binding(binding: Binding) -> bool:
    """Update `binding.run` if the run may have changed. Return whether it still applies."""
    if not os.path.isdir(binding.skill_directory):
        return False  # On a branch without the skill, the run could not even be paused.
    signature = None if binding.has_remote_store else get_store_signature(binding.workspace)
    is_overdue = binding.run.is_overdue
    if signature is not None and signature == binding.store_signature and not is_overdue:
        return True
    from .run_access import reload_status

    return reload_status(binding, signature, is_overdue)


def list_active_bindings(conversation: Conversation) -> list[Binding]:
    """Return the bindings that apply to the event's agent, the most recently driven first.

    They are the agent's own and the main agent's, and for any other skill the latest job.
    """
    bindings = load_bindings(conversation)
    # A timer can end or abandon a related run, so all timers fire before any status is used.
    for binding in bindings:
        if binding.run.is_overdue:
            refresh_binding(binding)
    bindings = list(filter(refresh_binding, bindings))
    # The list grows during the loop, since a child can itself wait for a child.
    for parent in bindings:
        missing_ids = set(parent.run.awaited_run_ids).difference(each.run_id for each in bindings)
        if missing_ids and not parent.run.is_paused:
            from .run_access import bind_children

            bindings += bind_children(parent, missing_ids)
    # Pausing any run of a group lifts the limits of all, since none can proceed alone.
    groups = (group for group in group_awaited_runs(bindings) if not _is_paused(group))
    unpaused = [binding for group in groups for binding in group]
    own_agent_ids = ("", conversation.event.agent_id)
    covered_skills = {binding.skill for binding in unpaused if binding.agent_id in own_agent_ids}
    active = []
    for binding in unpaused:
        if binding.agent_id in own_agent_ids or binding.skill not in covered_skills:
            active.append(binding)
            covered_skills.add(binding.skill)
    return active


def group_awaited_runs(bindings: list[Binding]) -> list[list[Binding]]:
    """Group each run with the descendants that it waits for. Children precede their parent."""
    by_run_id = {binding.run_id: binding for binding in bindings}

    def collect_group(binding: Binding) -> list[Binding]:
        children = filter(None, map(by_run_id.get, binding.run.awaited_run_ids))
        return [*(member for child in children for member in collect_group(child)), binding]

    awaited_ids = {run_id for binding in bindings for run_id in binding.run.awaited_run_ids}
    return [collect_group(binding) for binding in bindings if binding.run_id not in awaited_ids]


def list_enforced_groups(bindings: list[Binding]) -> list[list[Binding]]:
    """Return the groups whose limits apply. A child that is not awaited replaces its parent."""
    groups = group_awaited_runs(bindings)
    replaced_ids = {group[-1].parent_run_id for group in groups}
    return [
        group
        for group in groups
        if group[-1].run_id not in replaced_ids and group[-1].mode != BindingMode.AUTHORING
    ]


def merge_allowed_tools(group: list[Binding]) -> list[str] | None:
    """Return the tools that some run of `group` allows, or None if one has no limit."""
    run_ids = {binding.run_id for binding in group}
    merged: list[str] = []
    for binding in group:
        # A child's tools replace those of the state that waits for it.
        has_all_children = run_ids.issuperset(binding.run.awaited_run_ids)
        tools = binding.run.own_tools if has_all_children else binding.run.tools
        if tools is None:
            return None
        merged += tools
    return list(dict.fromkeys(merged))


def _is_paused(group: list[Binding]) -> bool:
    return any(binding.run.is_paused for binding in group)
