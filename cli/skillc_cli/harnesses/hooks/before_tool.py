"""Before a tool call: deny it, ask the user to confirm it, or let it proceed."""

import os

from skillrt.base.errors import SkillError
from skillrt.base.paths import POLICY_FILE
from skillrt.base.worktrees import find_worktree

from .active_runs import list_active_bindings, list_enforced_groups, merge_allowed_tools
from .bindings import Binding
from .conversation import LOADED_SKILL_SUFFIX, Conversation
from .events import NO_OPINION, Verdict
from .invocations import SIGNAL_VERBS
from .protected_paths import check_changes, modifies_hook_settings
from .skill_use import handle_before_skill
from .tool_calls import ToolCall
from .tool_names import ToolKind
from .violations import report_unlisted_tool
from .worktrees import check_worktree

# The commands that need the user's confirmation, with what each does.
CONFIRMED_VERBS = {
    "pause": "pauses a run and disables its limits",
    "resume": "resumes a paused or bypassed run",
    "reset": "archives a run and starts a new one",
    "jobs archive": "ends a run",
    "jobs upgrade": "moves a run to the edited skill",
    "flows add": "makes a skill a dependency of this project",
    "flows reject": "excludes a skill from this project",
}
FORBIDDEN_VERBS = ("approve", "hook")


def handle_before_tool(conversation: Conversation) -> Verdict:
    try:
        return _check_call(conversation, ToolCall(conversation.adapter, conversation.event))
    except (SkillError, OSError, ValueError, RecursionError) as error:
        # Allowing the call would drop the limits silently, and denying it would block the repair.
        return Verdict(confirmation=f"This call could not be checked against the run: {error}.")


def _check_call(conversation: Conversation, call: ToolCall) -> Verdict:
    if call.kind == ToolKind.SKILL:
        return handle_before_skill(conversation)
    if call.invocations and (denial := check_worktree(call.invocations, conversation)):
        return Verdict(denial=denial)
    confirmation = _get_confirmation_request(call)
    if call.is_exempt and not any(each.verb in SIGNAL_VERBS for each in call.invocations):
        return Verdict(confirmation=confirmation)
    bindings = list_active_bindings(conversation)
    if denial := _check_invocations(call, bindings):
        return Verdict(denial=denial)
    if not call.is_exempt:
        for group in list_enforced_groups(bindings):
            verdict = _check_limits(call, group)
            if verdict.denial:
                return verdict
            confirmation = confirmation or verdict.confirmation
        if conversation.list_notes(LOADED_SKILL_SUFFIX):
            from .loaded_skills import check_loaded_skills

            if denial := check_loaded_skills(conversation, call):
                return Verdict(denial=denial)
        for change in call.iter_modifications():
            root = find_worktree(change.path).root
            if change.is_certain and os.path.isfile(os.path.join(root, POLICY_FILE)):
                from .project_policy import check_project_policy

                if (verdict := check_project_policy(change, root, bindings)).denial:
                    return verdict
                confirmation = confirmation or verdict.confirmation
    return Verdict(confirmation=confirmation)


def _get_confirmation_request(call: ToolCall) -> str:
    for invocation in call.invocations:
        if effect := CONFIRMED_VERBS.get(invocation.verb):
            return f"`skillc {invocation.verb}` {effect}. The user decides that."
        if invocation.verb == "invoke" and invocation.has_override:
            return "`--override` changes values that the skill fixes. The user decides that."
    return ""


def _check_invocations(call: ToolCall, bindings: list[Binding]) -> str | None:
    """Return why the skillc commands in `call` must be denied, or None."""
    if bindings and any(invocation.verb in FORBIDDEN_VERBS for invocation in call.invocations):
        return "An agent may not run that. Tell the user to run it in their own terminal."
    ungated_skills = {binding.skill for binding in bindings if not binding.run.has_gates}
    if any(i.verb in SIGNAL_VERBS and i.skill not in ungated_skills for i in call.invocations):
        from .gates import get_block_reason

        return get_block_reason(call.invocations, bindings)
    return None


def _check_limits(call: ToolCall, group: list[Binding]) -> Verdict:
    """Check `call` against a run and the children that it waits for, and log a violation."""
    is_strict = any(binding.run.is_strict for binding in group)
    changes_hooks = any(invocation.verb == "setup" for invocation in call.invocations)
    if changes := list(call.iter_modifications()):
        if verdict := check_changes(call, changes, group, is_strict):
            return verdict
        changes_hooks = changes_hooks or modifies_hook_settings(changes)
    tools = merge_allowed_tools(group)
    if not call.is_permitted(tools, group[0].workspace):
        return report_unlisted_tool(call, group[0], tools or [], is_strict)
    if is_strict and changes_hooks:
        skill = group[-1].skill
        return Verdict(confirmation=f"This can turn off the hooks that enforce {skill}.")
    return NO_OPINION
