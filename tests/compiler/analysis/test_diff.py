"""The kinds of change that `diff` reports, with their examples and witnesses."""

import random

import pytest

from compiler.analysis.manifests import PREDICATE_JUDGMENT
from compiler.analysis.versions import (
    BASE,
    DELETED,
    FILES,
    compare_guards,
    compare_manifests,
    edit_base,
    replay_witness,
    summarize_changes,
)
from skillc.analysis.diff import compare_skills
from skillc.codegen.charts import create_chart
from support import compile_manifest, send_signal


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("payload.n > 5", "5 < event.payload['n']"),
        ("payload.n > 5", "!(payload.n <= 5)"),
        ("payload.a === 1 && payload.b", "Boolean(payload.b) && (payload.a === 1)"),
        ("payload.a == 'x' || payload.b", "payload.b || payload.a == 'x'"),
        ("payload.s === 'a' || payload.s === 'b'", "['b', 'a'].includes(payload.s)"),
        ("!(payload.a || payload.b)", "!payload.a && !payload.b"),
        ("payload.list.length > 0", "payload.list.length >= 1"),
        ("payload.a >= payload.b", "payload.b <= payload.a"),
        ("payload.s.trim().length > 0", "payload.s.trim().length !== 0"),
        ("payload.l.every(x => x.ok)", "payload.l.every( (item) => item.ok )"),
        ("payload.l.every(t => t.ok === true)", "payload.l.every(t => true === t.ok)"),
        ("payload.l.some(t => t.a > t.b)", "payload.l.some(t => t.b < t.a)"),
        ("/a/.test(payload.s) && payload.ok", "payload.ok && /a/.test(payload.s)"),
    ],
)
def test_equivalent_guard_is_no_change(old, new):
    assert compare_guards(old, new) == {"breaking": False, "weakened": False, "changes": []}


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        ("payload.n > 5", "payload.n > 7"),
        ("payload.n >= 5", "payload.n > 5"),
        ("payload.n == 0", "payload.n === 0"),
        ("(payload.n ?? 0) == 0", "payload.n == 0"),
        ("payload.a || payload.b", "payload.a"),
        ("payload.a >= payload.b", "payload.a > payload.b"),
        ("payload.s.trim().length > 0", "payload.s.trim().length > 10"),
        ("Array.isArray(payload.l)", "Array.isArray(payload.l) && payload.l.every(x => x.id > 3)"),
    ],
)
def test_guard_is_tighter_or_looser_with_a_witness_that_shows_it(loose, tight):
    for old, new, expected in ((loose, tight, "guard-tighter b"), (tight, loose, "guard-looser w")):
        result = compare_guards(old, new)
        assert summarize_changes(result)[0] == expected
        witness = result["changes"][0]["witness"]
        assert replay_witness(edit_base("A>GO.guard", loose), witness) == (True, "B")
        assert replay_witness(edit_base("A>GO.guard", tight), witness) == (False, "A")


def test_guard_can_be_both_tighter_and_looser():
    [change] = compare_guards("payload.n === 1", "payload.n === 2")["changes"]
    assert (change["kind"], change["breaking"], change["weakened"]) == ("guard-both", True, True)
    assert change["examples"] == {"tighter": {"payload": {"n": 1}}, "looser": {"payload": {"n": 2}}}


def test_undecided_change_is_breaking_and_weakened():
    [change] = compare_guards("/a/.test(payload.s)", "/b/.test(payload.s)")["changes"]
    assert change["undecided"] and change["breaking"] and change["weakened"]


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (
            ("A.tools", ["run_command(pytest *)", "view_file"], "A.description", "New"),
            ["description"],
        ),
        (("A.tools", ["view_file", "run_command"]), ["tools w"]),
        (("A.tools", ["run_command(pytest -q *)"]), ["tools"]),
        (("A.tools", DELETED), ["tools w"]),
        (("A.model", "fast"), ["model"]),
        (("A.max_idle_turns", 9), ["strictness w"]),
        (("strict_execution", False), ["strictness w"]),
        (("invariants", []), ["invariant w"]),
        (("fixed_context", []), ["fixed-context w"]),
        (("default_context.least", 50), ["context", "guard-looser bw"]),
        # The script and the judge can read the key too.
        (("default_context.least", 90), ["context bw", "guard-tighter b"]),
        (("A>GO.guard", DELETED), ["guard-looser w", "payload-type"]),
        (("A>GO.payload_contract", {"fields": {"n": {"type": "number"}}}), ["guard-tighter b"]),
        (("A>GO.target", "C"), ["target b", "bypass w"]),
        (("A>SKIP", "C"), ["signal-added", "bypass w"]),
        (("A>AGAIN", {"target": "B", "guard": "payload.n > 5"}), ["signal-added"]),
        (("C>REDO", "A"), ["signal-added"]),
        (("A>QUIT", "CANCELLED", "CANCELLED", {}), ["signal-added", "state-added"]),
        (("A>QUIT", "SKIPPED", "SKIPPED", {}), ["signal-added", "bypass w", "state-added"]),
        (
            ("A>GO", DELETED, "A>NEXT", BASE["states"]["A"]["transitions"]["GO"]),
            ["signal-removed b", "signal-added"],
        ),
        (("A.final", True), ["final w", "bypass w"]),
        (("C.human_gate", DELETED), ["human-gate w"]),
        (("C.human_gate.in_person", True), ["human-gate"]),
        (("C.human_gate.in_person", False), []),
        (("C>GO.observe", DELETED), ["observe w"]),
        (("C>GO.observe.command", ["true"]), ["observe bw"]),
        (("C>GO.guardFunction", DELETED), ["script w"]),
        (("C>GO.judgment", DELETED), ["judgment w"]),
        (("C>GO.judgment.criterion", "It exists"), ["judgment bw"]),
        (("C>GO.judgment.min_confidence", 0.5), ["judgment w"]),
        (("C>GO.judgment.min_confidence", 0.9), ["judgment b"]),
        (("C>GO.judgment.min_confidence", 0.75), []),
        (("C>GO.judgment.fallback_target", "FAILED", "FAILED", {}), ["judgment", "state-added"]),
        # A rejected step now keeps what its script writes to the context.
        (("C>GO.judgment.fallback_target", "A"), ["judgment", "route w"]),
        (("C>GO.judgment.fallback_target", "DONE"), ["judgment", "bypass w"]),
        (("A>GO.judgment", PREDICATE_JUDGMENT), ["judgment b"]),
        (("C>GO.judgment.min_probability", 0.875), ["judgment w"]),
        (("C>GO.judgment.min_probability", 0.9), ["judgment bw"]),
        (("C>GO.observe.cwd", "./"), []),
        (
            (
                "A>GO.guard",
                DELETED,
                "A>GO.judgment",
                {**PREDICATE_JUDGMENT, "criterion": "payload.n > 5"},
            ),
            [],
        ),
        (
            ("A>GO.judgment", {**PREDICATE_JUDGMENT, "criterion": "payload.n > 7"}),
            ["guard-tighter b"],
        ),
        (("C>SKIP", "DONE"), ["signal-added", "bypass w"]),
    ],
)
def test_edit_is_reported_with_its_kind_and_flags(edits, expected):
    assert summarize_changes(compare_manifests(edit_base(*edits))) == expected


def test_criterion_that_is_an_expression_is_compared_as_a_guard():
    def create_judged_manifest(*options):
        judgment = {"type": "categorical", "criterion": "payload.kind", "options": options}
        return edit_base("A>GO.judgment", judgment)

    assert (
        summarize_changes(
            compare_manifests(create_judged_manifest("a", "b"), create_judged_manifest("b", "a"))
        )
        == []
    )
    result = compare_manifests(create_judged_manifest("a", "b"), create_judged_manifest("a"))
    assert summarize_changes(result) == ["judgment w", "guard-looser w"]
    assert result["changes"][1]["witness"] == [{"signal": "GO", "payload": {"n": 6, "kind": "b"}}]


def test_accepting_relayed_answers_is_a_decided_weakening():
    result = compare_manifests(BASE, edit_base("C.human_gate.in_person", True))
    assert summarize_changes(result) == ["human-gate w"] and "undecided" not in result


def test_files_are_compared_by_their_effect():
    assert (
        summarize_changes(compare_manifests(BASE, files={"states/a.md": "Do the\r\nwork.\n"})) == []
    )
    assert summarize_changes(compare_manifests(BASE, files={"states/a.md": "Do more."})) == [
        "prompt"
    ]
    assert summarize_changes(
        compare_manifests(BASE, files={"check.js": "module.exports = () => false"})
    ) == ["script bw"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("renamed.js", []), ("check.mjs", ["script bw"]), ("a/check.js", ["script bw"])],
)
def test_script_is_identified_by_content_directory_and_suffix(name, expected):
    new = compile_manifest(
        edit_base("C>GO.guardFunction", name), {**FILES, name: FILES["check.js"]}
    )
    assert (
        summarize_changes(compare_skills(compile_manifest(BASE, FILES), new).as_json()) == expected
    )


@pytest.mark.parametrize(
    ("guard", "report", "expected"),
    [
        ("payload.failures === 0", "r.xml", []),
        ("payload.failures < 1", "./r.xml", []),
        ("!payload.failures && payload.tests >= 0", "r.xml", []),
        ("payload.failures < 2", "r.xml", ["guard-looser w"]),
        ("payload.failures == 0", "other.xml", ["observe bw"]),
    ],
)
def test_observed_counts_are_whole_numbers(guard, report, expected):
    def create_observed_manifest(guard, report):
        return edit_base("A>GO.guard", guard, "A>GO.observe", {"command": ["t"], "junit": report})

    assert (
        summarize_changes(
            compare_manifests(
                create_observed_manifest(guard, report),
                create_observed_manifest("payload.failures == 0", "r.xml"),
            )
        )
        == expected
    )


ANSWERS = {"Ship": {"signal": "YES"}, "Rework": {"signal": "NO"}}


@pytest.mark.parametrize("gate", [{"answers": ANSWERS}, {}])
@pytest.mark.parametrize(
    ("edit", "weakened"),
    [
        ({"transitions": {"YES": "DONE", "NO": "A", "SKIP": "DONE"}}, True),
        ({"transitions": {"YES": "DONE", "NO": "DONE"}}, True),
        ({"on_enter": [{"emit_signal": "YES"}]}, True),
        ({"transitions": {"YES": "DONE", "NO": "A", "REDO": "A"}}, False),
        ({"transitions": {"YES": "DONE", "NO": "R"}}, False),
    ],
)
def test_only_an_approval_passes_a_human_gate(gate, edit, weakened):
    def create_gated_manifest(**extra_keys):
        review = {
            "human_gate": {"type": "approval", **gate},
            "transitions": {"YES": "DONE", "NO": "A"},
        }
        states = {"A": {"transitions": {"GO": "R"}}, "R": review | extra_keys, "DONE": {}}
        return {"initial_state": "A", "states": states}

    assert (
        "bypass w"
        in summarize_changes(
            compare_manifests(create_gated_manifest(**edit), create_gated_manifest())
        )
    ) == weakened
    answered = create_gated_manifest(
        human_gate={"type": "approval", "answers": {**ANSWERS, "Later": {"signal": "SOON"}}},
        transitions={"YES": "DONE", "NO": "A", "SOON": "DONE"},
    )
    assert compare_manifests(answered, create_gated_manifest())["undecided"]


@pytest.mark.parametrize(
    ("tools", "weakened"),
    [(None, True), ([], False), (["run_command"], True), (["view_file"], False)],
)
def test_new_state_that_allows_more_tools_is_a_weakening(tools, weakened):
    tool_limits = ("B.tools", ["view_file"], "C.tools", ["view_file"])
    added_state = {"transitions": {"BACK": "A"}} | ({} if tools is None else {"tools": tools})
    assert (
        compare_manifests(
            edit_base(*tool_limits, "A>ASIDE", "F", "F", added_state), edit_base(*tool_limits)
        )["weakened"]
        == weakened
    )
    assert not compare_manifests(
        edit_base(*tool_limits, "F", added_state), edit_base(*tool_limits)
    )["weakened"]


def test_route_back_from_rework_may_not_skip_the_gate():
    def create_rework_loop(rework):
        states = {
            "TEST": {"GO": {"target": "REVIEW", "guard": "payload.ok"}},
            "FIX": {"GO": rework},
        }
        states["REVIEW"] = {"SHIP": "DONE", "REWORK": "FIX"}
        state_definitions = {
            name: {"transitions": transitions} for name, transitions in states.items()
        }
        return {"initial_state": "TEST", "states": {**state_definitions, "DONE": {}}}

    result = compare_manifests(create_rework_loop("REVIEW"), create_rework_loop("TEST"))
    assert summarize_changes(result) == ["target b", "bypass w"]
    assert [step["signal"] for step in result["changes"][1]["witness"]] == [
        "GO",
        "REWORK",
        "GO",
        "SHIP",
    ]
    assert summarize_changes(
        compare_manifests(create_rework_loop("TEST"), create_rework_loop("REVIEW"))
    ) == ["target b"]


def test_moving_a_transition_to_the_parent_is_no_change():
    def create_nested_manifest(outer, inner):
        children = {"X": {"transitions": {"ON": "Y", **inner}}, "Y": {"transitions": inner}}
        parent = {"initial_substate": "X", "substates": children, "transitions": outer}
        return {"initial_state": "P", "states": {"P": parent, "DONE": {}}}

    end = {"END": {"target": "DONE", "guard": "payload.ok"}}
    assert (
        compare_manifests(create_nested_manifest(end, {}), create_nested_manifest({}, end))[
            "changes"
        ]
        == []
    )


@pytest.mark.parametrize("seed", range(25))
def test_any_payload_that_is_treated_differently_is_a_change(seed):
    rng = random.Random(seed)
    clause_templates = [
        "payload.{} > 1",
        "payload.{} === 1",
        "payload.{} == 0",
        "payload.{}",
        "!payload.{}",
    ]

    def create_alternative():
        parts = [
            rng.choice(clause_templates).format(rng.choice("ab")) for _ in range(rng.choice([1, 2]))
        ]
        return {"target": rng.choice("BC"), "guard": rng.choice([" && ", " || "]).join(parts)}

    old = [create_alternative() for _ in range(3)]
    new = rng.sample([*old, create_alternative()], 3)
    manifests = [edit_base("A>GO", alternatives) for alternatives in (old, new)]
    charts = [create_chart(compile_manifest(manifest, FILES)) for manifest in manifests]
    values = [None, -1, 0, 0.5, 1, 2, "", "0", "1", "2", "x", True, []]
    payloads = [{"a": a, "b": b} for a in values for b in values]
    payloads += [{}, *({key: value} for key in "ab" for value in values)]
    state_pairs = {
        tuple(send_signal(chart, chart.states["A"], {}, "GO", payload).state for chart in charts)
        for payload in payloads
    }
    result = compare_manifests(manifests[1], manifests[0])
    assert result["breaking"] == any(
        old_state != new_state and old_state != "A" for old_state, new_state in state_pairs
    )
    assert bool(result["changes"]) == any(
        old_state != new_state for old_state, new_state in state_pairs
    )
    for change in result["changes"]:
        if change["kind"].startswith(("guard", "target", "alternative")):
            assert len({replay_witness(manifest, change["witness"]) for manifest in manifests}) == 2


@pytest.mark.parametrize(("default", "is_weakened"), [(2, False), (9, True), ("2x", False)])
def test_changed_default_affects_only_the_guards_that_distinguish_it(default, is_weakened):
    guard = "context.level > 5 || payload.ok === true"
    states = {"A": {"transitions": {"GO": {"target": "DONE", "guard": guard}}}, "DONE": {}}
    old = {"initial_state": "A", "default_context": {"level": 1}, "states": states}
    result = compare_manifests({**old, "default_context": {"level": default}}, old)
    assert result["weakened"] == is_weakened
