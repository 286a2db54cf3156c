"""Denying an edit for which the project policy requires a run that the agent does not have."""

import os
from collections.abc import Sequence

from skillrt.base.file_patterns import iter_matching_files
from skillrt.base.paths import POLICY_FILE
from skillrt.base.worktrees import get_shared_path

from ...attestation.policy import MAX_POLICY_BYTES, Rule, parse_policy
from ...base.terminal import quote
from .bindings import Binding
from .events import NO_OPINION, Verdict
from .shell_effects import Modification


def check_project_policy(change: Modification, root: str, bindings: Sequence[Binding]) -> Verdict:
    """Return the verdict on `change`, in the checkout `root`, which has a policy file."""
    name = os.path.relpath(os.path.realpath(change.path), root)
    if name == POLICY_FILE:
        return Verdict(confirmation=f"{name} says which edits need a skill. The user decides that.")
    policy_path = os.path.join(root, POLICY_FILE)
    with open(policy_path, "rb") as file:
        rules = parse_policy(file.read(MAX_POLICY_BYTES + 1), policy_path)
    for rule in rules:
        if any(_is_open_run(binding, rule, root) for binding in bindings):
            continue
        if covered_name := _find_covered_file(name, change.is_recursive, rule, root):
            skill = os.path.join(root, rule.skill) if "/" in rule.skill else rule.skill
            return Verdict(
                denial=f"{POLICY_FILE} allows changes to {covered_name} only during a run of "
                f"{rule.skill}. Start one with `skillc invoke {quote(skill)}`, or continue yours "
                f"with `skillc state {quote(skill)}`, and follow its prompts."
            )
    return NO_OPINION


def _find_covered_file(name: str, is_recursive: bool, rule: Rule, root: str) -> str | None:
    if rule.selects(name):
        return name
    if not (is_recursive and os.path.isdir(os.path.join(root, name))):
        return None
    prefix = "" if name == "." else f"{name}/"
    names = (each for each, _ in iter_matching_files(root, rule.paths))
    return next((each for each in names if each.startswith(prefix)), None)


def _is_open_run(binding: Binding, rule: Rule, root: str) -> bool:
    if "/" in rule.skill:
        # The run may have been started in another worktree of the repository.
        paths = (binding.skill_directory, os.path.join(root, rule.skill))
        is_same_skill = len(set(map(get_shared_path, paths))) == 1
    else:
        is_same_skill = rule.skill in (binding.skill, os.path.basename(binding.skill_directory))
    return is_same_skill and binding.run.status in ("active", "waiting")
