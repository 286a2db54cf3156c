"""Fits the matcher's two confidence models on the tuning halves, and writes `calibration.py`.

Run `python -m benchmarks.matching_calibration` after any change to scores or features. It needs
`../shared/matching` and `../shared/prose`, and prints cross-validated figures for choosing the
thresholds in `task.py`.
"""

import random
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import groupby
from pathlib import Path

import numpy

from skillc.index.encoding import analyze_skill, encode_tables
from skillrt.matching import calibration, task
from skillrt.matching.ranking import get_specificity
from skillrt.matching.tables import Tables
from skillrt.matching.words import extract_terms

from . import matching_data as data

SMALL_LIBRARY_SIZES = (3, 4, 6, 9, 14, 20)
MIXED_LIBRARY_SIZES = (3, 8, 20, 50, 150)
FOLD_COUNT, CANDIDATE_COUNT, NEWTON_STEPS = 5, 3, 25
L2_PENALTY, RUNNER_UP_WEIGHT = 0.1, 0.3
# The weight of a sample of each kind. ToolE has many more queries, so each of them weighs less.
WEIGHTS = {
    "whole": 5,
    "small": 1.5,
    "mixed": 1.5,
    "keyword": 1,
    "absent": 0.3,
    "uncovered": 2,
    "foreign": 0.3,
    "unrelated": 3,
    "remark": 1.5,
    "excerpt": 1,
}
TOOLE_WEIGHTS = WEIGHTS | {"whole": 8, "small": 0.5}
TEMPLATE = '''"""The coefficients of two logistic models. `python -m benchmarks.matching_calibration` writes them.

ANSWERABILITY estimates, from the best candidate's features, whether the library covers the task.
RELEVANCE estimates whether a candidate is a right skill for the task.
"""

'''


@dataclass(frozen=True)
class Sample:
    """The best candidates for the task `text` in one library of the set `set_name`."""

    set_name: str
    kind: str
    text: str
    relevant: set[str]
    candidates: list[task.Candidate]

    @property
    def weight(self) -> float:
        return (TOOLE_WEIGHTS if self.set_name == "toole" else WEIGHTS)[self.kind]


def _get_word_specificity(word: str) -> float:
    return max(map(get_specificity, extract_terms(word)), default=0)


def _iter_samples(name: str, sets: dict[str, data.LabelledSet]) -> Iterator[Sample]:
    """Yield the tuning tasks of `sets[name]` against its whole library and random small ones."""
    rng, is_toole = random.Random(name), name == "toole"
    analyzed = {skill["source"]: analyze_skill(skill["name"], skill) for skill in sets[name].skills}

    is_model_labelled = sets[name] in (data.TECHNOLOGY_SET, data.WORKFLOW_SET)
    own_ids = list(analyzed)
    # Published skills have longer descriptions, so they are the distractors of mixed libraries.
    published = rng.sample(sets["skillsbench"].skills, 600) if is_model_labelled else []
    analyzed |= {skill["source"]: analyze_skill(skill["name"], skill) for skill in published}

    def create_mixed_library(included=()):
        distractors = rng.sample(published, rng.choice(MIXED_LIBRARY_SIZES))
        return create_library([*(skill["source"] for skill in distractors), *included])

    def create_library(ids):
        return Tables(encode_tables(*zip(*(analyzed[each] for each in ids), strict=True)))

    def create_small_library(included=(), excluded=()):
        other_ids = [each for each in own_ids if each not in excluded]
        size = min(rng.choice(SMALL_LIBRARY_SIZES) - len(included), len(other_ids))
        return create_library([*rng.sample(other_ids, size), *included])

    full_library = create_library(own_ids)
    small_library_count = 3 if is_model_labelled or name == "skillsbench" else 1
    cases = []
    for text, relevant in sets[name].queries["tuning"]:
        cases.append(("whole", full_library, text, relevant))
        for _ in range(small_library_count):
            included = [rng.choice(sorted(relevant))]
            cases.append(("small", create_small_library(included, relevant), text, relevant))
            if is_toole:  # Its tasks are all long, so two of their words serve as a short one.
                excerpt = " ".join(nlargest(2, text.split(), _get_word_specificity))
                cases.append(
                    ("excerpt", create_small_library(included, relevant), excerpt, relevant)
                )
            cases.append(("absent", create_small_library((), relevant), text, set()))
    if own_ids[0] in {skill["source"] for skill in sets["developer"].skills}:
        # One of the published libraries has no skill for some of the tasks that they cover together.
        covered = dict(sets[name].queries["tuning"])
        uncovered = [text for text, _ in sets["developer"].queries["tuning"] if text not in covered]
        cases += [("uncovered", full_library, text, set()) for text in uncovered]
    # ToolE has tools for everyday tasks. Its own tasks are long and seldom about software.
    negatives = [("unrelated", text) for text in data.CONVERSATION_PROMPTS["tuning"]]
    if not is_toole:
        negatives += [("unrelated", text) for text in data.EVERYDAY_PROMPTS["tuning"]]
        negatives += [("remark", text) for text in data.REMARK_PROMPTS["tuning"]]
    if is_model_labelled:
        for _ in range(3):
            cases += [
                ("mixed", create_mixed_library(relevant), text, relevant)
                for text, relevant in sets[name].queries["tuning"]
            ]
        for _ in range(2):
            cases += [(kind, create_mixed_library(), text, set()) for kind, text in negatives]
        foreign_queries = rng.sample(sets["toole"].queries["tuning"], 100)
        negatives += [("foreign", text) for text, _ in foreign_queries]
        # People also search by a skill's name, or by its first word.
        for skill in own_ids:
            for text in dict.fromkeys([skill, skill.partition("-")[0]]):
                relevant = {other for other in own_ids if other.startswith(text)}
                for tables in (full_library, create_small_library([skill], [skill])):
                    cases.append(("keyword", tables, text, relevant))
    for kind, text in negatives:
        # A quarter of the small libraries have the skill that is closest to the prompt.
        candidates = task.rank_candidates(full_library, text, 1) if rng.random() < 0.25 else []
        closest = [each.skill["source"] for each in candidates]
        libraries = full_library, create_small_library(closest, closest)
        cases += [(kind, tables, text, set()) for tables in libraries]
    for kind, tables, text, relevant in cases:
        if candidates := task.rank_candidates(tables, text, CANDIDATE_COUNT):
            yield Sample(name, kind, text, relevant, candidates)


def _fit_model(rows: list[tuple[task.Candidate, bool, float]]) -> dict[str, float]:
    """Fit a logistic regression to candidates, labels and weights, by Newton's method."""
    features = numpy.array([[*candidate.features.values()] for candidate, _, _ in rows], float)
    labels, weights = numpy.array([row[1:] for row in rows], float).T
    coefficients = numpy.zeros(features.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = 1 / (1 + numpy.exp(-features @ coefficients))
        gradient = features.T @ (weights * (predicted - labels)) + L2_PENALTY * coefficients
        hessian = features.T * (weights * predicted * (1 - predicted)) @ features
        coefficients -= numpy.linalg.solve(hessian + L2_PENALTY * numpy.eye(len(hessian)), gradient)
    return dict(zip(rows[0][0].features, coefficients.round(3).tolist(), strict=True))


def _fit_models(samples: list[Sample]) -> dict[str, dict[str, float]]:
    # A library that lacks the right skill often has a near one, which may well be listed. So may
    # the skill that a remark names.
    answerability_rows = [
        (sample.candidates[0], bool(sample.relevant), sample.weight)
        for sample in samples
        if sample.kind not in ("absent", "uncovered", "remark")
    ]
    relevance_rows = [
        (
            each,
            each.skill["source"] in sample.relevant,
            sample.weight * (RUNNER_UP_WEIGHT if rank else 1),
        )
        for sample in samples
        if sample.kind != "excerpt"
        for rank, each in enumerate(sample.candidates)
    ]
    return {
        "ANSWERABILITY": _fit_model(answerability_rows),
        "RELEVANCE": _fit_model(relevance_rows),
    }


def _print_cross_validation(samples: list[Sample]) -> None:
    def get_fold(sample):
        return zlib.crc32(sample.text.encode()) % FOLD_COUNT

    def get_group(sample):
        return sample.set_name, sample.kind

    folds = [
        _fit_models([sample for sample in samples if get_fold(sample) != fold])
        for fold in range(FOLD_COUNT)
    ]
    print(f"{'set':12} {'kind':10} tasks  listed  HIGH  right")
    for (name, kind), group in groupby(sorted(samples, key=get_group), get_group):
        outcomes = []
        for sample in group:
            best, models = sample.candidates[0], folds[get_fold(sample)]
            is_listed = best.estimate_probability(models["ANSWERABILITY"]) >= task.MIN_ANSWERABILITY
            is_high = is_listed and best.estimate_probability(models["RELEVANCE"]) >= task.MIN_HIGH
            outcomes.append(
                (is_listed, is_high, is_high and best.skill["source"] in sample.relevant)
            )
        listed, high, right = numpy.mean(outcomes, axis=0)
        print(
            f"{name:12} {kind:10} {len(outcomes):5}  {listed:6.2f}  {high:4.2f}  {right / (high or 1):5.2f}"
        )


def main() -> None:
    sets = data.load_public_sets() | data.load_developer_sets()
    if not {"toole", "developer"} <= sets.keys():
        sys.exit("calibration needs the sets in ../shared/matching and ../shared/prose")
    sets |= {"technologies": data.TECHNOLOGY_SET, "workflows": data.WORKFLOW_SET}
    samples = [sample for name in sets for sample in _iter_samples(name, sets)]
    _print_cross_validation(samples)
    assignments = [
        f"{name} = {{\n"
        + "".join(f'    "{key}": {value},\n' for key, value in model.items())
        + "}\n"
        for name, model in _fit_models(samples).items()
    ]
    Path(calibration.__file__).write_text(TEMPLATE + "".join(assignments), newline="\n")


if __name__ == "__main__":
    main()
