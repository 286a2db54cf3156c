"""The Pydantic AI adapter and the example service, with the real framework and a scripted model."""

import asyncio
import runpy
import sys
from importlib.util import find_spec

import pytest

import skillc
from support import EXAMPLES, needs

pytestmark = needs(find_spec("pydantic_ai"), "the pydantic-ai extra")

if find_spec("pydantic_ai"):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, UnexpectedModelBehavior
    from pydantic_ai.models.function import FunctionModel


class ScriptedModel:
    """Each reply is a text, or a list of tool calls. `requests` holds what the model received."""

    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []
        self.model = FunctionModel(self.reply)

    async def reply(self, messages, info):
        parts = [(getattr(part, "outcome", None), str(part.content)) for part in messages[-1].parts]
        tools = sorted(tool.name for tool in info.function_tools)
        self.requests.append({"instructions": info.instructions, "tools": tools, "parts": parts})
        reply = self.replies.pop(0)
        if isinstance(reply, str):
            return ModelResponse([TextPart(reply)])
        return ModelResponse([ToolCallPart(name, arguments) for name, arguments in reply])


def create_refund_call(amount, **extra):
    return "REFUND_REQUESTED", {"amount": amount, **extra}


@pytest.mark.parametrize("kind", ["machine", "run", "async run"])
def test_agent_follows_the_states_and_cannot_finish_early(refund, kind):
    scripted = ScriptedModel(
        "All done!", [create_refund_call(5000)], [create_refund_call(20)], "Refunded."
    )

    def get_order():
        return "kettle"

    def delete_account():
        raise AssertionError

    async def run_agent(workflow):
        capabilities = [refund.SkillCapability(workflow)]
        agent = Agent(scripted.model, tools=[get_order, delete_account], capabilities=capabilities)
        assert (await agent.run("Refund me")).output == "Refunded."

    async def main():
        context = {"order_id": "7"}
        if kind == "machine":
            await run_agent(refund.Machine(context))
        elif kind == "run":
            with refund.open_run(context=context) as run:
                await run_agent(run)
        else:
            async with refund.open_async_run(context=context) as run:
                await run_agent(run)

    asyncio.run(main())
    first_request, request_after_text, request_after_refusal, last_request = scripted.requests
    assert "Look up order 7" in first_request["instructions"]
    assert first_request["tools"] == ["DECLINED", "REFUND_REQUESTED", "get_order"]
    assert "refund is not finished" in request_after_text["parts"][0][1]
    assert request_after_refusal["parts"][0][0] == "retried"
    assert "at most 1000, got 5000" in request_after_refusal["parts"][0][1]
    assert (last_request["instructions"], last_request["tools"]) == (
        "Tell the customer that 20 euros are on their way.",
        [],
    )


@pytest.mark.parametrize("output_type", [str, int])
def test_agent_that_keeps_finishing_early_fails(refund, output_type):
    reply = "Done" if output_type is str else [("final_result", {"response": 1})]
    capabilities = [refund.SkillCapability(refund.Machine(), max_retries=2)]
    agent = Agent(
        ScriptedModel(*[reply] * 5).model, output_type=output_type, capabilities=capabilities
    )
    with pytest.raises(UnexpectedModelBehavior, match="retries"):
        asyncio.run(agent.run("Refund me"))


def test_each_agent_run_may_retry_several_early_text_answers(refund):
    scripted = ScriptedModel(*["Done", "Done", "Done", [create_refund_call(20)], "Refunded."] * 2)
    capabilities = [refund.SkillCapability(lambda ctx: ctx.deps, max_retries=3)]
    agent = Agent(scripted.model, capabilities=capabilities)
    for _ in range(2):
        assert asyncio.run(agent.run("Refund me", deps=refund.Machine())).output == "Refunded."


def test_tool_is_denied_after_a_signal_in_the_same_response(refund):
    calls = []

    def get_order():
        calls.append("get_order")

    scripted = ScriptedModel([create_refund_call(20), ("get_order", {})], "Refunded.")
    capabilities = [refund.SkillCapability(refund.Machine())]
    asyncio.run(
        Agent(scripted.model, tools=[get_order], capabilities=capabilities).run("Refund me")
    )
    assert calls == [] and "does not allow get_order" in scripted.requests[1]["parts"][1][1]


def test_toolset_works_alone(refund):
    machine, scripted = refund.Machine(), ScriptedModel([create_refund_call(20)], "Refunded.")
    asyncio.run(Agent(scripted.model, toolsets=[refund.SkillToolset(machine)]).run("Refund me"))
    assert machine.active_state == "REFUNDED" and "20 euros" in scripted.requests[1]["instructions"]


def test_example_service_pays_a_large_refund_only_after_a_manager_approves(refund):
    scripted = ScriptedModel(
        [("get_order", {"order_id": "order-8"})],
        [create_refund_call(600)],
        [("USER_APPROVED", {})],
        "A manager will review it.",
    )
    service_class = runpy.run_path(EXAMPLES / "refund-service/service.py")["RefundService"]
    service = service_class(scripted.model, refund.MemoryStore())

    async def main():
        assert await service.handle_message("order-8", "It leaks") == "A manager will review it."
        assert service.payouts == []
        assert await service.decide_refund("order-8", "Approve", "manager") == "REFUNDED"

    asyncio.run(main())
    assert service.payouts == [("order-8", 600)]


def test_adapter_works_from_a_wheel_without_the_installed_runtime(workspace):
    skillc.build(
        EXAMPLES / "refund-service/refund",
        out=workspace.path / "generated",
        wheel=workspace.path / "dist",
    )
    (wheel,) = (workspace.path / "dist").glob("refund*.whl")
    workspace.execute([sys.executable, "-m", "zipfile", "-e", wheel, "site"])
    program = """if True:
        import sys
        sys.modules["skillrt"] = sys.modules["skillc"] = None
        from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel
        from refund import Machine, SkillCapability

        machine = Machine()
        replies = [TextPart("Early"), ToolCallPart("DECLINED", {}), TextPart("No")]
        model = FunctionModel(lambda messages, info: ModelResponse([replies.pop(0)]))
        Agent(model, capabilities=[SkillCapability(machine)]).run_sync("Refund me")
        print(machine.active_state)
    """
    result = workspace.execute([sys.executable, "-c", program], env={"PYTHONPATH": "site"})
    assert result.out == "REJECTED\n", result
