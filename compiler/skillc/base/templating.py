"""Creates the Jinja environments of generated code and of pictures."""

import os
from contextlib import suppress

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined

from skillrt.base.paths import get_cache_path


def create_environment(cache_name: str, directories: list[str]) -> Environment:
    """Return an environment for the templates in `directories`, which caches their bytecode."""
    cache_directory = get_cache_path(cache_name)
    with suppress(OSError):
        os.makedirs(cache_directory, exist_ok=True)
    is_writable = os.access(cache_directory, os.W_OK)
    return Environment(
        loader=FileSystemLoader(directories),
        bytecode_cache=FileSystemBytecodeCache(cache_directory) if is_writable else None,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
