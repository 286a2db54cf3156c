"""The result of `jobs upgrade` as plain text."""

from collections.abc import Iterator

from ..operations.upgrade import UpgradeResult
from .command_lines import CommandBuilder
from .diff import format_diff_text
from .views import format_view


def format_upgrade(result: UpgradeResult, commands: CommandBuilder) -> Iterator[str]:
    if not result.to and not result.reason:
        yield f"Job {result.job} already runs the skill as it is now."
        return
    if result.diff:
        yield format_diff_text(result.diff)
    else:
        yield "The old version cannot be read: no diff."
    states = result.to if result.from_ == result.to else f"{result.from_} → {result.to}"
    if result.reason:
        yield f"It cannot be upgraded yet: {result.reason}"
    elif result.view is None:
        yield f"Job {result.job} would be upgraded, in {states}."
    else:
        yield f"Upgraded job {result.job}, in {states}."
        yield format_view(result.view, commands)
