"""Compares this skillc with another installation on seeded random walks over every skill.

    scripts/compare-versions PATH/TO/OTHER/bin/skillc [--steps N] [--seed N] [--skill NAME]...

The exit status is 1 if some difference in state, context or events has no rule to explain it.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import yaml

from differential import rules
from support import CORPUS, EXAMPLES, ROOT, Workspace

# The examples as released, since the other installation may not read later syntax.
RELEASED_SKILLS = ROOT / "tests/fixtures/release-0.1.0/skills"
MAX_WALK_LENGTH = 60
# A step that runs a command or a script uses this much of a skill's step budget.
SUBPROCESS_STEP_COST = 10
TEST_FILE = "test_walk.py"
TEST_SOURCE = "def test_walk():\n    assert open('tests_pass.txt').read() == 'True'\n"
SAMPLE_VALUES = {
    "number": [0, 1, 2, 100],
    "boolean": [True, True, False],
    "string": ["text", "text", ""],
    "array": [[], ["item"], [{"file": "a.py", "line": 1, "problem": "typo"}]],
    "object": [{}, {"key": 1}],
}
ANY_VALUE = [None, *(value for values in SAMPLE_VALUES.values() for value in values)]


class Installation:
    """A worker process of one interpreter, with a separate workspace."""

    def __init__(self, python, directory, cleanup):
        self.workspace = Workspace(directory)
        # The project on which plan-apply-unify's commands work.
        shutil.copytree(EXAMPLES / "tidewatch", directory, dirs_exist_ok=True)
        self.workspace.write(TEST_FILE, TEST_SOURCE)
        environment = {**os.environ, "XDG_CACHE_HOME": str(directory / ".cache")}
        environment["XDG_CONFIG_HOME"] = str(directory / ".config")
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment.pop("SKILLC_STORE", None)
        command = [python, "-P", Path(__file__).with_name("worker.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = cleanup.enter_context(
            subprocess.Popen(command, cwd=directory, env=environment, **pipes)
        )

    def add_skill(self, name):
        if name in CORPUS:
            return self.workspace.copy_published_skill(name)
        (self.workspace.path / "skills").mkdir(exist_ok=True)
        return (RELEASED_SKILLS / name).copy(self.workspace.path / "skills" / name)


def call_workers(installations, request):
    """Send `request` to all `installations` at once, and return their responses."""
    for installation in installations:
        print(json.dumps(request), file=installation.process.stdin, flush=True)
    return [json.loads(installation.process.stdout.readline()) for installation in installations]


class RequestGenerator:
    """Generates requests for one skill, and favours payloads that were accepted before."""

    def __init__(self, manifest, seed):
        self.manifest = manifest
        self.random = random.Random(seed)
        self.accepted_payloads = {}
        self.attempt_counts = Counter()

    def generate_request(self, response):
        state, choose = response["state"], self.random.choice
        gate = rules.get_human_gate(self.manifest, state)
        if response["waiting"] and any(
            event["type"] == "APPROVAL_REQUESTED" for event in response["events"]
        ):
            return {"method": "approve", "approved": self.random.random() < 0.8}
        if gate is not None and self.random.random() < (
            0.8 if response["status"] == "waiting" else 0.1
        ):
            options = [*gate.get("answers", ()), *gate.get("options", ()), "Approve", "Reject"]
            return {"method": "answer", "choice": choose(options)}
        signals = response["signals"]
        # Signals that were seldom taken come first, so that walks spread over the chart.
        weights = [
            1 / (1 + self.attempt_counts[state, transition["signal"]]) for transition in signals
        ]
        (candidate,) = self.random.choices(signals, weights)
        # A payload has to decide every alternative that comes before the one that it takes.
        alternatives = [
            transition for transition in signals if transition["signal"] == candidate["signal"]
        ]
        candidate = candidate | {
            "guard": " ".join(transition["guard"] or "" for transition in alternatives),
            "fields": {
                path: kind
                for transition in alternatives
                for path, kind in transition["fields"].items()
            },
        }
        accepted_payloads = self.accepted_payloads.get((state, candidate["signal"]))
        payload = (
            choose(accepted_payloads)
            if accepted_payloads and self.random.random() < 0.5
            else self.generate_payload(candidate)
        )
        request = {"method": "emit", "signal": candidate["signal"], "payload": payload}
        return request | {"tests_pass": self.random.random() < 0.6}

    def record_acceptance(self, state, request):
        if request["method"] == "emit":
            key = state, request["signal"]
            self.accepted_payloads.setdefault(key, []).append(request["payload"])
            self.attempt_counts[key] += 1

    def generate_payload(self, candidate):
        guard, context_keys = candidate.get("guard") or "", self.manifest.get("context_keys", [])
        fields = dict(candidate.get("fields") or {})
        for root, path in rules.GUARD_PATH.findall(guard):
            name = re.findall(r"\w+", path)[0]
            if root == "context" and name in context_keys and self.random.random() < 0.4:
                fields.setdefault(name, "any")
        payload = {}
        for path, kind in fields.items():
            if self.random.random() < 0.95:
                *parents, name = path.split(".")
                container = payload
                for parent in parents:
                    if not isinstance(container.get(parent), dict):
                        container[parent] = {}
                    container = container[parent]
                container[name] = self.generate_value(name, kind, guard)
        keys = [*context_keys, *(self.manifest.get("default_context") or {})]
        if keys and self.random.random() < 0.1:
            payload["contextUpdates"] = {self.random.choice(keys): self.random.choice(ANY_VALUE)}
        return json.loads(json.dumps(payload))

    def generate_value(self, name, kind, guard):
        literals = re.findall(
            rf"""\.{name}\s*[=<>!]=*\s*(true|false|[\d.]+|["'][^"']*["'])""", guard
        )
        defaults = self.manifest.get("default_context") or {}
        compared_keys = re.findall(rf"\.{name}\s*[=<>]=*\s*context\.(\w+)", guard)
        literals += [json.dumps(defaults.get(key)) for key in compared_keys]
        if name == "test_file":
            return TEST_FILE
        if literals and self.random.random() < 0.7:
            return yaml.safe_load(self.random.choice(literals))
        samples = SAMPLE_VALUES.get(kind, ANY_VALUE) if self.random.random() < 0.95 else ANY_VALUE
        return json.loads(json.dumps(self.random.choice(samples)))


def count_leaf_states(states):
    children = ((state or {}).get("substates") for state in states.values())
    return sum(count_leaf_states(substates) if substates else 1 for substates in children)


def compare_skill(installations, name, step_budget, seed):
    """Walk the skill `name`. Return its counts and a description of each unexpected difference."""
    directories = [installation.add_skill(name) for installation in installations]
    manifest = yaml.safe_load((directories[0] / "skill.yaml").read_text())
    call_workers(installations, {"method": "build", "skill": name})
    generator = RequestGenerator(manifest, f"{seed} {name}")
    counts, visited_states, unexpected_differences = Counter(), set(), []
    while step_budget > 0:
        counts["walks"] += 1
        request, before = {"method": "start", "job": f"walk-{counts['walks']}"}, None
        has_diverged = False
        for _ in range(MAX_WALK_LENGTH):
            old, new = call_workers(installations, request)
            counts["steps"] += 1
            step_budget -= 1
            visited_states.add(old["state"])
            if before and request["method"] == "emit":
                transitions = rules.list_transitions(manifest, before["state"], request["signal"])
                if any(
                    transition.keys() & {"observe", "guardFunction"} for transition in transitions
                ):
                    step_budget -= SUBPROCESS_STEP_COST
            if differences := rules.list_differences(old, new):
                rule = before and rules.classify_difference(manifest, before, request, old, new)
                counts[rule or "UNEXPECTED"] += 1
                if not rule:
                    details = {
                        "skill": name,
                        "state": before and before["state"],
                        "request": request,
                    }
                    unexpected_differences.append(
                        details | {"differences": differences, "old": old, "new": new}
                    )
                # Runs that have diverged cannot be compared further.
                if rule != rules.OPTION_RULE or differences != ["events"]:
                    has_diverged = True
                    break
            if old["accepted"]:
                generator.record_acceptance(before["state"], request)
            if old["status"] == "completed" or not old["signals"] or step_budget <= 0:
                break
            barred_signals = rules.update_barred_signals(
                before and before["barred_signals"], new["events"]
            )
            request, before = (
                generator.generate_request(old),
                old | {"barred_signals": barred_signals or []},
            )
        counts["completed"] += old["status"] == "completed"
        # Replay starts a process, so only the first walks and the last one are replayed.
        if not has_diverged and (counts["walks"] <= 2 or step_budget <= 0):
            old, new = call_workers(installations, {"method": "replay"})
            if old != new or new["faults"]:
                unexpected_differences.append(
                    {"skill": name, "differences": ["replay"], "old": old, "new": new}
                )
    counts["visited states"] = len(visited_states)
    counts["leaf states"] = count_leaf_states(manifest["states"])
    return counts, unexpected_differences


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("executable", type=Path, help="the other installation's skillc")
    parser.add_argument("--steps", type=int, default=400, help="steps for each skill")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skill", action="append", help="compare only this skill")
    arguments = parser.parse_args()
    interpreters = {
        "old": arguments.executable.resolve().with_name("python"),
        "new": sys.executable,
    }
    examples = [path.parent.name for path in sorted(EXAMPLES.glob("*/skill.yaml"))]
    names = arguments.skill or [
        *(name for name in examples if (RELEASED_SKILLS / name).is_dir()),
        *CORPUS,
    ]
    unexpected_differences = []
    with ExitStack() as cleanup:
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        installations = [
            Installation(python, root / side, cleanup) for side, python in interpreters.items()
        ]
        for name in names:
            counts, skill_differences = compare_skill(
                installations, name, arguments.steps, arguments.seed
            )
            print(
                f"{name}: {', '.join(f'{key} {count}' for key, count in counts.items())}",
                flush=True,
            )
            unexpected_differences += skill_differences
    for difference in unexpected_differences:
        print(json.dumps(difference))
    print(f"{len(unexpected_differences)} unexpected differences")
    return 1 if unexpected_differences else 0


if __name__ == "__main__":
    sys.exit(main())
