"""The boundaries of a turn: a prompt, a stop, and the loss of the model's context."""

from .active_runs import list_active_bindings
from .bindings import Binding
from .conversation import CHANGE_SUFFIX, REMINDER_SUFFIX, Conversation
from .events import MESSAGE_PREFIX, NO_OPINION, Verdict
from .messages import format_command, format_reminder, format_views
from .skill_use import handle_command_prompt
from .suggestions import suggest_skill


def handle_prompt(conversation: Conversation) -> Verdict:
    event = conversation.event
    if event.agent_id:
        return NO_OPINION
    if event.prompt.startswith(MESSAGE_PREFIX):
        # A harness may resend a stop's denial as a prompt, and not flag the next stop as continued.
        if conversation.has_notes:
            conversation.write_note("continued")
        return NO_OPINION
    conversation.pop_note("continued")
    if _is_command(event.prompt, conversation.adapter.command_prefixes):
        return handle_command_prompt(conversation)
    was_compressed = conversation.pop_note("compressed")
    was_stopped = conversation.pop_note("stopped")
    bindings = list_active_bindings(conversation)
    if not bindings:
        return Verdict(context=suggest_skill(conversation)) if event.is_from_user else NO_OPINION
    messages = []
    bypassed = [binding for binding in bindings if was_stopped and binding.run.status == "bypassed"]
    if to_show := bindings if was_compressed else bypassed:
        messages.append(format_views(to_show))
    if event.prompt and event.is_from_user and any(binding.run.gates for binding in bindings):
        from .answers import record_prompt_answer

        messages.append(record_prompt_answer(event.prompt, bindings))
    return Verdict(context="\n\n".join(filter(None, messages)))


def handle_stop(conversation: Conversation) -> Verdict:
    """Extend the turn once with a reminder, if the agent is leaving a run without a signal."""
    if conversation.event.agent_id:
        return NO_OPINION
    is_continuation = conversation.pop_note("continued") or conversation.event.is_continuation
    reminders, warnings = [], []
    for binding in list_active_bindings(conversation):
        change = conversation.pop_note(binding.run_id + CHANGE_SUFFIX)
        reminder = conversation.pop_note(binding.run_id + REMINDER_SUFFIX)
        if is_continuation:
            continue
        verdict = _count_idle_turn(binding, change["seq"]) if change else NO_OPINION
        is_current = reminder and reminder["transition_seq"] == binding.run.transition_seq
        if verdict is NO_OPINION and reminder and is_current and binding.run.status == "active":
            verdict = Verdict(denial=format_reminder(binding, reminder["reason"]))
        reminders.append(verdict.denial)
        warnings.append(verdict.warning)
    if conversation.pop_note("changed_without_run") and not is_continuation:
        from .loaded_skills import list_start_reminders

        reminders += list_start_reminders(conversation)
    denial, warning = ("\n".join(filter(None, texts)) for texts in (reminders, warnings))
    return Verdict(denial=denial, warning=warning)


def handle_context_reset(conversation: Conversation) -> Verdict:
    if bindings := list_active_bindings(conversation):
        return Verdict(context=format_views(bindings))
    return NO_OPINION


def handle_context_compression(conversation: Conversation) -> Verdict:
    if conversation.has_notes:
        conversation.write_note("compressed")
    return NO_OPINION


def _count_idle_turn(binding: Binding, changed_after_seq: int) -> Verdict:
    from skillrt.runs.supervision import count_turn

    from .run_access import open_run

    with open_run(binding) as run:
        turns_left = count_turn(run, changed_after_seq)
    if turns_left is None:
        return NO_OPINION
    if turns_left >= 0:
        reminder = format_reminder(binding, "this turn changed something without sending a signal")
        limit = f"Such turns left before the run is stopped: {turns_left}."
        return Verdict(denial=f"{reminder} {limit}")
    # Only the user sees a warning, so the model is told with the next prompt.
    binding.conversation.write_note("stopped")
    return Verdict(
        warning=f"{binding.skill} was stopped in {binding.run.state}: work went on without a "
        f"signal. {format_command(binding, 'resume')} goes back there."
    )


def _is_command(prompt: str, prefixes: tuple[str, ...]) -> bool:
    if not (prompt.startswith(prefixes) and prompt[1:2].isalpha()):
        return False
    return "/" not in prompt.split()[0][1:]  # Otherwise it is a path.
