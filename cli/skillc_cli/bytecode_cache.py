"""Loads the modules that a command always imports from one entry of the user's cache.

`emit` imports about eighty of skillc's modules. Finding, locking and reading each one separately
would take a fifth of its time.
"""

import importlib.machinery
import os
import sys
import time
from types import CodeType, ModuleType

import skillrt
from skillc.base.cache import read_cache, write_cache
from skillrt.base.file_signatures import get_file_signature

PACKAGES = ("skillrt.", "skillc.", "skillc_cli.")

# The source path and code of each module by name, with every module after those that it imports.
type Bundle = dict[str, tuple[str, CodeType]]


class BytecodeCache:
    """The modules that importing `last_module` loads, apart from those that are loaded already."""

    def __init__(self, last_module: str) -> None:
        self.last_module = last_module
        self.key = f"{last_module} {sys.flags.optimize} {__file__} {skillrt.__file__}"
        self.start_time_ns = time.time_ns()
        self.loaded_names = set(sys.modules)
        self.bundle: Bundle = read_cache("bytecode", self.key) or {}

    def import_modules(self) -> None:
        """Execute the cached modules, as `import` would. On a miss, do nothing."""
        # A program that calls `main` may have imported some of them, and they must not run twice.
        missing = {name: entry for name, entry in self.bundle.items() if name not in sys.modules}
        for name, (path, _) in missing.items():
            sys.modules[name] = _create_module(name, path)
        for name, (_, code) in missing.items():
            exec(code, vars(sys.modules[name]))
            parent, _, attribute = name.rpartition(".")
            setattr(sys.modules[parent], attribute, sys.modules[name])

    def save(self) -> None:
        """After a miss, cache the modules that were imported. A failure only loses time."""
        if self.bundle or self.last_module not in sys.modules:
            return
        # Python moves a module to the end of `sys.modules` when its import is complete.
        names = list(sys.modules)
        bundle, signatures = {}, {}
        try:
            for name in names[: names.index(self.last_module) + 1]:
                if name.startswith(PACKAGES) and name not in self.loaded_names:
                    path = str(sys.modules[name].__file__)
                    # The signature is taken first, so that an edit in between invalidates it.
                    signatures[path] = signature = get_file_signature(path)
                    if not signature or signature[1] > self.start_time_ns:
                        return  # The new source may import its modules in another order.
                    loader = importlib.machinery.SourceFileLoader(name, path)
                    bundle[name] = path, loader.get_code(name)
        except OSError, SyntaxError:
            return
        write_cache("bytecode", self.key, signatures, bundle)


def _create_module(name: str, path: str) -> ModuleType:
    module, loader = ModuleType(name), importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    if path.endswith(f"{os.sep}__init__.py"):
        module.__path__ = spec.submodule_search_locations = [os.path.dirname(path)]
    vars(module).update(__spec__=spec, __loader__=loader, __file__=path, __package__=spec.parent)
    return module
