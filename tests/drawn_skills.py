"""Manifests that the diagram tests share."""

import importlib.util
import random
import shutil

from support import needs

needs_graphviz = needs(importlib.util.find_spec("pygraphviz"), "the draw extra")
needs_browser = needs(
    shutil.which("chromium") and importlib.util.find_spec("playwright"), "Chromium"
)

SPECIAL_NAMES = [
    "<img src=x onerror=alert(1)>",
    "</script></title></svg>",
    'a"b; c: d',
    "direction LR",
    "%%{init}%% `x` **b** _i_",
    "state",
    "NOTE",
    "}",
    "{{7*7}} #35; &amp; && x",
    "$$x$$ fa:fa-user",
    "日本語 é",
    "[*] --> x",
    "- a",
    "1) b",
    "\\N ]]> <!--",
]


def create_special_names_manifest():
    targets = [*SPECIAL_NAMES[1:], "DONE"]
    states = {
        name: {"description": name, "transitions": {name: target}}
        for name, target in zip(SPECIAL_NAMES, targets, strict=True)
    }
    first_name = SPECIAL_NAMES[0]
    return {
        "description": first_name,
        "initial_state": first_name,
        "states": {**states, "DONE": {}},
    }


def create_gated_manifest():
    """Return a manifest with a transition of every basis."""
    judgment = {
        "type": "predicate",
        "criterion": "Is it tidy?",
        "min_probability": 0.9,
        "fallback_target": "WORK",
        "escalate": {"min_probability": 0.6, "target": "ASK"},
    }
    observe = {"command": ["pytest", "-q", "two words"]}
    action = {"kind": "command", "command": "make", "args": ["lint"], "timeout_ms": 1000}
    states = {
        "WORK": {
            "initial_substate": "CODE",
            "transitions": {"GIVE_UP": "FAILED"},
            "substates": {
                "CODE": {
                    "transitions": {
                        "SAID": {"target": "TEST", "guard": "payload.lines > 0"},
                        "AGAIN": "CODE",
                    }
                },
                "TEST": {
                    "transitions": {
                        "RAN": [
                            {
                                "target": "REVIEW",
                                "observe": observe,
                                "guard": "payload.exit_code == 0",
                            },
                            {"target": "CODE", "observe": observe, "guard": "payload.stuck"},
                        ]
                    }
                },
            },
        },
        "REVIEW": {
            "transitions": {
                "JUDGED": {"target": "LINT", "judgment": judgment},
                "COUNTED": {
                    "target": "LINT",
                    "judgment": {"type": "predicate", "criterion": "payload.n > 1"},
                },
                "SCRIPTED": {"target": "LINT", "guardFunction": "guards/ok.py"},
            }
        },
        "LINT": {
            "runtime_action": {**action, "on_success": "CLEAN", "on_failure": "DIRTY"},
            "transitions": {"CLEAN": "ASK", "DIRTY": "WORK"},
        },
        "ASK": {
            "human_gate": {"type": "approval", "answers": {"Ship": {"signal": "SHIP"}}},
            "transitions": {"SHIP": "DONE", "SKIP": {"target": "DONE", "invoke": "skills/other"}},
        },
        "DONE": {},
        "FAILED": {},
    }
    return {"name": "demo", "initial_state": "WORK", "states": states}


GATED_FILES = {
    "guards/ok.py": "def guard(call):\n    return True\n",
    "guards/shared.py": "",
    "states/code.md": "---\ntitle: Code\n---\nWrite café.\n",
}


def create_random_manifest(seed, size):
    """Return a manifest of `size` states with random nesting and transitions."""
    rng = random.Random(seed)
    top_level, states = {}, {}
    for index in range(size):
        parent = rng.choice(list(states)) if states and rng.random() < 0.4 else None
        siblings = states[parent].setdefault("substates", {}) if parent else top_level
        siblings[f"S{index}"] = states[f"{parent}.S{index}" if parent else f"S{index}"] = {}
    paths = list(states)
    for state in states.values():
        if "substates" in state and rng.random() < 0.8:
            state["initial_substate"] = rng.choice(list(state["substates"]))
        state["transitions"] = {
            f"GO{signal_index}": rng.choice(paths) for signal_index in range(rng.randint(0, 4))
        }
    return {"initial_state": rng.choice(paths), "states": top_level}


def create_workflow_manifest():
    """Return a manifest with a loop, a child, a counter, read-only files, regions and a timer."""

    def create_region(name):
        pass_transition = {"target": f"REVIEWS.{name}.PASSED", "guard": "payload.findings == 0"}
        substates = {
            "OPEN": {"transitions": {f"{name}_PASSED": pass_transition}},
            "PASSED": {"final": True},
        }
        return {"initial_substate": "OPEN", "substates": substates}

    build = {
        "invoke": {"skill": "helper", "input": {"task": "context.task"}},
        "on_done": "TASKS.BUILT",
        "on_error": "ESCALATED",
    }
    retry = {"target": "FIX", "assign": {"attempts": "context.attempts + 1"}}
    states = {
        "TASKS": {
            "for_each": {"items": "context.tasks", "as": "task"},
            "initial_substate": "BUILD",
            "substates": {"BUILD": build, "BUILT": {"final": True}},
            "on_done": "FIX",
        },
        "FIX": {
            "read_only_files": ["tests/**"],
            "transitions": {
                "RAN": [{"target": "REVIEWS", "guard": "payload.exit_code == 0"}, retry]
            },
        },
        "REVIEWS": {
            "parallel": True,
            "after": {"2d": "ESCALATED"},
            "substates": {name: create_region(name) for name in ("SECURITY", "DESIGN")},
            "on_done": "DONE",
        },
        "DONE": {},
        "ESCALATED": {"outcome": "failure"},
    }
    defaults = {"attempts": 0, "tasks": ["cart", "tax"]}
    return {"initial_state": "TASKS", "default_context": defaults, "states": states}
