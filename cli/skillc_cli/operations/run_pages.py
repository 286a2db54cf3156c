"""Drawing a run as an HTML page."""

from itertools import islice

from skillc.draw.pages import render_run_page
from skillc.pipeline import require_skill
from skillc.sources import Sources
from skillrt.storage.records import iter_records

from .target import Target


def draw_run(target: Target, step_limit: int | None = None) -> str:
    """Return the page of the run's last `step_limit` steps, on the chart of its own version."""
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        metadata = run.snapshot.run_metadata
        status = "archived" if metadata.archived else "paused" if metadata.paused else run.status
        skill = require_skill(Sources(target.directory, run.chart.read_sources()))
        # Only up to the snapshot, so that the page's status and steps agree.
        records = islice(iter_records(run.store, run.job.number), run.snapshot.seq)
        return render_run_page(skill, run.job.name, status, records, step_limit)
