"""The loader through which runs get their stored versions and their child skills."""

from skillrt.engine.chart import Chart
from skillrt.loader import ChartLoader

from .chart_cache import load_cached_chart, load_stored_chart
from .locate import locate_by_name


class CachingChartLoader(ChartLoader):
    """Calls the compiler without the entry points, and caches stored versions too."""

    has_compiler = True

    def compile_sources(self, behaviour: str, sources: dict[str, str]) -> Chart:
        return load_stored_chart(behaviour, sources)

    def load_directory(self, directory: str) -> Chart:
        return load_cached_chart(directory)

    def locate_skill(self, name: str, workspace: str) -> str:
        return locate_by_name(name, workspace)
