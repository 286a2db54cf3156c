"""The tools, with the names and arguments of Reactive Skills. Agents read each docstring."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from skillrt.base.errors import SkillError

from ..base.json_output import to_json_object
from ..harnesses.supervision import count_view
from ..operations import events, handshake, inspection, jobs, routing, runs
from ..operations.receipts import Receipt
from ..operations.skill_paths import map_skills_by_name
from .session import ReturnView, Session
from .worktrees import UnknownWorktreeError

EVENT_FIELDS = ("seq", "type", "state", "timestamp", "payload")
SUMMARY_FIELDS = ("name", "description", "context_keys", "listing")
Object = dict[str, Any]
OutputFormat = Literal["compact-v1", "legacy"]


class Tools:
    def __init__(self, session: Session) -> None:
        self.session = session

    def invoke_skill(
        self,
        context: Context,
        skill: str,
        payload: Object | None = None,
        job_id: str | None = None,
        workspace: str | None = None,
    ) -> object:
        """Start a run of a skill, with payload as its context, and get the first prompt.
        If you name it with job_id, pass that on every later call.
        In a git worktree, always pass its path as workspace."""
        target = self.session.create_target(skill, job_id, workspace)
        view = runs.start_run(target, payload or {})
        return self.session.present_view(target, view, context, payload=payload)

    def state(
        self,
        context: Context,
        skill: str,
        job_id: str | None = None,
        output: OutputFormat = "compact-v1",
        since_seq: int | None = None,
        include_full_context: bool = False,
        workspace: str | None = None,
    ) -> object:
        """Get a run's prompt, allowed tools and signals, to resume it or after losing context.
        Starts a run if there is none."""
        since_seq = None if include_full_context else since_seq
        return self._read_view(context, skill, job_id, output, since_seq, workspace)

    def _read_view(
        self,
        context: Context,
        skill: str,
        job: str | None,
        output: OutputFormat,
        since_seq: int | None,
        workspace: str | None,
    ) -> Object:
        target = self.session.create_target(skill, job, workspace)
        view = runs.get_view(target)
        if output == "legacy":
            return count_view(target, view).as_json()
        as_delta = since_seq is not None
        return self.session.present_view(
            target, view, context, as_delta=as_delta, since_seq=since_seq
        )

    def emit_signal(
        self,
        context: Context,
        skill: str,
        signal: str,
        payload: Object | None = None,
        job_id: str | None = None,
        idempotency_key: str | None = None,
        return_view: ReturnView = "delta-v1",
        since_seq: int | None = None,
        workspace: str | None = None,
    ) -> object:
        """Send a signal, with the facts you observed as payload. The reply has the next prompt,
        or the reason for a refusal. What it leaves out, such as tools or signals, is unchanged."""
        target = self.session.create_target(skill, job_id, workspace)
        try:
            receipt = runs.emit_signal(target, signal, payload, idempotency_key)
        except UnknownWorktreeError as error:
            receipt = Receipt(view=runs.get_view(target), reason=error.message)
        return self.session.present_receipt(
            target, receipt, context, return_view, since_seq, payload
        )

    def list_jobs(self, skill: str, workspace: str | None = None) -> object:
        """List a skill's runs."""
        return jobs.list_jobs(self.session.create_target(skill, None, workspace))

    def switch_job(
        self, skill: str, job_id: Annotated[str, Field(min_length=1)], workspace: str | None = None
    ) -> object:
        """Make a run the one that calls without job_id reach."""
        return jobs.switch_job(self.session.create_target(skill, job_id, workspace))

    def archive_job(
        self, skill: str, job_id: str | None = None, workspace: str | None = None
    ) -> object:
        """End a run for good, if the user asks. Its log is kept."""
        return jobs.archive_job(self.session.create_target(skill, job_id, workspace))

    def reset(
        self,
        context: Context,
        skill: str,
        job_id: str | None = None,
        purge: bool = False,
        workspace: str | None = None,
    ) -> object:
        """Archive a run and start afresh, if the user asks. purge is refused."""
        if purge:
            raise SkillError("an agent cannot delete runs", "reset without purge, which keeps them")
        target = self.session.create_target(skill, job_id, workspace)
        result = jobs.reset_job(target)
        view = self.session.present_view(target, result.view, context)
        return {"archived": result.archived, "view": view}

    def query_events(
        self,
        skill: str,
        job_id: str | None = None,
        type: str | None = None,
        state: str | None = None,
        sinceSeq: int | None = None,
        limit: Annotated[int, Field(ge=1, le=1000)] = 20,
        workspace: str | None = None,
    ) -> object:
        """Read a run's log: the last events, or the first ones after sinceSeq."""
        target = self.session.create_target(skill, job_id, workspace)
        matches = events.query_events(target, limit, type, state, sinceSeq)
        return {"events": [{name: each[name] for name in EVENT_FIELDS} for each in matches]}

    def inspect(
        self,
        skill: str,
        state: str | None = None,
        signal: str | None = None,
        job_id: str | None = None,
    ) -> object:
        """Show a skill's states and transitions; with state and signal, one transition in full."""
        if bool(state) != bool(signal):
            raise SkillError("state and signal go together", "give both, or neither")
        directory = self.session.locate_skill(skill)
        if state and signal:
            return inspection.describe_signal(inspection.load_skill(directory), state, signal)
        summary = handshake.summarize_skill(directory)
        return {name: getattr(summary, name) for name in SUMMARY_FIELDS}

    def list_skills(self) -> object:
        """List the skills that can be run here."""
        skills = map_skills_by_name(self.session.workspace)
        return {"skills": [_describe_skill(name, path) for name, path in skills.items()]}

    def capabilities(self) -> object:
        """Get this runtime's version and capabilities."""
        capabilities = to_json_object(handshake.get_capabilities("mcp"))
        return {**capabilities, "workspace": self.session.workspace}

    def bootloader(self, skill_name: str) -> object:
        """Get the instructions for running a skill, and the payload that its INIT state wants."""
        return handshake.create_bootloader(self.session.locate_skill(skill_name), skill_name, "mcp")

    def context_route(
        self,
        user_message: str,
        candidates: list[Object] | None = None,
        token_budget: int = routing.DEFAULT_TOKEN_BUDGET,
    ) -> object:
        """Pick the skill for a message, among local skills or candidates {skill, summary}."""
        return routing.route_message(self.session.workspace, user_message, candidates, token_budget)

    def context_prepare(
        self,
        context: Context,
        user_message: str,
        candidates: list[Object] | None = None,
        token_budget: int = routing.DEFAULT_TOKEN_BUDGET,
        job_id: str | None = None,
        output: OutputFormat = "compact-v1",
        workspace: str | None = None,
    ) -> object:
        """Pick the skill for a message and get its instructions; with job_id, that run's view."""
        route = routing.route_message(
            self.session.workspace, user_message, candidates, token_budget
        )
        prepared = routing.prepare_context(self.session.workspace, route)
        if job_id and prepared and prepared.kind == "reactive":
            view = self._read_view(context, prepared.skill, job_id, output, None, workspace)
            return {"context_route": route, "context": view}
        return {"context_route": route, "context": prepared}


def _describe_skill(name: str, directory: str) -> Object:
    try:
        skill = handshake.summarize_skill(directory)
    except SkillError as error:
        return {"name": name, "error": error.message.splitlines()[0]}
    return {"name": name, "description": skill.description, "states": skill.state_count}
