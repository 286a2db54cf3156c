"""Computing which skills a plan must use, and what its `<skills>` section lacks."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skillrt.matching.categories import CATEGORIES, get_categories, get_path_categories

from .flows_file import FlowsFile, Mapping
from .markdown import Document, normalize_label
from .phases import Phase
from .plan import ListedSkill, Plan, Task
from .project import Project
from .terms import (
    PRIORITIES,
    SKILL,
    Mention,
    fold_name,
    get_priority_rank,
    get_stem,
    parse_mentions,
)

IN_PLAN, IN_PHASE = "Use throughout this plan", "Use throughout this phase"
# Usage text that skillc generates and may overwrite. Any other text is preserved.
GENERATED_USAGE = re.compile(rf"{IN_PLAN}|{IN_PHASE}|Use in tasks? [\d., ]+")
ROADMAP = "the roadmap"
TIERS = {"backend", "frontend"}
BACKEND_SUFFIXES = (".py", ".go", ".rs", ".java", ".rb", ".php", ".cs", ".ex", ".scala")
AMBIGUOUS_SUFFIXES = (".js", ".ts", ".mjs", ".cjs", ".kt", ".swift", ".dart", ".c", ".cpp")
# A mention of the backend or frontend that is not work on it: "fetch the berths from the API".
INDIRECT_MENTION = re.compile(
    r"(?i)(\b(?:from|against|via|(?:call|fetch|show|display|describe?|document|test|mock|consume?)"
    r"(?:s|ing)?)\s++(?:(?!and\b|then\b)[\w/'-]++\s++){0,3}?|\bfor the (?=ui|front))"
    r"(?:(?:REST |API )?endpoints?|(?:REST )?APIs?|back-?end|front-?end|UI)\b"
)


@dataclass(frozen=True)
class DueSkill:
    """A skill that a plan must or may use. `why` is the reason that it is due."""

    name: str
    priority: str
    work_type: str
    trigger: str
    usage: str
    why: str


class PhaseRequirement(NamedTuple):
    """A skill that an override or the roadmap requires. `applies` is None if ambiguous."""

    mention: Mention
    priority: str
    notes: str
    source: str
    location: str
    phase: str
    applies: bool | None = None


@dataclass(frozen=True)
class Gap:
    """A defect in the `<skills>` section. `problem` is `missing`, `demoted` or `no-usage`."""

    name: str
    priority: str
    problem: str
    message: str


def classify_task(task: Task) -> list[str]:
    """Return the categories of work in `task`, from its role, text and files."""
    role = normalize_label(task.role)
    categories = {*role.split(), *get_categories(role), *get_path_categories(task.files)}
    unclassified_files = [
        file.lower() for file in task.files if not set(get_path_categories([file])) - {"security"}
    ]
    are_files_classified = task.files and not unclassified_files
    text = INDIRECT_MENTION.sub(r"\1", task.text) if are_files_classified else task.text
    categories.update(get_categories(text))
    has_backend_file = any(file.endswith(BACKEND_SUFFIXES) for file in unclassified_files)
    has_ambiguous_file = any(file.endswith(AMBIGUOUS_SUFFIXES) for file in unclassified_files)
    if has_backend_file and "frontend" not in role:
        categories.add("backend")
    elif has_ambiguous_file and not categories & TIERS:
        categories |= TIERS
    return [each for each in CATEGORIES if each in categories and each != "other"]


class PlanRequirements:
    """What `flows` requires of `plan`, or without a plan of the current phase."""

    def __init__(self, project: Project, flows: FlowsFile, plan: Plan | None) -> None:
        self.project = project
        self.flows = flows
        self.plan = plan
        phase = (plan.phase if plan else None) or project.position.phase
        self.phase: Phase | None = project.resolve_phase(phase) if phase else None

    @classmethod
    def load(cls, directory: str, reference: str | None, strict: bool = True) -> PlanRequirements:
        """Load the plan `reference`, else the current one. If `strict`, ambiguity is an error."""
        project = Project.from_plan(directory, reference)
        plan = Plan(Document.read(project.resolve_plan_path(reference)), strict)
        requirements = cls(project, project.read_flows(), plan)
        if strict:
            requirements.flows.require_valid(*requirements.iter_ambiguities(("required",)))
        return requirements

    @property
    def phase_name(self) -> str | None:
        return str(self.phase) if self.phase else None

    @cached_property
    def tasks(self) -> list[tuple[Task, list[str]]]:
        return [(task, classify_task(task)) for task in self.plan.tasks] if self.plan else []

    @cached_property
    def skills(self) -> list[DueSkill]:
        """The due skills, strongest priority first. An override replaces a mapping."""
        skills_by_stem: dict[str, list[DueSkill]] = {}
        mapped = filter(None, map(self._evaluate_mapping, self.flows.mappings))
        for source in (self._iter_phase_skills(), mapped):
            for due in sorted(source, key=lambda due: get_priority_rank(due.priority)):
                candidates = skills_by_stem.setdefault(get_stem(due.name), [])
                if not any(self.flows.names.is_same(due.name, each.name) for each in candidates):
                    candidates.append(due)
        all_skills = [due for candidates in skills_by_stem.values() for due in candidates]
        return sorted(all_skills, key=lambda due: get_priority_rank(due.priority))

    @cached_property
    def _phase_requirements(self) -> list[PhaseRequirement]:
        """The requirements that apply, or may apply, to this phase."""
        flows, project, phase = self.flows, self.project, self.phase or Phase("", "")
        requirements = [
            PhaseRequirement(
                each.mention,
                flows.get_phase_priority(each.mention.name, each.priority),
                each.notes,
                "an override",
                flows.document.format_location(each.row.line),
                each.phase,
            )
            for each in flows.overrides
        ]
        path = project.get_path("ROADMAP.md")
        requirements += [
            PhaseRequirement(skill, "required", skill.remark, ROADMAP, path, entry.phase.number)
            for entry in project.roadmap
            for skill in entry.skills
        ]
        cells = {each.phase for each in requirements}
        applies = {cell: phase.matches_cell(cell, project.phases) for cell in cells}
        evaluated = (each._replace(applies=applies[each.phase]) for each in requirements)
        return [each for each in evaluated if each.applies is not False]

    def iter_ambiguities(self, priorities: Container[str] = PRIORITIES) -> Iterator[str]:
        """Yield a message for each skill of `priorities` that may or may not be due."""
        for requirement in self._phase_requirements:
            if requirement.priority not in priorities:
                continue
            location, phase, name = (
                requirement.location,
                requirement.phase,
                requirement.mention.name,
            )
            if requirement.applies is None and self.phase and self.phase.number:
                yield (
                    f'{location}: {name} is for the phase "{phase}", which is not '
                    "understood; write a number, a name from the roadmap, 3-5, 3+ or all"
                )
            elif requirement.applies is None:
                yield (
                    f"{location}: {name} is for phase {phase}, but neither the plan nor "
                    "STATE.md gives a phase's number; add `phase:` to the plan's front matter"
                )
            elif requirement.source == ROADMAP and requirement.mention.is_prose:
                yield f'{location}: phase {phase} requires "{name}", which is not a name'

    def _iter_phase_skills(self) -> Iterator[DueSkill]:
        for requirement in (each for each in self._phase_requirements if each.applies):
            mapped = self.flows.find_mappings(requirement.mention.name)
            yield DueSkill(
                requirement.mention.name,
                requirement.priority,
                mapped[0].work_type if mapped else "other",
                "phase-specific",
                f"{IN_PHASE}: {requirement.notes}" if requirement.notes else IN_PHASE,
                f"{requirement.source} names it for phase {self.phase or requirement.phase}",
            )

    def _evaluate_mapping(self, mapping: Mapping) -> DueSkill | None:
        match = None if mapping.trigger == "phase-specific" else self._find_matching_tasks(mapping)
        if match is None:
            return None
        numbers, why = match
        usage = IN_PLAN
        if numbers and all(numbers):
            usage = f"Use in task{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
        # A person decides when a manual skill is used, so no plan is blocked for one.
        is_capped = mapping.trigger == "manual" and mapping.priority == "required"
        priority = "recommended" if is_capped else mapping.priority
        return DueSkill(
            mapping.name, priority, mapping.work_type, mapping.trigger, mapping.when or usage, why
        )

    def _find_matching_tasks(self, mapping: Mapping) -> tuple[list[str], str] | None:
        """Return the numbers of the tasks that need `mapping`'s skill and the reason, or None.

        A task that cannot be classified needs every skill.
        """
        written = normalize_label(mapping.work_type)
        is_free_text = written not in CATEGORIES
        kinds = set(get_categories(mapping.work_type) if is_free_text else [written]) - {"other"}
        if not kinds or not self.plan:
            return [], f'its work type, "{mapping.work_type}", could be any task\'s'
        command = f"/{fold_name(mapping.name)}"
        command_pattern = re.compile(rf"(?<![\w./]){re.escape(command)}(?![\w/-]|\.\w)")
        numbers = [
            task.number
            for (task, domains), text in zip(self.tasks, self._folded_task_texts, strict=True)
            if kinds.intersection(domains)
            or (is_free_text and fold_name(mapping.work_type) in text)
            or (command in text and command_pattern.search(text))
        ]
        if numbers:
            return numbers, f"the plan has {mapping.work_type} work"
        unclassified = [task.number for task, domains in self.tasks if task.text and not domains]
        if unclassified or not any(domains for _, domains in self.tasks):
            subject = f"task {unclassified[0]}" if any(unclassified[:1]) else "the plan"
            return unclassified, f"{subject} could be {mapping.work_type} work"
        return None

    @cached_property
    def _folded_task_texts(self) -> list[str]:
        return [fold_name(task.text) for task, _ in self.tasks]

    def find_listing(self, name: str) -> ListedSkill | None:
        return self.plan.find_listing(name, self.flows.names) if self.plan else None

    def _iter_effective_listings(self) -> Iterator[tuple[ListedSkill, str]]:
        """Yield the strongest row of each listed skill that applies, with its priority."""
        for listed in self.plan.listed if self.plan else ():
            if listed.priority and self.find_listing(listed.name) is listed:
                yield listed, listed.priority

    def _is_excluded(self, name: str) -> bool:
        tables = self.plan.excluded_tables if self.plan else ()
        cells = (table.get_cell(row, SKILL) for table in tables for row in table.rows)
        names = (mention.name for cell in cells for mention in parse_mentions(cell))
        return any(self.flows.names.is_same(each, name) for each in names)

    def iter_gaps(self) -> Iterator[Gap]:
        """Yield the section's defects. Optional skills cause none."""
        for due in self.skills:
            listed = self.find_listing(due.name)
            if due.priority == "optional":
                continue
            if listed is None or listed.priority is None:
                state = "is not in <skills>"
                if listed or self._is_excluded(due.name):
                    state = "is not listed as required or recommended"
                yield Gap(due.name, due.priority, "missing", f"{state}, yet {due.why}")
            elif due.priority == "required" != listed.priority:
                yield Gap(due.name, due.priority, "demoted", f"is listed only as {listed.priority}")
        for listed, priority in self._iter_effective_listings():
            if priority != "optional" and not listed.usage:
                yield Gap(listed.name, priority, "no-usage", "has no usage text")

    def get_expected_priorities(self) -> dict[str, str]:
        """Return the priority of each skill that is due or listed, by name."""
        priorities = {due.name: due.priority for due in self.skills}
        due_names = {id(self.find_listing(name)): name for name in priorities}
        for listed, priority in self._iter_effective_listings():
            name = due_names.get(id(listed), listed.name)
            priorities[name] = min(priorities.get(name, priority), priority, key=get_priority_rank)
        return priorities

    def list_warnings(self) -> list[str]:
        plan_errors = self.plan.errors if self.plan else ()
        return [*plan_errors, *self.flows.list_warnings(), *self.iter_ambiguities()]
