"""Renames a state, and compiles the result to confirm that the skill's structure is unchanged."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from yaml import MappingNode

from skillrt.base.errors import SkillError
from skillrt.engine.chart import BYPASS_STATE

from .. import ir
from ..base.diagnostics import Diagnostic, Span
from ..pipeline import resolve_skill
from ..syntax.yaml_nodes import PLAIN_SCALAR
from .buffers import BufferSources, Edit
from .references import Manifest, Reference, iter_manifest_references, list_references

# Such a name needs no quoting in YAML, in a JavaScript string or in a file name.
STATE_NAME = re.compile(r"\w[\w-]*")


@dataclass(frozen=True)
class Rename:
    """Apply `edits`, and then `moved_files`, which maps old to new paths in the skill."""

    edits: list[Edit]
    moved_files: dict[str, str] = field(default_factory=dict)


def rename_state(sources: BufferSources, path: str, new_name: str, can_move_files: bool) -> Rename:
    """Return the changes that give the state at `path` the name `new_name`.

    Whatever the old name implied (a prompt file, an outcome, being final) is preserved, by moving
    the file or by adding a key. Raises `SkillError` if no such changes exist.
    """
    result = resolve_skill(sources)
    skill = result.partial_skill
    if skill is None or path not in skill.states_by_path:
        raise SkillError(f'no state is named "{path}"')
    new_path = path.removesuffix(skill.states_by_path[path].name) + new_name
    if new_path == path:
        return Rename([])
    if not STATE_NAME.fullmatch(new_name) or PLAIN_SCALAR.fullmatch(new_name):
        hint = "use letters, digits, _ and -, but no number, boolean or null"
        raise SkillError(f'"{new_name}" is not a plain name', hint)
    if BYPASS_STATE in (path, new_path):
        raise SkillError(f"the name {BYPASS_STATE} is reserved for the runtime")
    if new_path in skill.states_by_path:
        raise SkillError(f"the state {new_path} already exists")
    return _Renamer(skill, result.diagnostics, sources, path, new_path).plan(can_move_files)


class _Renamer:
    def __init__(
        self,
        skill: ir.Skill,
        diagnostics: list[Diagnostic],
        sources: BufferSources,
        path: str,
        new_path: str,
    ) -> None:
        self.skill = skill
        self.error_counts = Counter(each.code for each in diagnostics if each.severity == "error")
        self.sources = sources
        self.path = path
        self.renamed_paths = {
            each: new_path + each.removeprefix(path)
            for each in skill.states_by_path
            if f"{each}.".startswith(f"{path}.")
        }
        self.paths = set(map(self.get_new_path, skill.states_by_path))
        self.name_counts = Counter(each.rpartition(".")[2] for each in self.paths)

    def get_new_path(self, path: str) -> str:
        return self.renamed_paths.get(path, path)

    def create_error(self, reason: str) -> SkillError:
        return SkillError(f"cannot rename {self.path}: {reason}")

    def plan(self, can_move_files: bool) -> Rename:
        errors: list[Diagnostic] = []
        references = list_references(self.skill, self.sources, errors)
        # A scenario file that cannot be parsed may name the state.
        if errors:
            raise self.create_error("{file}:{line}: {message}".format(**errors[0].as_json()))
        # A YAML alias yields the same edit more than once.
        edits = list(dict.fromkeys(filter(None, map(self.create_edit, references))))
        rename = Rename(edits, dict(self.iter_prompt_moves()) if can_move_files else {})
        renamed_skill, _ = self.compile(rename)
        manifest = Manifest(self.skill)
        for path in self.renamed_paths:
            if keys := self.find_lost_keys(path, renamed_skill, rename):
                edits.append(_insert_keys(manifest, self.skill.states_by_path[path], keys))
        self.verify(rename)
        return rename

    def create_edit(self, reference: Reference) -> Edit | None:
        if reference.path not in self.skill.states_by_path:
            return None
        text = new_path = self.get_new_path(reference.path)
        if reference.text != reference.path or reference.is_declaration:
            name = new_path.rpartition(".")[2]
            # A short name that the rename makes ambiguous becomes a full path.
            if reference.parent is not None or self.name_counts[name] == 1:
                text = name
        if text == reference.text:
            return None
        is_escaped = reference.span.text != reference.text
        return Edit(reference.span, json.dumps(text, ensure_ascii=False) if is_escaped else text)

    def get_own_prompt_file(self, skill: ir.Skill, path: str) -> str | None:
        """Return the prompt file of the state at `path`, unless it is inherited or inline."""
        prompt = skill.states_by_path[path].prompt
        parent = skill.states_by_path.get(path.rpartition(".")[0])
        is_inherited = parent is not None and parent.prompt is prompt
        return prompt.path if prompt and prompt.path and not is_inherited else None

    def iter_prompt_moves(self) -> Iterator[tuple[str, str]]:
        """Yield the old and new path of each prompt file that only one state's name selects."""
        files = {
            path: self.get_own_prompt_file(self.skill, path) for path in self.skill.states_by_path
        }
        use_counts = Counter(files.values())
        for path, new_path in self.renamed_paths.items():
            file, state = files[path], self.skill.states_by_path[path]
            if not file or state.prompt_template or use_counts[file] > 1:
                continue
            directory, separator, file_name = file.rpartition("/")
            is_short = file_name.lower() == f"{state.name.lower()}.md"
            stem = new_path.rpartition(".")[2] if is_short else new_path.replace(".", "_")
            new_file = f"{directory}{separator}{stem.lower()}.md"
            if new_file != file.lower() and self.sources.read_content(new_file) is None:
                yield file, new_file

    def compile(self, rename: Rename) -> tuple[ir.Skill, list[Diagnostic]]:
        """Return the partial model and the diagnostics of the skill after `rename`."""
        buffers: dict[str, str | None] = {}
        edits_by_file: dict[str, list[Edit]] = {}
        for edit in sorted(rename.edits, key=lambda edit: edit.span[1:]):
            edits_by_file.setdefault(edit.span.file.name, []).append(edit)
        for name, edits in edits_by_file.items():
            text, parts, offset = edits[0].span.file.text, [], 0
            for span, replacement in edits:
                if span.start < offset:
                    raise self.create_error("one YAML alias names it and another state")
                parts += [text[offset : span.start], replacement]
                offset = span.end
            path = os.path.relpath(name, self.sources.root).replace(os.sep, "/")
            buffers[path] = "".join(parts) + text[offset:]
        for old_file, new_file in rename.moved_files.items():
            buffers[new_file] = buffers.get(old_file) or self.sources.read_content(old_file)
            buffers[old_file] = None
        result = resolve_skill(self.sources.with_buffers(buffers))
        if result.partial_skill is None or set(result.partial_skill.states_by_path) != self.paths:
            raise self.create_error("another state shares its declaration through a YAML alias")
        return result.partial_skill, result.diagnostics

    def find_lost_keys(self, path: str, renamed: ir.Skill, rename: Rename) -> dict[str, str]:
        """Return the keys, as YAML, that restore in `renamed` what the name `path` implied."""
        old, new = self.skill.states_by_path[path], renamed.states_by_path[self.get_new_path(path)]
        keys = {}
        file = self.get_own_prompt_file(self.skill, path)
        new_file = self.get_own_prompt_file(renamed, new.path)
        if file and rename.moved_files.get(file, file) != new_file:
            keys["prompt_template"] = json.dumps(rename.moved_files.get(file, file))
        elif new_file and not file:
            raise self.create_error(f"{new_file} would become the prompt of {new.path}")
        if (is_final := old.is_end or old.completes) != (new.is_end or new.completes):
            keys["final"] = json.dumps(is_final)
        is_changed = old.outcome != new.outcome and "outcome" not in old.spans
        if old.outcome in ("success", "failure") and is_changed:
            keys["outcome"] = old.outcome
        return keys

    def verify(self, rename: Rename) -> None:
        """Raise if the skill after `rename` has a new error, or differs in more than the name."""
        renamed, diagnostics = self.compile(rename)
        errors = [each for each in diagnostics if each.severity == "error"]
        new_codes = Counter(each.code for each in errors) - self.error_counts
        if new_error := next((each for each in errors if each.code in new_codes), None):
            raise self.create_error(new_error.message)
        for path in self.skill.states_by_path:
            if keys := self.find_lost_keys(path, renamed, rename):
                raise self.create_error(f"it would change the {' and '.join(keys)} of {path}")
        pairs = zip(*map(iter_manifest_references, (self.skill, renamed)), strict=True)
        for old, new in pairs:
            if old.path in self.skill.states_by_path and self.get_new_path(old.path) != new.path:
                raise self.create_error(f"line {old.span.line} would name {new.path}")


def _insert_keys(manifest: Manifest, state: ir.State, keys: dict[str, str]) -> Edit:
    """Return the edit that adds `keys` to the declaration of `state`."""
    node = manifest.values_by_key[state.spans[""]]
    span = manifest.document.get_span(node)
    entries = [f"{key}: {value}" for key, value in keys.items()]
    if not isinstance(node, MappingNode) or not node.value:
        return Edit(span, f"{'' if span.text else ' '}{{{', '.join(entries)}}}")
    start = node.value[0][0].start_mark.index
    position = Span(span.file, start, start)
    separator = ", " if node.flow_style else "\n" + " " * (position.column - 1)
    return Edit(position, "".join(entry + separator for entry in entries))
