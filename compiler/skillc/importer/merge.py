"""Three-way merges: of text by lines, and of manifests by keys."""

import io
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarstring import FoldedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken
from ruamel.yaml.util import load_yaml_guess_indent

_ABSENT: Any = object()

# The range of the base's lines to replace, and the lines to put there.
type Edit = tuple[int, int, tuple[str, ...]]


def merge_text(base: str, local: str, new: str) -> str | None:
    """Return `base` with the edits of both `local` and `new`, or None if they overlap."""
    lines = base.splitlines(keepends=True)
    merged: list[str] = []
    position, previous = 0, None
    for start, end, replacement in sorted({*_iter_edits(lines, local), *_iter_edits(lines, new)}):
        if start < position or (start, end) == previous:
            return None
        merged += [*lines[position:start], *replacement]
        position, previous = end, (start, end)
    return "".join([*merged, *lines[position:]])


def _iter_edits(base_lines: list[str], text: str) -> Iterator[Edit]:
    lines = text.splitlines(keepends=True)
    for tag, start, end, first, last in SequenceMatcher(None, base_lines, lines).get_opcodes():
        if tag != "equal":
            yield start, end, tuple(lines[first:last])


def merge_manifest(base: str, local: str, new: str) -> tuple[str, list[str]]:
    """Apply the changes from `base` to `new` to `local`, keeping its comments.

    Return the text and the dotted keys that both sides changed, which keep their local values.
    """
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 2**30
    try:
        merged, indent, offset = load_yaml_guess_indent(local, yaml=yaml)
    except YAMLError:
        merged = None
    if not isinstance(merged, CommentedMap):
        return new, ["the whole file, which is not a valid manifest"]
    if offset:
        yaml.indent(sequence=indent, offset=offset)
    conflicts = list(_merge_maps(YAML().load(base), merged, YAML().load(new), ""))
    output = io.StringIO()
    yaml.dump(merged, output)
    return output.getvalue(), conflicts


def _merge_maps(base: Any, local: CommentedMap, new: Any, prefix: str) -> Iterator[str]:
    """Update `local` in place, and yield the keys that conflict."""
    position = 0
    for key in dict.fromkeys([*new, *base]):
        old, ours, theirs = (each.get(key, _ABSENT) for each in (base, local, new))
        # `SIGNAL: STATE` is short for `SIGNAL: {target: STATE}`.
        is_short = prefix.endswith(".transitions.") and old == {"target": ours}
        if theirs in (old, ours):
            pass
        elif all(isinstance(each, CommentedMap) for each in (old, ours, theirs)):
            yield from _merge_maps(old, ours, theirs, f"{prefix}{key}.")
        elif ours != old and not is_short:
            yield f"{prefix}{key}"
        elif theirs is _ABSENT:
            if (index := list(local).index(key)) > 0:
                _move_following_comments(local, index, index - 1)
            del local[key]
        elif ours is _ABSENT:
            local.insert(position, key, theirs)
            if position > 0:
                _move_following_comments(local, position - 1, position)
        else:
            local[key] = theirs
        position = list(local).index(key) + 1 if key in local else position


def _move_following_comments(mapping: CommentedMap, source_index: int, target_index: int) -> None:
    """Move the comment lines below one entry of `mapping` to below another.

    They describe the next entry, but ruamel.yaml attaches them to the preceding scalar.
    """
    keys = list(mapping)
    lines = _replace_following_comments(mapping, keys[source_index], lambda _: "")
    _replace_following_comments(mapping, keys[target_index], lambda old_lines: old_lines + lines)


def _replace_following_comments(parent: Any, key: Any, update: Callable[[str], str]) -> str:
    """Apply `update` to the comment lines below `parent[key]`, and return the old lines."""
    value = parent[key]
    if isinstance(value, CommentedMap | CommentedSeq) and value and not value.fa.flow_style():
        last_key = list(value)[-1] if isinstance(value, CommentedMap) else len(value) - 1
        return _replace_following_comments(value, last_key, update)
    slots = parent.ca.items.setdefault(key, [None] * 4)
    index = 2 if isinstance(parent, CommentedMap) else 0
    # A comment starts with the rest of its scalar's line, unless that is a block scalar.
    is_block = isinstance(value, LiteralScalarString | FoldedScalarString)
    comment = slots[index] or CommentToken("" if is_block else "\n", CommentMark(0))
    offset = 0 if is_block else comment.value.find("\n") + 1
    lines = str(comment.value[offset:])
    comment.value = comment.value[:offset] + update(lines)
    slots[index] = comment if comment.value else None
    return lines
