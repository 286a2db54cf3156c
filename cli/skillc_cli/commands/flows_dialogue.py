"""The interactive `skillc flows` dialogue. Nothing is saved until the user confirms the diff."""

import difflib
import sys
from collections.abc import Sequence

from skillrt.base.errors import SkillError
from skillrt.matching.categories import CATEGORIES
from skillrt.matching.records import Match

from ..base.person import print_to_person
from ..flows.amendments import Accept, AddToPhase, Decision, Reject, is_valid_skill_name
from ..flows.formatting import format_scan_diagnostics, format_suggestion_count, format_warnings
from ..flows.markdown import normalize_label
from ..flows.phases import Phase
from ..flows.project import Project
from ..flows.results import FlowsChange
from ..flows.selection import prepare_amendment, save_decisions
from ..flows.suggestions import SkillCatalog
from ..flows.terms import PRIORITIES, TRIGGERS, match_keyword, parse_mentions

UPCOMING_PHASE_COUNT = 3
MAX_PREVIEW_LINES = 100
REASON = "Confirmed in the dialogue"
ANSWERS = ("yes", "no", "adjust", "skip", "done")
SKIP_ANSWERS = ("", "skip", "done", "none", "no", "n")


def _read_answer(prompt: str) -> str:
    print_to_person(prompt, end="")
    if not (line := sys.stdin.readline()):
        print_to_person("")
        raise SkillError("the input ended before the last question, so nothing was saved")
    return line.strip()


def _ask_choice(prompt: str, options: Sequence[str], default: str | None = None) -> str:
    """Ask until the answer is an unambiguous prefix of one of `options`, and return it."""
    while True:
        answer = normalize_label(_read_answer(prompt))
        if default and not answer:
            return default
        candidates = [each for each in options if normalize_label(each).startswith(answer)]
        if len(candidates) == 1:
            return candidates[0]
        print_to_person(f"  Answer one of: {', '.join(options)}.")


def _ask_yes_no(question: str) -> bool:
    return _ask_choice(f"{question} [y/n] ", ("yes", "no")) == "yes"


def _ask_setting(label: str, options: Sequence[str], default: str) -> str:
    return _ask_choice(f"  {label} ({', '.join(options)}) [{default}]: ", options, default)


class Dialogue:
    def __init__(self, directory: str, skills: Sequence[str] = ()) -> None:
        self.project = Project(directory, skills)
        self.catalog = SkillCatalog(self.project)
        self.catalog.flows.require_valid()
        self.decisions: list[Decision] = []

    def run(self) -> FlowsChange:
        catalog = self.catalog
        suggestions = [
            each for each in catalog.list_suggestions() if is_valid_skill_name(each["name"])
        ]
        diagnostics = format_scan_diagnostics(self.project.discovery.diagnostics)
        for line in (*diagnostics, *format_warnings(catalog.warnings)):
            print_to_person(line)
        rejected_count = len(catalog.list_rejected())
        rejected = f" ({rejected_count} rejected earlier)" if rejected_count else ""
        summary = format_suggestion_count(len(suggestions), len(catalog.skills))
        print_to_person(f"{self.project.name}: {summary}{rejected}.")
        for progress, suggestion in enumerate(suggestions, 1):
            if not self._review_suggestion(suggestion, f"[{progress}/{len(suggestions)}]"):
                break
        self._offer_overrides()
        return self._save()

    def _review_suggestion(self, match: Match, progress: str) -> bool:
        """Ask for a decision on `match`. Return False if the user wants no more suggestions."""
        name = match["name"]
        description = " ".join(match["description"].split())[:200]
        print_to_person(f"\n{progress} {name} ({match['confidence']}): {description}".rstrip(": "))
        print_to_person(f"  Why: {match['reason']}")
        print_to_person(f"  Suggested: {match['priority']}, for {match['category']} work, always")
        answer = _ask_choice("  [y] accept  [n] reject  [a] adjust  [s] skip  [d] done > ", ANSWERS)
        if answer == "no":
            while not (reason := _read_answer("  Reason (it will not be suggested again): ")):
                print_to_person("  A rejection needs a reason.")
            self.decisions.append(Reject(name, match["reason"], reason))
        elif answer in ("yes", "adjust"):
            values = match["category"], match["priority"], "always"
            if answer == "adjust":
                values = (
                    _ask_setting("Work type", CATEGORIES, values[0]),
                    _ask_setting("Priority", PRIORITIES, values[1]),
                    _ask_setting("Trigger", TRIGGERS, values[2]),
                )
            self.decisions.append(Accept(name, *values, match["confidence"], REASON))
            if values[2] == "phase-specific":
                self.decisions += [
                    AddToPhase(name, each, values[1], REASON) for each in self._ask_phases()
                ]
        return answer != "done"

    def _ask_phases(self) -> list[Phase]:
        current = self.project.position.phase
        while True:
            answer = _read_answer(
                f"  Which phases (such as 4, 5){f' [{current}]' if current else ''}: "
            )
            parsed = [Phase.parse(each) for each in (answer or str(current or "")).split(",")]
            phases = [self.project.resolve_phase(each) for each in parsed]
            if all(each.number for each in phases):
                return phases
            print_to_person("  Give their numbers, or their names in the roadmap.")

    def _list_upcoming_phases(self) -> list[Phase]:
        current = self.project.position.phase
        phases = self.project.roadmap
        indexes = (i for i, each in enumerate(phases) if current and each.phase.is_same(current))
        upcoming = [each.phase for each in phases[next(indexes, 0) :] if not each.is_complete]
        return upcoming[:UPCOMING_PHASE_COUNT]

    def _offer_overrides(self) -> None:
        if phases := self._list_upcoming_phases():
            print_to_person(
                "\nMore skills for a phase? Name them as `pci-scan (required), a11y (optional)`."
            )
        for phase in phases:
            prompt = f"  Phase {phase.number}, {phase.name} (Enter to skip): "
            while (decisions := self._parse_overrides(_read_answer(prompt), phase)) is None:
                continue
            self.decisions += decisions

    def _parse_overrides(self, answer: str, phase: Phase) -> list[AddToPhase] | None:
        """Return the overrides in `answer`, or None if the question must be repeated."""
        if normalize_label(answer) in SKIP_ANSWERS:
            return []
        decisions = []
        for item in answer.split(","):
            *words, last = item.replace("(", " ").replace(")", " ").split() or [""]
            priority = match_keyword(last, PRIORITIES) if words else None
            mentions = parse_mentions(" ".join(words) if priority else item)
            is_one_name = len(mentions) == 1 and not mentions[0].remark
            if not (is_one_name and is_valid_skill_name(mentions[0].name)):
                priorities = ", ".join(PRIORITIES)
                print_to_person(f'  "{item.strip()}" is not a name and one of {priorities}.')
                return None
            name, skill = self.catalog.identify_skill(mentions[0].name)
            if not skill and not _ask_yes_no(f"  {name} is not installed. Add it anyway?"):
                return None
            decisions.append(AddToPhase(name, phase, priority or "required", REASON))
        return decisions

    def _save(self) -> FlowsChange:
        discovered, path = self.catalog.skills, self.project.flows_path
        # A long list of discovered skills would hide the decisions, so it is only counted.
        amendment = prepare_amendment(self.project, self.decisions, discovered)
        added_count = len(amendment.flows.document.lines) - len(amendment.before.lines)
        is_long = added_count > MAX_PREVIEW_LINES
        preview = prepare_amendment(self.project, self.decisions, []) if is_long else amendment
        if amendment.changes:
            before, after = preview.before.stripped_lines, preview.finish().stripped_lines
            diff = difflib.unified_diff(before, after, path, path, n=1, lineterm="")
            print_to_person("\n".join(["", *diff]))
            if len(amendment.changes) > len(preview.changes):
                print_to_person(f"Not shown: {amendment.changes[0][0]}.")
            if _ask_yes_no(f"\nWrite {path}?"):
                return save_decisions(self.project, self.decisions, discovered)
        return FlowsChange(path, [], [])
