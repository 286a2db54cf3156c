"""The user's settings for gates. Neither a skill nor a payload can change them."""

import os

from ..base.errors import SkillError
from ..base.json_types import JsonObject, JsonValue
from ..base.paths import get_config_path, read_config
from ..expressions import js

SCRIPT_TIMEOUT_MS = 20_000
DAY_MS = 86_400_000
PRESETS = ("claude", "gemini")
# Each adapter's own keys and their types, besides `adapter`, `name` and `timeout_ms`.
ADAPTERS: dict[str, dict[str, type]] = {
    "jev": {"model": str},
    **{name: {"model": str, "command": list, "diff": bool} for name in PRESETS},
    "command": {"command": list, "diff": bool},
    "python": {"object": str},
}
REQUIRED_KEYS = {"command": "command", "python": "object"}
TYPE_NAMES = {str: "text", list: "a list of a program and its arguments", bool: "true or false"}


def create_config_error(problem: str, help: str | None = None) -> SkillError:
    return SkillError(f"{get_config_path()}: {problem}", help)


def _validate_timeout(key: str, value: JsonValue) -> float:
    if not js.is_number(value) or not 1 <= value <= DAY_MS:
        raise create_config_error(f'"{key}" must be a number from 1 to {DAY_MS:,}')
    return float(value)


def get_script_timeout_ms() -> float:
    key = "script_timeout_ms"
    return _validate_timeout(key, read_config().get(key, SCRIPT_TIMEOUT_MS))


def load_judges() -> list[JsonObject]:
    """Return each judge's validated settings, with `adapter` and `name`, in order of preference."""
    configured = read_config().get("judge")
    if configured is None and os.environ.get("TYPESAFE_API_KEY", "").strip():
        from importlib.util import find_spec

        configured = "jev" if find_spec("typesafe_sdk") else None
    if configured is None or str(configured).strip().lower() == "person":
        return []
    return list(map(_validate_judge, configured if isinstance(configured, list) else [configured]))


def _is_command(arguments: JsonValue) -> bool:
    return {type(argument) for argument in arguments} == {str}


def _validate_judge(entry: JsonValue) -> JsonObject:
    judge = entry if isinstance(entry, dict) else {"adapter": entry}
    adapter = str(judge.get("adapter")).strip().lower()
    if adapter not in ADAPTERS:
        help = f'write "judge": "person", or name one of {", ".join(ADAPTERS)}'
        raise create_config_error(f"a judge's adapter cannot be {judge.get('adapter')!r}", help)
    types = {"adapter": str, "name": str, **ADAPTERS[adapter]}
    for key, value in judge.items():
        if key == "timeout_ms":
            _validate_timeout(key, value)
        elif key not in types:
            help = f"it takes {', '.join(types)} and timeout_ms"
            raise create_config_error(f'the {adapter} judge has no setting "{key}"', help)
        elif not isinstance(value, types[key]) or (key == "command" and not _is_command(value)):
            raise create_config_error(f'a judge\'s "{key}" must be {TYPE_NAMES[types[key]]}')
    if adapter in REQUIRED_KEYS and REQUIRED_KEYS[adapter] not in judge:
        raise create_config_error(f'the {adapter} judge needs "{REQUIRED_KEYS[adapter]}"')
    return {"name": adapter, **judge, "adapter": adapter}
