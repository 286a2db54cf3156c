"""Describes a git tree compactly, and compares the description with a commit in another clone.

An *entry* is `MODE ID`. A description lists the files of some directories, and gives every other
directory as one entry, so that it determines the tree's id.
"""

import fnmatch
import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from skillrt.effects.git import Git
from skillrt.effects.outputs import MAX_ATTESTATION_BYTES, is_attestation, is_output

DIRECTORY_MODE, LINK_MODE = "040000", "120000"
# A tree with no more entries than this is listed whole.
MAX_COMPLETE_LISTING = 200


@dataclass(frozen=True)
class Difference:
    """`path` has the entry `attested` in the description, and `committed` in the commit."""

    path: str
    attested: str | None
    committed: str | None

    def __str__(self) -> str:
        change = "added" if not self.attested else "changed" if self.committed else "missing"
        return f"{self.path} ({change})"


@lru_cache(maxsize=4)
def read_entries(git: Git, tree: str) -> Mapping[str, str]:
    """Return the entry of each path in the tree or commit with the id `tree`."""
    rows = (row.split("\t", 1) for row in git.list_fields("ls-tree", "-r", "-t", "-z", tree))
    return {path: f"{head[:6]} {head.rpartition(' ')[2]}" for head, path in rows}


def _is_directory(entry: str) -> bool:
    return entry.startswith(DIRECTORY_MODE)


def _iter_parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def describe_tree(
    git: Git, tree: str, paths: Collection[str], output_patterns: Sequence[str], prefix: str
) -> dict[str, str]:
    """Return a description of `tree` that lists the directories of `paths` and of its outputs.

    `output_patterns` are relative to the workspace, which is at `prefix` in the repository.
    """
    entries = read_entries(git, tree)
    named: Iterable[str] = entries
    if len(entries) > MAX_COMPLETE_LISTING:
        # Testing the file name first rules out nearly every path at a fraction of the cost.
        names = [*map(posixpath.basename, output_patterns), "*.pyc"]
        is_candidate = re.compile("|".join(map(fnmatch.translate, names))).match
        candidates = (path for path in entries if is_candidate(path.rpartition("/")[2]))
        named = [*paths, *(path for path in candidates if is_output(path, prefix, output_patterns))]
    expanded = {"", *(parent for path in named for parent in _iter_parents(path))}
    return {
        path: entry
        for path, entry in entries.items()
        if path.rpartition("/")[0] in expanded and not (path in expanded and _is_directory(entry))
    }


def compute_tree_id(description: Mapping[str, str], id_length: int) -> str:
    """Return the id that git gives the tree of `description`, with ids of `id_length` digits."""
    children: dict[str, dict[str, str | None]] = defaultdict(dict)
    for path in description:
        for directory in _iter_parents(path):
            children[posixpath.dirname(directory)][directory] = None
    for path, entry in description.items():
        children[posixpath.dirname(path)].setdefault(path, entry)

    def hash_directory(directory: str) -> str:
        rows = []
        for path, entry in children[directory].items():
            mode, object_id = entry.split() if entry else (DIRECTORY_MODE, hash_directory(path))
            name = posixpath.basename(path).encode(errors="surrogateescape")
            row = b"%o %b\0%b" % (int(mode, 8), name, bytes.fromhex(object_id))
            rows.append((name + b"/" * (mode == DIRECTORY_MODE), row))
        body = b"".join(row for _, row in sorted(rows))
        algorithm = "sha1" if id_length == 40 else "sha256"
        return hashlib.new(algorithm, b"tree %d\0%b" % (len(body), body)).hexdigest()

    # An entry that is also the parent of another would take no part in the id.
    has_overlap = not children.keys().isdisjoint(description)
    try:
        return "" if has_overlap else hash_directory("")
    except UnicodeEncodeError:
        return ""


def compare_with_commit(git: Git, description: Mapping[str, str], commit: str) -> list[Difference]:
    """Return how `commit` differs from `description`.

    A differing directory whose tree is not in this clone is one difference, whose path ends in `/`.
    """
    committed = read_entries(git, commit)
    attested, opaque, differences = {}, set(), []
    for path, entry in description.items():
        if not _is_directory(entry):
            attested[path] = entry
        elif committed.get(path) == entry:
            opaque.add(path)
        elif tree := git.find_object(f"{entry.split()[1]}^{{tree}}"):
            attested |= {f"{path}/{name}": each for name, each in read_entries(git, tree).items()}
        else:
            opaque.add(path)
            differences.append(Difference(f"{path}/", entry, committed.get(path)))
    old, new = (_select_files(entries, opaque) for entries in (attested, committed))
    paths = (path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    differences += (Difference(path, old.get(path), new.get(path)) for path in paths)
    return sorted(differences, key=lambda difference: difference.path)


def _select_files(entries: Mapping[str, str], excluded_directories: set[str]) -> dict[str, str]:
    """Return the files among `entries` that are not below one of `excluded_directories`."""

    @cache
    def is_excluded(directory: str) -> bool:
        return not excluded_directories.isdisjoint([directory, *_iter_parents(directory)])

    return {
        path: entry
        for path, entry in entries.items()
        if not _is_directory(entry) and not is_excluded(path.rpartition("/")[0])
    }


def read_blobs(git: Git, names: Collection[str], max_bytes: int) -> dict[str, bytes]:
    """Return the content of each of the objects `names` that is a blob of at most `max_bytes`."""
    stdin = "".join(f"{name}\n" for name in names)
    rows = git.run(
        "cat-file", "--batch-check=%(objecttype) %(objectsize)", stdin=stdin
    ).splitlines()
    sizes = {
        name: int(row[5:])
        for name, row in zip(names, rows, strict=True)
        if row.startswith("blob ") and row[5:].isdigit() and int(row[5:]) <= max_bytes
    }
    stdin = "".join(f"{name}\n" for name in sizes)
    output = os.fsencode(git.run("cat-file", "--batch=", stdin=stdin))
    blobs, offset = {}, 0
    for name, size in sizes.items():
        # An empty header line precedes each content, and a newline follows it.
        blobs[name] = output[offset + 1 : offset + 1 + size]
        offset += size + 2
    return blobs


def select_attestations(git: Git, entries: Collection[str | None]) -> dict[str, bytes]:
    """Return the content of those of `entries` that are regular files and attestations."""
    ids = {entry.split()[1]: entry for entry in entries if entry and entry.startswith("100644")}
    blobs = read_blobs(git, ids, MAX_ATTESTATION_BYTES)
    return {ids[name]: content for name, content in blobs.items() if is_attestation(content)}
