"""Renders a skill or a run as one self-contained HTML file."""

import base64
import hashlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup

from skillrt.base.clock import format_duration, format_timestamp
from skillrt.storage.records import Record

from .. import ir
from ..semantics.details import describe_skill, describe_transition, get_prompt_text
from .annotations import list_state_annotations, list_transition_annotations
from .listing import GATE_LABELS
from .svg import Picture
from .templating import render
from .timeline import RunSummary

DEFAULT_STEP_COUNT = 1000


def render_skill_page(skill: ir.Skill) -> str:
    details = describe_skill(skill)
    picture = Picture(skill)
    return render_page(
        "skill.html",
        picture,
        chart=Markup(picture.render_svg()),
        details=details,
        prompt_bytes={prompt["state"]: prompt["bytes"] for prompt in details["prompts"]},
        describe=lambda transition: describe_transition(skill, transition),
        prompt_text=get_prompt_text,
        gates=GATE_LABELS,
        list_state_annotations=list_state_annotations,
        list_transition_annotations=list_transition_annotations,
    )


def render_run_page(
    skill: ir.Skill, job: str, status: str, records: Iterable[Record], steps: int | None = None
) -> str:
    """Render the run `job`. The chart counts all `records`; the timeline shows the last `steps`."""
    picture = Picture(skill)
    return render_page(
        "run.html", picture, **create_run_values(picture, job, status, records, steps)
    )


def create_run_values(
    picture: Picture, job: str, status: str, records: Iterable[Record], steps: int | None = None
) -> dict[str, Any]:
    """Return the values of the template `run.html`, for the parameters of `render_run_page`."""
    record_limit = DEFAULT_STEP_COUNT if steps is None else min(steps, sys.maxsize)
    summary = RunSummary(picture.skill, records, record_limit)
    return {
        "job": job,
        "status": status,
        "summary": summary,
        "chart": Markup(picture.render_svg(summary)),
        "timestamp": format_timestamp,
        "duration": format_duration,
    }


def render_page(
    name: str,
    picture: Picture | None,
    *,
    scripts: Sequence[str] = ("page.js",),
    styles: Sequence[str] = ("page.css",),
    directory: str | None = None,
    **values: Any,
) -> str:
    """Render the template `name`, which extends `page.html`, with `scripts` and `styles` inline.

    `directory` holds further templates. The page's policy allows no other script.
    """
    script = "\n".join(render(each, directory) for each in scripts)
    return render(
        name,
        directory,
        skill=picture and picture.skill,
        picture=picture,
        styles=styles,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )
