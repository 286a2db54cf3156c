"""A Teddy or PAUL project: its files, its roadmap and its current plan."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from skillc.index import discover
from skillrt.base.errors import SkillError
from skillrt.base.paths import find_workspace

from .flows_file import FlowsFile
from .journal import PROJECT_DIRECTORIES, find_root
from .markdown import Document, normalize_label
from .phases import Phase
from .terms import Mention, get_full_name, is_placeholder, parse_mentions

if TYPE_CHECKING:
    from skillc.index.discovery import Discovery

FLOWS_FILES = {".teddy": "FLOWS.md", ".paul": "SPECIAL-FLOWS.md"}
PLAN_ID = re.compile(r"(?<![\d.-])(\d{1,3}(?:\.\d{1,3})?)-(\d{2,3}[a-z]?)(?![\da-z]|-\d)", re.I)
POSITION_NUMBER = re.compile(
    r"(\d{1,6}(?:\.\d{1,6})?)\s*+(?:(?:of|de|/)\s*+(?:\d++|\?|TBD))?(.*)", re.I
)


def format_path(path: str) -> str:
    """Return `path` relative to the working directory if it is inside, else absolute."""
    prefix = os.path.join(os.getcwd(), "")
    return os.path.abspath(path).removeprefix(prefix)


def list_directory(directory: str) -> list[str]:
    return sorted(os.listdir(directory)) if os.path.isdir(directory) else []


class RoadmapPhase(NamedTuple):
    phase: Phase
    is_complete: bool
    skills: list[Mention]


class Position(NamedTuple):
    """The current position in STATE.md. `plan` is the plan's number within `phase`."""

    phase: Phase | None = None
    plan: str | None = None


class Project:
    """The project that contains the directory `start`. It need not have `.teddy` yet.

    Its skills are those in the directories `skills`, by default those that harnesses read.
    """

    def __init__(self, start: str, skills: Sequence[str] = ()) -> None:
        self._skill_directories = skills
        self.root = find_root(start) or find_workspace(start)
        self.workspace = find_workspace(self.root)
        directories = [os.path.join(self.root, name) for name in PROJECT_DIRECTORIES]
        self.directory = max(
            directories,
            key=lambda directory: (
                os.path.join(os.path.abspath(start), "").startswith(directory + os.sep),
                os.path.exists(_find_path(directory, FLOWS_FILES[os.path.basename(directory)])),
                os.path.isdir(directory),
            ),
        )
        self.is_paul = os.path.basename(self.directory) == ".paul"
        self.flows_path = self.get_path(FLOWS_FILES[os.path.basename(self.directory)])

    @classmethod
    def from_plan(cls, directory: str, plan: str | None, skills: Sequence[str] = ()) -> Project:
        """Return the project that contains the file `plan`, or else the one of `directory`."""
        if (
            plan
            and os.path.isfile(plan)
            and find_root(parent := os.path.dirname(os.path.abspath(plan)))
        ):
            return cls(parent, skills)
        return cls(directory, skills)

    def get_path(self, name: str) -> str:
        return format_path(_find_path(self.directory, name))

    def read_document(self, name: str) -> Document:
        """Read the project file `name`. A missing file is an empty document."""
        path = self.get_path(name)
        return Document.read(path) if os.path.lexists(path) else Document("", path)

    @property
    def has_flows(self) -> bool:
        return os.path.lexists(self.flows_path)

    @cached_property
    def discovery(self) -> Discovery:
        return discover(self.workspace, self._skill_directories)

    @cached_property
    def _installed(self) -> dict[str, str]:
        return {skill["name"]: get_full_name(skill) for skill in self.discovery.skills}

    def read_flows(self) -> FlowsFile:
        document = self.read_document(os.path.basename(self.flows_path))
        flows = FlowsFile(document, lambda: self._installed)
        if flows.document.is_empty and self.has_flows:
            flows.warnings.append(f"{self.flows_path} is empty, so it requires no skill")
        return flows

    @property
    def name(self) -> str:
        headings = self.read_document("PROJECT.md").headings
        titles = (each.text.removeprefix("Project: ") for each in headings if each.level == 1)
        return next(titles, os.path.basename(self.root))

    @cached_property
    def roadmap(self) -> list[RoadmapPhase]:
        """The phases in the tables and headings of ROADMAP.md, sorted by number."""
        document = self.read_document("ROADMAP.md")
        by_number: dict[str, RoadmapPhase] = {}
        for table in document.find_tables():
            for row in table.rows if table.has_columns(("name",)) else ():
                number = Phase.parse(table.get_cell(row, ("phase",))).number
                name = table.get_cell(row, ("name",)).replace("[INSERTED]", "").strip("* ")
                status = normalize_label(table.get_cell(row, ("status",)))
                is_complete = status.startswith(("complete", "done"))
                by_number[number] = RoadmapPhase(Phase(number, name), is_complete, [])
        for heading, end in document.iter_sections():
            if normalize_label(heading.text).startswith("phase "):
                phase = Phase.parse(heading.text[heading.text.casefold().find("phase") :])
                entry = by_number.setdefault(phase.number, RoadmapPhase(phase, False, []))
                entry.skills.extend(
                    parse_mentions(document.get_field("Required Skills", heading.line, end))
                )
        by_number.pop("", None)
        return sorted(by_number.values(), key=lambda each: each.phase.order)

    @cached_property
    def phases(self) -> list[Phase]:
        """The phases that are in the roadmap or have a directory."""
        return [*(each.phase for each in self.roadmap), *self._phase_directories.values()]

    @cached_property
    def _phase_directories(self) -> dict[str, Phase]:
        parent = self.get_path("phases")
        return {os.path.join(parent, name): Phase.parse(name) for name in list_directory(parent)}

    def find_roadmap_phase(self, phase: Phase) -> RoadmapPhase | None:
        return next((each for each in self.roadmap if each.phase.is_same(phase)), None)

    def resolve_phase(self, phase: Phase) -> Phase:
        """Return `phase` with the number and name that the roadmap gives it."""
        entry = self.find_roadmap_phase(phase)
        return entry.phase if entry and entry.phase.name else phase

    @cached_property
    def position(self) -> Position:
        """The position in STATE.md, from the first of these that gives a phase.

        1. A plan's id, such as `Plan: 04-02`.
        2. The phase directory in `Resume file:`.
        3. The name in `Phase:`, if the roadmap or a directory has it.
        4. The number in `Phase:`, which may be relative to a milestone.
        """
        state = self.read_document("STATE.md")
        spans = (
            (heading.line, end)
            for heading, end in state.iter_sections()
            if normalize_label(heading.text) == "current position"
        )
        span = next(spans, (0, len(state.lines)))
        plan_text, phase_text = (
            state.get_field(name, *span).strip("`* ") for name in ("Plan", "Phase")
        )
        if plan_id := PLAN_ID.match(plan_text):
            return Position(self.resolve_phase(Phase.parse(plan_id[1])), plan_id[2])
        plan_number, _ = _split_counter(plan_text)
        phase_number, name = _split_counter(phase_text)
        short_name = re.split(r"\)|\s[-–—(]", name)[0]  # A status may follow the name.
        entry = self.find_roadmap_phase(Phase("", name)) or self.find_roadmap_phase(
            Phase("", short_name)
        )
        if resumed := re.search(
            r"phases/(\d[^/]*+)(.*)", state.get_field("Resume file").replace("\\", "/")
        ):
            phase, file_name = self.resolve_phase(Phase.parse(resumed[1])), resumed[2]
            # The last summary of one phase stays on this line while the next is being planned.
            if not ("SUMMARY" in file_name.upper() and entry and not phase.is_same(entry.phase)):
                plan_id = PLAN_ID.search(file_name) if "PLAN" in file_name.upper() else None
                return Position(phase, plan_id[2] if plan_id else plan_number)
        if entry:
            return Position(entry.phase, plan_number)
        if not phase_number and is_placeholder(phase_text):
            return Position()
        with_directory = filter(Phase("", short_name).is_same, self._phase_directories.values())
        numbered = Phase.parse(f"{phase_number} {name}") if phase_number else None
        return Position(next(with_directory, numbered), plan_number)

    def find_plan(self, position: Position) -> str | None:
        """Return the plan at `position`; by default the first without a summary, else the last."""
        plans, summarized = dict[str, str](), set[str]()
        for directory, phase in self._phase_directories.items():
            if not (position.phase and phase.is_same(position.phase)):
                continue
            for name in list_directory(directory):
                plan_id = PLAN_ID.match(name)
                number = plan_id[2].lower().lstrip("0") if plan_id else "1"
                if name.upper().endswith("PLAN.MD"):
                    plans.setdefault(number, os.path.join(directory, name))
                elif name.upper().endswith("SUMMARY.MD"):
                    summarized.add(number)
        if requested := (position.plan or "").lower().lstrip("0"):
            return plans.get(requested)
        unfinished = (path for number, path in plans.items() if number not in summarized)
        return next(unfinished, next(reversed(plans.values()), None))

    def resolve_plan_path(self, reference: str | None) -> str:
        """Return the plan that `reference` names by path or id (`04-02`), else the current plan."""
        plan_id = PLAN_ID.fullmatch(reference or "")
        if reference and not plan_id:
            return reference
        position = Position(Phase.parse(plan_id[1]), plan_id[2]) if plan_id else self.position
        if path := self.find_plan(position):
            return path
        state, phases = self.get_path("STATE.md"), self.get_path("phases")
        if reference:
            problem = f"{phases} has no plan {reference}"
        elif position.phase:
            plan = f"plan {position.plan} of" if position.plan else "plan for"
            problem = f"{phases} has no {plan} phase {position.phase}, where {state} stands"
        else:
            problem = f"{state} {'names no phase' if os.path.exists(state) else 'does not exist'}"
        raise SkillError(problem, "write the plan first, or give its path")


def _split_counter(text: str) -> tuple[str | None, str]:
    """Return the number and the name in a `text` such as `4 of 7 (Billing)`."""
    match = POSITION_NUMBER.match(text)
    return match[1] if match else None, (match[2] if match else text).strip("-–—:() ")


def _find_path(directory: str, name: str) -> str:
    """Return the path of `name` in `directory`, ignoring case as Windows and macOS do."""
    matches = [each for each in list_directory(directory) if each.casefold() == name.casefold()]
    return os.path.join(directory, name if name in matches or not matches else matches[0])
