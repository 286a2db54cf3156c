"""Loads the Lark grammars. Building their parse tables takes 0.2 s, so the wheel carries them."""

import io
import os
import pickle
import zlib
from importlib.util import find_spec

import lark

from skillrt.base.paths import get_cache_path, write_atomically


class Grammar:
    """`builder` holds the callbacks that turn each rule into a node."""

    def __init__(self, name: str, builder: object = None, lexer: str = "contextual") -> None:
        self.name = name
        self.options = {"transformer": builder, "lexer": lexer}

    def read_text(self, directory: str) -> str:
        with open(os.path.join(directory, f"{self.name}.lark"), encoding="utf-8") as file:
            return file.read()

    def get_tables_name(self, directory: str) -> str:
        """Return a file name that is specific to the grammar's text and to Lark's version."""
        checksum = zlib.crc32(self.read_text(directory).encode())
        return f"{self.name}-{checksum:08x}-{lark.__version__}.tables"

    def build_tables(self, directory: str) -> bytes:
        options = {"keep_all_tokens": True, "maybe_placeholders": False, **self.options}
        buffer = io.BytesIO()
        lark.Lark(self.read_text(directory), parser="lalr", **options).save(buffer)
        return buffer.getvalue()

    def load_parser(self) -> lark.Lark:
        package = find_spec("skillc_grammars")
        assert package and package.submodule_search_locations
        directory = next(iter(package.submodule_search_locations))
        name = self.get_tables_name(directory)
        for path in (os.path.join(directory, name), get_cache_path("grammars", name)):
            try:
                with open(path, "rb") as file:
                    return lark.Lark.load(file)
            except OSError, EOFError, pickle.UnpicklingError:
                continue
        tables = self.build_tables(directory)
        try:
            write_atomically(get_cache_path("grammars", name), tables)
        except OSError:
            pass  # Without a cache the tables are built on every run.
        return lark.Lark.load(io.BytesIO(tables))
