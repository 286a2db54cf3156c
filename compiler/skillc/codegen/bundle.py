"""What a distribution of packages needs besides them: a private runtime, and its requirements."""

import json
from collections.abc import Mapping
from pathlib import Path

import skillrt
from skillrt.loader import BUNDLE_FILE

from ..ir import Skill

EXCLUDED_DIRECTORIES = {"__pycache__", "matching"}
# The requirement of each optional feature of the runtime, by the name of its extra.
EXTRAS = {
    "langchain": "langchain>=1.7.2",
    "postgres": "psycopg[binary]>=3.3.11",
    "pydantic-ai": "pydantic-ai-slim>=2.85",
}


def read_runtime_files(packages: Mapping[str, str] | None = None) -> dict[str, bytes]:
    """Return a copy of the runtime by relative path. `packages` share it, by skill name."""
    root = Path(skillrt.__file__).parent
    files = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in sorted(root.rglob("*"))
        if path.is_file() and EXCLUDED_DIRECTORIES.isdisjoint(path.relative_to(root).parts)
    }
    return files | ({BUNDLE_FILE: json.dumps(packages).encode()} if packages else {})


def list_requirements(skill: Skill, files: Mapping[str, bytes]) -> list[str]:
    """Return what `files`, the package of `skill`, needs at run time."""
    actions = {s.runtime_action.kind for s in skill.states_by_path.values() if s.runtime_action}
    return [
        "python-statemachine>=3.2.2,<4",
        "filelock>=4.7; sys_platform == 'win32'",
        "psutil>=7.2.2; sys_platform == 'win32'",
        *(["quickjs-ng>=0.18"] if b"js_engine" in files["guards.py"] else []),
        *(["jsonschema>=4.26"] if "json_schema" in actions else []),
    ]
