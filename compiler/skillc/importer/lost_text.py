"""Checks that an edited import still gives the agent every line of its source."""

from collections.abc import Iterator
from pathlib import Path

from skillrt.base.errors import SkillError

from ..base.diagnostics import Diagnostic
from ..pipeline import compile_skill
from ..sources import open_sources
from .model import create_diagnostic
from .record import read_record


def iter_lost_lines(directory: Path) -> Iterator[Diagnostic]:
    """Yield an error for each source line that is in neither SKILL.md nor a reachable prompt."""
    record = read_record(directory)
    if record is None:
        raise SkillError(f"{directory} is not an imported skill", "name its directory")
    result = compile_skill(open_sources(str(directory)))
    skill, diagnostics = result.skill, result.diagnostics
    if skill is None:
        yield from diagnostics
        return
    unreachable = {each.span for each in diagnostics if each.code == "unreachable-state"}
    texts = [skill.entry.text] if skill.entry else []
    for state in skill.states_by_path.values():
        if state.is_leaf and state.prompt and state.spans[""] not in unreachable:
            texts += [node for node in state.prompt.nodes if isinstance(node, str)]
    delivered = {line.strip() for text in texts for line in text.split("\n")}
    for line in dict.fromkeys(map(str.strip, record.lines)):
        if line and line not in delivered:
            message = f"the agent no longer receives this line of the source: {line[:200]}"
            help = "put it into SKILL.md, or into the prompt of a reachable state"
            yield create_diagnostic("error", "lost-text", directory, message, help)
