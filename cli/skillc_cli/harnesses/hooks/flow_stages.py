"""The verdict on one of Teddy's or PAUL's commands, each of which starts a stage of a plan."""

import os

from skillrt.base.errors import SkillError

from ...flows import formatting, stages
from ...flows.project import PLAN_ID, Project
from ...flows.requirements import PlanRequirements
from .events import NO_OPINION, Verdict


def run_stage(stage: str, directory: str, arguments: str = "") -> Verdict:
    """Run `stage` for the plan that `arguments` name. Only "apply" can deny the command."""
    try:
        project = Project(directory)
        if stage == "plan":
            return _describe_phase_skills(project)
        plan = _find_plan_argument(arguments, directory)
        if not (project.has_flows or plan or project.find_plan(project.position)):
            return NO_OPINION
        if stage == "apply":
            check = stages.check_plan(directory, plan)
            text = formatting.format_plan_check(check)
            if check.blocked:
                return Verdict(denial=text)
            return Verdict(context=text) if check.skills or check.warnings else NO_OPINION
        audit = stages.audit_usage(directory, plan)
        if audit.used or audit.unused or audit.missing or audit.warnings:
            return Verdict(context=formatting.format_usage_audit(audit))
        return NO_OPINION
    except (SkillError, OSError) as error:
        text = f"skillc flows {stage} could not check the plan: {error}"
        return Verdict(denial=text) if stage == "apply" else Verdict(context=text)


def _find_plan_argument(arguments: str, directory: str) -> str | None:
    for argument in (arguments, *arguments.split()):
        word = argument.strip("\"'` ").removeprefix("@")
        if word.lower().endswith(".md") and os.path.isfile(path := os.path.join(directory, word)):
            return path
        if plan_id := PLAN_ID.match(os.path.basename(word)):
            return plan_id[0]
    return None


def _describe_phase_skills(project: Project) -> Verdict:
    """List every skill that the plan may need, because it has not been written yet."""
    requirements = PlanRequirements(project, project.read_flows(), None)
    skills = [due for due in requirements.skills if due.priority != "optional"]
    if not (skills or requirements.flows.list_skill_names() or requirements.flows.errors):
        return NO_OPINION
    lines = [
        f"Skills to plan with, from {project.flows_path}:",
        *(f"  {due.name} ({due.priority}, {due.work_type})" for due in skills),
        "When the plan is written, run `skillc flows plan PLAN.md --write` on it. "
        "APPLY is blocked while a required skill is missing from its <skills> section.",
        *formatting.format_warnings(requirements.list_warnings()),
    ]
    return Verdict(context="\n".join(lines))
