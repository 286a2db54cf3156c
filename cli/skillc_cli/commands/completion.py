"""Shell completion. A short script asks `skillc completion SHELL -- WORD...` for candidates."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Option, Reply
from ..operations.chart_cache import load_cached_chart
from ..operations.locate import locate_skill, locate_workspace
from ..operations.skill_paths import map_skills_by_name
from . import ALIASES, COMMAND_NAMES, load_command

MAX_JOBS = 1000
# Each script falls back to file names when there is no candidate.
SCRIPTS = {
    "bash": """\
_skillc() {
    local candidate
    COMPREPLY=()
    while IFS= read -r candidate; do
        COMPREPLY+=("$(printf %q "$candidate")")
    done < <(skillc completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _skillc skillc""",
    "zsh": """\
_skillc() {
    local output=$(skillc completion zsh -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)
    if [[ -n $output ]]; then compadd -- "${(@f)output}"; else _files; fi
}
compdef _skillc skillc""",
    "fish": """\
function __skillc_complete
    set -l current (commandline --current-token)
    skillc completion fish -- (commandline -opc)[2..] "$current" 2>/dev/null | string match '*'
    or __fish_complete_path "$current"
end
complete -c skillc -f -a '(__skillc_complete)'""",
}


def _list_candidates(words: Sequence[str], prefix: str) -> Iterable[str]:
    """Return what may follow `words` on a command line. `prefix` is the unfinished last word."""
    if list(words) in ([], ["help"]):
        return ["--help", "--version"] if prefix.startswith("-") else COMMAND_NAMES
    name = ALIASES.get(words[0], words[0])
    if name not in COMMAND_NAMES:
        return []
    command = load_command(name)
    value_options = {flag: each for each in command.options if each.metavar for flag in each.flags}
    # Bash splits `--job=cart` into three words.
    words = [word for word in words if word != "="]
    positionals = [
        word
        for previous, word in pairwise(words)
        if previous not in value_options and not word.startswith("-")
    ]
    if words[-1] in value_options:
        return _list_option_values(value_options[words[-1]], positionals)
    flag, equals, _ = prefix.partition("=")
    if equals and flag in value_options:
        return [f"{flag}={each}" for each in _list_option_values(value_options[flag], positionals)]
    if prefix.startswith("-"):
        return [*(option.flags[0] for option in command.options), "--help"]
    for index, argument in enumerate(command.arguments):
        if index == len(positionals) or argument.nargs in ("*", "+"):
            return _list_values(argument, positionals)
    return []


def _list_option_values(option: Option, positionals: Sequence[str]) -> Iterable[str]:
    """Return the values for `option`, on a command line that has the words `positionals`."""
    if option.metavar == "SKILL":
        return map_skills_by_name(locate_workspace())
    if option.metavar != "JOB":
        return option.choices
    from ..operations.catalog import open_catalog

    with open_catalog(locate_workspace(), None) as catalog:
        jobs = catalog.store.list_jobs(limit=MAX_JOBS) if catalog else []
    named_jobs = [job for job in jobs if job.skill in positionals]
    return [job.name for job in named_jobs or jobs if not job.archived]


def _list_values(argument: Argument, positionals: Sequence[str]) -> Iterable[str]:
    """Return the values for `argument`, which follows the words `positionals`."""
    workspace = locate_workspace()
    if argument.name == "signal":
        chart = load_cached_chart(locate_skill(positionals[0], workspace))
        return {signal for state in chart.states.values() for signal in state.on}
    choices = [] if set(argument.choices) & set(positionals) else argument.choices
    takes_skill = argument.name in ("skill", "skills", "old", "new")
    return [*choices, *(map_skills_by_name(workspace) if takes_skill else ())]


def run(arguments: Arguments) -> Reply:
    if arguments.shell not in SCRIPTS:
        raise SkillError(f'no completion exists for "{arguments.shell}"', "use bash, zsh or fish")
    if not arguments.words:
        script = SCRIPTS[arguments.shell]
        return Reply({"script": script}, lambda: script)
    *words, prefix = arguments.words
    candidates = sorted({c for c in _list_candidates(words, prefix) if c.startswith(prefix)})
    return Reply({"candidates": candidates}, lambda: "\n".join(candidates))


COMMAND = Command(
    "Print the tab completion script for bash, zsh or fish.",
    'eval "$(skillc completion bash)"   # in ~/.bashrc\n'
    'eval "$(skillc completion zsh)"    # in ~/.zshrc, after compinit\n'
    "skillc completion fish | source    # in ~/.config/fish/config.fish",
    run,
    [
        Argument("shell", "bash, zsh or fish", choices=list(SCRIPTS)),
        Argument("words", "after --, a command line whose last word is to be completed", "*"),
    ],
)
