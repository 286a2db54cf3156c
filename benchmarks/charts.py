"""Manifests and contexts that the benchmarks use as input."""

from typing import Any

GUARD = "payload.exit_code == 0"


def create_loop_manifest(name: str, nested: bool = False, **top_level_keys: Any) -> dict[str, Any]:
    """Return a manifest with five states in a loop of guarded transitions.

    If `nested`, the states have two parents, and the last signal in each parent bubbles up to it.
    """

    def create_state(target: str) -> dict[str, Any]:
        return {"transitions": {"NEXT": {"target": target, "guard": GUARD}}}

    states = {f"S{i}": create_state(f"S{(i + 1) % 5}") for i in range(5)}
    if nested:
        first_substates = {"S0": create_state("S1"), "S1": create_state("S2"), "S2": {}}
        states = {
            "P": {"initial_substate": "S0", "substates": first_substates, **create_state("Q")},
            "Q": {
                "initial_substate": "S3",
                "substates": {"S3": create_state("S4"), "S4": {}},
                **create_state("P"),
            },
        }
    return {"name": name, "initial_state": next(iter(states)), "states": states, **top_level_keys}


def create_counter_manifest(name: str) -> dict[str, Any]:
    """Return the flat loop, with an `assign` on each transition."""
    manifest = create_loop_manifest(name, default_context={"count": 0})
    for state in manifest["states"].values():
        state["transitions"]["NEXT"]["assign"] = {"count": "context.count + 1"}
    return manifest


def create_parallel_manifest(name: str) -> dict[str, Any]:
    """Return a manifest with two regions, each of which is the flat loop."""
    regions = {
        region: {"initial_substate": "S0", "substates": create_loop_manifest(name)["states"]}
        for region in "AB"
    }
    for region_name, region in regions.items():
        for state in region["substates"].values():
            transition = state["transitions"]["NEXT"]
            transition["target"] = f"P.{region_name}.{transition['target']}"
    states = {"P": {"parallel": True, "substates": regions}}
    return {"name": name, "initial_state": "P", "states": states}


def add_human_gate(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return `manifest` with an initial human gate, and a signal JUDGED that needs approval."""
    judgment = {"type": "predicate", "criterion": "Is it good?"}
    transitions = {
        "JUDGED": {"target": "ASK", "judgment": judgment},
        "BEGIN": manifest["initial_state"],
    }
    gate = {"human_gate": {"type": "approval"}, "transitions": {"USER_APPROVED": "ASK"}}
    # The parent's signals need no answer.
    parent = {"initial_substate": "GATE", "substates": {"GATE": gate}, "transitions": transitions}
    return {**manifest, "initial_state": "ASK", "states": {**manifest["states"], "ASK": parent}}


def create_context(size: int) -> dict[str, Any]:
    """Return a context whose JSON has about `size` bytes."""
    return {"findings": [{"file": f"src/module_{i:05}.py", "line": i} for i in range(size // 47)]}


def create_nested_manifest(name: str, size: int, depth: int = 8) -> dict[str, Any]:
    """Return a manifest with about `size` states, nested `depth` deep, with a distinct guard per leaf."""
    leaves_per_branch = 13
    branch_count = max(1, size // (depth - 1 + leaves_per_branch))
    states = {}
    for branch in range(branch_count):
        next_state = f"T{branch + 1}" if branch + 1 < branch_count else "DONE"
        leaf_names = [f"L{branch}_{i}" for i in range(leaves_per_branch)]
        substates: dict[str, Any] = {
            leaf: {
                "tools": ["view_file"],
                "transitions": {
                    "NEXT": {
                        "target": target,
                        "guard": f"{GUARD} && payload.step >= {branch * 20 + i}",
                    }
                },
            }
            for i, (leaf, target) in enumerate(
                zip(leaf_names, [*leaf_names[1:], next_state], strict=True)
            )
        }
        for level in range(depth - 1, 0, -1):
            parent = {"initial_substate": next(iter(substates)), "substates": substates}
            substates = {f"T{branch}" if level == 1 else f"N{branch}_{level}": parent}
        states[f"T{branch}"] = {**substates[f"T{branch}"], "transitions": {"ABORT": "ABORTED"}}
    return {"name": name, "initial_state": "T0", "states": {**states, "DONE": {}, "ABORTED": {}}}
