import sys

from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Option, Reply, parse_count
from ..base.options import WORKSPACE
from ..operations.locate import locate_workspace
from ..operations.matching import (
    MatchResult,
    Query,
    load_stored_tables,
    load_workspace_tables,
    parse_queries,
)
from ..text.matching import format_match_result


def _read_queries(text: str, path: str | None) -> list[Query]:
    if bool(text.strip()) == (path is not None):
        raise SkillError("give a task, or --queries FILE", "skillc match 'review this migration'")
    if path is None:
        return [
            (1, sys.stdin.buffer.read().decode("utf-8-sig", "replace") if text == "-" else text)
        ]
    if path == "-":
        return parse_queries(sys.stdin.buffer.read(), "<stdin>")
    with open(path, "rb") as file:
        return parse_queries(file.read(), path)


def run(arguments: Arguments) -> Reply:
    if not arguments.top:
        raise SkillError("--top must be at least 1")
    queries = _read_queries(" ".join(arguments.text), arguments.queries)
    if arguments.index is None:
        tables = load_workspace_tables(locate_workspace(arguments.workspace))
    else:
        tables = load_stored_tables(arguments.index)
    result = MatchResult(tables, queries, arguments.top)
    return Reply(result, lambda: "\n".join(format_match_result(result, bool(arguments.queries))))


COMMAND = Command(
    "Rank skills for a task.",
    "skillc match 'add an index to the orders table'\n"
    "skillc match --index generated --queries tasks.jsonl --top 3",
    run,
    [Argument("text", "the task, or - to read it from standard input", "*")],
    [
        Option("--index", "a directory from `index --out` or `build` (default: scan now)", "DIR"),
        Option("--queries", 'many tasks, one {"id", "text"} object a line', "FILE"),
        Option(
            "--top",
            "the most matches for a task (default: 10)",
            "N",
            default=10,
            convert=parse_count,
        ),
        WORKSPACE,
    ],
)
