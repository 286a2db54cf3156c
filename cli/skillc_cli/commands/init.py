import json

from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Option, Reply
from ..operations.authoring import WORKFLOW_TEMPLATES, create_skill, format_schema
from ..text.authoring import format_created_skill


def run(arguments: Arguments) -> Reply:
    if arguments.schema == (arguments.name is not None):
        raise SkillError("init takes a name, or --schema", "try `skillc init my-skill`")
    if arguments.schema:
        return Reply(json.loads(format_schema()), format_schema)
    skill = create_skill(
        arguments.name,
        arguments.dir,
        arguments.description,
        arguments.template,
        arguments.test_command,
    )
    return Reply(skill, lambda: "\n".join(format_created_skill(skill, arguments.template)))


COMMAND = Command(
    "Create a skill from a skeleton or a workflow template.",
    "skillc init my-skill\nskillc init tdd --template tdd --test-command 'npm test'\n"
    "skillc init --schema > skill.schema.json",
    run,
    [Argument("name", "the skill's name, such as my-skill", "?")],
    [
        Option(
            "--template",
            "start from a workflow: tdd, debug or plan",
            "NAME",
            choices=WORKFLOW_TEMPLATES,
        ),
        Option("--test-command", "the workflow's test command (default: pytest -q)", "COMMAND"),
        Option("--description", "what it does, and when an agent should use it", "TEXT"),
        Option("--dir", "where to put its directory (default: skills)", "DIR", default="skills"),
        Option("--schema", "print the JSON Schema of skill.yaml instead"),
    ],
)
