"""Finding skill calls in harnesses' transcripts and in logs. A name in prose is never a call."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from skillc.index.directories import resolve_user_path
from skillrt.base.paths import is_inside

from .journal import parse_command_name

MAX_LINE_BYTES = 32 * 2**20
# Nearly all lines of a transcript have none of these, and need no parsing.
LINE_MARKERS = (b"kill", b"SlashCommand", b"command-name", b'error":true', b'error": true')
TOOLS = ("Skill", "SlashCommand", "activate_skill", "use_skill")
ARGUMENTS = ("skill", "command", "name", "skill_name")
TYPED = re.compile(r"<command-name>([^<>]++)</command-name>")
LOADED = re.compile(
    r"<skill>\s*+<name>([^<>]++)</name>|Base directory for this skill: [^\n]*[/\\]([^/\\\s]++)"
)
TIMESTAMP = re.compile(r"\[?(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*+(?:Z|[+-]\d\d:?\d\d)?)\]?\s*+")
LOGGED = re.compile(
    r"""(?:\[[\w .-]{1,40}\]\s*+|(?:INFO|DEBUG):?\s++){0,3}(?:[⏺●]\s*+)?(?:
      (?i:(?:launching|loading|loaded|activated|invoking|invoked|using)\ skill):\s*+/?([\w:.-]++)
    | Skill\(["']?/?([\w:.-]++)
    | (?:<command-message>[^<>]*+</command-message>\s*+)?<command-name>/?([\w:.-]++)<
    | (?:\$\s++)?skillc\ (?:invoke|emit)\ (?:\S*/)?([\w.-]++)
    | [>❯]\s++/([\w:.-]++)(?!\S)
    # Words after a bare name may as well be a sentence about it.
    | /([\w:.-]++)(?:\s++(?:--?\w\S*+|\S*?(?:\d|\w[/.]\w)\S*+))*+$
    )""",
    re.VERBOSE,
)
# What follows a name in a sentence about it, or in a report of its failure.
PROSE_SUFFIX = re.compile(
    r"""(?i)["')\s:(⎿→=>–—-]*+(?:(?:was|were|is|has|had|did|does|should|would|could|must|will)(?:n.t)?"""
    r"|can.t|cannot|won.t|not|never|skipped|failed|denied|unused|missing|error(?=:))(?![\w./-]\w|\w)"
)
FAILURE = re.compile(
    r"(?i)(?:\[[\w .-]{1,40}\]\s*+(?=\S)){0,3}?\W*+(?:<?tool_use_error|error|failed|interrupted"
    r"|denied|refused|permission denied|not found|no such|unknown (?:skill|(?:slash )?command)"
    r"|skill \S++ (?:not found|failed|is disabled|cannot))\b"
)


class SkillCall(NamedTuple):
    """A skill call at `line`. `time` and `directory` are None if the line does not have them."""

    name: str
    mechanism: str
    line: int
    time: float | None
    directory: str | None = None


def find_transcripts(root: str) -> Iterator[tuple[str, bool]]:
    """Yield each transcript that may concern the project `root`, and whether its path proves it."""
    claude = resolve_user_path("claude", ".claude")
    # Claude Code shortens a long directory's name, and adds a hash.
    slug = re.sub(r"[^A-Za-z0-9]", "-", root)
    for directory in _find_files(claude, f"projects/{slug[:200]}*"):
        is_own = os.path.basename(directory) == slug
        yield from ((path, is_own) for path in _find_files(directory, "**/*.jsonl"))
    gemini = resolve_user_path("gemini", ".gemini")
    directories = [os.path.join(gemini, "tmp", hashlib.sha256(os.fsencode(root)).hexdigest())]
    for marker in _find_files(gemini, "tmp/*/.project_root"):
        with open(marker, "rb") as file:
            project_root = os.fsdecode(file.read().strip())
            if is_project_path(project_root, root):
                directories.append(os.path.dirname(marker))
    for directory in directories:
        yield from ((path, True) for path in _find_files(directory, "chats/**/*.json*"))
    codex = resolve_user_path("codex", ".codex")
    yield from ((path, False) for path in _find_files(codex, "sessions/**/rollout-*.jsonl"))


def _find_files(directory: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(directory), pattern), recursive=True))


def is_project_path(path: str, root: str) -> bool:
    """Return whether `path`, which is text from a transcript, is an absolute path inside `root`."""
    return os.path.isabs(path) and path.isprintable() and is_inside(path, root)


def parse_time(value: object) -> float | None:
    try:
        return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else None
    except ValueError, OverflowError, OSError:
        return None


def read_calls(path: str, as_log: bool = False) -> list[SkillCall]:
    """Return the successful skill calls in `path`. With `as_log`, plain text lines count too."""
    parser = _TranscriptParser()
    with open(path, "rb") as file:
        if file.readline(8).strip() in (b"{", b"["):  # one JSON value, over many lines
            file.seek(0)
            if (document := _parse_json(file.read(MAX_LINE_BYTES))) is not None:
                parser.read_value(document, 1)
                return parser.list_calls()
        file.seek(0)
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            line = line.removeprefix(b"\xef\xbb\xbf").lstrip()
            if line.startswith(b"{"):
                if number == 1 or any(marker in line for marker in LINE_MARKERS):
                    parser.read_value(_parse_json(line), number)
            elif as_log:
                parser.read_text_line(line[:2000].decode(errors="replace").strip(), number)
    return parser.list_calls()


def _parse_json(content: bytes) -> Any:
    try:
        return json.loads(content.decode(errors="replace"))
    except ValueError, RecursionError:
        return None  # such as the last line of a transcript that is being written


def _list_objects(value: Any) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


class _TranscriptParser:
    """Collects skill calls. The formats are unofficial, so any field may be missing or invalid."""

    def __init__(self) -> None:
        self._calls: dict[object, SkillCall] = {}
        self.failed_ids: set[str] = set()
        self.directory: str | None = None
        self.time: float | None = None
        self.last_logged_key: str | None = None

    def list_calls(self) -> list[SkillCall]:
        return [call for key, call in self._calls.items() if key not in self.failed_ids]

    def _add_call(self, name: object, mechanism: str, line: int, call_id: object = None) -> None:
        if isinstance(name, str) and parse_command_name(name):
            call = SkillCall(parse_command_name(name), mechanism, line, self.time, self.directory)
            self._calls[call_id if isinstance(call_id, str) else object()] = call

    def read_text_line(self, text: str, line: int) -> None:
        if timestamp := TIMESTAMP.match(text):
            self.time, text = parse_time(timestamp[1]), text[timestamp.end() :]
        if not text:
            return
        if self.last_logged_key and FAILURE.match(text):
            self._calls.pop(self.last_logged_key, None)
        self.last_logged_key = None
        if match := LOGGED.match(text):
            group = match.lastindex or 0  # Each alternative has one group, for the name.
            if not PROSE_SUFFIX.match(text, match.end(group)):
                self.last_logged_key = f"line {line}"
                self._add_call(match[group].rstrip(".:"), "logged", line, self.last_logged_key)

    def read_value(self, value: Any, line: int) -> None:
        for outer in _list_objects(value):
            for entry in [outer, *_list_objects(outer.get("messages"))]:
                self.time = parse_time(entry.get("timestamp"))
                nested = _list_objects(entry.get("message")) or _list_objects(entry.get("payload"))
                message = nested[0] if nested else entry
                directory = entry.get("cwd") or message.get("cwd")
                self.directory = directory if isinstance(directory, str) else self.directory
                self._read_message(
                    message, "user" in (entry.get("type"), message.get("role")), line
                )

    def _read_message(self, message: dict[str, Any], is_user: bool, line: int) -> None:
        content = message.get("content")
        blocks = [{"text": content}] if isinstance(content, str) else _list_objects(content)
        calls = [block for block in [message, *blocks] if block.get("type") == "tool_use"]
        for call in [*calls, *_list_objects(message.get("toolCalls"))]:
            tool, arguments = call.get("name"), _list_objects(call.get("input") or call.get("args"))
            if tool in TOOLS and arguments and call.get("status", "success") == "success":
                name = next((arguments[0][key] for key in ARGUMENTS if key in arguments[0]), None)
                self._add_call(name, f"{tool} tool", line, call.get("id"))
        for block in blocks:
            if block.get("is_error") is True:
                self.failed_ids.add(str(block.get("tool_use_id")))
            text = block.get("text")
            if not is_user or not isinstance(text, str):
                continue
            if text.lstrip().startswith("<command-") and (typed := TYPED.search(text)):
                self._add_call(typed[1], "typed", line)
            elif loaded := LOADED.match(text[:2000]):
                # Claude Code repeats, in this form, a call that was just counted.
                name = loaded[1] or loaded[2]
                last = next(reversed(self._calls.values()), None)
                if loaded[1] or not last or last.name.rpartition(":")[2] != name:
                    self._add_call(name, "loaded", line)
