"""Charts compiled on demand, and kept as bytecode in the user's cache directory."""

import json
import os

from skillc.base.cache import read_cache, write_cache
from skillrt.engine.chart import Chart
from skillrt.loader import load_chart


def load_cached_chart(directory: str) -> Chart:
    """Return the chart of the source or built package in `directory`, recompiled if it changed."""
    return _load_chart(os.path.abspath(directory), directory)


def load_stored_chart(behaviour: str, files: dict[str, str]) -> Chart:
    """Return the chart of the stored version whose hash is `behaviour` and sources are `files`."""
    return _load_chart(json.dumps(files), f"<version {behaviour}>", files)


def _load_chart(cache_key: str, location: str, files: dict[str, str] | None = None) -> Chart:
    entry = read_cache("tables", cache_key)
    if entry is None:
        from skillc.codegen.charts import compile_chart_modules
        from skillc.pipeline import require_skill
        from skillc.sources import Sources, open_sources

        sources = open_sources(location) if files is None else Sources(location, files)
        skill = require_skill(sources)
        entry = compile_chart_modules(skill), json.dumps(skill.sources), sources.directory or ""
        write_cache("tables", cache_key, sources.signatures, entry)
    modules, sources_json, script_directory = entry
    chart = load_chart(modules)
    chart.script_directory, chart.read_sources = script_directory, lambda: json.loads(sources_json)
    return chart
