"""Converts a run and its descendants into an attestation."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass

from skillrt import VERSION
from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.base.paths import is_inside, write_atomically
from skillrt.effects.code_state import capture_code_state, open_tree_store
from skillrt.effects.outputs import get_workspace_prefix, is_attestation
from skillrt.engine.chart import BYPASS_STATE, Chart
from skillrt.engine.effect_requests import EffectRequest
from skillrt.expressions.js import clone
from skillrt.runs.base_run import BaseRun
from skillrt.runs.children import open_child_jobs
from skillrt.runs.evidence import format_paths, list_code_changes
from skillrt.runs.gate_choices import get_gate_signals
from skillrt.storage.records import Record, iter_records
from skillrt.storage.snapshots import RunSnapshot

from ..operations.target import Target
from .bases import describe_transitions
from .checkouts import open_repository
from .minimization import Minimizer
from .replay import Replay
from .statement import create_statement, find_last_code_state, read_statement_file
from .trees import describe_tree

# The log does not name a result's kind. The first of these members that it has identifies it.
KINDS_BY_MEMBER = {
    "band": "verdict",
    "error": "error",
    "facts": "observation",
    "result": "action",
    "passed": "script",
    "files": "fingerprint",
    "changes": "comparison",
}
KINDS_BY_EVENT = {"RUN_PAUSED": "pause", "RUN_RESUMED": "resume", "RUN_UPGRADED": "upgrade"}


@dataclass(frozen=True)
class AttestResult:
    """`tree` is what the last gate saw. `warnings` say why the file would not be verified."""

    path: str
    run_id: str
    tree: str
    warnings: list[str]


def attest_run(target: Target, output_path: str) -> AttestResult:
    """Write the attestation of the target's run to `output_path`."""
    open_repository(target.workspace)
    if os.path.lexists(output_path) and not _is_replaceable(output_path):
        raise SkillError(f"{output_path} exists and is not an attestation", "choose another --out")
    with target.require_store() as jobs:
        root = target.load_run(jobs)
        root.advance()
        exported = list(_export_runs(root))
        runs, sources = [run for run, _ in exported], [source for _, source in exported]
        charts = {run.job.id: run.chart for run in runs}

        def load_child(request: EffectRequest, run_id: str | None) -> Chart | None:
            return charts.get(run_id or "")

        Minimizer(sources, lambda: Replay(sources, root.chart, load_child)).minimize()
        replay = Replay(sources, root.chart, load_child)
        warnings = list(replay.reasons)
        if replay.overrides:
            warnings.append(f"override: the run began by changing {', '.join(replay.overrides)}")
        if not (code_state := find_last_code_state(sources)):
            warnings.append("no gate: no step of the run recorded the code")
        elif paths := list_code_changes(runs, code_state):
            warnings.append(f"changed files: since the last gate, {format_paths(paths)}")
    tree, predicate = _create_predicate(target.workspace, output_path, sources, replay)
    text = json.dumps(create_statement(tree, predicate), indent=1)
    write_atomically(output_path, f"{text}\n".encode())
    return AttestResult(output_path, root.job.id, tree, warnings)


def _is_replaceable(path: str) -> bool:
    content = read_statement_file(path) if os.path.isfile(path) else None
    return content is not None and (not content or is_attestation(content))


def _create_predicate(
    workspace: str, output_path: str, runs: list[JsonObject], replay: Replay
) -> tuple[str, JsonObject]:
    """Return the attested tree and the predicate. Without a gate, that is the current tree."""
    git, current = open_tree_store(workspace), capture_code_state(workspace)
    if current is None:
        raise SkillError(f"git cannot read the working tree {git.root}", "see `git status`")
    tree = (find_last_code_state(runs) or current)["tree"]
    if not git.find_object(tree):
        raise SkillError(
            f"the tree {tree}, which the last gate saw, is not in this repository",
            "run `skillc attest` where the run's gates ran",
        )
    # Another clone may not have the directories that differ from these trees, so they are listed.
    commits = [step["code_state"]["commit"] for step in runs[0]["steps"] if "code_state" in step]
    others = filter(git.find_object, filter(None, [current["tree"], *commits[:1]]))
    paths = {path for other in others for path in git.list_changed_paths(other, tree)}
    own_path = _get_relative_path(output_path, git.root)
    prefix = get_workspace_prefix(workspace, git.root)
    entries = describe_tree(
        git, tree, {*paths, own_path or ""}, replay.list_output_patterns(), prefix
    )
    return tree, {
        "skillc": VERSION,
        "path": own_path,
        "workspace": prefix,
        "runs": runs,
        "entries": entries,
    }


def _get_relative_path(path: str, directory: str) -> str | None:
    """Return `path` from `directory`, or None if it is outside."""
    if not (path and is_inside(path, directory)):
        return None
    return os.path.relpath(os.path.realpath(path), os.path.realpath(directory))


def _export_runs(run: BaseRun) -> Iterator[tuple[BaseRun, JsonObject]]:
    """Yield `run` and each of its descendants, with its entry in the predicate's `runs`."""
    snapshot, steps, children = RunSnapshot(), [], dict[str, JsonObject]()
    overrides, refusal_count = list[str](), 0
    for record in iter_records(run.store, run.job.number):
        step = _export_event(run.chart, snapshot, record)
        snapshot.apply(record)
        step = step or _export_intervention(snapshot, record)
        steps += [clone(step)] if step else []
        overrides += record.overrides
        refusal_count += bool(record.microsteps and "to" not in record.microsteps[0])
        children |= snapshot.run_metadata.children
    source = {
        "run_id": run.job.id,
        "skill": run.chart.name,
        "version": run.chart.behaviour,
        "skill_path": _get_relative_path(run.latest.script_directory, run.workspace),
        "overrides": overrides,
        "refusals": refusal_count,
        "steps": steps,
    }
    yield run, source
    for child in children.values():
        run_id = "path" in child and child["child_run_id"]
        if job := run_id and run.store.find_job(child["child_skill_id"], run_id):
            yield from _export_runs(type(run)(open_child_jobs(run, child["path"]), job))


def _export_event(chart: Chart, before: RunSnapshot, record: Record) -> JsonObject | None:
    """Return the step for `record`, if it is the start, or an accepted signal or trigger."""
    first = record.microsteps[0] if record.microsteps else EMPTY
    if "to" not in first or "forced" in first:
        return None
    kind = "start" if record.is_start else "trigger" if record.trigger else "signal"
    optional = {
        "signal": kind == "signal" and first["signal"],
        "trigger": list(record.trigger),
        "payload": kind != "trigger" and record.payload,
        "answers": kind == "signal" and list(_iter_answers(chart, before, first["signal"])),
        "results": [{"kind": _get_kind(each), "value": each} for each in record.effect_results],
        "code_state": record.code_state,
    }
    step = {"kind": kind, "time": record.time}
    step |= {name: value for name, value in optional.items() if value}
    return step | {"transitions": describe_transitions(record.microsteps, step)}


def _get_kind(result: JsonObject) -> str:
    return next((kind for member, kind in KINDS_BY_MEMBER.items() if member in result), "child")


def _iter_answers(chart: Chart, snapshot: RunSnapshot, signal: str) -> Iterator[JsonObject]:
    for path in snapshot.states:
        decision, leaf = snapshot.get_leaf_metadata(path).decision, chart.states.get(path)
        if decision and leaf and signal in get_gate_signals(leaf):
            yield {"state": path} | {key: decision.get(key) for key in ("choice", "approved", "by")}


def _export_intervention(after: RunSnapshot, record: Record) -> JsonObject | None:
    """Return the step for `record`, if it pauses, resumes, bypasses or upgrades the run."""
    step = {"time": record.time, "states": after.states}
    if any("forced" in each and each["signal"] == BYPASS_STATE for each in record.microsteps):
        return {"kind": "bypass", **step}
    for event in record.events:
        if kind := KINDS_BY_EVENT.get(event["type"]):
            versions = {
                key: value for key, value in event["payload"].items() if key.endswith("_version")
            }
            return {"kind": kind, **step, **versions}
    return None
