"""A binding ties a conversation to a run, and caches what hooks need to know about the run."""

import os

from skillrt.base.clock import get_time_ms
from skillrt.base.json_types import JsonObject
from skillrt.base.paths import is_inside

from .conversation import BINDING_SUFFIX, CHANGE_SUFFIX, REMINDER_SUFFIX, Conversation


class BindingMode:
    # Until the run ends or the user pauses it.
    PERSISTENT = "firm"
    # The agent only read the run; until it returns to its other job of the same skill.
    TEMPORARY = "glance"
    # The agent is trying out a skill that it is writing, so the run sets no limits.
    AUTHORING = "tryout"


class RunStatus:
    """A run's state as of the record `seq`, read from the `stored` form.

    `revision` holds the parts of the snapshot that the other fields are computed from. `gates`
    maps each active state with a human gate to the gate. `deadline_ms` is when the next timer
    is due. `awaited_run_ids` are the child runs that active states wait for, and `own_tools` the
    tools of the regions that do not wait. `read_only_patterns` has one list for each state.
    """

    __slots__ = (
        "awaited_run_ids",
        "deadline_ms",
        "gates",
        "has_gates",
        "is_paused",
        "is_strict",
        "own_tools",
        "read_only_patterns",
        "revision",
        "seq",
        "signals",
        "state",
        "status",
        "stored",
        "tools",
    )

    def __init__(self, stored: JsonObject) -> None:
        self.stored = stored
        self.seq: int = stored["seq"]
        self.revision: JsonObject = stored["position"]
        self.state: str = stored["state"]
        self.status: str = stored["status"]
        self.is_paused: bool = stored["paused"]
        self.is_strict: bool = stored["strict"]
        self.tools: list[str] | None = stored["tools"]
        self.signals: list[str] = stored["signals"]
        self.has_gates: bool = stored["has_gates"]
        # A note from version 0.1 has at most one gate, and none of the keys that follow.
        old_gates = {self.state: stored["gate"]} if stored.get("gate") else {}
        self.gates: dict[str, JsonObject] = stored.get("gates", old_gates)
        self.deadline_ms: int | None = stored.get("deadline")
        self.awaited_run_ids: list[str] = stored.get("awaited", [])
        self.own_tools: list[str] | None = stored.get("own_tools", self.tools)
        self.read_only_patterns: list[list[str]] = stored.get("read_only", [])

    @property
    def is_overdue(self) -> bool:
        return self.deadline_ms is not None and self.deadline_ms <= get_time_ms()

    @property
    def transition_seq(self) -> int:
        return int(self.revision["moved"])


class Binding:
    """The binding of `conversation` to one run. The constructor takes the stored form.

    `driven_workspace` is where the run was last driven, `state_root` is the workspace that holds
    its store, and `workspace` is the corresponding directory in the agent's current worktree.
    `skill_directory` and `skill_files` are relative to a workspace. `run` is current as long as
    the store's file has `store_signature`.
    """

    __slots__ = (
        "agent_id",
        "conversation",
        "driven_workspace",
        "has_remote_store",
        "job_name",
        "mode",
        "needs_job_option",
        "needs_store_option",
        "parent_run_id",
        "run",
        "run_id",
        "skill",
        "skill_key",
        "state_root",
        "store_signature",
        "stored",
        "workspace",
    )

    def __init__(self, conversation: Conversation, stored: JsonObject) -> None:
        self.conversation = conversation
        self.stored = stored
        self.run = RunStatus(stored)
        self.run_id: str = stored["run_id"]
        self.parent_run_id: str | None = stored.get("parent")
        self.job_name: str = stored["job"]
        self.skill: str = stored["skill"]
        self.skill_key: str = stored.get("skill_key", "")  # It distinguishes skills of one name.
        self.has_remote_store: bool = stored["remote"]
        self.needs_store_option: bool = stored["store_given"]
        self.mode: str = stored["hold"]
        self.agent_id: str = stored["agent"]
        self.needs_job_option: bool = stored["named"]
        self.store_signature: list[int] | None = stored["stamp"]
        self.driven_workspace, self.state_root = (
            os.path.normpath(os.path.join(conversation.workspace, path))
            for path in (stored["workspace"], stored.get("state_root") or stored["workspace"])
        )
        self.workspace = self._find_current_workspace()

    @property
    def skill_directory(self) -> str:
        return self.resolve_path(self.stored["folder"])

    @property
    def skill_files(self) -> list[str]:
        return [path for name in self.stored["files"] for path in self._list_paths(name)]

    @property
    def authored_directory(self) -> str | None:
        """For a run of the creator skill, the directory of the skill that it writes."""
        directory = self.stored["builds"]
        return self.resolve_path(directory) if isinstance(directory, str) else None

    def resolve_path(self, name: str) -> str:
        """Return `name` in the agent's worktree, or in another if only that one has it."""
        paths = self._list_paths(name)
        return next(filter(os.path.exists, paths), paths[0])

    def format_path(self, path: str) -> str:
        """Return the real path of `path`, relative to `workspace` if it is inside."""
        real_path, root = os.path.realpath(path), os.path.realpath(self.workspace)
        return os.path.relpath(real_path, root) if is_inside(real_path, root) else real_path

    def save(self) -> None:
        changes = {
            "seq": self.run.seq,
            "hold": self.mode,
            "agent": self.agent_id,
            "named": self.needs_job_option,
            "stamp": self.store_signature,
        }
        note = {**self.stored, **self.run.stored, **changes}
        self.conversation.write_note(self.run_id + BINDING_SUFFIX, note)

    def delete(self) -> None:
        for suffix in (BINDING_SUFFIX, CHANGE_SUFFIX, REMINDER_SUFFIX):
            self.conversation.pop_note(self.run_id + suffix)

    def request_reminder(self, reason: str) -> None:
        """Have `reason` shown to the agent if it stops before the run's next transition."""
        note = {"transition_seq": self.run.transition_seq, "reason": reason}
        self.conversation.write_note(self.run_id + REMINDER_SUFFIX, note)

    def _list_paths(self, name: str) -> list[str]:
        roots = dict.fromkeys((self.workspace, self.driven_workspace, self.state_root))
        return [os.path.join(root, name) for root in roots]

    def _find_current_workspace(self) -> str:
        worktree = self.conversation.worktree
        exists = os.path.isdir(self.driven_workspace)
        if exists and worktree.tree == self.stored.get("agent_tree", ""):
            return self.driven_workspace
        fallback = self.driven_workspace if exists else self.state_root
        return worktree.from_shared_path(os.path.realpath(self.state_root)) or fallback


def load_bindings(conversation: Conversation) -> list[Binding]:
    """Return the bindings of `conversation` as last saved, the most recently driven first."""
    bindings = [Binding(conversation, note) for note in conversation.list_notes(BINDING_SUFFIX)]
    return sorted(bindings, key=lambda binding: -binding.stored["driven"])
