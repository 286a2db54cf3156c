from skillrt.base.errors import SkillError

from ..base.command import EXIT_NO, EXIT_OK, Argument, Arguments, Command, Option, Reply
from ..base.options import (
    JOB_ACTIONS,
    LIMIT,
    RUN_OPTIONS,
    STATE_MAP,
)
from ..operations.jobs import archive_job, list_jobs, switch_job
from ..operations.locate import locate_workspace
from ..operations.target import Target
from ..text.command_lines import CommandBuilder
from ..text.jobs import format_jobs

ACTIONS_BY_OPTION = {"limit": "list", "map": "upgrade", "dry_run": "upgrade"}


def _parse_state_map(pairs: list[str]) -> dict[str, str]:
    state_map: dict[str, str] = {}
    for pair in pairs:
        old, _, new = (part.strip() for part in pair.partition("="))
        if not old or not new:
            raise SkillError(f"--map takes OLD=NEW, got {pair!r}")
        if state_map.setdefault(old, new) != new:
            raise SkillError(f"--map sends {old} to both {state_map[old]} and {new}")
    return state_map


def _parse_action(arguments: Arguments) -> str:
    """Return the action, which precedes or follows the skill. Set `skill` and `job` too."""
    words = list(arguments.skill)
    action = next((word for word in words[:2] if word in JOB_ACTIONS), "list")
    if action in words:
        words.remove(action)
    min_count = 0 if action == "list" else 1
    if not min_count <= len(words) <= (1 if action == "list" or arguments.job else 2):
        expected = "at most one skill" if action == "list" else "a skill and one job"
        help = f"its actions are {', '.join(JOB_ACTIONS)}"
        raise SkillError(f"jobs {action} takes {expected}", help)
    for option, owner in ACTIONS_BY_OPTION.items():
        if getattr(arguments, option) and action != owner:
            raise SkillError(f"--{option.replace('_', '-')} belongs to `jobs {owner}`")
    arguments.skill, arguments.job = (
        next(iter(words), None),
        words[1] if words[1:] else arguments.job,
    )
    return action


def _run_upgrade(target: Target, arguments: Arguments) -> Reply:
    # These load the compiler and the verifier, which the other actions do not need.
    from ..operations.upgrade import upgrade_job
    from ..text.upgrade import format_upgrade

    result = upgrade_job(target, _parse_state_map(arguments.map or []), arguments.dry_run)
    lines = format_upgrade(result, CommandBuilder.from_arguments(arguments))
    return Reply(result, lambda: "\n".join(lines), EXIT_NO if result.reason else EXIT_OK)


def _list_all_runs(arguments: Arguments) -> Reply:
    # These import `dataclasses`, which would add half to the time of the other actions.
    from ..operations.catalog import list_all_runs
    from ..text.catalog import format_runs

    runs = list_all_runs(locate_workspace(arguments.workspace), arguments.store, arguments.limit)
    return Reply({"jobs": runs}, lambda: format_runs(runs))


def run(arguments: Arguments) -> Reply:
    action = _parse_action(arguments)
    if arguments.skill is None:
        return _list_all_runs(arguments)
    target = Target.from_arguments(arguments)
    if action == "list":
        result = list_jobs(target, arguments.limit)
        return Reply(result, lambda: format_jobs(result.jobs))
    if action == "upgrade":
        return _run_upgrade(target, arguments)
    if action == "switch" and target.job is None:
        raise SkillError("name the job to switch to", "`skillc jobs SKILL` lists them")
    job = switch_job(target) if action == "switch" else archive_job(target)
    return Reply(job, lambda: format_jobs([job]))


COMMAND = Command(
    "List the runs of all skills, or list, switch, archive or upgrade one skill's jobs.",
    "skillc jobs\nskillc jobs red-green\nskillc jobs switch red-green cart\n"
    "skillc jobs upgrade red-green --map GREEN=IMPLEMENT",
    run,
    [Argument("skill", f"[{' | '.join(JOB_ACTIONS)}] [SKILL [JOB]]", "*", JOB_ACTIONS)],
    [
        LIMIT,
        STATE_MAP,
        Option("--dry-run", "upgrade: show the diff, and leave the run as it is"),
        *RUN_OPTIONS,
    ],
)
