"""The operations for the three stages of a plan: PLAN, APPLY and UNIFY.

`directory` is any directory in the project. `plan` is a path or an id, or None for the current one.
"""

from collections.abc import Sequence

from skillc.base.locking import lock_directory
from skillrt.base.clock import format_timestamp
from skillrt.base.errors import SkillError
from skillrt.base.paths import get_store_url

from .evidence import Evidence
from .plan_section import get_section_text, update_plan
from .project import Project
from .requirements import PlanRequirements
from .results import (
    PlanCheck,
    PlannedSkill,
    PlanUpdate,
    SkillUsage,
    TaskDomains,
    UsageAudit,
    UseEvidence,
)
from .terms import get_priority_rank, get_stem

MAX_EVIDENCE_PER_SKILL = 10


def plan_skills(directory: str, plan: str | None = None, write: bool = False) -> PlanUpdate:
    """Compute the due skills and the `<skills>` section. With `write`, save it in the plan."""
    with lock_directory(Project.from_plan(directory, plan).root):
        requirements = PlanRequirements.load(directory, plan)
        assert requirements.plan
        updated = update_plan(requirements)
        changed = updated.document.text != requirements.plan.document.text
        if write and changed:
            updated.document.save()
    return PlanUpdate(
        plan=updated.document.path,
        phase=requirements.phase_name,
        skills=requirements.skills,
        tasks=[TaskDomains(task.number, domains) for task, domains in requirements.tasks],
        section=get_section_text(updated),
        changed=changed,
        written=write and changed,
        warnings=requirements.list_warnings(),
    )


def check_plan(directory: str, plan: str | None = None) -> PlanCheck:
    """Check that `plan` lists every required skill, so that work on it may begin."""
    requirements = PlanRequirements.load(directory, plan)
    assert requirements.plan
    listed_skills = requirements.plan.listed
    gaps = list(requirements.iter_gaps())
    missing = [gap for gap in gaps if gap.priority == "required"]
    warnings = [f"recommended skill {gap.name} {gap.message}" for gap in gaps if gap not in missing]
    if not missing and (listed_skills or requirements.skills):
        Evidence(requirements.project, requirements.plan).record_plan_time()
    return PlanCheck(
        plan=requirements.plan.document.path,
        phase=requirements.phase_name,
        blocked=bool(missing),
        has_section=requirements.plan.section is not None,
        missing=missing,
        skills=[
            PlannedSkill(listed.name, listed.priority, listed.usage)
            for listed in listed_skills
            if listed.priority and listed.priority != "optional" and listed.usage
        ],
        warnings=warnings + requirements.list_warnings(),
    )


def audit_usage(
    directory: str,
    plan: str | None = None,
    logs: Sequence[str] = (),
    since: float | None = None,
    store: str | None = None,
) -> UsageAudit:
    """Report which of `plan`'s skills were used after `since`, by default the plan's time."""
    path = Project.from_plan(directory, plan).resolve_plan_path(plan)
    try:
        requirements = PlanRequirements.load(directory, plan, strict=False)
        priorities = requirements.get_expected_priorities()
    except SkillError as error:  # This stage never blocks, even on an unreadable file.
        return UsageAudit(path, None, None, [], [], [], [f"nothing was audited: {error}"])
    assert requirements.plan
    stems = set(map(get_stem, priorities))
    evidence = Evidence(requirements.project, requirements.plan)
    since = evidence.get_plan_time() if since is None else since
    uses = evidence.list_uses(
        since, logs, get_store_url(store), lambda name: get_stem(name) in stems
    )
    used, unused, missing = [], [], []
    for name in sorted(priorities, key=lambda name: get_priority_rank(priorities[name])):
        skill_evidence = [
            UseEvidence(use.source, use.location, format_timestamp(int(use.time * 1000)))
            for use in uses
            if requirements.flows.names.is_same(name, use.name)
        ]
        usage = SkillUsage(name, priorities[name], skill_evidence[:MAX_EVIDENCE_PER_SKILL])
        if skill_evidence:
            used.append(usage)
        elif (listed := requirements.find_listing(name)) and listed.priority:
            unused.append(usage)
        elif usage.priority != "optional":
            missing.append(usage)
    warnings = [
        f"required skill {usage.name} has no evidence of use"
        for usage in unused + missing
        if usage.priority == "required"
    ]
    warnings += evidence.warnings + requirements.list_warnings()
    timestamp = format_timestamp(int(since * 1000))
    return UsageAudit(path, requirements.phase_name, timestamp, used, unused, missing, warnings)
