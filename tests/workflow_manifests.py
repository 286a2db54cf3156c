"""Workflow manifests that the tests of the verifier and of `diff` share."""

import copy
import json

import yaml

from skillc.sources import Sources

DELIVERY = yaml.safe_load("""
name: deliver
initial_state: PLAN
context_keys: [tasks]
default_context: {attempts: 0}
invariants:
  - always: context.attempts <= 3
states:
  PLAN:
    prompt: List the tasks.
    transitions:
      PLANNED: {target: TASKS, guard: context.tasks.length > 0}
  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: BUILD
    substates:
      BUILD:
        invoke:
          skill: tdd
          input: {test_file: context.task.test_file}
          output: {coverage: child.coverage}
        on_done: TASKS.BUILT
        on_error: ESCALATED
      BUILT: {final: true}
    on_done: FIX
  FIX:
    read_only_files: ["tests/**"]
    transitions:
      TEST_RAN:
        - {target: REVIEWS, guard: payload.exit_code == 0}
        - {target: ESCALATED, guard: context.attempts >= 2}
        - {target: FIX, assign: {attempts: context.attempts + 1}}
  REVIEWS:
    parallel: true
    after: {2d: ESCALATED}
    substates:
      SECURITY:
        initial_substate: OPEN
        substates:
          OPEN: {transitions: {SECURITY_PASSED: REVIEWS.SECURITY.PASSED}}
          PASSED: {final: true}
      DESIGN:
        initial_substate: OPEN
        substates:
          OPEN: {transitions: {DESIGN_PASSED: REVIEWS.DESIGN.PASSED}}
          PASSED: {final: true}
    on_done: DONE
  DONE:
  ESCALATED: {outcome: failure}
""")


def create_region(parallel, name, **transition):
    """Return the region `name` of the state `parallel`, which the signal NAME_GO finishes."""
    transitions = {f"{name}_GO": {"target": f"{parallel}.{name}.OK", **transition}}
    substates = {"OPEN": {"transitions": transitions}, "OK": {"final": True}}
    return {"initial_substate": "OPEN", "substates": substates}


def edit_manifest(manifest, edits):
    """Return a copy of `manifest` with a value at each path of `edits`; `...` deletes the key."""
    edited = copy.deepcopy(manifest)
    for path, value in edits.items():
        *parents, key = [
            int(segment) if segment.isdigit() else segment for segment in path.split("/")
        ]
        container = edited
        for parent in parents:
            container = container[parent]
        if value is ...:
            del container[key]
        else:
            container[key] = value
    return edited


def to_sources(manifest, files=None):
    return Sources(
        "demo", {"skill.yaml": json.dumps({"name": "demo", **manifest}), **(files or {})}
    )
