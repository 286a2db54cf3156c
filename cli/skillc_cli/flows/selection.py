"""The operations that choose a project's skills and audit the choice.

`directory` is any directory in the project. `skill_directories` overrides where skills are found.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from skillc.base.diagnostics import format_suggestion
from skillc.base.locking import lock_directory
from skillrt.base.errors import SkillError

from .amendments import Accept, AddToPhase, Amendment, Decision, Reject
from .flows_file import FlowsFile
from .markdown import Document
from .phases import Phase
from .plan import Plan
from .project import Project
from .requirements import DueSkill, PlanRequirements
from .results import (
    AuditedSkill,
    FlowsChange,
    FlowsSummary,
    MappingSummary,
    OverrideSummary,
    PhaseAudit,
    RejectionSummary,
    Suggestions,
)
from .suggestions import SkillCatalog

if TYPE_CHECKING:
    from skillc.index.discovery import IndexedSkill


def suggest_skills(directory: str, skill_directories: Sequence[str] = ()) -> Suggestions:
    """Return the skills that match the project, except those already accepted or rejected."""
    catalog = SkillCatalog(Project(directory, skill_directories))
    catalog.flows.require_valid()
    return Suggestions(
        catalog.list_suggestions(),
        catalog.list_rejected(),
        len(catalog.skills),
        catalog.warnings,
        catalog.project.discovery.diagnostics,
    )


def prepare_amendment(
    project: Project, decisions: Sequence[Decision], discovered: Sequence[IndexedSkill]
) -> Amendment:
    """Apply `decisions` to the current flows file in memory, and list the `discovered` skills."""
    amendment = Amendment(project)
    amendment.add_discovered_skills(discovered)
    for decision in decisions:
        amendment.apply(decision)
    return amendment


def save_decisions(
    project: Project, decisions: Sequence[Decision], discovered: Sequence[IndexedSkill]
) -> FlowsChange:
    with lock_directory(project.root):
        amendment = prepare_amendment(project, decisions, discovered)
        if amendment.changes:
            amendment.finish().save()
    changes = [change for change, _ in amendment.changes]
    return FlowsChange(project.flows_path, changes, amendment.flows.list_warnings())


def add_skill(
    directory: str,
    reference: str,
    *,
    work_type: str | None = None,
    priority: str | None = None,
    trigger: str | None = None,
    phase: str | None = None,
    reason: str | None = None,
    skill_directories: Sequence[str] = (),
) -> FlowsChange:
    """Map the skill `reference`, or change its mapping. An omitted value is kept or defaulted."""
    project = Project(directory, skill_directories)
    catalog = SkillCatalog(project)
    name, skill = catalog.identify_skill(reference)
    old = catalog.flows.find_mapping(name, work_type)
    match = catalog.find_match(name)
    accepted = Accept(
        name,
        work_type or (old.work_type if old else skill["category"] if skill else "other"),
        priority or (old.priority if old else "recommended"),
        trigger or (old.trigger if old else "phase-specific" if phase else "always"),
        match["confidence"] if match else "—",
        reason or "skillc flows add",
    )
    # With `phase`, the priority applies to that phase only, and an existing mapping is kept.
    decisions: list[Decision] = [] if phase and old and not (work_type or trigger) else [accepted]
    warnings = [] if skill else [_describe_unknown_skill(catalog, name)]
    if phase:
        resolved = project.resolve_phase(Phase.parse(phase))
        if not resolved.number:
            raise SkillError(f'the roadmap has no phase named "{phase}"', "give the phase's number")
        if not project.find_roadmap_phase(resolved):
            warnings.append(f"the roadmap has no phase {resolved}")
        decisions.append(AddToPhase(name, resolved, accepted.priority, accepted.reason))
    return _save_skill_decisions(catalog, skill, decisions, warnings)


def reject_skill(
    directory: str, reference: str, reason: str, skill_directories: Sequence[str] = ()
) -> FlowsChange:
    """Stop suggesting the skill `reference`, and remove it from the mappings and overrides."""
    if not reason.strip():
        raise SkillError("a rejection needs a reason", "give one with --reason")
    catalog = SkillCatalog(Project(directory, skill_directories))
    name, skill = catalog.identify_skill(reference)
    match = catalog.find_match(name)
    is_known = skill or name in catalog.flows.list_skill_names()
    warnings = [] if is_known else [_describe_unknown_skill(catalog, name)]
    rejection = Reject(name, match["reason"] if match else "—", reason)
    return _save_skill_decisions(catalog, skill, [rejection], warnings)


def summarize_flows(directory: str) -> FlowsSummary:
    project = Project(directory)
    flows = _require_flows(project)
    return FlowsSummary(
        project.flows_path,
        [
            MappingSummary(row.work_type, row.name, row.priority, row.when or row.trigger)
            for row in flows.mappings
        ],
        [
            OverrideSummary(row.phase, row.mention.name, row.priority, row.notes)
            for row in flows.overrides
        ],
        [RejectionSummary(row.name, row.reason) for row in flows.rejections],
        flows.count_priorities(),
        flows.document.get_field("Last Updated") or None,
        flows.list_warnings(),
    )


def audit_phase(
    directory: str, plan: str | None = None, skill_directories: Sequence[str] = ()
) -> PhaseAudit:
    """Check that `plan` lists all skills of its phase, whatever its tasks, and that they exist."""
    project = Project.from_plan(directory, plan, skill_directories)
    flows = _require_flows(project)
    flows.require_valid()
    path = project.resolve_plan_path(plan) if plan else project.find_plan(project.position)
    requirements = PlanRequirements(project, flows, Plan(Document.read(path)) if path else None)
    phase_requirements = PlanRequirements(project, flows, None)
    phase_requirements.phase = requirements.phase
    catalog = SkillCatalog(project)
    gaps = {gap.name for gap in requirements.iter_gaps()}
    skills = [
        _audit_skill(due, requirements, due.name in gaps, bool(catalog.find_skill(due.name)))
        for due in phase_requirements.skills
    ]
    required = [mapping.name for mapping in flows.mappings if mapping.priority == "required"]
    required += [
        override.mention.name
        for override in flows.overrides
        if flows.get_phase_priority(override.mention.name, override.priority) == "required"
    ]
    required += [skill.name for skill in skills if skill.priority == "required"]
    not_installed = [name for name in dict.fromkeys(required) if not catalog.find_skill(name)]
    undecided = list(requirements.iter_ambiguities(("required",)))
    passed = not (not_installed or undecided or any(skill.status == "MISSING" for skill in skills))
    warnings = requirements.list_warnings()
    return PhaseAudit(
        path, requirements.phase_name, passed, skills, not_installed, undecided, warnings
    )


def _audit_skill(
    due: DueSkill, requirements: PlanRequirements, has_gap: bool, is_installed: bool
) -> AuditedSkill:
    listed, is_required = requirements.find_listing(due.name), due.priority == "required"
    if listed and listed.priority:
        if is_required and listed.priority != "required":
            notes = f"Listed only as {listed.priority}"
        elif not listed.usage and due.priority != "optional":
            notes = "Listed without usage"
        else:
            return AuditedSkill(due.name, due.priority, "configured", "In the plan", is_installed)
    elif not requirements.plan:
        notes = "There is no plan yet"
    elif has_gap:
        notes = "Not in the plan"
    else:
        notes = f"No task is {due.work_type} work" if is_required else "Available if needed"
    return AuditedSkill(
        due.name, due.priority, "MISSING" if is_required else "not used", notes, is_installed
    )


def _save_skill_decisions(
    catalog: SkillCatalog,
    skill: IndexedSkill | None,
    decisions: Sequence[Decision],
    warnings: list[str],
) -> FlowsChange:
    # A new file lists every discovered skill. An existing one gains at most this skill's row.
    discovered = catalog.skills if not catalog.project.has_flows else [skill] if skill else []
    change = save_decisions(catalog.project, decisions, discovered)
    return replace(change, name=decisions[0].name, warnings=warnings + change.warnings)


def _describe_unknown_skill(catalog: SkillCatalog, name: str) -> str:
    suggestion = format_suggestion(name, (skill["name"] for skill in catalog.skills))
    return f"{name} is not installed on this machine" + (f"; {suggestion}" if suggestion else "")


def _require_flows(project: Project) -> FlowsFile:
    if not project.has_flows:
        raise SkillError(
            f"no flows are configured: {project.flows_path} does not exist",
            "run `skillc flows` in a terminal, or `skillc flows add NAME`",
        )
    return project.read_flows()
