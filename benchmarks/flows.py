"""Skill flows"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from functools import partial

from .harness import ROOT, SKILLC, Row, Workspace

PLAN_PATH = ".teddy/phases/04-billing/04-02-PLAN.md"
SUBJECTS = ("FastAPI routes", "React forms", "Helm charts", "blog posts", "flaky tests", "invoices")
TRANSCRIPT_MEGABYTES = 100


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    def time_flows(operation: str, *arguments: str, repeat_count: int = 3) -> Row:
        return Row(
            operation, str(workspace.time_process([SKILLC, "flows", *arguments], repeat_count))
        )

    shutil.copytree(ROOT / "examples/tidewatch", workspace.directory, dirs_exist_ok=True)
    workspace.run([SKILLC, "flows", "add", "ledger-rules", "--priority", "required"])
    workspace.run([SKILLC, "flows", "plan", "--write"])
    for action in ("suggest", "list", "audit", "plan", "apply", "unify"):
        yield time_flows(f"`flows {action}`, the sample project", action)
    yield from _time_mapping_changes(workspace, "the sample project", 3)

    plan = (workspace.directory / PLAN_PATH).read_text(encoding="utf-8")
    tasks = plan[plan.index("<task ") : plan.index("</tasks>")]
    for count in (100, 1000):
        repeated_tasks = "".join(
            tasks.replace("refund", f"refund{index}") for index in range(count // 2)
        )
        path = workspace.write(f"{count}-PLAN.md", plan.replace(tasks, repeated_tasks))
        yield time_flows(f"`flows apply`, a plan of {count:,} tasks", "apply", str(path))

    block = {"type": "tool_result", "content": "x = 1\n" * 300, "is_error": False}
    line = json.dumps({"type": "user", "message": {"content": [block]}}) + "\n"
    directory = re.sub(r"[^A-Za-z0-9]", "-", str(workspace.directory))
    path = workspace.write(
        os.path.expanduser(f"~/.claude/projects/{directory}/session.jsonl"),
        line * (TRANSCRIPT_MEGABYTES * 10**6 // len(line)),
    )
    yield time_flows(f"`flows unify`, {TRANSCRIPT_MEGABYTES} MB of new transcripts", "unify")
    path.unlink()

    for number in range(10_000):
        description = f"Work on {SUBJECTS[number % len(SUBJECTS)]} for team{number}"
        workspace.write(f".claude/commands/s{number}.md", f"---\ndescription: {description}\n---\n")
    yield time_flows("`flows suggest`, 10,000 skills", "suggest")
    (workspace.directory / ".teddy/FLOWS.md").unlink()
    workspace.run([SKILLC, "flows", "add", "ledger-rules", "--priority", "required"])
    yield time_flows("`flows apply`, 10,000 skills listed in FLOWS.md", "apply")
    for action in ("list", "audit", "plan", "unify"):
        yield time_flows(f"`flows {action}`, the same", action, repeat_count=1)
    yield from _time_mapping_changes(workspace, "the same", 1)


def _time_mapping_changes(workspace: Workspace, label: str, repeat_count: int) -> Iterator[Row]:
    """Time `flows add` and `flows reject`. The flows file is restored, so each run has a change to save."""
    path = workspace.directory / ".teddy/FLOWS.md"
    restore_flows_file = partial(path.write_bytes, path.read_bytes())
    for action in ("add", "reject"):
        command = [SKILLC, "flows", action, "ledger-rules", "--reason", "A trial"]
        command += ["--priority", "optional"] * (action == "add")
        yield Row(
            f"`flows {action}`, {label}",
            str(workspace.time_process(command, repeat_count, setup=restore_flows_file)),
        )
    restore_flows_file()
