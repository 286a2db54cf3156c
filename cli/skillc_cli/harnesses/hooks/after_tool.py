"""After a tool call: bind the run that it drove, record an answer, or note a change."""

from .active_runs import list_active_bindings, list_enforced_groups
from .conversation import CHANGE_SUFFIX, LOADED_SKILL_SUFFIX, Conversation
from .events import NO_OPINION, Verdict
from .invocations import BINDING_VERBS
from .skill_use import handle_after_read, handle_after_skill
from .tool_calls import ToolCall
from .tool_names import ToolKind


def handle_after_tool(conversation: Conversation) -> Verdict:
    call = ToolCall(conversation.adapter, conversation.event)
    if call.kind == ToolKind.SKILL:
        return handle_after_skill(conversation)
    if conversation.adapter.loads_skills_by_reading:
        handle_after_read(conversation, call.list_read_paths())
    invocations = [each for each in call.invocations if each.verb in BINDING_VERBS]
    if invocations and conversation.event.session_id:
        from .binder import bind_driven_runs

        bind_driven_runs(invocations, conversation)
    if not conversation.has_notes:
        return NO_OPINION
    if call.kind == ToolKind.QUESTION:
        from .answers import record_tool_answer

        return Verdict(context=record_tool_answer(conversation, list_active_bindings(conversation)))
    if call.has_unsignalled_change:
        _note_change(conversation)
    return NO_OPINION


def _note_change(conversation: Conversation) -> None:
    for group in list_enforced_groups(list_active_bindings(conversation)):
        # A run that waits for a child has no signal to send for the child's work.
        workers = (binding for binding in group if not binding.run.awaited_run_ids)
        for binding in (worker for worker in workers if worker.run.status == "active"):
            if binding.run.is_strict:
                note = {"seq": binding.run.seq}
                conversation.write_note(binding.run_id + CHANGE_SUFFIX, note)
            elif len(group) > 1:
                binding.request_reminder(f"{group[-1].skill} waits for it to finish")
    if conversation.list_notes(LOADED_SKILL_SUFFIX):
        conversation.write_note("changed_without_run")
