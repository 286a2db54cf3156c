"""The commands that published Reactive Skills call to learn about their runtime."""

import json

import pytest

from support import SHARED, needs_corpus

MANIFEST = """
initial_state: INIT
runtime_requirements: {min_runtime_version: %s, required_capabilities: [%s]}
states:
  INIT:
    transitions:
      RUNTIME_READY:
        target: WORK
        guard: payload.compatible === true && payload.contextUpdates?.selected_runtime?.compatible
      SETUP_REQUIRED: {target: ERROR, guard: payload.compatible === false}
  WORK: {}
  ERROR: {}
"""
SKILLS_WITH_HANDSHAKE = [
    path.parent.name
    for path in sorted(SHARED.glob("corpus/*/skill.yaml"))
    if "RUNTIME_READY" in path.read_text()
]


def send_handshake(workspace, name):
    workspace.run_json("invoke", name)
    handshake = workspace.run_json("bootloader", name)["handshake"]
    return workspace.run_json("emit", name, handshake["signal"], json.dumps(handshake["payload"]))[
        "view"
    ]


@pytest.mark.parametrize(
    ("version", "capability", "error"),
    [
        ("0.9.0", "runtime.bootloader", None),
        ("0.22.0", "state.delta_v1", None),
        ("0.100.0", "runtime.bootloader", "runtime 0.100.0"),
        ("0.16.0", "evidence.local_registry", "evidence.local_registry"),
        ("0.16.0", "judgment.jev", "judgment.jev"),
    ],
)
def test_requirements_decide_preflight_and_the_handshake(workspace, version, capability, error):
    workspace.write_skill(MANIFEST % (version, capability))
    (result,) = workspace.run_json("preflight", status=1 if error else 0)["results"]
    assert result["status"] == ("incompatible" if error else "compatible")
    assert [error in message for message in result["errors"]] == [True] * bool(error)
    assert send_handshake(workspace, "demo")["state"] == ("ERROR" if error else "WORK")


def test_skill_with_errors_is_invalid(workspace):
    workspace.write_skill("initial_state: GONE\nstates: {A: {}}")
    (result,) = workspace.run_json("preflight", "demo", status=1)["results"]
    assert result["status"] == "invalid" and "GONE" in result["errors"][0]


def test_capabilities_has_the_fields_of_reactive_skills(workspace):
    data = workspace.run_json("capabilities")
    expected = {
        "transport": "axi",
        "launcher": "direct",
        "scope": "local",
        "selection": "axi_direct",
    }
    assert expected.items() <= data.items()
    assert data["runtime_version"] == data["axi_version"]


@needs_corpus
@pytest.mark.parametrize("name", SKILLS_WITH_HANDSHAKE)
def test_published_skills_leave_init_with_the_bootloader_handshake(workspace, name):
    workspace.copy_published_skill(name)
    view = send_handshake(workspace, name)
    assert view["state"] not in ("INIT", "ERROR", "BYPASS_DETECTED")


def test_routing_picks_a_skill_or_none(workspace):
    workspace.copy_example("code-review")
    workspace.copy_example("red-green")

    def route_message(message, *arguments, status=0):
        return workspace.run_json("context-route", "--message", message, *arguments, status=status)

    assert route_message("Please review my code change for correctness")["skill"] == "code-review"
    assert route_message("What is the capital of Peru?")["route"] == "none"
    candidates = [
        {"id": "a", "skill": "helm-charts", "summary": "Lint Helm charts", "keywords": ["k8s"]},
        {"id": "b", "skill": "invoices", "summary": "Issue refunds and invoices"},
    ]
    workspace.write("candidates.json", json.dumps(candidates).encode("utf-8-sig"))
    assert route_message("lint our helm chart", "--candidates", "@candidates.json")["id"] == "a"
    assert route_message("review my code", "--candidates", "[]")["route"] == "none"
    assert "candidate 1" in route_message("x", "--candidates", "[1]", status=2)["error"]
