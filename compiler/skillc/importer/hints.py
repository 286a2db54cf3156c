"""Finds wording in a step's text that hints at a rule which a manifest could enforce."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_PERSON = r"(?:the |an? |your )?(?:user|human|person|partner|reviewer|maintainer|owner|them)(?:'s)?"
_CONSENT = r"(?:approval|confirmation|sign-?off|consent|go-ahead|permission)"
_COUNT = r"(?P<value>[1-9]\d?|two|three|four|five|six|ten)"
_ATTEMPTS = r"(?:attempts|retries|tries|iterations|rounds|cycles|times)"
_SKILL_NAME = r"(?P<value>[a-z][a-z0-9]*(?:[-:][a-z0-9]+)*)"
_ADJECTIVE = r"(?:same|right|new|other|next|current|(?:\w+(?:ate|ant|ing|ed|ble|ic|ect)))"
# The start of a sentence, a list item or a clause, where an imperative stands.
_CLAUSE = r"(?:^[\W\d]*|[.:;,—] \W*|\b(?:then|and|must|always) )"
_TEST_COMMAND = (
    r"(?P<value>(?:(?:npm|pnpm|yarn|bun)(?: run)? test|(?:(?:uv|poetry) run |python3? -m )?pytest"
    r"|(?:cargo|go|dotnet|swift|mix|make|mvn|gradle|\./gradlew|\./mvnw|deno|flutter) test"
    r"|(?:npx )?(?:jest|vitest)|npx playwright test|(?:bundle exec )?rspec|tox|ctest)"
    r"(?![\w.-])(?:[^`#/<\n]|(?<! )/)*)"
)
_NEGATION = re.compile(r"(?:\bnot|n't|\bnever|\bno|\bwithout|\bavoid|\bskip)\b[^.,;:—]*$")
_QUOTED_TEST_COMMAND = re.compile(f"`{_TEST_COMMAND}`")
_TEST_COMMAND_LINE = re.compile(rf"\s*(?:\$ )?{_TEST_COMMAND}")
_NUMBER_WORDS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "ten": 10}
_SHELL_LANGUAGES = ("", "sh", "bash", "shell", "zsh", "console")

# Each kind has substrings, one of which a line must contain, and a pattern. Both are lower-case.
_PATTERNS = {
    "approval": (
        ("approv", "confirm", "sign-off", "signoff", "consent", "go-ahead", "permission", "wait"),
        rf"\b(?:wait(?:ing)? for|get|obtain|ask(?: {_PERSON})? for|request|await) "
        rf"(?:{_PERSON} |their |explicit |final )*{_CONSENT}"
        rf"|\bwait for {_PERSON}|\bask {_PERSON} to (?:approve|confirm)"
        rf"|\b(?:until|once|only (?:after|if|when)) {_PERSON} (?:has |have |explicitly )*"
        rf"(?:approve|confirm)|\bconfirm (?:\w+ ){{0,3}}with {_PERSON}"
        rf"|\bwithout (?:{_PERSON} |explicit )+{_CONSENT}",
    ),
    "repeat": (
        ("until",),
        r"\b(?:repeat|iterate|loop|retry|re-?run|keep \w+ing|continue)\b[^.]{0,60}?\buntil\b",
    ),
    "attempt-limit": (
        ("attempts", "retries", "tries", "iterations", "rounds", "cycles", "times"),
        r"(?:\b(?:at most|up to|no more than|max(?:imum)?(?: of)?|limit(?:ed)? to|after) \**"
        rf"{_COUNT}\** (?:\w+ )?{_ATTEMPTS}\b)",
    ),
    "for-each": (("for each", "for every"), rf"{_CLAUSE}for (?:each|every) \w"),
    "parallel": (
        ("parallel", "concurrently"),
        r"\b(?:run|launch|spawn|dispatch|execute|start|send|do|fetch|call|perform|read|search"
        r"|review|check|process|build|test|analy[sz]e|explore|research|work)\b"
        r"[^.]{0,80}\b(?:in parallel|concurrently|parallel (?:sub-?)?agents)",
    ),
    "tests": (
        ("test",),
        rf"{_CLAUSE}(?:re-?)?run (?:the |all |your |existing |full |unit |project's )*"
        r"(?:tests\b|test suite)"
        rf"|{_CLAUSE}(?:ensure|verify|confirm|make sure|check) (?:that )?(?:all |the |existing )*"
        r"tests (?:still )?pass",
    ),
    "skill": (
        ("skill",),
        r"\b(?:use|invoke|run|call|load|follow|delegate to|hand off to)\b:?\**:? (?:the )?"
        rf"(?:[`*]+/?|/|(?=\w+[-:]\w)|(?<=the )(?!{_ADJECTIVE} )){_SKILL_NAME}[`*]* skill\b"
        r"|\bskill\W* (?:use|invoke) [`*]*(?P<other>[a-z0-9]+(?:[-:][a-z0-9]+)+)",
    ),
}
_COMPILED = {kind: (words, re.compile(pattern)) for kind, (words, pattern) in _PATTERNS.items()}
MAX_LINE_LENGTH = 2000


@dataclass(frozen=True, slots=True)
class Hint:
    """`value` is the attempt count, skill or command that line `index` names, if any."""

    kind: str
    index: int
    value: str | None


def iter_hints(
    lines: list[str], start: int, end: int, code_languages: Mapping[int, str]
) -> Iterator[Hint]:
    """Yield the first hint of each kind in `lines[start:end]`.

    `code_languages` maps the index of each line in a code block to the block's language.
    """
    # Table rows and quotations describe or illustrate, and do not instruct.
    prose = {
        index: lines[index][:MAX_LINE_LENGTH].lower().replace("\xa0", " ").replace("’", "'")
        for index in range(start, end)
        if index not in code_languages and lines[index].lstrip()[:1] not in ("", "|", ">")
    }
    text = "\n".join(prose.values())
    for kind, (words, pattern) in _COMPILED.items():
        present = [word for word in words if word in text]
        indexes = sorted({i for word in present for i, line in prose.items() if word in line})
        hint = next(filter(None, (_match_line(kind, pattern, i, prose[i]) for i in indexes)), None)
        if kind == "tests" and (command := _find_test_command(lines, start, end, code_languages)):
            hint = Hint(kind, hint.index, command.value) if hint else command
        if hint:
            yield hint


def _match_line(kind: str, pattern: re.Pattern[str], index: int, line: str) -> Hint | None:
    match = pattern.search(line)
    if match is None:
        return None
    # "Do not proceed until the user approves" requires approval, but "do not wait" does not.
    is_condition = match[0].startswith(("until", "without"))
    is_negated = bool(_NEGATION.search(line, 0, match.start()))
    if is_negated != is_condition and not match[0].startswith("until"):
        return None
    value = next(filter(None, match.groupdict().values()), None)
    if value and kind == "attempt-limit":
        value = str((_NUMBER_WORDS.get(value) or int(value)) + match[0].endswith("retries"))
    return Hint(kind, index, value)


def _find_test_command(
    lines: list[str], start: int, end: int, code_languages: Mapping[int, str]
) -> Hint | None:
    """Return the first test command in a shell block, or in a code span after the word "run"."""
    for index in range(start, end):
        line = lines[index]
        if index in code_languages:
            is_shell = code_languages[index] in _SHELL_LANGUAGES
            match = _TEST_COMMAND_LINE.match(line) if is_shell else None
        else:
            match = _QUOTED_TEST_COMMAND.search(line) if "`" in line else None
            before = line[: match.start()].lower() if match else ""
            match = match if "run" in before and not _NEGATION.search(before) else None
        if match:
            return Hint("tests", index, match["value"].strip(" \\"))
    return None
