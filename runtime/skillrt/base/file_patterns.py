"""Finds the workspace files that match glob patterns, without leaving the workspace."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from .cancellation import raise_if_cancelled
from .errors import EffectError
from .paths import is_inside

MAX_PATTERNS = 10_000
# Tools write these as a side effect of running. Only a pattern that spells a name out matches it.
GENERATED_NAMES = re.compile(
    r"\.git|\.hg|\.skillc|__pycache__|node_modules|\.(?:pytest|mypy|ruff)_cache|\.hypothesis"
    r"|\.tox|\.nox|\.nyc_output|\.gradle|\.coverage(?:\..+)?|\.DS_Store|\..+\.sw[op]"
)
# A directory that contains one of these is a cache or a virtual environment.
GENERATED_DIRECTORY_MARKERS = frozenset(["CACHEDIR.TAG", "pyvenv.cfg"])
BRACES = re.compile(r"(?<!\[)\{([^{}]*,[^{}]*)\}")
EVERYTHING = ("**",)

# The segments of each pattern that remain to be matched below some directory.
type Suffixes = frozenset[tuple[str, ...]]


def escape_pattern(path: str) -> str:
    """Return a pattern that matches only `path`."""
    return re.sub(r"[*?[{]", r"[\g<0>]", path)


def iter_matching_files(workspace: str, patterns: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the relative and the absolute path of each file or link that `patterns` select.

    A pattern that matches a directory selects everything below it. One that starts with `!`
    excludes matches of the patterns before it. A link to a directory is followed only within
    `workspace`. A file may be yielded more than once.
    """
    for included, excluded in _group_patterns(patterns):
        yield from _walk(workspace, included, excluded)


def is_path_selected(path: str, patterns: Sequence[str], include_generated: bool = False) -> bool:
    """Return whether `patterns` select a file at the relative `path`, which need not exist.

    With `include_generated`, wildcards also match the names in `GENERATED_NAMES`.
    """
    names = path.split("/")
    for included, excluded in _group_patterns(patterns):
        for depth, name in enumerate(names, 1):
            inclusion, exclusion = _compile_matcher(included), _compile_matcher(excluded)
            is_exempt = include_generated and not exclusion.is_match(name)
            if not is_exempt and _is_skipped(name, inclusion, exclusion):
                break
            if depth == len(names) and inclusion.is_match(name):
                return True
            included, excluded = inclusion.descend(name), exclusion.descend(name)
    return False


def _is_skipped(name: str, inclusion: _Matcher, exclusion: _Matcher) -> bool:
    is_generated = name not in inclusion.literals and GENERATED_NAMES.fullmatch(name)
    return exclusion.is_match(name) or bool(is_generated)


def _group_patterns(patterns: Sequence[str]) -> Iterator[tuple[Suffixes, Suffixes]]:
    """Yield each run of including `patterns` with the exclusions that follow it."""
    exclusions: list[str] = []
    for is_exclusion, group in groupby(reversed(patterns), lambda pattern: pattern[:1] == "!"):
        if is_exclusion:
            exclusions += (pattern[1:] for pattern in group)
        else:
            yield _parse_patterns(group), _parse_patterns(exclusions)


def _walk(workspace: str, included: Suffixes, excluded: Suffixes) -> Iterator[tuple[str, str]]:
    pending = [("", os.path.realpath(workspace), included, excluded, True)]
    visited_links: set[tuple[str, Suffixes]] = set()
    while pending:
        raise_if_cancelled()
        prefix, directory, included, excluded, is_named = pending.pop()
        entries = _list_directory(directory, prefix)
        if not is_named and _is_generated_directory(entries):
            continue
        inclusion, exclusion = _compile_matcher(included), _compile_matcher(excluded)
        for name, entry in entries.items():
            is_named = name in inclusion.literals
            if _is_skipped(name, inclusion, exclusion):
                continue
            is_link = entry.is_symlink()
            is_directory = os.path.isdir(entry.path) if is_link else entry.is_dir()
            if (is_link or not is_directory) and inclusion.is_match(name):
                yield prefix + name, entry.path
            if not is_directory or not (suffixes := inclusion.descend(name)):
                continue
            path = os.path.realpath(entry.path) if is_link else entry.path
            if is_link and not is_inside(path, workspace):
                if is_named:
                    raise EffectError(f"{prefix}{name} leads out of the workspace")
                continue
            if is_link:
                if (path, suffixes) in visited_links or is_inside(directory, path):
                    continue
                visited_links.add((path, suffixes))
            pending.append((f"{prefix}{name}/", path, suffixes, exclusion.descend(name), is_named))


def _parse_patterns(patterns: Iterable[str]) -> Suffixes:
    pending, parsed = list(patterns), list[tuple[str, ...]]()
    while pending:
        pattern = pending.pop()
        if match := BRACES.search(pattern):
            before, after = pattern[: match.start()], pattern[match.end() :]
            pending += [before + option + after for option in match[1].split(",")]
        elif os.path.isabs(pattern) or ".." in pattern.split("/"):
            raise EffectError(f"the pattern {pattern} leads out of the workspace")
        else:
            segments = tuple(part for part in pattern.split("/") if part not in ("", "."))
            parsed.append(segments or EVERYTHING)
        if len(pending) + len(parsed) > MAX_PATTERNS:
            raise EffectError(f"there are more than {MAX_PATTERNS:,} file patterns")
    return frozenset(parsed)


class _Matcher:
    """Matches the entries of one directory against the first segment of each of `suffixes`."""

    def __init__(self, suffixes: Suffixes) -> None:
        self.recursive = {suffix for suffix in suffixes if suffix[0] == "**"}
        # Each maps a segment to what follows it. An empty remainder is a complete match.
        self.literals: dict[str, set[tuple[str, ...]]] = {}
        wildcards: dict[str, set[tuple[str, ...]]] = {}
        for suffix in suffixes:
            is_literal = suffix[0] != "**"
            while suffix[0] == "**" and suffix[1:]:  # `**` also matches no directory at all.
                suffix = suffix[1:]
                self.recursive.update([suffix] if suffix[0] == "**" else ())
            is_literal = is_literal and not re.search(r"[*?[]", suffix[0])
            (self.literals if is_literal else wildcards).setdefault(suffix[0], set()).add(
                suffix[1:]
            )
        self.wildcards = [
            (re.compile(fnmatch.translate(segment)).match, remainders)
            for segment, remainders in wildcards.items()
        ]
        complete = (segment for segment, remainders in wildcards.items() if () in remainders)
        self.match_complete = re.compile("|".join(map(fnmatch.translate, complete)) or "(?!)").match

    def is_match(self, name: str) -> bool:
        return bool(self.match_complete(name)) or () in self.literals.get(name, ())

    def descend(self, name: str) -> Suffixes:
        """Return the suffixes that apply inside the subdirectory `name`."""
        matched = (remainders for match, remainders in self.wildcards if match(name))
        suffixes = self.recursive.union(self.literals.get(name, ()), *matched)
        return frozenset(suffix or EVERYTHING for suffix in suffixes)


_compile_matcher = lru_cache(maxsize=256)(_Matcher)


def _list_directory(directory: str, relative_path: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise EffectError(f"{relative_path or '.'} cannot be listed: {error.strerror}") from None


def _is_generated_directory(entries: dict[str, os.DirEntry[str]]) -> bool:
    """Whether `entries` belong to a cache, a virtual environment or another git worktree."""
    if (git_entry := entries.get(".git")) and git_entry.is_file(follow_symlinks=False):
        with open(git_entry, "rb") as file:
            return os.path.basename(os.path.dirname(file.read(4096))) == b"worktrees"
    return not GENERATED_DIRECTORY_MARKERS.isdisjoint(entries)
