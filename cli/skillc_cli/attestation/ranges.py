"""Checks a range of commits against the project policy."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.base.paths import POLICY_FILE
from skillrt.effects.git import GitError
from skillrt.runs.evidence import format_paths

from .bases import BASES
from .checkouts import Checkouts
from .policy import MAX_POLICY_BYTES, Rule, parse_policy
from .skills import TrustedSkills
from .trees import read_blobs, read_entries, select_attestations
from .verification import Verification, Verifier, VerifyOptions


@dataclass
class RangeVerification:
    """The verdict on the commits from `base` to `head`, with the `attestations` that decided it."""

    base: str
    head: str
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    attestations: list[Verification] = field(default_factory=list)

    @property
    def is_verified(self) -> bool:
        return not self.reasons

    def as_json(self) -> JsonObject:
        counts = [each.count_steps() for each in self.attestations if each.is_verified]
        return {
            "verified": self.is_verified,
            "reasons": self.reasons,
            "steps": {basis: sum(each[basis] for each in counts) for basis in BASES},
            "base": self.base,
            "head": self.head,
            "notes": self.notes,
            "attestations": self.attestations,
        }


def verify_range(
    checkouts: Checkouts, revision_range: str, options: VerifyOptions
) -> RangeVerification:
    """Check the net change of `revision_range`, `BASE..HEAD`, with BASE's policy and skills."""
    base_name, separator, head_name = revision_range.replace("...", "..").partition("..")
    if not (base_name and separator):
        raise SkillError(
            f'"{revision_range}" is not a range', "write BASE..HEAD, such as main..HEAD"
        )
    base, head = (checkouts.resolve_commit(name or "HEAD") for name in (base_name, head_name))
    return _RangeCheck(checkouts, options, base, head).check()


class _RangeCheck:
    def __init__(self, checkouts: Checkouts, options: VerifyOptions, base: str, head: str) -> None:
        self.checkouts, self.git, self.options = checkouts, checkouts.git, options
        self.result = RangeVerification(base, head)
        try:
            merge_base = self.git.run("merge-base", base, head).strip()
        except GitError:
            message = f"{base[:12]} and {head[:12]} have no common ancestor"
            raise SkillError(message, "in a shallow clone, fetch the whole history") from None
        self.changed_paths = self.git.list_changed_paths(merge_base, head)
        self.old_entries = read_entries(self.git, merge_base)
        self.entries = read_entries(self.git, head)
        versions = [
            *map(self.old_entries.get, self.changed_paths),
            *map(self.entries.get, self.changed_paths),
        ]
        self.attestation_entries = {None, *select_attestations(self.git, versions)}

    def check(self) -> RangeVerification:
        if POLICY_FILE in self.changed_paths:
            self.result.notes.append(f"The range changes {POLICY_FILE}.")
        for rule in self._read_rules():
            paths = [
                path
                for path in self.changed_paths
                if rule.selects(path, include_generated=True) and not self._is_attestation(path)
            ]
            if paths:
                self._check_rule(rule, paths)
        if not (self.result.attestations or self.result.reasons):
            self.result.notes.append("The range changes no file that the policy names.")
        return self.result

    def _is_attestation(self, path: str) -> bool:
        return {self.old_entries.get(path), self.entries.get(path)} <= self.attestation_entries

    def _read_rules(self) -> list[Rule]:
        """Return the base's rules, or those of the head if the range introduces the policy."""
        for commit in (self.result.base, self.result.head):
            name = f"{commit}:{POLICY_FILE}"
            if self.git.find_object(name):
                content = read_blobs(self.git, [name], MAX_POLICY_BYTES).get(name)
                if content is None:
                    raise SkillError(f"{name} is not a file of at most {MAX_POLICY_BYTES:,} bytes")
                return parse_policy(content, f"{POLICY_FILE} in {commit[:12]}")
        raise SkillError(
            f"neither end of the range has {POLICY_FILE}", "commit one at the repository's root"
        )

    def _create_verifier(self, rule: Rule) -> Verifier:
        options = replace(
            self.options, requirements=[*rule.requirements, *self.options.requirements]
        )
        skills = TrustedSkills(self.checkouts.get_shared(self.result.base), self.git.root)
        try:
            directory = skills.locate(rule.skill)
        except SkillError:
            if self.git.find_object(f"{self.result.base}:{POLICY_FILE}"):
                raise
            skills = TrustedSkills(self.checkouts.get_shared(self.result.head))
            directory = skills.locate(rule.skill)
            self.result.notes.append(f"The base has no {rule.skill}, so the range's own was used.")
        return Verifier(self.checkouts, skills, directory, options)

    def _check_rule(self, rule: Rule, paths: list[str]) -> None:
        """Each of `paths` needs a verified commit in which it is as it is at the head."""
        verifier, failures = self._create_verifier(rule), dict[str, Verification]()
        skill_name = verifier.skills.load_chart(verifier.skill_directory).name
        for path, content, commit in self._iter_candidates(skill_name):
            entries = read_entries(self.git, commit)
            covered = {each for each in paths if entries.get(each) == self.entries.get(each)}
            if not covered:
                continue
            verification = verifier.verify(content, path, commit)
            if not verification.is_verified:
                failures.setdefault(path, verification)
                continue
            self.result.attestations.append(verification)
            if not (paths := [each for each in paths if each not in covered]):
                return
        self.result.attestations += failures.values()
        self.result.reasons.append(
            f"no verified run: {format_paths(paths)} changed without a verified run of {rule.skill}"
        )
        self.result.reasons += (
            f"{path}: {reason}" for path, each in failures.items() for reason in each.reasons
        )

    def _iter_candidates(self, skill_name: str) -> Iterator[tuple[str, bytes, str]]:
        """Yield the path and content of each attestation of the skill, with a commit to try it on.

        Those are the head, and then each commit that wrote an attestation, newest first.
        """
        base, head = self.result.base, self.result.head
        paths = [p for p in self.changed_paths if p in self.entries and self._is_attestation(p)]
        if not paths:
            return
        commits = self.git.run("rev-list", "--full-history", f"{base}..{head}", "--", *paths)
        for commit in dict.fromkeys([head, *commits.split()]):
            entries = read_entries(self.git, commit)
            contents = select_attestations(self.git, [entries.get(path) for path in paths])
            for path in paths:
                content = contents.get(entries.get(path, ""))
                if content and _get_skill_name(content) in (skill_name, None):
                    yield path, content, commit


def _get_skill_name(content: bytes) -> str | None:
    """Return the skill that the attestation `content` is of, or None if it is malformed."""
    match json.loads(content):
        case {"predicate": {"runs": [{"skill": str(name)}, *_]}}:
            return name
    return None
