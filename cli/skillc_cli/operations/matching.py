"""Indexing skills, and matching tasks against the index."""

import json
import os
from collections.abc import Sequence

from skillc.index import discover
from skillc.index.suggestions import write_suggestion_tables
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.base.paths import create_state_directory, write_atomically
from skillrt.matching.tables import FORMAT, TABLES_FILE, Tables, open_tables
from skillrt.matching.task import match_task

from .skill_paths import get_index_settings_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from skillc.index.discovery import Discovery, IndexedSkill
    from skillrt.matching.records import Match

SETTINGS_FORMAT = 1
LISTED_FIELDS = ("name", "description", "category", "source", "kind", "path")

# A query's id and its text.
type Query = tuple[object, str]


class IndexResult:
    """What `index_skills` found. `tables_path` is the file that it wrote, if it was asked to."""

    __slots__ = ("diagnostics", "files_read", "skills", "tables_path")

    def __init__(self, discovery: Discovery, tables_path: str | None = None) -> None:
        self.skills = discovery.skills
        self.diagnostics = discovery.diagnostics
        self.files_read = discovery.files_read
        self.tables_path = tables_path

    def as_json(self) -> JsonObject:
        skills = [{key: dict(skill)[key] for key in LISTED_FIELDS} for skill in self.skills]
        result = {"skills": skills, "diagnostics": self.diagnostics, "files_read": self.files_read}
        return {**result, "tables": self.tables_path} if self.tables_path else result


class MatchResult:
    """The id of each of `queries`, with its `top` best matches among the skills of `tables`."""

    __slots__ = ("matches", "skill_count")

    def __init__(self, tables: Tables, queries: Sequence[Query], top: int) -> None:
        self.matches: list[tuple[object, list[Match]]] = [
            (query_id, match_task(tables, text, top)) for query_id, text in queries
        ]
        self.skill_count = tables.count

    def as_json(self) -> JsonObject:
        results = [{"id": query_id, "matches": matches} for query_id, matches in self.matches]
        return {"results": results, "skills": self.skill_count}


def _read_settings(workspace: str) -> tuple[list[str], bool]:
    """Return the directories and the `semantic` switch that `index_skills` saved."""
    path = get_index_settings_path(workspace)
    try:
        with open(path, "rb") as file:
            settings = json.load(file)
        if settings["format"] > SETTINGS_FORMAT:
            raise SkillError(f"{path} was written by a newer skillc", "upgrade skillc")
        directories = [os.path.join(workspace, directory) for directory in settings["folders"]]
        return directories, bool(settings["semantic"])
    except FileNotFoundError:
        return [], False
    except ValueError, KeyError, TypeError:
        raise SkillError(f"{path} is damaged", "remove it, and run `skillc index` again") from None


def index_skills(
    workspace: str, directories: Sequence[str], output_directory: str | None, semantic: bool
) -> IndexResult:
    """Index the skills in `directories`, and write the tables to `output_directory`.

    If that is None, cache the tables, and save `directories` and `semantic` for `workspace`.
    """
    from skillc.index.encoding import check_replaceable

    discovery = discover(workspace, directories)
    if output_directory is not None:
        if os.path.isfile(output_directory):
            raise SkillError(f"{output_directory} is a file, and --out takes a directory")
        path = os.path.join(output_directory, TABLES_FILE)
        check_replaceable(path)
        write_atomically(path, discovery.encode(semantic))
        return IndexResult(discovery, path)
    has_settings = any(_read_settings(workspace))
    discovery.encode(semantic)
    write_suggestion_tables(workspace, discovery)
    if directories or semantic or has_settings:
        create_state_directory(workspace)
        paths = [os.path.relpath(directory, workspace) for directory in directories]
        settings = {"format": SETTINGS_FORMAT, "folders": paths, "semantic": semantic}
        write_atomically(get_index_settings_path(workspace), json.dumps(settings).encode())
    return IndexResult(discovery)


def load_workspace_tables(workspace: str) -> Tables:
    """Return current tables for the directories saved for `workspace`, or the default ones."""
    directories, semantic = _read_settings(workspace)
    for directory in directories:
        if not os.path.exists(directory):
            raise SkillError(
                f"the indexed directory {directory} is gone", "run `skillc index` again"
            )
    discovery = discover(workspace, directories)
    write_suggestion_tables(workspace, discovery)
    return discovery.tables(semantic)


def load_stored_tables(location: str) -> Tables:
    """Return the tables that `index --out` or `build` wrote at `location`, in any format."""
    tables = open_tables(location)
    if tables.format == FORMAT:
        return tables
    from skillc.index.encoding import upgrade_tables

    return upgrade_tables(tables)


def _discover_indexed(workspace: str) -> Discovery:
    """Scan the directories saved for `workspace` that still exist, or else the default ones."""
    return discover(workspace, list(filter(os.path.exists, _read_settings(workspace)[0])))


def list_indexed_skills(workspace: str) -> list[IndexedSkill]:
    return _discover_indexed(workspace).skills


def refresh_suggestions(workspace: str) -> None:
    """Bring the prompt hook's tables for `workspace` up to date, if its settings can be read."""
    try:
        write_suggestion_tables(workspace, _discover_indexed(workspace))
    except SkillError, OSError:
        pass  # `index` and `match` report the cause.


def parse_queries(content: bytes, file_name: str) -> list[Query]:
    """Parse the JSON lines of `content`. A query's default id is its line number."""
    queries = []
    help = 'write one object a line, such as {"id": "q1", "text": "review my migration"}'
    for line_number, line in enumerate(content.splitlines(), 1):
        position = f"{file_name}:{line_number}"
        try:
            if not (text := line.decode("utf-8-sig").strip()):
                continue
            query = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise SkillError(f"{position}: this is not UTF-8 JSON: {error}", help) from None
        if not isinstance(query, dict) or not isinstance(query.get("text"), str):
            raise SkillError(f'{position}: this query has no "text"', help)
        queries.append((query.get("id", line_number), query["text"]))
    return queries
