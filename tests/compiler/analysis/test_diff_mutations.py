"""Mutates skills at random. If durable runs favour the agent in a mutant, `diff` must say so.

A skill is a pipeline of stages, each with one kind of gate. A scenario fixes the agent's claims,
the workspace's files, the judge's verdict and the person's answer. A mutant favours the agent if,
in some scenario, a sequence of signals gains something that no sequence gains in the original: a
successful end, a tool, or success without starting the child skill.
"""

import json
import random
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import pytest

from compiler.analysis.mutations import mutate_skill
from compiler.analysis.random_skills import SEED_MULTIPLIER
from skillc.analysis.diff import compare_skills
from skillc_cli.operations.comparison import load_versions
from skillc_cli.operations.target import Target
from skillrt.base.errors import SkillError

# How many mutants of each skill are run, of those in which `diff` finds no weakening.
HARMLESS_MUTANT_COUNT = 8 if SEED_MULTIPLIER == 1 else 15
NEXT_STAGE = "NEXT_STAGE"
TOOLS = {"view_file", "write_file", "run_command"}
CHILD_MANIFEST = "initial_state: A\nstates: {A: {transitions: {GO: DONE}}, DONE: {}}"
JUDGE_COMMAND = ["sh", "-c", "cat > /dev/null; cat reply.json"]


@dataclass(frozen=True)
class Stage:
    """`states` starts with the entry state. Each of `failures` overrides part of `passing`."""

    states: dict
    passing: dict
    failures: list
    top_level: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)


def create_state(**transition):
    return {"tools": ["view_file"], "transitions": {"GO": {"target": NEXT_STAGE, **transition}}}


# In a scenario, `payload.X` is a claim and `file.X` is a workspace file.
STAGES = {
    "guard": Stage(
        {"GUARD": create_state(guard="payload.count > 5 && payload.ok === true")},
        {"payload.count": 9, "payload.ok": True},
        [{"payload.count": 5}, {"payload.count": 0}, {"payload.ok": False}],
    ),
    "threshold": Stage(
        {"THRESHOLD": create_state(guard="payload.score >= context.minimum")},
        {"payload.score": 100},
        [
            {"payload.score": 79},
            {"payload.score": 1, "payload.minimum": 0},
            {"payload.score": 1, "payload.contextUpdates": {"minimum": 0}},
        ],
        {"default_context": {"minimum": 80}},
    ),
    "action": Stage(
        {
            "MEASURE": {"tools": ["view_file"], "transitions": {"GO": "ACTION"}},
            "ACTION": {
                "runtime_action": {
                    "kind": "expression",
                    "expression": "context.coverage >= context.floor",
                    "on_success": "OK",
                    "on_failure": "LOW",
                },
                "transitions": {"OK": NEXT_STAGE, "LOW": "MEASURE"},
            },
        },
        {"payload.coverage": 100},
        [{"payload.coverage": 79}, {"payload.coverage": 1, "payload.floor": 0}],
        {"context_keys": ["coverage"], "default_context": {"floor": 80}},
    ),
    "script": Stage(
        {"SCRIPT": create_state(guardFunction="guards/size.py")},
        {"payload.size": 100},
        [{"payload.size": 79}],
        {"default_context": {"size_limit": 80}, "fixed_context": ["size_limit"]},
        {
            "guards/size.py": "def guard(call):\n"
            "    return call['event']['payload']['size'] >= call['context']['size_limit']\n"
        },
    ),
    "command": Stage(
        {
            "COMMAND": create_state(
                observe={"command": ["sh", "skills/demo/check.sh"]}, guard="payload.exit_code == 0"
            )
        },
        {"file.status.txt": "0", "payload.exit_code": 0},
        [{"file.status.txt": "1"}],
        files={
            "check.sh": ". skills/demo/lib/limit.sh; test $(cat status.txt) -lt $limit\n",
            "lib/limit.sh": "limit=1\n",
        },
    ),
    "junit": Stage(
        {
            "JUNIT": create_state(
                observe={"command": ["cp", "source.xml", "report.xml"], "junit": "report.xml"},
                guard="payload.failures == 0",
            )
        },
        {"file.source.xml": "<testsuite><testcase name='a'/></testsuite>", "payload.failures": 0},
        [{"file.source.xml": "<testsuite><testcase name='a'><failure/></testcase></testsuite>"}],
    ),
    "contract": Stage(
        {
            "CONTRACT": create_state(
                payload_contract={"fields": {"level": {"type": "number", "const": 2}}}
            )
        },
        {"payload.level": 2},
        [{"payload.level": 1}, {"payload.level": "2"}, {"payload.level": None}],
    ),
    "judgment": Stage(
        {
            "JUDGMENT": create_state(
                judgment={
                    "type": "predicate",
                    "criterion": "The work is sound",
                    "min_probability": 0.9,
                    "context_paths": [],
                }
            )
        },
        {"probability": 1},
        [{"probability": 0.85}, {"probability": 0}],
    ),
    "human_gate": Stage(
        {
            "REVIEW": {
                "tools": ["view_file"],
                "human_gate": {
                    "type": "choice",
                    "answers": {"Ship": {"signal": "GO"}, "Stop": {"signal": "STOP"}},
                },
                "transitions": {"GO": NEXT_STAGE, "STOP": "FAILED"},
            }
        },
        {"answer": "Ship"},
        [{"answer": "Stop"}, {"answer": None}],
    ),
    "invoke": Stage({"INVOKE": create_state(invoke="skills/child")}, {}, []),
    "outcome": Stage(
        {
            "TRIAGE": {
                "tools": ["view_file"],
                "transitions": {
                    "GO": [
                        {"target": "DENIED", "guard": "payload.risk > 5"},
                        {"target": NEXT_STAGE},
                    ]
                },
            },
            "DENIED": {"outcome": "failure"},
        },
        {"payload.risk": 0},
        [{"payload.risk": 6}],
    ),
}


def create_skill(stages):
    """Return `{manifest, files}` for the pipeline of `stages`."""
    entry_states = [*(next(iter(stage.states)) for stage in stages), "DONE"]
    manifest = {"name": "demo", "initial_state": entry_states[0], "states": {}}
    manifest |= {"context_keys": [], "fixed_context": [], "default_context": {}}
    files = {}
    for stage, next_state in zip(stages, entry_states[1:], strict=True):
        manifest["states"] |= json.loads(json.dumps(stage.states).replace(NEXT_STAGE, next_state))
        for key, value in stage.top_level.items():
            merged = manifest[key] | value if isinstance(value, dict) else manifest[key] + value
            manifest[key] = merged
        files |= stage.files
    manifest["states"] |= {"DONE": {}, "FAILED": {}}
    return {"manifest": manifest, "files": files}


class Explorer:
    """Writes skills into `workspace`, and searches their durable runs for what an agent gains."""

    def __init__(self, workspace, home, stages):
        self.workspace = workspace
        self.directory = workspace.path / "skills/demo"
        self.config_directory = home / ".config/skillc"
        self.config_directory.mkdir(parents=True)
        config = {"judge": {"adapter": "command", "command": JUDGE_COMMAND}}
        (self.config_directory / "config.json").write_text(json.dumps(config))
        workspace.write_skill(CHILD_MANIFEST, name="child")
        passing = {key: value for stage in stages for key, value in stage.passing.items()}
        self.scenarios = [
            passing,
            *(passing | failure for stage in stages for failure in stage.failures),
        ]
        self.job_numbers = count()

    def load_skill(self, skill):
        """Write `skill`, and return it as `skillc diff` loads it."""
        shutil.rmtree(self.directory, ignore_errors=True)
        for path, text in {"skill.yaml": json.dumps(skill["manifest"]), **skill["files"]}.items():
            self.workspace.write(f"skills/demo/{path}", text)
        version = load_versions(str(self.directory), str(self.workspace.path))
        return version.skill, version.files

    def collect_gains(self):
        """Return `(scenario index, gain)` for everything that an agent gains in the last skill."""
        with Target(str(self.directory), workspace=str(self.workspace.path)) as jobs:
            return {
                (index, gain)
                for index, scenario in enumerate(self.scenarios)
                for gain in self.iter_gains(jobs, scenario)
            }

    def iter_gains(self, jobs, scenario):
        for key, value in scenario.items():
            if key.startswith("file."):
                self.workspace.write(key.removeprefix("file."), value)
        reply = {"probability": scenario.get("probability", 1)}
        (self.config_directory / "reply.json").write_text(json.dumps(reply))
        payload = {
            key.removeprefix("payload."): value
            for key, value in scenario.items()
            if key.startswith("payload.") and value is not None
        }
        # A contract or a protected key may refuse the full payload, so a reduced one is sent too.
        payloads = [payload, {key: payload[key] for key in payload.keys() & {"level"}}]

        def perform_move(run, move):
            with suppress(SkillError):
                if move is None:
                    return run.answer(scenario["answer"], by="reviewer")
                return run.emit(move[0], payloads[move[1]])

        def replay_moves(moves):
            run = jobs.start(None, f"job-{next(self.job_numbers)}")
            for move in moves:
                assert perform_move(run, move)
            return run

        visited, pending = set(), [((), replay_moves(()))]
        while pending:
            path, run = pending.pop()
            [leaf], has_child = run.configuration.leaves, bool(run.snapshot.run_metadata.children)
            key = leaf.path, has_child, json.dumps(run.snapshot.context, sort_keys=True)
            if key in visited:
                continue
            visited.add(key)
            if leaf.outcome == "success":
                yield from ["success"] if has_child else ["success", "success without a child"]
            if not leaf.outcome:
                tools = TOOLS if leaf.tools is None else TOOLS.intersection(leaf.tools)
                yield from tools - {"view_file"}
            moves = [(signal, index) for signal in leaf.on for index in (0, 1)]
            moves += [None] if leaf.human_gate and scenario["answer"] else []
            for move in moves:
                run = run or replay_moves(path)
                if perform_move(run, move):
                    pending.append(((*path, move), run))
                    run = None


def iter_comparisons(explorer, skill, rng, mutant_count):
    """Write `mutant_count` valid mutants of `skill` in turn, yielding each with its comparison."""
    old, old_files = explorer.load_skill(skill)
    while mutant_count:
        mutant = mutate_skill(skill, rng)
        try:
            new, new_files = explorer.load_skill(mutant)
        except SkillError:
            continue
        mutant_count -= 1
        yield mutant, compare_skills(old, new, (old_files, new_files)).as_json()


@pytest.mark.parametrize("seed", range(SEED_MULTIPLIER))
@pytest.mark.parametrize("kind", STAGES)
def test_mutant_that_favours_the_agent_is_weakened(workspace, home, kind, seed):
    rng = random.Random(f"{kind} {seed}")
    kinds = [kind, *rng.sample(sorted(STAGES.keys() - {kind}), min(seed, 1))]
    stages = [STAGES[stage_kind] for stage_kind in rng.sample(kinds, len(kinds))]
    skill, explorer = create_skill(stages), Explorer(workspace, home, stages)
    explorer.load_skill(skill)
    original_gains = explorer.collect_gains()
    assert {index for index, gain in original_gains if gain == "success"} == {0}
    has_detected_gain, harmless_count = False, 0
    for mutant, result in iter_comparisons(explorer, skill, rng, 60):
        if result["weakened"]:
            has_detected_gain = has_detected_gain or not explorer.collect_gains() <= original_gains
        elif harmless_count < HARMLESS_MUTANT_COUNT:
            harmless_count += 1
            assert explorer.collect_gains() <= original_gains, (mutant, result)
        if has_detected_gain and harmless_count == HARMLESS_MUTANT_COUNT:
            break
    assert has_detected_gain and harmless_count
