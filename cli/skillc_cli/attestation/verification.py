"""Decides whether an attestation shows that a commit went through a skill's workflow."""

import subprocess
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.effects.outputs import is_output
from skillrt.runs.evidence import format_paths

from ..base.terminal import format_count
from .bases import BASES, ReplayedTransition, check_requirements
from .checkouts import Checkout, Checkouts
from .policy import Requirement
from .replay import Replay
from .rerun import list_commands, rerun_last_gate, runs_skill_code
from .skills import TrustedSkills
from .statement import MalformedStatementError, get_subject_tree, parse_statement
from .trees import compare_with_commit, compute_tree_id, select_attestations

INTERVENTIONS = {"pause": "paused", "bypass": "bypassed", "upgrade": "upgraded"}


@dataclass(frozen=True)
class VerifyOptions:
    """`setup_command` is a shell line that prepares the checkout for the rerun."""

    requirements: Sequence[Requirement] = ()
    allowed_overrides: Collection[str] = ()
    should_rerun: bool = True
    setup_command: str | None = None


@dataclass
class Verification:
    """The verdict on the attestation `path` for `commit`. It is verified if `reasons` is empty.

    `notes` are facts that a reviewer should weigh. `rerun_commands` were run, and passed.
    """

    path: str
    commit: str
    skill: str
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    transitions: list[ReplayedTransition] = field(default_factory=list)
    rerun_commands: list[str] = field(default_factory=list)

    @property
    def is_verified(self) -> bool:
        return not self.reasons

    def count_steps(self) -> dict[str, int]:
        """Return the number of transitions with each basis."""
        counts = Counter(transition.basis for transition in self.transitions)
        return {basis: counts[basis] for basis in BASES}

    def as_json(self) -> JsonObject:
        return {
            "verified": self.is_verified,
            "reasons": self.reasons,
            "steps": self.count_steps(),
            "path": self.path,
            "commit": self.commit,
            "skill": self.skill,
            "notes": self.notes,
            "rerun": self.rerun_commands,
        }


@dataclass(frozen=True)
class Verifier:
    """Verifies attestations against the skill in `skill_directory`, which is one of `skills`."""

    checkouts: Checkouts
    skills: TrustedSkills
    skill_directory: str
    options: VerifyOptions

    def verify(self, content: bytes, path: str, commit: str) -> Verification:
        """Return the verdict on the attestation `content`, read from `path`, for `commit`."""
        chart = self.skills.load_chart(self.skill_directory)
        result = Verification(path, commit, chart.name)
        try:
            statement = parse_statement(content, path)
        except MalformedStatementError as error:
            result.reasons.append(error.message)
            return result
        runs = statement["predicate"]["runs"]
        replay = Replay(runs, chart, self.skills.load_child)
        result.transitions = [each for step in replay.steps for each in step.transitions]
        for run in replay.runs:
            result.reasons += self.skills.check_version(
                run, lambda: self.checkouts.get_shared(commit), result.notes
            )
        result.reasons += replay.reasons
        result.reasons += self._check_overrides(replay, runs[0])
        if replay.is_complete:
            charts = [run.chart for run in replay.runs]
            result.reasons += check_requirements(
                self.options.requirements, result.transitions, charts
            )
            result.reasons += self._check_gates(replay, get_subject_tree(statement))
        result.reasons += self._check_content(statement, replay, commit)
        result.notes += _iter_notes(replay)
        # Nothing is executed for a file that is already rejected.
        if result.is_verified:
            self._rerun(replay, runs, result)
        result.reasons, result.notes = (
            list(dict.fromkeys(each)) for each in (result.reasons, result.notes)
        )
        return result

    def _check_overrides(self, replay: Replay, run: JsonObject) -> Iterator[str]:
        keys = {*replay.overrides, *run["overrides"]}
        for key in sorted(keys.difference(self.options.allowed_overrides)):
            yield (
                f"override: the run began by changing context.{key}, which the skill fixes. "
                f"To accept that, pass --allow-override {key}"
            )

    def _check_gates(self, replay: Replay, tree: str) -> Iterator[str]:
        gates = [step.source for step in reversed(replay.steps) if step.is_gate]
        last = max(gates, key=lambda step: step["time"], default=None)
        if last is None:
            yield "no gate: every step was claimed, so nothing ties the run to any code"
        elif "code_state" not in last:
            yield "no code state: the last gate did not record the code, as outside git"
        elif last["code_state"]["tree"] != tree:
            yield "edited file: its subject is not the tree that the last gate saw"
        elif not self.options.should_rerun and any(
            step.source.get("code_state", {}).get("tree") != tree
            for step in replay.list_rerun_steps()[-1:]
        ):
            yield "changed files: the code changed after the last command gate, which was not rerun"

    def _check_content(self, statement: JsonObject, replay: Replay, commit: str) -> Iterator[str]:
        predicate, tree = statement["predicate"], get_subject_tree(statement)
        git, prefix = self.checkouts.git, self.checkouts.prefix
        if predicate["workspace"] != prefix:
            yield (
                f"another workspace: the gates ran in {predicate['workspace'] or '.'}, "
                f"not {prefix or '.'}. Name it with --workspace"
            )
        if compute_tree_id(predicate["entries"], len(tree)) != tree:
            yield "edited file: its entries do not give the tree that is its subject"
            return
        patterns = replay.list_output_patterns()
        differences = [
            each
            for each in compare_with_commit(git, predicate["entries"], commit)
            if not is_output(each.path, prefix, patterns)
        ]
        entries = [entry for each in differences for entry in (each.attested, each.committed)]
        attestations = {None, *select_attestations(git, entries)}
        changed = [
            str(each)
            for each in differences
            # The earlier content of the file's own path may never have been committed.
            if each.committed not in attestations
            or not (
                each.attested in attestations or (each.path == predicate["path"] and each.committed)
            )
        ]
        if changed:
            listed = format_paths(changed)
            yield f"changed files: the commit is not what the last gate saw: {listed}"

    def _rerun(self, replay: Replay, runs: Sequence[JsonObject], result: Verification) -> None:
        commands = list_commands(replay)
        if not (commands and self.options.should_rerun):
            cause = "--no-rerun was given" if commands else "no gate of this run has a command"
            result.notes.append(f"Nothing was rerun, because {cause}. The results are unchecked.")
            return
        # A skill's own code may use any file around its directory.
        if isinstance(self.skills.files, Checkout) and runs_skill_code(replay):
            self.skills.files.complete()
        with self.checkouts.open_private(result.commit) as checkout:
            checkout.complete()
            if self.options.setup_command:
                _run_setup(self.options.setup_command, checkout.workspace)
            result.reasons += rerun_last_gate(
                replay, runs, self.skills.load_child, checkout.workspace
            )
        result.rerun_commands = commands if result.is_verified else []


def _run_setup(line: str, workspace: str) -> None:
    process = subprocess.run(
        line, shell=True, cwd=workspace, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )
    if process.returncode:
        raise SkillError(f"the --setup command exited with {process.returncode}")


def _iter_notes(replay: Replay) -> Iterator[str]:
    for run in replay.runs:
        counts = Counter(step["kind"] for step in run.source["steps"])
        for kind, participle in INTERVENTIONS.items():
            if count := counts[kind]:
                yield f"The run of {run.chart.name} was {participle} {format_count(count, 'time')}."
    if replay.overrides:
        yield f"The run began by overriding {', '.join(replay.overrides)}."
    for each in (transition for step in replay.steps for transition in step.transitions):
        if each.claims:
            claims = ", ".join(each.claims)
            yield f"The guard of {each.signal} also read {claims}, which the sender claimed."
