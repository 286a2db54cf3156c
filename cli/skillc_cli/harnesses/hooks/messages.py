"""The sentences that tell the agent about a bound run."""

import os

from skillrt.base.json_types import JsonObject
from skillrt.base.paths import find_workspace

from ...text.command_lines import CommandBuilder
from .bindings import Binding

# Claude Code keeps 10,000 characters of a hook's output.
MAX_CONTEXT_LENGTH = 9_000


def format_command(binding: Binding, name: str, argument: str | None = None) -> str:
    return f"`{_create_command_builder(binding).build(name, binding.job_name, argument)}`"


def describe_position(binding: Binding) -> str:
    return f"{binding.skill} is in {binding.run.state}"


def describe_next_step(binding: Binding) -> str:
    status, signals = binding.run.status, binding.run.signals
    if status == "bypassed":
        return f"Ask the user whether to continue, then run {format_command(binding, 'resume')}."
    if status == "waiting":
        return f"The run waits for the user; {format_command(binding, 'state')} shows what to ask."
    if not signals:
        return _describe_reading(binding)
    command = format_command(binding, "emit", signals[0] if len(signals) == 1 else "SIGNAL")
    choices = "" if len(signals) == 1 else f" with one of {', '.join(signals)}"
    return f"When this state's work is done, move on by {command}{choices}."


def describe_pause(binding: Binding) -> str:
    return f"If the user wants other work first, run {format_command(binding, 'pause')}."


def describe_question(skill: str, gate: JsonObject) -> str:
    """Return how to ask `gate`'s question so that the answer is recognised."""
    question = f'Ask "{gate["prompt"]}"' if gate.get("prompt") else f"Ask, naming {skill},"
    options = f" Options: {'; '.join(gate['options'])}." if gate.get("options") else ""
    return f"{question} with your question tool, or in text that ends your turn.{options}"


def format_reminder(binding: Binding, reason: str) -> str:
    return (
        f"{describe_position(binding)}, and {reason}. {describe_next_step(binding)} "
        "If it is not done, tell the user what is left, and stop."
    )


def format_views(bindings: list[Binding]) -> str:
    """Return the view of each run; for a view that is too long, the command that shows it."""
    from ...text.views import format_view
    from .run_access import open_run

    texts = []
    for binding in bindings:
        with open_run(binding) as run:
            text = format_view(run.view(), _create_command_builder(binding))
        if len(text) > MAX_CONTEXT_LENGTH // len(bindings):
            text = f"{describe_position(binding)}. {_describe_reading(binding)}"
        texts.append(text)
    return "This conversation is following a skill.\n" + "\n\n".join(texts)


def _describe_reading(binding: Binding) -> str:
    return f"Read its instructions with {format_command(binding, 'state')}."


def _create_command_builder(binding: Binding) -> CommandBuilder:
    is_other_workspace = find_workspace(binding.conversation.event.cwd) != binding.workspace
    # A child skill may be outside the directories in which names are looked up.
    needs_path = binding.stored.get("shares_name") or binding.parent_run_id
    return CommandBuilder(
        skill=os.path.normpath(binding.skill_directory) if needs_path else binding.skill,
        names_job=binding.needs_job_option,
        workspace=binding.workspace if is_other_workspace else None,
        has_store=binding.needs_store_option,
    )
