import json

from ..base.command import Arguments, Command, Reply
from ..operations.authoring import format_schema


def run(arguments: Arguments) -> Reply:
    text = format_schema()
    return Reply(json.loads(text), lambda: text)


COMMAND = Command("Print the JSON Schema of skill.yaml.", "skillc schema > skill.schema.json", run)
