"""The part of a durable run that the package's other modules build on."""

from _thread import RLock
from collections.abc import Callable, Sequence

from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..engine.chart import BYPASS_STATE, Chart, State
from ..engine.configuration import Configuration, Snapshot, create_snapshot, get_configuration
from ..engine.effect_requests import EffectRequest
from ..engine.results import Step
from ..storage.log import Log
from ..storage.records import Record
from ..storage.snapshots import RunSnapshot
from ..storage.store import Job
from .command_hints import create_archived_error, format_command_hint
from .job_index import JobIndex
from .versions import get_chart_version


class BaseRun:
    """The run of `job`. `chart` is the version that it keeps, and `latest` the skill as it is now.

    `snapshot` is current as of the last read. `deliverables` lists the files that the last signal
    wrote, and `notices` what the user must be told. `run.Run` implements the abstract methods.
    """

    emit: Callable[..., Step]

    def __init__(self, jobs: JobIndex, job: Job) -> None:
        self.jobs = jobs
        self.job = job
        self.store = jobs.store
        self.workspace = jobs.workspace
        self._chart = self.latest = jobs.chart
        self._chart_behaviour = self.latest.behaviour
        self.log = Log(self.store, job.number)
        self.snapshot = self.log.snapshot
        self.deliverables: list[str] = []
        self.notices: list[str] = []
        # Notices that last until the next signal. The keys are an ordered set.
        self.step_notices: dict[str, None] = {}
        # Serializes the threads that share this object. Other objects never wait for it.
        self.lock = RLock()

    def advance(self) -> None:
        raise NotImplementedError

    def handle_effect(self, request: EffectRequest) -> JsonObject:
        raise NotImplementedError

    def write_due_deliverables(self, step: Step) -> None:
        raise NotImplementedError

    def record_step(self, step: Step) -> None:
        """Called with each step that this object has committed, for a subclass to override."""

    @property
    def chart(self) -> Chart:
        behaviour = self.snapshot.behaviour
        if behaviour != self._chart_behaviour:
            loader = self.jobs.loader
            self._chart = get_chart_version(self.latest, self.store, self.job, behaviour, loader)
            self._chart_behaviour = behaviour
        return self._chart

    @property
    def is_outdated(self) -> bool:
        """Whether the skill's behaviour has changed since the run's version."""
        try:
            return self.chart is not self.latest
        except SkillError:
            return True

    @property
    def configuration(self) -> Configuration:
        chart = self.chart
        try:
            return get_configuration(chart, [chart.states[path] for path in self.snapshot.states])
        except KeyError as error:
            cause = f"a run is in {error.args[0]}, which is not a state"
            raise self.store.create_corruption_error(cause) from None

    def get_machine_snapshot(self) -> Snapshot:
        """Return the run's state in the form that the engine takes."""
        return create_snapshot(self.configuration, self.snapshot.context, self.snapshot.state_data)

    @property
    def status(self) -> str:
        """One of "active", "waiting", "completed" and "bypassed"."""
        return get_status(self.configuration, self.snapshot)

    @property
    def allowed_tools(self) -> list[str] | None:
        """The tools of every unfinished region, or None if there is no limit."""
        leaves: Sequence[State] = self.configuration.leaves
        if leaves[0].is_synthetic:
            # The bypass state that the compiler supplies keeps the previous limit.
            states = self.chart.states
            leaves = [states.get(path, leaves[0]) for path in self.snapshot.previous_states]
        return merge_limits([leaf.tools for leaf in list_unfinished_leaves(leaves)])

    def list_open_gates(self) -> list[State]:
        """Return the active human gates, those without an answer first."""
        gates = [leaf for leaf in self.configuration.leaves if leaf.human_gate]
        get_metadata = self.snapshot.get_leaf_metadata
        return sorted(gates, key=lambda leaf: get_metadata(leaf.path).decision is not None)

    def list_approval_requests(self) -> list[JsonObject]:
        """Return the judgments that wait for a person, oldest first."""
        metadata = map(self.snapshot.get_leaf_metadata, self.snapshot.states)
        requests = [each.approval for each in metadata if each.approval]
        return sorted(requests, key=lambda request: request["request"])

    def format_command(self, verb: str) -> str:
        """Return the command line that applies `verb` to this run, for a message."""
        return format_command_hint(verb, self.store, self.job)

    def require_live(self) -> None:
        """Raise if the run is archived."""
        if self.snapshot.run_metadata.archived:
            raise create_archived_error(self.store, self.job)

    def append_record(self, create_record: Callable[[], Record | None]) -> bool:
        """Log the result of `create_record`, unless it is None. Return whether it was logged.

        After a write conflict `create_record` is called again on the newer snapshot, while other
        writers wait. So it must be quick, and must not write.
        """
        with self.lock:
            self.log.catch_up()
            try:
                while (record := create_record()) is not None:
                    record.time = self.jobs.get_time_ms()
                    record.behaviour = record.behaviour or self.snapshot.behaviour
                    if self.log.append(record):
                        return True
                return False
            finally:
                self.store.release_write_lock()


def list_unfinished_leaves(leaves: Sequence[State]) -> Sequence[State]:
    """Return the `leaves` whose regions have not ended, or all of them if every region has."""
    return [leaf for leaf in leaves if not (leaf.outcome or leaf.completes)] or leaves


def merge_limits(limits: Sequence[Sequence[str] | None]) -> list[str] | None:
    """Return the union of `limits`, in which None stands for no limit."""
    if None in limits:
        return None
    return list(dict.fromkeys(name for limit in limits for name in limit or ()))


def get_status(configuration: Configuration, snapshot: RunSnapshot) -> str:
    """Return a run's status. It is "waiting" only if no region can proceed without a person."""
    if snapshot.state_metadata.bypassed_from or configuration.path == BYPASS_STATE:
        return "bypassed"

    def is_waiting(leaf: State) -> bool:
        metadata = snapshot.get_leaf_metadata(leaf.path)
        return bool(metadata.approval or (leaf.human_gate and not metadata.decision))

    if all(map(is_waiting, list_unfinished_leaves(configuration.leaves))):
        return "waiting"
    return "completed" if configuration.is_finished else "active"
