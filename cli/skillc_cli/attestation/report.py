"""Formats verifications as Markdown. Text from a skill, a file or a command is always code."""

from collections.abc import Iterator, Sequence

from ..text.markdown import create_fence, format_code
from .bases import ENFORCED
from .ranges import RangeVerification
from .verification import Verification

MAX_TABLE_ROWS = 100


def _format_block(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        text = "\n".join(f"- {line}".replace("\n", "\n  ") for line in lines)
        yield f"{title}:\n\n{create_fence(text)}text\n{text}\n{create_fence(text)}"


def _format_verdict(is_verified: bool) -> str:
    return "Verified" if is_verified else "Not verified"


def _format_table(result: Verification) -> Iterator[str]:
    transitions = [each for each in result.transitions if each.basis != ENFORCED]
    rows = ["| Skill | From | Signal | To | Basis |", "|---|---|---|---|---|"]
    for each in transitions[-MAX_TABLE_ROWS:]:
        names = (each.skill, ", ".join(each.origins), each.signal, ", ".join(each.targets))
        cells = [format_code(name).replace("|", "\\|") for name in names]
        rows.append(f"| {' | '.join(cells)} | {each.basis} |")
    if len(transitions) > MAX_TABLE_ROWS:
        yield f"The last {MAX_TABLE_ROWS} of {len(transitions):,} steps:"
    if transitions:
        yield "\n".join(rows)


def format_verification(result: Verification, heading: str = "##") -> str:
    counts = ", ".join(f"{count} {basis}" for basis, count in result.count_steps().items())
    subject = f"{format_code(result.skill)} on {result.commit[:12]}"
    sections = [
        f"{heading} {_format_verdict(result.is_verified)}: {subject}",
        f"Steps in {format_code(result.path)}: {counts}.",
        *_format_block("Reasons", result.reasons),
        *(
            f"Rerun on the commit, and passed: {format_code(each)}"
            for each in result.rerun_commands
        ),
        *_format_block("Notes", result.notes),
        *_format_table(result),
    ]
    return "\n\n".join(sections)


def format_range_verification(result: RangeVerification) -> str:
    sections = [
        f"## {_format_verdict(result.is_verified)}: {result.base[:12]}..{result.head[:12]}",
        *_format_block("Reasons", result.reasons),
        *_format_block("Notes", result.notes),
        *(format_verification(each, "###") for each in result.attestations),
    ]
    return "\n\n".join(sections)
