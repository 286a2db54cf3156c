"""Supervising a run that an agent drives over MCP without hooks."""

from skillrt.runs import supervision
from skillrt.runs.views import View

from ..operations.target import Target
from .hooks.conversation import list_binding_paths
from .hooks.run_access import save_store_url


def count_view(target: Target, view: View) -> View:
    """Count the delivery of `view`. Return it, or the new view if that caused a bypass."""
    # A hook sees the server's results, but not the store that it was started with.
    save_store_url(target.store, view.run_id)
    if not target.chart.strict or list_binding_paths(view.run_id, target.workspace):
        return view
    with target as jobs:
        job = jobs.find(view.run_id)
        assert job is not None
        run = jobs.load(job)
        return run.view() if supervision.count_view(run) else view
