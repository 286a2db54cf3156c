from skillc.base.progress import show_progress

from ..base.command import Arguments, Command, Option, Reply
from ..base.options import OUTPUT, PARENT, PAYLOAD, RUN_OPTIONS, SKILL
from ..base.payloads import read_payload
from ..operations.runs import start_run
from ..operations.target import Target
from .replies import create_view_reply


def run(arguments: Arguments) -> Reply:
    payload = read_payload(arguments.payload)
    target = Target.from_arguments(arguments)
    with show_progress("Starting"):
        view = start_run(target, payload, arguments.parent, arguments.override)
    return create_view_reply(view, arguments)


COMMAND = Command(
    "Start a run of a skill, or resume the named job.",
    """skillc invoke red-green --payload '{"test_file": "tests/test_cart.py"}'""",
    run,
    [SKILL],
    [
        PAYLOAD,
        Option("--override", "let the payload change protected keys and fixed defaults"),
        PARENT,
        *RUN_OPTIONS,
        OUTPUT,
    ],
)
