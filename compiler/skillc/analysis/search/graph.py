"""The nodes and edges of the search. A complete graph lacks only steps that no run takes."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.engine.chart import State
from skillrt.engine.configuration import Configuration
from skillrt.engine.microstep import Event

from ..graphs import compute_distances
from ..logic.formulas import Formula, Known, Literal, Scope
from ..queries import TransitionKey, get_transition_key
from .checks import Attempt, Route

# A timer, as the path of its state and the name of its trigger.
type Timer = tuple[str, str]


@dataclass(frozen=True)
class Node:
    """The runs that rest in `configuration`, or in another one with the same `signature`.

    `known` holds the values that those runs share, and `facts` what guards have shown about fixed
    keys. `expired_timers` have fired. A run that `is_bypassed` can be resumed.
    """

    configuration: Configuration = field(compare=False)
    signature: Hashable
    known: Known = ()
    facts: frozenset[Literal] = frozenset()
    expired_timers: frozenset[Timer] = frozenset()
    is_bypassed: bool = False

    @property
    def leaf(self) -> str:
        return get_working_leaf(self.configuration)


def get_working_leaf(configuration: Configuration) -> str:
    """Return the path of the first leaf that has not ended, or else of the first leaf."""
    leaves = configuration.leaves
    return next((leaf for leaf in leaves if not (leaf.outcome or leaf.completes)), leaves[0]).path


class SymbolicMicrostep(NamedTuple):
    """Takes `routes` together, from `origin` to `target`. The start and a bypass have no route."""

    routes: tuple[Route, ...]
    origin: Configuration
    target: Configuration
    entered: Iterable[State]

    def list_keys(self) -> list[tuple[TransitionKey, str | None]]:
        """Return the transition and the detour of each route."""
        return [(get_transition_key(route.transition), route.detour) for route in self.routes]


@dataclass(frozen=True, eq=False)
class Edge:
    """An `event` and all that it queues, taken if `formula` holds.

    The start has no `origin`, and a macrostep that may never end has no `target`. `scope` is the
    context afterwards, and `written_keys` are those that may differ, or None if any may.
    `answer_writes` are the protected values that the sender takes from a human gate's `answers`,
    and `exit_writes` the literal writes that the sender's `contextUpdates` can override.
    """

    origin: Node | None
    event: Event
    microsteps: tuple[SymbolicMicrostep, ...]
    formula: Formula
    target: Node | None
    scope: Scope = Scope()  # noqa: RUF009
    written_keys: frozenset[str] | None = frozenset()
    answer_writes: Known = ()
    exit_writes: JsonObject = field(default_factory=lambda: EMPTY)

    @property
    def signal(self) -> str:
        return self.event if isinstance(self.event, str) else self.event[1]

    @property
    def is_forced(self) -> bool:
        return bool(self.target and self.target.is_bypassed)

    @property
    def is_sent(self) -> bool:
        """Whether a sender causes this edge, unlike the start, a timer, a child or a bypass."""
        return isinstance(self.event, str) and not self.is_forced

    def iter_routes(self) -> Iterator[Route]:
        return (route for microstep in self.microsteps for route in microstep.routes)

    def iter_entered_paths(self) -> Iterator[str]:
        return (state.path for microstep in self.microsteps for state in microstep.entered)


class Graph:
    """`is_complete` is false if the search stopped at a bound, so that edges are missing.

    `attempts` holds each evaluation of a transition, with what is known to hold there.
    `widened_keys` had more values than the search kept.
    """

    def __init__(self) -> None:
        self.is_complete = True
        self.starts: list[Edge] = []
        self.edges: dict[Node, list[Edge]] = {}
        self.attempts: dict[TransitionKey, dict[tuple[Attempt, Formula], None]] = {}
        self.widened_keys: set[str] = set()

    def iter_edges(self) -> Iterator[Edge]:
        yield from self.starts
        for edges in self.edges.values():
            yield from edges

    def get_outgoing(self, origin: Node | None) -> list[Edge]:
        return self.starts if origin is None else self.edges[origin]

    def compute_distances(self, goals: Iterable[Node]) -> dict[Node, int]:
        """Return the least number of events to one of `goals`, for each node that has a path."""
        edges = (edge for edge in self.iter_edges() if not edge.is_forced)
        arcs = ((edge.origin, edge.target) for edge in edges if edge.origin and edge.target)
        return compute_distances(goals, arcs)


def sort_facts(facts: frozenset[Literal]) -> list[Literal]:
    """Return `facts` in an order that does not depend on addresses, so witnesses are stable."""
    return sorted(facts, key=lambda f: repr((f.clause.subject, f.clause.literals, f.outcomes)))
