"""What the INIT states of published skills ask a runtime: its capabilities and compatibility."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec

from skillc.base.cache import read_cache, write_cache
from skillrt import VERSION
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.effects.settings import load_judges

from ..base.terminal import quote

# The Reactive Skills release whose interface skillc implements.
RUNTIME_VERSION = "0.22.0"
BOOTLOADER_VERSION = "1.0.1"
CAPABILITIES = """
    runtime.bootloader runtime.preflight runtime.transport_handshake runtime.accepted_update_replay
    judgment judgment.script judgment.adapter_evidence judgment.probability_thresholds
    judgment.human_approval judgment.context_paths judgment.total_deadline
    judgment.payload_selection
    state.compact_v1 state.continuation_v1 state.delta_v1 state.payload_contracts
    state.runtime_actions context.routing context.preparation receipt.relative_paths
"""
INSTRUCTIONS = """\
{name} is a statechart, and skillc is its runtime: use it wherever a prompt names another.
1. Start new work with {start}. Resume with {state}. For named or parallel work, give the same \
{job} on every call.
2. {init_step}
3. Do what the prompt says, then send its signal with {emit}. The reply holds the next prompt.
4. If a signal is refused, fix the cause that it names. Report only facts that you observed.
5. When the run waits for a person, ask them and stop.
6. After losing context, read the state again; send nothing to get there. Retry a lost reply with \
the same idempotency key.
Never run the skill by hand, guess its next state, or write its deliverables yourself."""


@dataclass(frozen=True)
class Capabilities:
    """`transport` is "axi" for the command line, or "mcp"."""

    runtime_version: str
    skillc_version: str
    transport: str
    scope: str
    capabilities: list[str]
    launcher: str
    axi_version: str | None = None
    selection: str | None = None


@dataclass(frozen=True)
class SkillSummary:
    """What agents ask about a skill. `requirements` is its `runtime_requirements`."""

    name: str
    description: str | None
    state_count: int
    context_keys: list[str]
    listing: str
    requirements: JsonObject
    has_handshake: bool


@dataclass(frozen=True)
class SkillCompatibility:
    """`status` is "compatible", "incompatible" or "invalid"."""

    skill: str
    path: str
    requirements: JsonObject | None
    status: str
    errors: list[str]
    runtime_version: str = RUNTIME_VERSION


@dataclass(frozen=True)
class Preflight:
    runtime: Capabilities
    results: list[SkillCompatibility]


@dataclass(frozen=True)
class Bootloader:
    """`handshake` is the signal and the payload that leave INIT, if the skill has that step."""

    skill: str
    compatible: bool
    instructions: str
    handshake: JsonObject | None = None
    runtime_version: str = RUNTIME_VERSION
    bootloader_version: str = BOOTLOADER_VERSION


def get_capabilities(transport: str = "axi") -> Capabilities:
    names = CAPABILITIES.split()
    if any(judge["adapter"] == "jev" for judge in load_judges()) and find_spec("typesafe_sdk"):
        names.append("judgment.jev")
    launcher = ("persistent",) if transport == "mcp" else ("direct", RUNTIME_VERSION, "axi_direct")
    return Capabilities(RUNTIME_VERSION, VERSION, transport, "local", names, *launcher)


def summarize_skill(directory: str) -> SkillSummary:
    """Return the cached summary of the skill in `directory`. Raise if the skill has errors."""
    key = os.path.abspath(directory)
    if cached := read_cache("skill-summaries", key):
        return SkillSummary(**cached)
    from skillc.draw.listing import format_listing
    from skillc.pipeline import require_skill
    from skillc.sources import open_sources

    sources = open_sources(directory)
    skill = require_skill(sources)
    required = skill.runtime_requirements
    summary = SkillSummary(
        name=skill.name,
        description=skill.description,
        state_count=len(skill.states_by_path),
        context_keys=list(skill.context_keys),
        listing=format_listing(skill),
        requirements={
            "min_runtime_version": required and required.min_runtime_version,
            "required_capabilities": list(required.required_capabilities if required else ()),
        },
        has_handshake=any(
            "RUNTIME_READY" in state.transitions for state in skill.states_by_path.values()
        ),
    )
    write_cache("skill-summaries", key, sources.signatures, asdict(summary))
    return summary


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _list_unmet_requirements(skill: SkillSummary, runtime: Capabilities) -> list[str]:
    errors = []
    minimum = skill.requirements["min_runtime_version"]
    if minimum and _parse_version(minimum) > _parse_version(RUNTIME_VERSION):
        errors.append(f"it needs runtime {minimum}; skillc implements {RUNTIME_VERSION}")
    for name in skill.requirements["required_capabilities"]:
        if name not in runtime.capabilities:
            errors.append(f"it needs the capability {name}")
    return errors


def run_preflight(directories: Sequence[str]) -> Preflight:
    """Compare the requirements of the skills in `directories` with this runtime."""
    runtime, results = get_capabilities(), []
    for path in directories:
        try:
            skill = summarize_skill(path)
        except SkillError as error:
            results.append(SkillCompatibility(path, path, None, "invalid", [error.message]))
            continue
        errors = _list_unmet_requirements(skill, runtime)
        status = "incompatible" if errors else "compatible"
        results.append(SkillCompatibility(skill.name, path, skill.requirements, status, errors))
    return Preflight(runtime, results)


def create_bootloader(directory: str, reference: str, transport: str = "axi") -> Bootloader:
    """Return the instructions for the skill in `directory`, which commands name as `reference`."""
    skill, runtime = summarize_skill(directory), get_capabilities(transport)
    errors = _list_unmet_requirements(skill, runtime)
    init_step = "This runtime meets the skill's requirements."
    if errors:
        init_step = f"This runtime is incompatible: {'; '.join(errors)}. Tell the user, and stop."
    handshake = None
    if skill.has_handshake:
        init_step += " In INIT, send the signal and the payload given under `handshake`."
        fields = ("transport", "launcher", "runtime_version", "axi_version", "capabilities")
        selected = {name: getattr(runtime, name) for name in fields} | {"compatible": not errors}
        handshake = {
            "signal": "SETUP_REQUIRED" if errors else "RUNTIME_READY",
            "payload": {**selected, "contextUpdates": {"selected_runtime": selected}},
        }
    calls = {
        "start": f"`skillc invoke {quote(reference)} [--payload JSON]`",
        "state": f"`skillc state {quote(reference)}`",
        "emit": f"`skillc emit {quote(reference)} SIGNAL [--payload JSON]`",
        "job": "--job",
    }
    if transport == "mcp":
        tools = ("reactive_invoke_skill", "reactive_state", "reactive_emit_signal", "job_id")
        calls = dict(zip(calls, tools, strict=True))
    instructions = INSTRUCTIONS.format(name=skill.name, init_step=init_step, **calls)
    return Bootloader(skill.name, not errors, instructions, handshake)
