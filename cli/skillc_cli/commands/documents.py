"""What the commands that output a picture or a page share."""

import os

from skillrt.base.errors import SkillError

from ..base.command import Arguments, Option, Reply

OUT = Option("--out", "write the picture or page to this file", "FILE")


def select_format(arguments: Arguments, *formats: str) -> str | None:
    """Return which one of the switches `formats` is set. Raise `SkillError` if several are."""
    selected = [name for name in formats if getattr(arguments, name)]
    if len(selected) > 1:
        raise SkillError(
            f"--{selected[0]} and --{selected[1]} cannot be used together", "choose one"
        )
    return selected[0] if selected else None


def create_document_reply(format_name: str, text: str, output_path: str | None) -> Reply:
    """Return a reply that prints `text`, or write `text` to `output_path` and name that."""
    if output_path is None:
        return Reply({format_name: text}, lambda: text)
    os.makedirs(os.path.dirname(output_path) or ".", exist_ok=True)
    with open(output_path, "w", encoding="utf-8", newline="\n") as file:
        file.write(text + "\n")
    return Reply({"path": output_path}, lambda: f"Wrote {output_path}")
