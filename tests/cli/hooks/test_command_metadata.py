"""Hooks parse skillc's command lines without loading the commands, and must agree with them."""

import pytest

from skillc_cli.commands import ALIASES, COMMAND_NAMES, load_command
from skillc_cli.harnesses.hooks import invocations


@pytest.mark.parametrize("name", "invoke state emit answer reset resume pause jobs flows".split())
def test_hook_value_flags_match_the_command_options(name):
    for option in load_command(name).options:
        for flag in option.flags:
            assert (flag in invocations.VALUE_FLAGS) == bool(option.metavar), flag


def test_hook_exempt_verbs_are_commands():
    names = {verb.split()[0] for verb in invocations.EXEMPT_VERBS}
    assert names - {*COMMAND_NAMES, *ALIASES} == {"help", "elicit"}
