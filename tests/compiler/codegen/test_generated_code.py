"""Generated packages are typed, pass the linters, and keep an author's text as data."""

import json
import re
import sys
from pathlib import Path
from typing import get_args

import pytest

import skillc
from skillc.codegen.python import get_package_name
from support import CORPUS, EXAMPLES, ROOT, Workspace, needs_node

SPECIAL_NAMES = [
    *("class", "None", "send", "model", "states", "id", "name", "value", "State", "table", "final"),
    *(
        "a b",
        "a-b",
        "a_b",
        "A_B",
        "*",
        "1st",
        "__init__",
        "_private",
        "état",
        "状態",
        "ﬁx",
        "fix",
        "l",
    ),
    *('quo"te', "quo'te", "back\\slash", "new\nline", '"""', "{{x}}", "#", "😀", "on_enter_state"),
    *("on_fix", "Payload", "Context", "float", "Any", "error_x", "x\x00y", "');raise SystemExit#"),
]
SPECIAL_TEXT = '""" \\ \' {statechart:mermaid} \n\r\u2028\x00\u202e {% raise %} "'
TYPED_MANIFEST = """
initial_state: OPEN
context_keys: [order_id, lines, note]
states:
  OPEN:
    after: {1d: CLOSED}
    on_exit: [{action: notify}]
    transitions:
      ORDERED:
        target: CLOSED
        assign: {line_count: payload.lines.length}
        payload_contract:
          fields:
            order_id: {type: string}
            speed: {enum: [slow, fast], required: false}
            lines: {items: {fields: {sku: {type: string}, count: {type: integer}}}}
      NOTED: OPEN
  CLOSED: {outcome: success}
"""
USER_CODE = """\
from typing import Any, assert_type

import orders
import plan
import red_green
from code_review import CodeReview
from orders import SignalName, StateName, Step

machine = red_green.RedGreen(context={"test_file": "tests/test_cart.py"})
outcome = machine.send("TEST_RAN", payload={"exit_code": 0})
reason: str | None = outcome.reason
path: str = machine.context["test_file"]
machine.TEST_RAN(payload={"exit_code": 0})
machine.TEST_RAN(payload={"exit_code": "0"})  # wrong
machine.send("TEST_RUN")  # wrong
machine.send("TEST_RAN", payload={"exitcode": 0})  # wrong
machine.send("TEST_RAN", payload={"exit_code": "0"})  # wrong
red_green.Machine(context={"tets_file": "x"})  # wrong
CodeReview().send("SCOPED", payload={"files": ["a.py"]})
CodeReview().send("SCOPED", payload={"files": 3})  # wrong
with red_green.open_run(workspace=".", job="cart", context=machine.context) as run:
    accepted: bool = run.emit("TEST_RAN", {"exit_code": 1}, idempotency_key="k").accepted
    prompt: str = run.view().prompt
    assert_type(run.active_state, red_green.StateName)
    assert_type(run.view().state, red_green.StateName)
    run.emit("NOPE")  # wrong
red_green.open_run(jbo="cart")  # wrong
red_green.open_run(context={"tets_file": "x"})  # wrong

red_green.Machine(machine.context, start_value=machine.active_state)
red_green.Machine(machine.context, start_value=machine.active_states)
red_green.Machine(start_value=outcome.state)
red_green.Machine(start_value="GREN")  # wrong
red_green.Machine(start_value=["GREN"])  # wrong
misspelt: StateName = "OPN"  # wrong
timer: SignalName = "after 1d"  # wrong


def log_step(step: Step) -> None:
    assert_type(step.state, StateName)


order = orders.Machine(actions={"notify": lambda context, payload: context.get("note")})
order.subscribe(log_step)
log_step(orders.Machine.from_snapshot(order.get_snapshot()).send("NOTED", {"note": "a"}))
order.send("ORDERED", {"order_id": "7", "lines": [{"sku": "a", "count": 1}], "speed": "fast"})
order.send("ORDERED")  # wrong
order.ORDERED()  # wrong
order.send("ORDERED", {"lines": []})  # wrong
order.send("ORDERED", {"order_id": "7", "lines": [], "note": "undeclared"})  # wrong
order.send("ORDERED", {"order_id": "7", "lines": [], "speed": "fats"})  # wrong
order.send("ORDERED", {"order_id": "7", "lines": [{"sku": "a"}]})  # wrong
order.send("ORDERED", {"order_id": "7", "lines": [{"sku": "a", "count": 1.5}]})  # wrong
order.send("ORDERED", {"order_id": "7", "lines": [{"skew": "a", "count": 1}]})  # wrong
count: float = order.context.get("line_count", 0) + plan.Machine().context.get("task_index", 0)
text: str = order.context.get("line_count", "")  # wrong
order.send("after 1d")  # wrong
order.send(order.allowed_events[0])


async def serve(name: str, arguments: dict[str, Any]) -> None:
    log_step(order.call_tool(name, arguments))
    order.send(name, arguments)  # wrong
    log_step(await order.send_async("NOTED"))
    await order.send_async("ORDERED", {"lines": []})  # wrong
    async with orders.open_async_run(store=orders.MemoryStore()) as run:
        log_step(await run.emit("NOTED"))
        log_step(await run.call_tool(name, arguments))
        await run.emit("NOTE")  # wrong
"""


def create_special_manifest():
    states = {}
    for name, next_name in zip(SPECIAL_NAMES, [*SPECIAL_NAMES[1:], "END"], strict=True):
        key, text = json.dumps(name), json.dumps(SPECIAL_TEXT)
        guard = f"payload[{key}] === {text} && [1].every(lambda => lambda)"
        transition = {"target": next_name, "guard": guard, "guard_message": SPECIAL_TEXT}
        transition["assign"] = {"note": f"{text} + '# fmt: off, guards, All'"}
        children = {child: {"prompt_template": "prompt.md"} for child in SPECIAL_NAMES[:11]}
        states[name] = {
            "description": SPECIAL_TEXT,
            "tools": [SPECIAL_TEXT],
            "on_enter": [{"set_context": {name: SPECIAL_TEXT}}],
            "transitions": {name: transition},
            **({"initial_substate": "model", "substates": children} if len(states) < 2 else {}),
        }
    header = {
        "name": "class",
        "description": SPECIAL_TEXT,
        "initial_state": "class",
        "context_keys": SPECIAL_NAMES[::2],
    }
    text = json.dumps({**header, "states": {**states, "END": {}}}, ensure_ascii=False)
    return text.replace("\u2028", "\\u2028")


def write_special_skill(workspace):
    workspace.write("special/prompt.md", b'""" \\ {{context.class}} \'')
    return workspace.write("special/skill.yaml", create_special_manifest().encode())


@pytest.fixture(scope="module")
def built_workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("built"))
    skills = [path.parent for path in EXAMPLES.glob("*/skill.yaml")] + [
        write_special_skill(workspace)
    ]
    skills += [workspace.copy_published_skill(name) for name in CORPUS]
    skills.append(workspace.write_skill("initial_state: A\nstates: {A: {}}", name="bare"))
    skills.append(
        workspace.write_skill(
            "initial_state: A\nstates: {A: {transitions: {GO: {target: A, guard: '/a/.test(payload.s)'}}}}",
            name="run",
        )
    )
    skills.append(workspace.write_skill(TYPED_MANIFEST, name="orders"))
    skills += (ROOT / "tests/cli/workflows/skills").iterdir()
    skills = list({Path(path).name: path for path in skills}.values())
    skillc.build(skills, out=workspace.path / "out")
    workspace.write("out/user.py", USER_CODE)
    return workspace


def get_expected_error_lines():
    """Return the location of each line of `USER_CODE` that a type checker must reject."""
    return {
        f"user.py:{line_number}"
        for line_number, line in enumerate(USER_CODE.splitlines(), 1)
        if "# wrong" in line
    }


def test_mypy_accepts_the_packages_and_rejects_only_invalid_usage(built_workspace):
    packages = [path.parent for path in built_workspace.path.glob("out/*/skill.json")]
    mypy = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--exclude",
        "/scripts/",
        *packages,
        "out/user.py",
    ]
    result = built_workspace.execute(mypy, env={"MYPYPATH": str(ROOT / "runtime")})
    assert set(re.findall(r"([\w.]+:\d+): error", result.out)) == get_expected_error_lines(), result


@needs_node
def test_pyright_rejects_only_invalid_usage(built_workspace):
    pyright = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable]
    result = built_workspace.execute(
        [*pyright, "out/user.py", "out/code_review"], env={"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    )
    assert set(re.findall(r"([\w.]+:\d+):\d+ - error", result.out)) == get_expected_error_lines(), (
        result
    )


def test_ruff_and_black_report_no_violation(built_workspace):
    modules = list(built_workspace.path.glob("out/*/*.py*"))
    for tool in (["ruff", "check", "--isolated"], ["black", "--check", "--quiet"]):
        result = built_workspace.execute([sys.executable, "-m", *tool, *modules])
        assert result.status == 0, result
    assert not [path for path in modules if "noqa" in path.read_text()]


def test_every_name_in_the_stub_exists_at_run_time(workspace):
    package = workspace.build_package(workspace.write_skill(TYPED_MANIFEST, name="orders"))
    stub = Path(package.__file__).with_suffix(".pyi").read_text()
    declared = set(re.findall(r"(?:^class| as) (\w+)", stub, re.MULTILINE))
    assert {name for name in declared if "Skill" not in name} < set(package.__all__) < declared
    assert all(getattr(package, name) for name in package.__all__)
    assert get_args(package.SignalName) == ("ORDERED", "NOTED")
    assert get_args(package.StateName) == ("OPEN", "CLOSED")
    assert isinstance(package.Machine().send("NOTED"), package.Step)


@pytest.mark.parametrize("listeners", [None, [object()]])
def test_special_names_and_text_are_preserved(workspace, listeners):
    package = workspace.build_package(write_special_skill(workspace))
    machine = package.Machine(listeners=listeners)
    with package.open_run(workspace.path) as run:
        assert run.view().prompt == f'""" \\ {SPECIAL_TEXT} \''
        assert run.view().tools == [SPECIAL_TEXT]
    for name in SPECIAL_NAMES:
        assert machine.active_state.partition(".")[0] == name
        assert SPECIAL_TEXT in machine.send(name, payload={name: "other"}).reason
        (event,) = machine.allowed_events
        assert event(payload={name: SPECIAL_TEXT}).accepted
        assert machine.context[name] == SPECIAL_TEXT
    assert machine.is_terminated


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("tdd-flow", "tdd_flow"),
        ("My Skill.v2", "my_skill_v2"),
        ("prTriage", "pr_triage"),
        ("import", "skill_import"),
        ("json", "skill_json"),
        ("skillrt", "skill_skillrt"),
        ("yaml", "skill_yaml"),
        ("2fa", "skill_2fa"),
        ("café", "café"),
    ],
)
def test_package_name_is_an_importable_identifier(name, package):
    assert get_package_name(name) == package


def test_output_does_not_depend_on_directory_or_hash_seed(workspace):
    outputs = []
    for seed in ("1", "2"):
        checkout = Workspace(workspace.path / seed)
        write_special_skill(checkout)
        checkout.copy_example("code-review")
        checkout.run_json(
            "build", "special", "code-review", "--wheel", "generated", env={"PYTHONHASHSEED": seed}
        )
        files = sorted(path for path in (checkout.path / "generated").rglob("*") if path.is_file())
        outputs.append({path.relative_to(checkout.path): path.read_bytes() for path in files})
    assert outputs[0] == outputs[1]
    assert Path("generated/code_review/machine.py") in outputs[0]


def test_class_shows_what_each_transition_checks_and_assigns(built_workspace):
    code = (built_workspace.path / "out/orders/machine.py").read_text()
    assert (
        "    # payload_contract: order_id, speed, lines\n"
        "    # assign: line_count = payload.lines.length\n"
        '    open.to(closed, event="ORDERED")\n'
    ) in code
