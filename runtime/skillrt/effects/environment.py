"""The resources that effects run against."""

import os
from collections.abc import Callable

from ..base.errors import EffectError
from ..base.json_types import JsonObject
from ..base.paths import is_inside
from ..engine.chart import Chart
from ..storage.store import Store

# Maps a judge request to a reply. The manual's page on judgments describes both.
type Judge = Callable[[JsonObject], JsonObject]


class Environment:
    """The `chart` whose effects run in `workspace`.

    `judge` replaces the configured judges. Circuit breakers are persisted in `store`, or else
    kept in `breakers`. Judges see the changes since the git revision `diff_base`, or else HEAD.
    """

    def __init__(
        self,
        chart: Chart,
        workspace: str | os.PathLike[str] = ".",
        *,
        judge: Judge | None = None,
        store: Store | None = None,
        diff_base: str | None = None,
    ) -> None:
        self.chart = chart
        self.workspace = os.path.abspath(workspace)
        self.skill_directory = os.path.abspath(chart.script_directory)
        self.judge = judge
        self.store = store
        self.diff_base = diff_base
        self.breakers: dict[str, str] = {}

    def resolve_path(self, path: str | None) -> str:
        """Return the real path of a manifest's `path`, which must be inside the workspace."""
        resolved_path = os.path.realpath(os.path.join(self.workspace, path or "."))
        if not is_inside(resolved_path, self.workspace):
            raise EffectError(f"{path} leads out of the workspace")
        return resolved_path
