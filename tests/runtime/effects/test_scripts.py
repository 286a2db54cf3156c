import pytest

from support import needs_node


def mark_node_cases(*rows):
    return [pytest.param(*row, marks=() if row[0].endswith("py") else needs_node) for row in rows]


@pytest.fixture
def open_script_run(open_demo_run):
    def open_run(name, code, files=None, **options):
        gate = {"target": "B", "guardFunction": f"guards/{name}"}
        return open_demo_run({"GO": gate}, {f"guards/{name}": code, **(files or {})}, **options)

    return open_run


HELPER_MODULES = {
    "guards/limit.cjs": "module.exports = { least: 3 };",
    "guards/limit.py": "least = 3",
}
JAVASCRIPT_GUARD = """async ({ event, context, currentState, skillDir }) => {
  console.log("looking"); await new Promise(setImmediate);
  context.seen = [currentState, event.payload.signal, skillDir.endsWith("demo")];
  context.log.push(1); delete context.old;
  return { passed: event.payload.pages >= least, reason: "too short: é" };
}"""
PYTHON_GUARD = """
from limit import least

async def guard(call):
    print("looking")
    payload, context = call["event"]["payload"], call["context"]
    context["seen"] = [call["currentState"], payload["signal"], call["skillDir"].endswith("demo")]
    context["log"].append(1)
    del context["old"]
    return {"passed": payload["pages"] >= least, "reason": "too short: é"}
"""


@pytest.mark.parametrize(
    ("name", "code"),
    mark_node_cases(
        (
            "g.js",
            f'const {{ least }} = require("./limit.cjs"); module.exports = {JAVASCRIPT_GUARD}',
        ),
        (
            "g.cjs",
            f'const {{ least }} = require("./limit.cjs"); exports.check = {JAVASCRIPT_GUARD}',
        ),
        (
            "g.mjs",
            f'import l from "./limit.cjs"; const {{least}} = l; export const guard = {JAVASCRIPT_GUARD}',
        ),
        ("g.py", PYTHON_GUARD),
    ),
)
def test_script_receives_the_call_and_updates_context_only_if_it_passes(
    workspace, open_script_run, name, code
):
    before = {"log": [], "old": 1, "big": 2**60 + 1}
    open_script_run(name, code, HELPER_MODULES, context=before)
    refusal = workspace.emit("GO", {"pages": 2}, status=1)
    assert "too short: é" in refusal["reason"] and refusal["view"]["context"] == before
    view = workspace.emit("GO", {"pages": 3, "contextUpdates": {"seen": "claimed"}})["view"]
    changes = {"log": [1], "old": None, "seen": ["A", "GO", True]}
    assert view["context"] == {**before, **changes}
    assert workspace.list_events("STATE_TRANSITION")[0]["payload"]["contextUpdates"] == changes
    assert workspace.list_events("GUARD_EVALUATED")[0]["payload"]["output"] == "looking\n"
    assert not list(workspace.path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("name", "code", "expected_message"),
    mark_node_cases(
        ("g.js", "module.exports = () => {\n throw new Error('no') }", "Error: no (line 2)"),
        ("g.js", "module.exports = () => Promise.reject(7)", "failed: 7"),
        ("g.js", "module.exports = (", "SyntaxError"),
        ("g.js", "module.exports = true", "exports no function"),
        ("g.js", "module.exports = () => new Promise(() => {})", "before it returned a result"),
        (
            "g.js",
            "console.log('{\"passed\":true}'); process.exit(0)",
            "before it returned a result",
        ),
        ("g.js", "module.exports = ({context}) => (context.a = context)", "circular"),
        ("g.js", "module.exports = () => ({passed: Promise.resolve(false)})", "gave no reason"),
        ("g.py", "def guard(call):\n  return 1 / 0", "division by zero (line 2)"),
        ("g.py", "def guard(call): return False, 'why'", "must return"),
        ("g.py", "def guard(call): pass", "gave no reason"),
        ("g.py", "def guard(call): raise SystemExit(0)", "before it returned a result"),
        ("g.py", "def guard(call):\n  call['context']['n'] = 1e999\n  return True", "ValueError"),
        ("g.py", "passes = True", "defines no function"),
    ),
)
def test_any_script_error_refuses(open_script_run, name, code, expected_message):
    assert expected_message in open_script_run(name, code).emit("GO").reason


@pytest.mark.parametrize(
    ("name", "code"), mark_node_cases(("g.js", "while (true);"), ("g.py", "while True: pass"))
)
def test_script_has_a_timeout(open_script_run, write_user_config, name, code):
    write_user_config(script_timeout_ms=100)
    assert "timed out after 0.1 s" in open_script_run(name, code).emit("GO").reason


@needs_node
def test_pending_timer_does_not_delay_the_result(open_script_run):
    assert open_script_run("g.js", "setInterval(() => {}, 1000); module.exports = () => 1").emit(
        "GO"
    )


@pytest.mark.parametrize(
    ("name", "code"),
    mark_node_cases(
        ("g.js", "module.exports = ({event, context}) => (context.copy = event.payload.text)"),
        ("g.py", "def check(c): c['context']['copy'] = c['event']['payload']['text']; return True"),
    ),
)
def test_large_values_round_trip(open_script_run, name, code):
    run, text = open_script_run(name, code), "😀\ud800" * 200_000
    assert run.emit("GO", {"text": text}) and run.snapshot.context["copy"] == text


def test_missing_node_is_reported(workspace, open_script_run):
    open_script_run("g.js", "module.exports = () => true")
    result = workspace.run("emit", "demo", "GO", env={"PATH": "/nowhere"})
    assert result.status == 1 and "Install Node.js" in result.out


def test_built_package_includes_its_scripts(workspace, open_script_run):
    open_script_run(
        "g.py", "from limit import least\ndef guard(call): return least == 3", HELPER_MODULES
    )
    with workspace.build_package(workspace.path / "skills/demo").open_run(
        workspace.path, "j"
    ) as run:
        assert run.emit("GO")


def test_data_that_a_script_names_is_pinned_like_the_script(workspace):
    script = """
        import json
        def guard(call):
            with open(call["skillDir"] + "/limits.json") as file:
                return call["event"]["payload"]["n"] > json.load(file)["least"]
    """
    manifest = "initial_state: A\nstates: {A: {transitions: {GO: {target: B, guardFunction: guards/g.py}}}, B: {}}"
    workspace.write_skill(manifest, {"guards/g.py": script, "limits.json": '{"least": 10}'})
    workspace.emit("GO", {"n": 5}, status=1)
    workspace.write("skills/demo/limits.json", '{"least": 1}')
    assert "limits.json has changed" in workspace.emit("GO", {"n": 5}, status=1)["reason"]


@pytest.mark.parametrize(
    ("name", "code"),
    mark_node_cases(
        *(
            ("g.js", f"module.exports = () => ({result})")
            for result in (
                '{passed: "false"}',
                "{passed: 1}",
                '"false"',
                "{ok: false}",
                "[]",
                "{error: 1}",
            )
        ),
        *(
            ("g.py", f"def guard(call): return {result}")
            for result in (
                '{"passed": "false"}',
                '{"passed": [0]}',
                '"False"',
                '{"ok": False}',
                '{"error": 1}',
            )
        ),
    ),
)
def test_truthy_value_of_the_wrong_type_does_not_pass(open_script_run, name, code):
    assert "must be true or false" in open_script_run(name, code).emit("GO").reason.lower()
