"""Resolves the files that a manifest refers to: prompts, templates and scripts."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from skillrt.runs.versions import hash_script

from .. import ir
from ..base import limits
from ..base.diagnostics import (
    Diagnostic,
    ParseError,
    Span,
    SpellChecker,
    collect_errors,
    create_error,
    create_warning,
    format_suggestion,
)
from ..sources import MANIFEST_NAMES, SCRIPT_SUFFIXES, Sources, normalize_relative_path
from ..syntax.template import parse_template

FRONT_MATTER = re.compile(r"---[ \t]*\n(?:[\w-]+:.*\n(?:.*\n)*?)?---[ \t]*(?:\n+|\Z)")
SKILL_DIRECTORY_TAG = re.compile(r"\{\{\s*skillDir\s*\}\}")
SCENARIO_FILE = re.compile(r"tests/[^/]*\.ya?ml")


def _fold_name(path: str) -> str:
    """Return `path` as macOS compares it: without case, and with composed accents."""
    return unicodedata.normalize("NFC", path).lower()


class FileResolver:
    """Reads files from `sources`, and appends each problem to `diagnostics`."""

    def __init__(self, sources: Sources, diagnostics: list[Diagnostic]) -> None:
        self.sources = sources
        self.diagnostics = diagnostics
        self.templates: dict[tuple[str, bool], ir.Template | None] = {}
        self.prompt_paths = {
            _fold_name(path): path for path in sorted(sources.list_directory("states"))
        }
        self.spell_checker = SpellChecker(sources.iter_paths)
        self.script_paths: list[str] = []

    def resolve_prompt(self, path: str, state: ir.State) -> ir.Template | None:
        """Return the prompt of `state`, which is at `path`, apart from any that it inherits."""
        if state.inline_prompt is not None:
            return self.parse_inline_template(state.inline_prompt, state.spans["prompt"])
        if state.prompt_template:
            return self.load_template(state.prompt_template, state.spans["prompt_template"], True)
        name, joined = path.rpartition(".")[2].lower(), path.replace(".", "_").lower()
        for file in dict.fromkeys([f"states/{name}.md", f"states/{joined}.md", f"{name}.md"]):
            if file.rpartition("/")[0] == "states":
                file = self.prompt_paths.get(_fold_name(file), "")
            is_safe = file and normalize_relative_path(file) == file
            if is_safe and (prompt := self._parse_file(file, True)):
                return prompt
        return None

    def parse_inline_template(self, text: str, span: Span) -> ir.Template | None:
        with collect_errors(self.diagnostics):
            return parse_template("", text, span)
        return None

    def load_template(self, path: str, span: Span, is_prompt: bool = False) -> ir.Template | None:
        """Return the template in the file `path`, which the manifest names at `span`."""
        file = self._require_file(path, span)
        return self._parse_file(file, is_prompt) if file else None

    def resolve_script(self, transition: ir.Transition) -> str | None:
        """Return the normalized path of the guard script of `transition`, if that exists."""
        if not (path := transition.guardFunction):
            return None
        span = transition.spans["guardFunction"]
        if not path.endswith(SCRIPT_SUFFIXES):
            message = "a guard script must end in " + ", ".join(SCRIPT_SUFFIXES)
            self.diagnostics.append(create_error("invalid-value", span, message, "rename the file"))
        if normalized := self._require_file(path, span):
            self.script_paths.append(normalized)
        return normalized

    def hash_scripts(self, skill: ir.Skill, commands: Sequence[str]) -> dict[str, str]:
        """Read every file of a skill that runs its own code, and hash those that are behaviour.

        Code is behaviour, and so is data that is beside a guard script or that code or one of
        `commands` names. Under `{{skillDir}}` a program of any type can run, so every file is,
        apart from Markdown and scenarios.
        """
        if not (self.script_paths or skill.uses_skill_directory):
            return {}
        files, total_size = {}, 0
        for path in sorted({*self.sources.iter_paths(), *self.script_paths}):
            files[path] = (
                self.sources.used_files.get(path) or self.sources.read_verbatim(path) or ""
            )
            if (total_size := total_size + len(files[path])) > limits.SCRIPT_DIRECTORY_BYTES:
                message = f"a skill with scripts may hold {limits.SCRIPT_DIRECTORY_BYTES:,} bytes"
                raise ParseError("limit", skill.spans[""], message, "move large files out of it")
        text_paths = {path for path, _ in self.templates} | {*MANIFEST_NAMES, "SKILL.md"}
        directories = tuple({posixpath.dirname(path) + "/" for path in self.script_paths})
        code = "".join(text for path, text in files.items() if path.endswith(SCRIPT_SUFFIXES))
        code += " ".join(commands) if skill.uses_skill_directory else ""

        def is_behaviour(path: str) -> bool:
            if path.endswith(SCRIPT_SUFFIXES):
                return True
            is_data = path not in text_paths and not path.endswith(".log")
            is_reachable = path.startswith(directories) or (
                skill.uses_skill_directory and not SCENARIO_FILE.fullmatch(path)
            )
            is_named = posixpath.basename(path) in code
            return is_data and (is_named or (is_reachable and not path.endswith(".md")))

        return {
            path: hash_script(text.encode(errors="surrogateescape"))
            for path, text in files.items()
            if is_behaviour(path)
        }

    def check_prompt_names(self, states: Iterable[ir.State]) -> Iterator[Diagnostic]:
        """Warn of each of `states` that has no prompt while an unused file has a similar name."""
        unused = [
            path
            for path in self.prompt_paths.values()
            if path.endswith(".md") and (path, True) not in self.templates
        ]
        stems = SpellChecker(lambda: (posixpath.basename(path)[:-3] for path in unused))
        for state in states if unused else ():
            is_automatic = state.is_end or state.completes or state.runtime_action or state.invoke
            expected = f"states/{state.name.lower()}.md"
            has_prompt = state.prompt or state.prompt_template or expected in self.prompt_paths
            needs_prompt = state.is_leaf and not (is_automatic or state.human_gate or has_prompt)
            if needs_prompt and stems.suggest(state.name):
                message = f"{state.path} has no prompt, since there is no {expected}"
                help = format_suggestion(expected, unused)
                yield create_warning("missing-file", state.spans[""], message, help)

    def _parse_file(self, path: str, is_prompt: bool) -> ir.Template | None:
        if (key := (path, is_prompt)) not in self.templates:
            self.templates[key] = None
            with collect_errors(self.diagnostics):
                if file := self.sources.read(path):
                    front_matter = FRONT_MATTER.match(file.text) if is_prompt else None
                    start = front_matter.end() if front_matter else 0
                    self.templates[key] = parse_template(path, file.text, Span(file, 0, 0), start)
        return self.templates[key]

    def _require_file(self, path: str, span: Span) -> str | None:
        """Return the normalized `path`, or None if it is missing or is outside the skill."""
        normalized = normalize_relative_path(path)
        with collect_errors(self.diagnostics):
            if normalized is None:
                message = f'"{path}" is outside the skill\'s directory'
                raise ParseError("unsafe-path", span, message, "give a path relative to skill.yaml")
            if self.sources.read_content(normalized) is None:
                help = self.spell_checker.suggest(normalized) or "create it, or remove this key"
                raise ParseError("missing-file", span, f'the file "{path}" does not exist', help)
            return normalized
        return None
