"""The warnings about names that nothing supplies, and signals that a state lacks."""

import pytest

from compiler.analysis.manifests import (
    create_guarded_states,
    list_diagnostic_codes,
    list_diagnostics,
)


def test_typo_in_a_deliverable_is_reported():
    top_level = {"deliverable_projections": [{"template": "r.hbs", "output": "r.md"}]}
    files = {"r.hbs": "{{tabel}} {{context.tables}} {{jobID}} {{table}} {{other}}"}
    diagnostics = list_diagnostics(
        create_guarded_states("payload.ok"), files, context_keys=["table"], **top_level
    )
    assert [diagnostic.help.split('"')[1] for diagnostic in diagnostics] == [
        "table",
        "table",
        "jobId",
    ]


def test_undefined_context_names_are_reported():
    states = create_guarded_states("context.tets_file != null")
    prompt = "Open {{context.tset_file}}, {{test_file}} and {{context.test_file}}."
    diagnostics = list_diagnostics(states, {"states/a.md": prompt}, context_keys=["test_file"])
    assert [
        (diagnostic.message, diagnostic.help)
        for diagnostic in diagnostics
        if diagnostic.code == "unknown-name"
    ] == [
        ("nothing supplies context.tets_file", 'did you mean "test_file"?'),
        ("nothing supplies context.tset_file", 'did you mean "test_file"?'),
        ("nothing supplies test_file to a prompt", "write context.test_file"),
    ]


def test_answer_at_a_human_gate_supplies_its_keys():
    states = create_guarded_states("payload.ok")
    files = {"states/b.md": "{{context.user_feedback}}"}
    assert list_diagnostic_codes(states, files) == ["unknown-name"]
    states["A"]["human_gate"] = {"type": "text"}
    assert list_diagnostic_codes(states, files) == []


def test_key_that_a_prompt_asks_for_is_supplied():
    files = {
        "states/a.md": 'Send {"contextUpdates": {"plan": "..."}}.',
        "states/b.md": "{{context.plan}}",
    }
    assert list_diagnostic_codes(create_guarded_states("payload.ok"), files) == []


@pytest.mark.parametrize(
    ("prompt", "expected_signals"),
    [
        ("When done, emit `FINISHED`.", ["FINISHED"]),
        ("- Emit signal: `END`", ["END"]),
        ("**Emit:** ALL_DONE", ["ALL_DONE"]),
        ("Emit the `END` signal.", ["END"]),
        ("Run `skillc emit demo END --payload '{}'`", ["END"]),
        ("Emit `GO` with `ok`, or `GIVE_UP` if it fails.", ["GIVE_UP"]),
        ("Emit `GO` with a level of `LOW` or `HIGH`.", []),
        ("Do not emit `END` yet. Never emit `END`. Later you will emit `END`.", []),
        ("Emit JSON, then emit `STOP`.", []),
        ("Run `skillc emit other END`.", []),
        ("The linter may emit `E501` warnings. The server should emit `SIGTERM` on close.", []),
        ("Make the worker emit `E501` warnings. Tell the queue to emit `DRAINED`.", []),
        ("Send the signal `SIGHUP`. Send `POST` to the server. Raise `ERR_LATE`.", []),
        ("You should then emit `END`.", ["END"]),
        ("Emit one of:\n\n- `GO` if fine\n  - `LOW` risk\n- `END`: else\n\n`X` is text", ["END"]),
        ("Emit one of these signals: `GO`, `END` or `QUIT`.", ["END", "QUIT"]),
        ("The server may emit one of:\n- `OPEN`\n- `CLOSE`", []),
        ("Emit:\n- `JSON` for tools", []),
        ("Send the signal `GOO`. Or send the `QUIT` signal.", ["GOO", "QUIT"]),
        ('Call reactive_emit_signal with signal "GOO"', ["GOO"]),
        ('`reactive_emit_signal({"skill": "demo", "signal": "GOO"})`', ["GOO"]),
        ('`reactive_emit_signal(skill="other", signal="GOO")`', []),
    ],
)
def test_prompt_that_requests_an_unknown_signal_is_reported(prompt, expected_signals):
    diagnostics = list_diagnostics(
        create_guarded_states("payload.ok"), {"states/a.md": f"---\ntitle: A\n---\n{prompt}"}
    )
    assert {diagnostic.code for diagnostic in diagnostics} <= {"unknown-signal"}
    assert [
        diagnostic.span.file.text[diagnostic.span.start : diagnostic.span.end]
        for diagnostic in diagnostics
    ] == expected_signals
