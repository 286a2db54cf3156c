"""The labelled sets on which the matcher is calibrated and measured, each split in two halves."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from skillc.index.metadata import read_metadata

from .harness import SHARED_DIRECTORY

HALVES = ("tuning", "held_out")


@dataclass(frozen=True)
class LabelledSet:
    """`skills` are records whose `source` is their id. `queries` maps each of `HALVES` to pairs
    of a task and the ids of its relevant skills.
    """

    skills: list[dict[str, str]]
    queries: dict[str, list[tuple[str, set[str]]]]


def _load_cases(name: str) -> dict:
    return yaml.safe_load((Path(__file__).parent / "data" / name).read_bytes())


def _split_halves(items: list) -> dict[str, list]:
    return {"tuning": items[: len(items) // 2], "held_out": items[len(items) // 2 :]}


def _create_records(descriptions: dict[str, str]) -> list[dict[str, str]]:
    return [
        {"source": name, "name": name, "description": text} for name, text in descriptions.items()
    ]


CASES, _WORKFLOWS = _load_cases("matching.yaml"), _load_cases("workflow_tasks.yaml")
TECHNOLOGY_SET = LabelledSet(
    _create_records(CASES["skills"]),
    {half: [(text, {name}) for text, name in CASES[half]["tasks"].items()] for half in HALVES},
)
WORKFLOW_SET = LabelledSet(
    _create_records({name: skill["description"] for name, skill in _WORKFLOWS["skills"].items()}),
    {
        half: [
            (text, {name})
            for name, skill in _WORKFLOWS["skills"].items()
            for text in _split_halves(skill["tasks"])[half]
        ]
        for half in HALVES
    },
)
WORKFLOW_SET.queries["tuning"] += [
    (text, {name}) for name, texts in _WORKFLOWS["terse_tasks"].items() for text in texts
]
_DEVELOPER_CASES = _load_cases("developer_tasks.yaml")
# Two kinds of prompt that call for no skill, and prompts that call for none of a developer's skills.
CONVERSATION_PROMPTS = _split_halves(_WORKFLOWS["conversation"])
REMARK_PROMPTS = _split_halves(_DEVELOPER_CASES["remarks"])
EVERYDAY_PROMPTS = {
    half: prompts + CASES[half]["unrelated"]
    for half, prompts in _split_halves(_WORKFLOWS["everyday"]).items()
}


def load_public_sets() -> dict[str, LabelledSet]:
    """Return the sets in `../shared/matching` by name. They are not part of this repository."""
    sets = {}
    for path in sorted(SHARED_DIRECTORY.glob("matching/*/queries.jsonl")):
        skills, queries = (
            [json.loads(line) for line in file.read_bytes().splitlines()]
            for file in (path.with_name("skills.jsonl"), path)
        )
        sets[path.parent.name] = LabelledSet(
            [{**skill, "source": skill["id"]} for skill in skills],
            _split_halves([(query["text"], {*query["relevant"]}) for query in queries]),
        )
    return sets


def _read_description(text: str) -> str:
    with TemporaryDirectory() as directory:
        path = Path(directory, "SKILL.md")
        path.write_bytes(text.encode())
        return read_metadata(str(path))[0]["description"]


def _label_developer_tasks(skills: list[dict[str, str]]) -> LabelledSet:
    """Return `skills` with the developer tasks for which at least one of them is relevant."""
    queries = {half: [] for half in HALVES}
    for group in _DEVELOPER_CASES["groups"]:
        if relevant := {skill["source"] for skill in skills if skill["name"] in group["skills"]}:
            for half, texts in _split_halves(group["tasks"]).items():
                queries[half] += [(text, relevant) for text in texts]
    return LabelledSet(skills, queries)


def load_developer_sets() -> dict[str, LabelledSet]:
    """Return a set for each library in `../shared/prose`, and one for all of them together."""
    path = SHARED_DIRECTORY / "prose/skills.jsonl"
    libraries = {}
    for row in map(json.loads, path.read_bytes().splitlines() if path.exists() else ()):
        source, description = f"{row['source']}/{row['name']}", _read_description(row["text"])
        skill = {"source": source, "name": row["name"], "description": description}
        for name in ("developer", row["source"].partition("/")[0]):
            libraries.setdefault(name, []).append(skill)
    return {name: _label_developer_tasks(skills) for name, skills in libraries.items()}
