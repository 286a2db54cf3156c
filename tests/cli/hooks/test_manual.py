import json
import re

from support import ROOT


def test_documented_events_bind_a_run_and_produce_a_denial(workspace):
    page = (ROOT / "docs/reference/hooks.md").read_text(encoding="utf-8")
    events = dict(re.findall(r"`(\w+)\.json`:\n\n```json\n(.*?)```", page, re.S))
    workspace.copy_example("red-green")
    workspace.run_json("invoke", "red-green")
    assert workspace.run("hook", "claude", input=events["before"]).out == ""
    assert workspace.run("hook", "claude", input=events["after"]).out == ""
    output = json.loads(workspace.run("hook", "claude", input=events["before"]).out)
    assert output["hookSpecificOutput"]["permissionDecision"] == "deny"
