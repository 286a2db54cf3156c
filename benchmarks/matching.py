"""Matching

The matcher was tuned on the `tuning` half of each set in `matching_data`.
"""

import importlib.util
import json
import random
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import bm25s
import Stemmer

from skillc.index import create_tables
from skillc.index.encoding import encode_records
from skillrt.base.paths import get_cache_path
from skillrt.matching.project import Project, match_project
from skillrt.matching.tables import Tables
from skillrt.matching.task import match_task

from . import matching_data as data
from .harness import SKILLC, Row, Workspace, format_duration, measure_seconds

SKILLS = data.TECHNOLOGY_SET.skills
MIN_TOOLE_RECALL, MIN_HIGH_PRECISION, MIN_HIGH_COVERAGE = 0.8, 0.9, 0.25
TASK = "the orders query is slow on postgres, so add an index and a test for the endpoint"
BM25_QUERY_SCRIPT = """
import sys, bm25s, Stemmer
index = bm25s.BM25.load(sys.argv[1], mmap=True, load_corpus=True)
words = bm25s.tokenize(sys.argv[2], stopwords="en", stemmer=Stemmer.Stemmer("english"))
print(index.retrieve(words, k=10, show_progress=False))
"""

# Maps a task to its ten best matches, each with at least a `source` and a `confidence`.
type Ranker = Callable[[str], list[dict]]


def _tokenize_texts(texts, stopwords="en"):
    stemmer = Stemmer.Stemmer("english")
    return bm25s.tokenize(texts, stopwords=stopwords, stemmer=stemmer, show_progress=False)


def _create_bm25_index(skills: Sequence[dict], stopwords: str = "en") -> bm25s.BM25:
    names = [re.sub(r"[-_]+|(?<=[a-z])(?=[A-Z])", " ", skill["name"]) for skill in skills]
    texts = [f"{name} {skill['description']}" for name, skill in zip(names, skills, strict=True)]
    index = bm25s.BM25()
    index.index(_tokenize_texts(texts, stopwords), show_progress=False)
    return index


def _create_bm25_ranker(skills: Sequence[dict], stopwords: str) -> Ranker:
    index = _create_bm25_index(skills, stopwords)

    def rank_skills(text: str) -> list[dict]:
        tokens = _tokenize_texts([text], stopwords)
        [indexes], [scores] = index.retrieve(tokens, k=10, show_progress=False)
        return [skills[position] for position, score in zip(indexes, scores, strict=True) if score]

    return rank_skills


def _create_rankers(skills: Sequence[dict]) -> dict[str, Ranker]:
    tables = create_tables(skills)
    rankers = {
        "BM25": _create_bm25_ranker(skills, "en"),
        "BM25, long stop list": _create_bm25_ranker(skills, "en_plus"),
        "default": lambda text: match_task(tables, text, 10),
    }
    if importlib.util.find_spec("onnxruntime"):
        from skillc.index.vectors import encode_skill_vectors
        from skillrt.matching.semantic import compute_cosines

        records = [tables.get_skill(index) for index in range(tables.count)]
        vectors = encode_skill_vectors(records, skills[0]["source"])
        semantic_tables = Tables(encode_records(skills, *vectors))

        def rank_by_cosine(text: str) -> list[dict]:
            cosines = compute_cosines(semantic_tables, text)
            return [
                skills[position]
                for position in sorted(range(len(skills)), key=lambda position: -cosines[position])[
                    :10
                ]
            ]

        rankers["MiniLM"] = rank_by_cosine
        rankers["semantic"] = lambda text: match_task(semantic_tables, text, 10)
    return {name: cache(rank_skills) for name, rank_skills in rankers.items()}


def _filter_high(matches: list[dict]) -> list[dict]:
    return [match for match in matches if match.get("confidence") == "HIGH"]


def _measure_ranking(label: str, rankers: dict[str, Ranker], queries: list) -> Iterator[Row]:
    """Yield hit@1 and recall@10 for each ranker. skillc may trail its peer by one query."""
    metrics = {}
    for name, rank_skills in rankers.items():
        pairs = [([match["source"] for match in rank_skills(text)], ids) for text, ids in queries]
        hit_count = sum(bool(relevant & {*retrieved[:1]}) for retrieved, relevant in pairs)
        recall_sum = sum(
            len(relevant & {*retrieved}) / len(relevant) for retrieved, relevant in pairs
        )
        metrics[name] = hit_count, recall_sum
        operation = f"{label}, {len(pairs)} queries, hit@1 / recall@10: {name}"
        result = f"{hit_count / len(pairs):.3f} / {recall_sum / len(pairs):.3f}"
        if not (peer := {"default": "BM25", "semantic": "MiniLM"}.get(name)):
            yield Row(operation, result)
            continue
        target = f"no lower than {peer}, to within 1 query"
        is_met = hit_count >= metrics[peer][0] - 1 and recall_sum >= metrics[peer][1] - 1
        if label.startswith("toole"):
            target += f"; recall {MIN_TOOLE_RECALL}"
            is_met &= recall_sum >= MIN_TOOLE_RECALL * len(pairs)
        yield Row(operation, result, target, is_met)


def _measure_confidence(label: str, rankers: dict[str, Ranker], queries: list) -> Iterator[Row]:
    """Yield how many HIGH matches are right, and how many queries get a right one."""
    for name in filter(rankers.get, ("default", "semantic")):
        verdicts = [
            [match["source"] in relevant for match in _filter_high(rankers[name](text))]
            for text, relevant in queries
        ]
        correct_count, high_count = sum(map(sum, verdicts)), sum(map(len, verdicts))
        precision, coverage = (
            correct_count / (high_count or 1),
            sum(map(any, verdicts)) / len(queries),
        )
        operation = f"{label}, HIGH: {name}"
        result = f"{correct_count} of {high_count} right ({precision:.1%}), for {coverage:.1%} of queries"
        if label.startswith("toole"):
            target = f"{MIN_HIGH_PRECISION:.0%} right, for {MIN_HIGH_COVERAGE:.0%}"
            yield Row(
                operation,
                result,
                target,
                precision >= MIN_HIGH_PRECISION and coverage >= MIN_HIGH_COVERAGE,
            )
        else:
            yield Row(operation, result)


def _measure_false_positives(label: str, rankers: dict[str, Ranker]) -> Iterator[Row]:
    for kind, halves in (
        ("conversation", data.CONVERSATION_PROMPTS),
        ("everyday", data.EVERYDAY_PROMPTS),
        ("remark", data.REMARK_PROMPTS),
    ):
        prompts = halves["held_out"]
        results = {
            name: [*map(rankers[name], prompts)]
            for name in ("BM25", "default", "semantic")
            if name in rankers
        }
        counts = [
            f"{name} {sum(map(bool, match_lists))} / {sum(bool(_filter_high(matches)) for matches in match_lists)}"
            for name, match_lists in results.items()
        ]
        yield Row(f"{label}, {len(prompts)} {kind} prompts, any match / HIGH", ", ".join(counts))


def _measure_projects() -> Row:
    tables, cases = create_tables(SKILLS), data.CASES["held_out"]["projects"]
    correct_count = high_count = found_count = 0
    for case in cases:
        matches = match_project(tables, Project(*(case.get(part, ()) for part in Project._fields)))
        names = {match["name"] for match in _filter_high(matches)}
        correct_count += len(names & {*case["high"], *case.get("fair", ())})
        found_count += len(names & {*case["high"]})
        high_count += len(names)
    expected_count = sum(len(case["high"]) for case in cases)
    result = f"{correct_count} of {high_count} right; {found_count} of {expected_count} found"
    return Row(f"HIGH for {len(cases)} model-labelled projects", result)


def _write_skill_library(workspace: Workspace, count: int) -> list[dict]:
    """Write and return `count` skills. Each description joins three from `SKILLS` and one unique word."""
    rng, skills = random.Random(count), []
    for number in range(count):
        parts = rng.sample(SKILLS, 3)
        name = f"{parts[0]['name']}-{number}"
        text = " ".join(part["description"] for part in parts) + f" For team{number}x."
        workspace.write(
            f"s{count}/{name}/SKILL.md", f"---\nname: {name}\ndescription: {text}\n---\n"
        )
        skills.append({"name": name, "description": text})
    return skills


def _time_prompt_hook(workspace: Workspace, count: int) -> Row:
    """Time a prompt that gets a suggestion, each time in a conversation that has had none."""
    workspace.write(
        f"s{count}/tides/SKILL.md", "---\ndescription: Predict tides for a harbour\n---"
    )
    workspace.run([SKILLC, "index", f"s{count}"])
    prompt = "predict tomorrow's tides for the harbour, so that we know when the boat can leave"
    fields = {"hook_event_name": "UserPromptSubmit", "session_id": "bench", "prompt": prompt}
    event, command = (
        json.dumps({**fields, "cwd": str(workspace.directory)}),
        [SKILLC, "hook", "claude"],
    )

    def clear_suggestion_cache() -> None:
        shutil.rmtree(get_cache_path("suggested"), ignore_errors=True)

    clear_suggestion_cache()
    if "tides" not in workspace.run(command, event):
        raise RuntimeError(f"the prompt hook suggested nothing among {count} skills")
    timing = workspace.time_process(command, 21, event, setup=clear_suggestion_cache)
    return Row(
        f"`hook`: a prompt that gets a suggestion, among {count:,} skills",
        str(timing),
        "2x floor",
        timing.floor_ratio <= 2,
    )


def _time_matching(workspace: Workspace) -> Iterator[Row]:
    _write_skill_library(workspace, 10)
    yield Row(
        "`index` of 10 unchanged skills", str(workspace.time_process([SKILLC, "index", "s10"], 3))
    )
    yield Row(
        "`match` on them, after a scan", str(workspace.time_process([SKILLC, "match", TASK], 3))
    )
    first_index_seconds = {}
    for count in (1000, 10_000):
        skills = _write_skill_library(workspace, count)
        index = [SKILLC, "index", f"s{count}", "--out", f"t{count}"]
        first_index_seconds[count] = measure_seconds(lambda index=index: workspace.run(index))
    growth_ratio = first_index_seconds[10_000] / first_index_seconds[1000]
    result = f"{format_duration(first_index_seconds[10_000])}, {growth_ratio:.1f}x that of 1,000"
    yield Row("first `index` of 10,000 skills", result, "12x at most", growth_ratio <= 12)
    yield Row("`index` of 10,000 unchanged skills", str(workspace.time_process(index, 3)))
    _create_bm25_index(skills).save(
        workspace.directory / "peer", corpus=skills, show_progress=False
    )
    peer = workspace.time_process([sys.executable, "-c", BM25_QUERY_SCRIPT, "peer", TASK], 5)
    skillc_timing = workspace.time_process([SKILLC, "match", "--index", "t10000", TASK])
    yield Row("bm25s on a saved index of 10,000 skills", str(peer))
    speedup = peer.seconds / skillc_timing.seconds
    target = "2x bm25s, and 3x floor at most"
    is_met = speedup >= 2 and skillc_timing.floor_ratio <= 3
    yield Row(
        "`match` on 10,000 skills",
        f"{skillc_timing}, {speedup:.1f}x as fast as bm25s",
        target,
        is_met,
    )
    for count in (10, 1000, 10_000):
        yield _time_prompt_hook(workspace, count)


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    yield from _time_matching(workspace)
    yield from measure_quality()


def measure_quality() -> Iterator[Row]:
    yield _measure_projects()
    public_sets = data.load_public_sets()
    project_sets = {"technologies": data.TECHNOLOGY_SET, "workflows": data.WORKFLOW_SET}
    for name, labelled in (project_sets | data.load_developer_sets() | public_sets).items():
        rankers = _create_rankers(labelled.skills)
        subsets = {"held out": labelled.queries["held_out"]}
        if name in public_sets:
            subsets["whole"] = labelled.queries["tuning"] + labelled.queries["held_out"]
        for subset, queries in subsets.items():
            yield from _measure_ranking(f"{name}, {subset}", rankers, queries)
            yield from _measure_confidence(f"{name}, {subset}", rankers, queries)
        if name == "technologies":
            long_tasks = [
                (text, {skill}) for skill, text in data.CASES["tuning"]["long_tasks"].items()
            ]
            yield from _measure_ranking(f"{name}, long tasks, tuned on", rankers, long_tasks)
        if name != "toole":  # ToolE has tools for everyday tasks.
            yield from _measure_false_positives(name, rankers)
