"""Transition selection as a decision tree, which is built on demand and cached.

Each inner node is one check, and each terminal node holds the plan for the transitions that the
path to it selected. So the order of evaluation, conflicts, exits and entries are computed once,
and a step only evaluates checks.
"""

from collections.abc import Callable, Sequence

from ..base.json_types import JsonObject
from .candidates import list_candidates
from .checks import GuardCheck
from .configuration import Configuration, reserve_cache_space
from .microstep import Event, Microstep
from .plans import Candidate, TransitionPlan

# A decided candidate, whether it passed, and the one before it. The nodes of a path share these.
type Evaluation = tuple[Candidate, bool, Evaluation] | None


class Node:
    """A position in the evaluation of `regions`, the candidates for one event in `origin`.

    An inner node has `evaluate`, the check at `position`: the indexes of a region, a candidate
    and a check. A terminal node has none: it has a `plan`, with its `target` and `actions`, unless
    no candidate passed. `has_writes` says whether the payload has fields that write the context.
    Such payloads have a tree of their own, which starts at the root's `writing_root`.
    """

    __slots__ = (
        "actions",
        "evaluate",
        "evaluated",
        "has_writes",
        "on_fail",
        "on_pass",
        "origin",
        "plan",
        "position",
        "regions",
        "target",
        "trace",
        "writing_root",
    )

    def __init__(
        self,
        origin: Configuration,
        regions: Sequence[Sequence[Candidate]],
        has_writes: bool = False,
        position: tuple[int, int, int] = (0, 0, 0),
        evaluated: Evaluation = None,
    ) -> None:
        reserve_cache_space(origin.chart, 1)
        self.origin = origin
        self.regions = regions
        self.has_writes = has_writes
        self.evaluated = evaluated
        self.evaluate: Callable[[Microstep], bool] | None = None
        self.on_pass: Node | None = None
        self.on_fail: Node | None = None
        self.writing_root: Node | None = None
        self.target: Configuration | None = None
        self.plan: TransitionPlan | None = None
        self.actions: list[Callable[[Microstep], None]] = []
        # Cached by `trace`: the log entry of a microstep that has no data of its own.
        self.trace: JsonObject | None = None
        self.position = self._find_next_check(*position)
        if self.evaluate is None:
            self._create_plan()

    def _find_next_check(
        self, region_index: int, candidate_index: int, check_index: int
    ) -> tuple[int, int, int]:
        """Advance from a position to the first check that has to be evaluated."""
        while region_index < len(self.regions):
            # Only a later region can meet a candidate again.
            results = self.get_results() if region_index and not check_index else {}
            region = self.regions[region_index]
            while candidate_index < len(region) and results.get(region[candidate_index]) is False:
                candidate_index += 1
            if candidate_index < len(region) and region[candidate_index] not in results:
                candidate = region[candidate_index]
                if check_index < len(candidate.checks):
                    self.evaluate = candidate.checks[check_index].evaluate
                    break
                self.evaluated = candidate, True, self.evaluated
            region_index, candidate_index, check_index = region_index + 1, 0, 0
        return region_index, candidate_index, check_index

    def _create_plan(self) -> None:
        results = self.get_results()
        if selected := [candidate for candidate, has_passed in results.items() if has_passed]:
            self.plan = TransitionPlan(self.origin, selected)
            self.target = self.plan.target
            # Any check other than a guard can leave context writes pending too.
            has_writes = self.has_writes or not all(
                isinstance(check, GuardCheck) for each in results for check in each.checks
            )
            self.actions = [action.execute for action in self.plan.list_actions(has_writes)]

    @property
    def candidate(self) -> Candidate:
        """The candidate whose check this inner node evaluates."""
        return self.regions[self.position[0]][self.position[1]]

    def get_results(self) -> dict[Candidate, bool]:
        """Return whether each candidate that was decided before this node passed, in order."""
        results, evaluation = [], self.evaluated
        while evaluation:
            candidate, has_passed, evaluation = evaluation
            results.append((candidate, has_passed))
        return dict(reversed(results))

    def create_writing_root(self) -> Node:
        """Create and cache the counterpart of this root for payloads that write the context."""
        self.writing_root = Node(self.origin, self.regions, has_writes=True)
        return self.writing_root

    def create_successor(self, has_passed: bool) -> Node:
        """Create and cache the node that follows this node's check."""
        region_index, candidate_index, check_index = self.position
        tree = self.origin, self.regions, self.has_writes
        if has_passed:
            position = (region_index, candidate_index, check_index + 1)
            self.on_pass = Node(*tree, position, self.evaluated)
            return self.on_pass
        position = (region_index, candidate_index + 1, 0)
        self.on_fail = Node(*tree, position, (self.candidate, False, self.evaluated))
        return self.on_fail


def create_root(configuration: Configuration, event: Event) -> Node:
    """Create the root of the decision tree for `event` in `configuration`."""
    root = Node(configuration, list_candidates(configuration, event))
    # A sender can invent any number of signals, but the cache of the others is bounded.
    reserve_cache_space(configuration.chart, sum(map(len, root.regions)))
    configuration.selections[event] = root
    return root
