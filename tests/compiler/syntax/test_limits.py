import json
import resource
import subprocess

import pytest

from support import SKILLC

HEADER = "name: demo\ninitial_state: A\n"


def create_guard_manifest(guard):
    return HEADER + f"states: {{A: {{transitions: {{GO: {{target: A, guard: '{guard}'}}}}}}}}"


def create_nested_states(depth):
    return "{}" if depth == 0 else f"{{substates: {{A: {create_nested_states(depth - 1)}}}}}"


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 30)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i}: &a{i} {{<<: [{f'*a{i - 1}, ' * 9}]}}\n" for i in range(1, 30)
)
OVERSIZED_INPUTS = {
    "size": (HEADER + "#" * 9 * 2**20, ""),
    "aliases": (ALIAS_BOMB, ""),
    "merges": (MERGE_BOMB, ""),
    "alias to itself": ("states: &loop {A: {substates: *loop}}", ""),
    "yaml depth": ("a: " + "[" * 200_000, ""),
    "states": (HEADER + "states:\n" + "".join(f"  S{i}:\n" for i in range(20_001)), ""),
    "state depth": (HEADER + f"states: {{A: {create_nested_states(30)}}}", ""),
    "guard depth": (create_guard_manifest("(" * 20_000 + "1" + ")" * 20_000), ""),
    "guard chain": (create_guard_manifest("payload" + ".a" * 20_000), ""),
    "guard length": (create_guard_manifest("payload.a && " * 10_000 + "1"), ""),
    "blocks": (create_guard_manifest("1"), "{{#each a}}" * 5000),
    "branches": (
        create_guard_manifest("1"),
        ("{{#if a}}" + "{{else if b}}x" * 99 + "{{else}}") * 10 + "{{/if}}" * 10,
    ),
    "subexpressions": (
        create_guard_manifest("1"),
        "{{eq " + "(eq " * 5000 + "1" + " 1)" * 5000 + " 1}}",
    ),
}


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize("name", OVERSIZED_INPUTS)
def test_oversized_input_is_refused_within_resource_limits(workspace, name):
    manifest, prompt = OVERSIZED_INPUTS[name]
    workspace.write("skill.yaml", manifest.encode())
    workspace.write("states/a.md", prompt.encode())
    process = subprocess.run(
        [SKILLC, "check"], cwd=workspace.path, capture_output=True, preexec_fn=set_resource_limits
    )
    assert (process.returncode, process.stderr) == (1, b"")
    assert b"error[limit]" in process.stdout


@pytest.mark.parametrize(
    ("manifest", "prompt"),
    [
        (HEADER + f"states: {{A: {create_nested_states(23)}}}", ""),
        (create_guard_manifest("[1].every(x => " * 22 + "x" + ")" * 22), ""),
        (create_guard_manifest("payload?.a" + "?.trim()" * 22), ""),
        (create_guard_manifest(" || ".join(f"payload.a === {i}" for i in range(300))), ""),
        (create_guard_manifest("1"), "{{#each this}}" * 18 + "{{/each}}" * 18),
        (create_guard_manifest("1"), "{{#if a}}" + "{{else if a}}x" * 60 + "{{/if}}"),
    ],
    ids=range(6),
)
def test_input_at_a_limit_builds(workspace, manifest, prompt):
    package = workspace.build_package(workspace.write_skill(manifest, {"states/a.md": prompt}))
    assert package.Machine().send("GO", {"a": 299}).state == "A"


@pytest.mark.parametrize("inner", ["", "{{json @root.context.text}}"], ids=["items", "characters"])
def test_oversized_prompt_is_reported_and_the_run_continues(workspace, inner):
    prompt = "{{#each @root.context.n}}" * 3 + inner + "{{/each}}" * 3
    workspace.write_skill(create_guard_manifest("true"), {"states/a.md": prompt})
    context = json.dumps({"n": list(range(1000)), "text": "x" * 100_000})
    view = workspace.run_json("invoke", "demo", "--payload", "-", input=context)
    assert "limit" in view["prompt"]
    assert view["signals"]


def test_oversized_payload_is_refused(workspace):
    workspace.write_skill(create_guard_manifest("1"))
    result = workspace.run(
        "emit", "demo", "GO", "--payload", "-", input='{"a": "%s"}' % ("x" * 17 * 2**20)
    )
    assert result.status == 2
    assert "limit" in result.err


def test_symlink_out_of_the_skill_is_refused(workspace):
    directory = workspace.write_skill(create_guard_manifest("1"), {"states/other.md": ""})
    (directory / "states/a.md").symlink_to(workspace.write("secret.txt", "secret"))
    assert [
        diagnostic["code"] for diagnostic in workspace.run_json("check", status=1)["diagnostics"]
    ] == ["unsafe-path"]
