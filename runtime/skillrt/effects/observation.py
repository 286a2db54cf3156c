"""Observations: the runtime runs a command itself, and its results are the signal's facts."""

from ..base.errors import EffectError
from ..base.json_types import JsonObject, JsonValue
from ..engine.effect_requests import EffectRequest
from ..engine.failures import append_output
from ..expressions import js
from ..templates.render import Template, Writer, render
from .environment import Environment
from .exit_status import is_exit_status_ignored
from .pipefail import run_with_pipefail

# Many programs, pytest among them, read more options from an argument that starts with `@`.
OPTION_PREFIXES = ("-", "@")


class ArgumentWriter(Writer):
    """Renders one argument, whose template text is `source`.

    Raises `EffectError` for a value that is missing, is not a scalar, or would start an option.
    """

    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source

    def raw(self, value: JsonValue) -> None:
        if js.is_nullish(value):
            raise EffectError(
                f"the command's argument {self.source} has no value. It has to be in the context "
                "before this signal: give it when the run starts, or with an earlier signal"
            )
        if isinstance(value, dict) or js.is_array(value):
            raise EffectError(
                f"the command's argument {self.source} must be text, not a list or a map"
            )
        text = js.to_string(value)
        if text.startswith(OPTION_PREFIXES) and not "".join(self.parts).strip("-"):
            raise EffectError(
                f"the command's argument {self.source} starts with - or @, "
                "so it would be read as an option"
            )
        self.parts.append(text)


def _render_argument(part: str | Template, source: str, variables: JsonObject) -> str:
    if isinstance(part, str):
        return part
    try:
        return render(part, variables, ArgumentWriter(source))
    except js.JsError as error:
        raise EffectError(f"the command's argument {source} cannot be rendered: {error}") from None


def render_command(spec: JsonObject, context: JsonObject, skill_directory: str) -> list[str]:
    """Return the arguments of the observation `spec`, or raise `EffectError`."""
    parts = zip(spec["command"], spec["shown"], strict=True)
    variables = {"context": context, "skillDir": skill_directory}
    return [_render_argument(part, source, variables) for part, source in parts]


def run_observation(environment: Environment, request: EffectRequest) -> JsonObject:
    assert request.transition and request.transition.observe
    spec = request.transition.observe
    command = render_command(spec, request.context, environment.skill_directory)

    def run_command() -> JsonObject:
        cwd = environment.resolve_path(spec.get("cwd"))
        completed = run_with_pipefail(command, cwd, spec["timeout_ms"], merge_stderr=True)
        if completed.is_start_failure:
            problem = f"the command could not start a program (status {completed.exit_code})"
            raise EffectError(append_output(problem, completed.stdout))
        return {"exit_code": completed.exit_code, "output": completed.stdout}

    if spec.get("junit") or spec.get("json"):
        from .reports import run_with_reports

        facts = run_with_reports(environment, spec, run_command)
    else:
        facts = run_command()
    if is_exit_status_ignored(environment.chart, request, facts):
        problem = (
            f"the command exited with {facts['exit_code']}, and no guard accounts for that "
            "failure. Fix its cause; a guard that expects it has to test payload.exit_code"
        )
        raise EffectError(append_output(problem, facts["output"]))
    return {"facts": facts, "command": command}
