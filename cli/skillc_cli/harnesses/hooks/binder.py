"""Binding a conversation to the runs that a tool call has just driven."""

import json
import os
import re

from skillrt.base.errors import SkillError
from skillrt.storage.run_ids import is_selected_by_id

from ...operations.target import Target
from .active_runs import group_awaited_runs, list_active_bindings, refresh_binding
from .bindings import Binding, BindingMode, load_bindings
from .conversation import Conversation, delete_note, list_binding_paths, read_note
from .invocations import SIGNAL_VERBS, SkillcInvocation
from .loaded_skills import forget_loaded_skill
from .run_access import create_binding, create_target, is_last_signal_refused, read_store_url
from .store_signature import get_store_signature

# These match a text view, JSON, or JSON that is nested in a string.
RUN_ID = r'(?:; run |run_id\\*": ?\\*")([0-9a-f-]{36})'
SKILL_NAME = r'([\w.-]+): \S+ \(\w+; run |"skill\\*": ?\\*"([^"\\]+)'
ERROR = r'(?:"|\\n|Output: )error(?::|\\*":)'
ACCEPTED = r'accepted \S+: |so the run took its |transitioned\\*": ?true'


def bind_driven_runs(invocations: list[SkillcInvocation], conversation: Conversation) -> None:
    event = conversation.event
    output = json.dumps(event.tool_output)
    run_ids = list(dict.fromkeys(re.findall(RUN_ID, output)))
    # A run is bound even without an id, since output can be discarded and MCP replies omit it.
    has_failed = "transitioned" not in output and (event.has_failed or re.search(ERROR, output))
    is_accepted = bool(re.search(ACCEPTED, output))
    for invocation in invocations:
        if not run_ids and (has_failed or invocation.verb == "state"):
            continue
        if run_ids and (not invocation.skill or "$" in invocation.skill):
            match = re.search(SKILL_NAME, output.replace("\\n", " "))
            invocation.skill = (match[1] or match[2]) if match else ""
        # An MCP server, or a shell that has since moved, may have run in the project directory.
        for directory in dict.fromkeys((invocation.directory, conversation.workspace)):
            invocation.directory = directory
            try:
                target = create_target(invocation)
            except SkillError, OSError:
                continue
            if _bind_run(conversation, invocation, target, run_ids, is_accepted):
                break
    # Listing the bindings also binds a child that the call started, and unbinds one that ended.
    for group in group_awaited_runs(list_active_bindings(conversation)):
        for child in group[:-1]:
            if not child.run.awaited_run_ids:
                child.request_reminder(f"{group[-1].skill} waits for it to finish")


def _bind_run(
    conversation: Conversation,
    invocation: SkillcInvocation,
    target: Target,
    run_ids: list[str],
    is_accepted: bool,
) -> bool:
    """Bind the run of `target` that is among `run_ids`. Return False if there is none."""
    target.store = target.store or next(filter(None, map(read_store_url, run_ids)), None)
    if not target.has_store:
        return False
    signature = get_store_signature(target.workspace)
    with target as jobs:
        candidates = (jobs.store.find_job(target.chart.name, run_id) for run_id in run_ids)
        matching_jobs = list(filter(None, candidates if run_ids else [jobs.find(target.job)]))
        if not matching_jobs:
            return False
        named = (
            job
            for job in matching_jobs
            if job.name == target.job or is_selected_by_id(job, target.job)
        )
        job = next(named, matching_jobs[-1])
        run = jobs.load(job)
        binding = create_binding(conversation, target, run, bool(invocation.store))
        is_refused = invocation.verb in SIGNAL_VERBS and is_last_signal_refused(run)
    binding.store_signature = signature
    # Another conversation may be working in another region of the same run.
    if is_accepted and invocation.verb != "state" and len(run.snapshot.states) == 1:
        _unbind_other_conversations(binding)
    _resolve_mode(binding, only_read=invocation.verb == "state")
    forget_loaded_skill(conversation, binding.skill)
    if job.archived or binding.run.status == "completed":
        binding.delete()
        return True
    binding.save()
    if is_refused and binding.run.is_strict:
        binding.request_reminder("its last signal was refused")
    return True


def _unbind_other_conversations(binding: Binding) -> None:
    """Delete the bindings of other conversations to a run that this one has moved."""
    conversation = binding.conversation
    for path in list_binding_paths(binding.run_id, conversation.workspace):
        note = read_note(path) if os.path.dirname(path) != conversation.directory else None
        if note and Binding(conversation, note).run.transition_seq != binding.run.transition_seq:
            delete_note(path)


def _resolve_mode(binding: Binding, only_read: bool) -> None:
    """Set `binding.mode`, and unbind the skill's other jobs that the agent is free to leave."""
    others = {other.run_id: other for other in load_bindings(binding.conversation)}
    previous = others.pop(binding.run_id, None)
    if previous and not previous.agent_id:
        binding.agent_id = ""  # A subagent's signal does not take the run from the main agent.
    awaited_ids = {run_id for other in others.values() for run_id in other.run.awaited_run_ids}
    has_persistent_job = False
    for other in others.values():
        identity = (other.skill, other.skill_key, other.agent_id)
        is_same_skill = identity == (binding.skill, binding.skill_key, binding.agent_id)
        if not is_same_skill or other.run_id in awaited_ids:
            continue
        is_persistent = other.run.is_strict and other.mode == BindingMode.PERSISTENT
        if is_persistent and refresh_binding(other) and not other.run.is_paused:
            has_persistent_job = True
            other.needs_job_option = True  # It may no longer be the active job.
            other.save()
        else:
            other.delete()
    if previous and previous.mode == BindingMode.PERSISTENT:
        binding.mode = BindingMode.PERSISTENT
    elif any(_is_authoring(other, binding) for other in others.values()):
        binding.mode = BindingMode.AUTHORING
    elif only_read and has_persistent_job:
        binding.mode = BindingMode.TEMPORARY


def _is_authoring(creator: Binding, binding: Binding) -> bool:
    """Return whether `creator` is a run of the creator skill that is writing `binding`'s skill."""
    directory = creator.authored_directory
    if directory is None or not refresh_binding(creator):
        return False
    is_same = os.path.realpath(directory) == os.path.realpath(binding.skill_directory)
    return is_same and creator.run.state.startswith("BUILD.")
