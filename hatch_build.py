"""Puts each grammar's parse tables into the wheel."""

import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ParseTables(BuildHookInterface):
    def initialize(self, version, build_data):
        sys.path[:0] = [f"{self.root}/compiler", f"{self.root}/runtime"]
        from skillc.syntax import guard, manifest, template

        self.temporary_directory = tempfile.TemporaryDirectory()
        directory = f"{self.root}/grammars"
        for grammar in (manifest.GRAMMAR, guard.GRAMMAR, template.GRAMMAR):
            path = Path(self.temporary_directory.name, grammar.get_tables_name(directory))
            path.write_bytes(grammar.build_tables(directory))
            build_data["force_include"][str(path)] = f"skillc_grammars/{path.name}"

    def finalize(self, version, build_data, artifact_path):
        self.temporary_directory.cleanup()
