"""Renames, completions and fixes, on unsaved buffers."""

import pytest

from skillc.base.diagnostics import File, has_errors
from skillc.editing.buffers import BufferSources
from skillc.editing.completion import list_completions
from skillc.editing.fixes import create_fix
from skillc.editing.rename import rename_state
from skillc.pipeline import compile_skill, resolve_skill
from skillrt.base.errors import SkillError
from support import EXAMPLES

HEADER = "name: demo\ninitial_state: A\n"
# `@` stands for the renamed state. `OLD` is text that only looks like its name.
FILES_WITH_STATE_REFERENCES = {
    "skill.yaml": """\
name: demo
description: OLD  # OLD
initial_state: P.@
invariants:
  - {reach: "@", only_after: [OLDER, P.@.IN]}
  - always_can_reach: &OLD '@'
states:
  P:
    initial_substate: P.@
    bypass_target: *OLD
    substates:
      @:
        initial_substate: IN
        substates: {IN: {transitions: {OLD: OLDER}}}
      OLDER:
        after: {1h: @}
        invoke: child
        on_done: P.@.IN
        on_error: [{target: @}]
        prompt: '{{#if (eq state "P.@.IN")}}OLD{{/if}}'
        transitions:
          GO:
            target: IN
            guard: >-
              payload.x == 'P.OLD' || event.state === "P.@.IN"
              || ['P.@'].includes(state) || currentState.startsWith('P.@.')
            judgment:
              type: predicate
              criterion: Is it OLD?
              fallback_target: @
              escalate: {min_probability: 0.5, target: P.@}
""",
    "tests/all.yaml": """\
name: OLD
steps:
  - {signal: OLD, expect: @}
  - {choice: OLD, region: P.@, expect: {state: P.@, states: [P.@.IN]}}
  - child: {state: @}
""",
}


@pytest.fixture
def open_buffers(tmp_path):
    return BufferSources(str(tmp_path)).with_buffers


def apply_edits(sources, edits):
    texts = {}
    for span, text in sorted(edits, key=lambda edit: edit.span[1:], reverse=True):
        path = span.file.name.removeprefix(f"{sources.root}/")
        old_text = texts.get(path, span.file.text)
        texts[path] = old_text[: span.start] + text + old_text[span.end :]
    return texts


def test_rename_edits_every_position_that_names_the_state(open_buffers):
    old, new = (
        {path: text.replace("@", name) for path, text in FILES_WITH_STATE_REFERENCES.items()}
        for name in ("OLD", "NEWEST")
    )
    sources = open_buffers(old)
    assert apply_edits(sources, rename_state(sources, "P.OLD", "NEWEST", True).edits) == new


@pytest.mark.parametrize(
    ("states", "path", "name", "expected"),
    [
        (
            "{A: {transitions: {X: B, Y: C}}, C: , P: {initial_substate: B, substates: {B: }}}",
            "C",
            "B",
            "{A: {transitions: {X: P.B, Y: B}}, B: , P: {initial_substate: B, substates: {B: }}}",
        ),
        (
            '{A: {transitions: {X: "\\x42"}}, B: {}}',
            "B",
            "C",
            '{A: {transitions: {X: "C"}}, C: {}}',
        ),
        (
            "\n  A: {transitions: {X: FAILED}}\n  FAILED: # why\n",
            "FAILED",
            "LOST",
            "\n  A: {transitions: {X: LOST}}\n  LOST: {outcome: failure} # why\n",
        ),
        (
            "\n  A:\n    transitions: {X: B}\n  B:\n    transitions: {X: A}\n",
            "B",
            "DONE",
            "\n  A:\n    transitions: {X: DONE}\n  DONE:\n    final: false\n    transitions: {X: A}\n",
        ),
        (
            "{A: {transitions: {X: OWN}}, OWN: {tools: []}}",
            "OWN",
            "B",
            '{A: {transitions: {X: B}}, B: {prompt_template: "states/own.md", tools: []}}',
        ),
    ],
    ids=["ambiguous short name", "escapes", "outcome", "final", "prompt file"],
)
def test_rename_preserves_defaults_derived_from_the_old_name(
    open_buffers, states, path, name, expected
):
    sources = open_buffers({"skill.yaml": f"{HEADER}states: {states}", "states/own.md": "Work."})
    edits = rename_state(sources, path, name, can_move_files=False).edits
    assert apply_edits(sources, edits) == {"skill.yaml": f"{HEADER}states: {expected}"}


@pytest.mark.parametrize(
    ("path", "name", "files", "reason"),
    [
        *[("A", name, {}, "not a plain name") for name in ("", "a.b", "a: b", "null", "12", "a\n")],
        ("A", "BYPASS_DETECTED", {}, "reserved"),
        ("A", "B", {"states/b.md": "Other."}, "would become the prompt"),
        ("A", "B", {"tests/a.yaml": "steps: ["}, r"a\.yaml"),
        ("P.X", "Y", {}, "alias"),
    ],
)
def test_unsafe_rename_is_refused(open_buffers, path, name, files, reason):
    states = (
        "states: {A: {transitions: {GO: P}}, P: &p {initial_substate: X, substates: {X: }}, Q: *p}"
    )
    with pytest.raises(SkillError, match=reason):
        rename_state(open_buffers({"skill.yaml": HEADER + states, **files}), path, name, True)


@pytest.mark.parametrize("name", ["red-green", "code-review"])
def test_every_state_of_an_example_can_be_renamed(name):
    sources = BufferSources(str(EXAMPLES / name))
    for path, state in resolve_skill(sources).skill.states_by_path.items():
        if path != "BYPASS_DETECTED":
            texts = apply_edits(sources, rename_state(sources, path, "RENAMED", False).edits)
            result = resolve_skill(sources.with_buffers(texts))
            assert not has_errors(result.diagnostics)
            assert path.removesuffix(state.name) + "RENAMED" in result.skill.states_by_path


@pytest.mark.parametrize(
    ("lines", "expected", "unexpected"),
    [
        ("|", "transitions", "A"),
        ("tools: []\n    tra|", "transitions", "tools"),
        ("tra|: {}", "transitions", "A"),
        ("outcome: |", "failure", "A"),
        ("final: |", "true", "A"),
        ("transitions:\n      GO: |", "P.X", "initial_state"),
        ("transitions: {GO: {target: |", "P.X", "guard"),
        ("transitions: {GO: {target: A, |}}", "guard", "target"),
        ("transitions:\n      GO:\n        - |", "target", "tools"),
        ("transitions: {GO: {target: 'P.|'}}", "P.X", "guard"),
        ("initial_substate: |\n    substates: {Y: }", "Y", "A"),
        ("transitions: {GO: {target: A, guard: 1 < context.|}}", "context.total", "A"),
    ],
)
def test_completions_depend_on_the_position(open_buffers, lines, expected, unexpected):
    text = (
        f"{HEADER}context_keys: [total]\nstates:\n  P: {{substates: {{X: }}}}\n  A:\n    {lines}\n"
    )
    file = File("skill.yaml", text.replace("|", ""))
    labels = [
        completion.label for completion in list_completions(open_buffers({}), file, text.index("|"))
    ]
    assert expected in labels
    assert unexpected not in labels


@pytest.mark.parametrize(
    ("word", "misspelling"),
    [
        ("transitions", "transitons"),
        ("DONE]", "DON]"),
        ("success", "sucess"),
        ("view_file", "veiw_file"),
        ("payload", "paylod"),
        ("total >", "totl >"),
        ("includes", "include"),
        ("states/first.md", "states/frist.md"),
    ],
)
def test_fix_restores_the_misspelled_word(open_buffers, word, misspelling):
    valid_text = f"""{HEADER}context_keys: [total]
invariants: [{{always_can_reach: [DONE, A, DONE]}}]
states:
  A:
    tools: [view_file]
    prompt_template: states/first.md
    transitions: {{GO: {{target: DONE, guard: "context.total > 0 && payload.a.includes(1)"}}}}
  DONE: {{outcome: success}}
"""
    sources = open_buffers(
        {"skill.yaml": valid_text.replace(word, misspelling), "states/first.md": "Go."}
    )
    fixes = filter(None, map(create_fix, compile_skill(sources).diagnostics))
    assert apply_edits(sources, fixes) == {"skill.yaml": valid_text}
