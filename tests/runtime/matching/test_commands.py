import os
import random
import shutil
import sys

import pytest

from skillc.index import create_tables
from skillc.index.encoding import encode_records
from skillrt.base.errors import SkillError
from skillrt.matching.tables import Tables
from skillrt.matching.task import match_task
from support import ROOT, needs

MODEL_HOME = os.environ.get("SKILLC_TEST_HF_HOME")
DESCRIPTIONS = {"tune": "Add indexes in PostgreSQL", "garage": "Repair a broken automobile engine"}


@pytest.fixture
def command_files(workspace):
    for name, text in DESCRIPTIONS.items():
        workspace.write(f"in/{name}.md", f"---\ndescription: {text}\n---\nbody")


def get_match_names(reply):
    return [[match["name"] for match in result["matches"]] for result in reply["results"]]


def test_tables_work_without_their_sources(workspace, command_files):
    entry = workspace.run_json("index", "in", "--out", "out")["skills"][1]
    expected = {"name": "tune", "category": "backend", "source": "tune.md"}
    assert expected.items() <= entry.items()
    shutil.rmtree(workspace.path / "in")
    workspace.write(
        "q.jsonl", '\ufeff{"id": "a", "text": "postgres"}\r\n\r\n{"text": "zzz"}\r\n'.encode()
    )
    reply = workspace.run_json("match", "--index", "out", "--queries", "q.jsonl")
    assert (get_match_names(reply), [result["id"] for result in reply["results"]]) == (
        [["tune"], []],
        ["a", 3],
    )
    assert (
        'shares "postgres"' in workspace.run("match", "--index", "out", "-", input="postgres").out
    )


def test_match_defaults_to_the_last_index_and_sees_its_edits(workspace, command_files):
    assert "No skills were found" in workspace.run("match", "postgres").out
    workspace.run_json("index", "in")
    workspace.write("in/cache.md", "---\ndescription: Cache in Redis\n---")
    assert get_match_names(workspace.run_json("match", "redis")) == [["cache"]]
    workspace.run_json("index")
    assert get_match_names(workspace.run_json("match", "redis")) == [[]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["index", "nowhere"], "no directory nowhere"),
        (["index", "in", "--out", "in/tune.md"], "--out takes a"),
        (["match"], "give a task"),
        (["match", "x", "--index", "in"], "no matching tables"),
        (["match", "x", "--top", "0"], "at least 1"),
        (["match", "--queries", "in/tune.md"], "tune.md:1"),
    ],
)
def test_bad_input_names_its_cause(workspace, command_files, arguments, cause):
    assert cause in workspace.run_json(*arguments, status=2)["error"]


@pytest.mark.parametrize("content", [b"skillc matching tables 99\n", b"somebody's notes"])
def test_newer_or_foreign_tables_are_left_untouched(workspace, command_files, content):
    path = workspace.write("out/matching.tables", content)
    workspace.run_json("index", "in", "--out", "out", status=2)
    workspace.run_json("match", "--index", "out", "x", status=2)
    assert path.read_bytes() == content


def test_tables_of_format_1_match_and_are_left_unchanged(workspace):
    content = (ROOT / "tests/fixtures/release-0.1.0/generated/matching.tables").read_bytes()
    path = workspace.write("old/matching.tables", content)
    for _ in ("encoded again", "cached"):
        reply = workspace.run_json("match", "--index", "old", "red green")
        assert get_match_names(reply) == [["red-green"]]
    assert path.read_bytes() == content


def test_corrupt_tables_give_a_result_or_a_skill_error():
    content = encode_records(
        [{"name": name, "description": description} for name, description in DESCRIPTIONS.items()]
    )
    rng, error_count = random.Random(1), 0
    # The last sections are embeddings, in which every byte is valid.
    for offset in [*range(content.rindex(b'"]') + 2), len(content) - 1]:
        with pytest.raises(SkillError):
            Tables(content[:offset])
        corrupted = content[:offset] + rng.randbytes(1) + content[offset + 1 :]
        try:
            match_task(Tables(corrupted), "repair postgres")
        except SkillError:
            error_count += 1
    assert error_count
    assert match_task(create_tables([]), "postgres") == []


def test_build_keeps_the_tables_of_all_its_packages(workspace):
    for name, text in DESCRIPTIONS.items():
        workspace.write_skill(
            f"description: {text}\ninitial_state: A\nstates: {{A: {{}}}}", name=name
        )
        workspace.run_json("build", name)
    tables = workspace.path / "generated/matching.tables"
    assert get_match_names(workspace.run_json("match", "--index", "generated", "postgres")) == [
        ["tune"]
    ]
    workspace.run_json("build", "--out", "together")
    assert tables.read_bytes() == (workspace.path / "together/matching.tables").read_bytes()
    assert str(workspace.path).encode() not in tables.read_bytes()
    workspace.run_json("build", "--check")
    shutil.rmtree(workspace.path / "generated/garage")
    workspace.run_json("build", "tune", "--check", status=1)


def test_matching_from_tables_loads_no_parser(workspace, command_files):
    workspace.run_json("index", "in", "--out", "out")
    program = (
        "import sys; from skillc_cli.dispatch import run; run(['match', '--index', 'out', 'postgres']);"
        "print({'yaml', 'typing', 'argparse', 'numpy', 'sqlite3'} & {*sys.modules})"
    )
    assert workspace.execute([sys.executable, "-c", program]).out.endswith("set()\n")


def test_missing_model_is_a_clear_error(workspace, command_files):
    reply = workspace.run_json(
        "index", "in", "--semantic", status=2, env={"SKILLC_MODEL_DIR": "none"}
    )
    assert "cannot load the model" in reply["error"] or "semantic matching needs" in reply["error"]
    assert not (workspace.path / ".skillc").exists()


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="onnxruntime has no Python 3.15 build")
@needs(MODEL_HOME, "SKILLC_TEST_HF_HOME, a directory to download the model into")
def test_semantic_tables_match_by_meaning(workspace, command_files):
    environment = {"HF_HOME": MODEL_HOME}
    tasks = '{"text": "my Toyota will not start"}\n{"text": "a sonnet on daffodils"}'
    workspace.run_json("index", "in", "--semantic", "--out", "out", env=environment)
    reply = workspace.run_json(
        "match", "--index", "out", "--queries", "-", input=tasks, env=environment
    )
    (best_match, *other_matches), unrelated_matches = (r["matches"] for r in reply["results"])
    assert (best_match["name"], unrelated_matches) == ("garage", [])
    assert {match["confidence"] for match in other_matches} <= {"LOW"}
