"""Encodings, line endings and equivalent YAML syntax do not change the compiled model."""

import json

import pytest

from skillc.ir import to_data
from skillc.pipeline import compile_skill, require_skill
from skillc.sources import Sources, open_sources

CANONICAL_MANIFEST = """\
name: demo
version: "2.10"
description: Café
initial_state: "ON"
default_context: {answer: "no", time: "1:30", day: "2026-05-04", ten: 10, thousand: 1000.0}
states:
  "ON":
    tools: [view_file]
    transitions:
      GO: {target: "OFF", guard: payload.n > 0}
      TOO: {target: "OFF", guard: payload.n > 1}
  "OFF": {}
"""
PROMPT = "---\ntitle: x\n---\nCafé\n{{#if context.ten}}\nten\n{{/if}}\n"
TRANSFORMS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}
EQUIVALENT_MANIFESTS = {
    "unquoted scalars": CANONICAL_MANIFEST.replace('"', "")
    .replace("10,", "010,")
    .replace("1000.0", "1e3"),
    "document marks": f"---\n{CANONICAL_MANIFEST}...\n",
    "empty state": CANONICAL_MANIFEST.replace('"OFF": {}', '"OFF":'),
    "empty keys": CANONICAL_MANIFEST.replace(
        '"OFF": {}', '"OFF":\n    transitions:\n    tools:\n    on_enter:'
    ),
    "single tool": CANONICAL_MANIFEST.replace("[view_file]", "view_file"),
    "merge": CANONICAL_MANIFEST.replace("GO: {", "GO: &go {").replace(
        'TOO: {target: "OFF",', "TOO: {<<: *go,"
    ),
    "list of one": CANONICAL_MANIFEST.replace(
        'GO: {target: "OFF", guard: payload.n > 0}', 'GO: [{target: "OFF", guard: payload.n > 0}]'
    ),
}


def compile_to_data(manifest, prompt=PROMPT, name="skill.yaml"):
    skill = require_skill(Sources("demo", {name: manifest, "states/on.md": prompt}))
    return to_data(skill), skill.states["ON"].prompt.text


@pytest.mark.parametrize("form", TRANSFORMS)
def test_bom_and_line_endings_do_not_change_the_model(form):
    assert compile_to_data(
        TRANSFORMS[form](CANONICAL_MANIFEST), TRANSFORMS[form](PROMPT)
    ) == compile_to_data(CANONICAL_MANIFEST)


@pytest.mark.parametrize("variant", EQUIVALENT_MANIFESTS)
def test_equivalent_yaml_does_not_change_the_model(variant):
    assert compile_to_data(EQUIVALENT_MANIFESTS[variant]) == compile_to_data(CANONICAL_MANIFEST)


@pytest.mark.parametrize(
    "replacement", [("    tools", "\xa0" * 4 + "tools"), ("tools: ", "tools:\xa0")]
)
def test_no_break_space_is_reported(replacement):
    diagnostics = compile_skill(
        Sources("demo", {"skill.yaml": CANONICAL_MANIFEST.replace(*replacement)})
    ).diagnostics
    assert any(
        diagnostic.severity == "error" and "no-break" in diagnostic.help
        for diagnostic in diagnostics
    )


@pytest.mark.parametrize("file", ["é.md", "É.md", "e\u0301.md"])
def test_prompt_file_is_found_in_any_case_or_normal_form(workspace, file):
    workspace.write_skill("initial_state: É\nstates: {É: {}}", {f"states/{file}": "Found."})
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert workspace.run_json("state", "demo", env=ascii_locale)["prompt"] == "Found."


def test_manifest_may_be_named_skill_yml():
    assert compile_to_data(CANONICAL_MANIFEST, name="skill.yml") == compile_to_data(
        CANONICAL_MANIFEST
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encoding_other_than_utf8_is_reported(workspace, encoding):
    manifest = workspace.write("demo/skill.yaml", CANONICAL_MANIFEST.encode(encoding))
    (diagnostic,) = compile_skill(open_sources(str(manifest))).diagnostics
    assert (diagnostic.code, diagnostic.help) == ("encoding", "save it as UTF-8")


def test_files_are_utf8_in_any_locale(workspace):
    workspace.write_skill(CANONICAL_MANIFEST, {"states/on.md": PROMPT + "{{context.who}}"})
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    result = workspace.run("invoke", "demo", "--payload", '{"who": "Zoë"}', env=ascii_locale)
    assert "Café\nten\nZoë" in result.out
    assert workspace.run("build", env=ascii_locale).status == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_payload_file_encoding_is_detected(workspace, encoding):
    workspace.write_skill(CANONICAL_MANIFEST)
    text = json.dumps({"who": "Zoë"}, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    workspace.write("payload.json", text.encode(encoding))
    assert (
        workspace.run_json("invoke", "demo", "--payload", "@payload.json")["context"]["who"]
        == "Zoë"
    )
