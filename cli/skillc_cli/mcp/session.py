"""The state of one connection, and the replies that depend on it."""

from typing import Literal

from mcp.server.mcpserver import Context

from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.runs.views import View

from ..harnesses.supervision import count_view
from ..operations.locate import locate_by_name
from ..operations.receipts import Receipt
from ..operations.search import find_run_source
from ..operations.target import Target
from .views import ViewHistory, compact_view, compute_delta
from .worktrees import UnlocatedTarget, has_ambiguous_worktree, resolve_workspace

ReturnView = Literal["delta-v1", "compact-v1", "none"]


def supports_elicitation(context: Context) -> bool:
    """Return whether the client can show a form to its user."""
    capability = context.client_capabilities.elicitation if context.client_capabilities else None
    return capability is not None and (capability.form is not None or capability.url is None)


class Session:
    def __init__(self, workspace: str, store_url: str | None) -> None:
        self.workspace = workspace
        self.store_url = store_url
        self.history = ViewHistory()

    def locate_skill(self, name: str) -> str:
        return locate_by_name(name.strip(), self.workspace)

    def create_target(self, skill: str, job: str | None, directory: str | None) -> Target:
        """Return a new target, so that every call sees the current skill. `job` may be empty."""
        workspace = resolve_workspace(self.workspace, directory)
        is_unlocated = not directory and has_ambiguous_worktree(workspace)
        target_class = UnlocatedTarget if is_unlocated else Target
        # A child or a parent may be a skill that its name alone does not find.
        skill_directory = find_run_source(skill.strip(), job, workspace, self.store_url)
        skill_directory = skill_directory or locate_by_name(skill.strip(), workspace)
        return target_class(skill_directory, job or None, workspace, self.store_url, source="mcp")

    def present_view(
        self,
        target: Target,
        view: View,
        context: Context,
        *,
        as_delta: bool = False,
        since_seq: int | None = None,
        payload: JsonObject | None = None,
    ) -> JsonObject:
        """Return `view` in compact form, without the context values that `payload` supplied.

        With `as_delta`, also omit what the previous view had, unless `since_seq` names another.
        """
        current = compact_view(count_view(target, view), supports_elicitation(context))
        previous = self.history.swap_view(current)
        if not as_delta or since_seq not in (None, previous.get("seq")):
            previous = EMPTY
        return compute_delta(current, previous, payload or EMPTY)

    def present_receipt(
        self,
        target: Target,
        receipt: Receipt,
        context: Context,
        return_view: ReturnView,
        since_seq: int | None,
        payload: JsonObject | None = None,
    ) -> JsonObject:
        """Return `receipt` with its view in the form `return_view`."""
        view, omitted = receipt.view, ("view", "signal", "previous_state", "region_transitions")
        fields = {name: value for name, value in receipt.as_json().items() if name not in omitted}
        if return_view == "none":
            return {**fields, "run_id": view.run_id, "state": view.state, "seq": view.seq}
        # A repeated key means that the first reply, and the view in it, never arrived.
        as_delta = return_view == "delta-v1" and not receipt.replayed
        payload = payload if as_delta and receipt.transitioned else None
        # A hook can find a run in the server's remote store only by its id.
        is_same_run = self.history.is_latest(view.run_id) and not target.store
        presented = self.present_view(
            target, view, context, as_delta=as_delta, since_seq=since_seq, payload=payload
        )
        if as_delta and since_seq is None and is_same_run:
            del presented["run_id"], presented["seq"]
        if as_delta and fields.pop("deliverables", None):
            paths = self.history.filter_new_deliverables(view.run_id, receipt.deliverables)
            fields |= {"deliverables": paths} if paths else {}
        return {**fields, "view": presented}
