"""The LangChain adapter, with the real framework and a scripted model."""

import asyncio
from dataclasses import dataclass
from importlib.util import find_spec

import pytest

from skillrt import SkillError
from support import needs

pytestmark = needs(find_spec("langchain"), "the langchain extra")

if find_spec("langchain"):
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ToolStrategy
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.checkpoint.memory import InMemorySaver

    class ScriptedModel(BaseChatModel):
        """Each reply is a text, a tool call or a list of calls. `requests` holds the inputs."""

        replies: list
        requests: list
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools, **options):
            return self.bind(
                names=[convert_to_openai_tool(tool)["function"]["name"] for tool in tools]
            )

        def _generate(self, messages, stop=None, run_manager=None, names=(), **options):
            self.requests.append((messages[0].text, sorted(names), messages[-1]))
            reply = self.replies.pop(0)
            if isinstance(reply, str):
                message = AIMessage(reply)
            else:
                calls = [
                    {"name": name, "args": arguments, "id": f"{len(self.requests)}.{index}"}
                    for index, (name, arguments) in enumerate(
                        reply if isinstance(reply, list) else [reply]
                    )
                ]
                message = AIMessage("", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=message)])


AGENT_INPUT = {"messages": [("user", "Refund me")]}


def create_model(*replies):
    return ScriptedModel(replies=list(replies), requests=[])


def get_order() -> str:
    """Return the order."""
    return "kettle"


def delete_account() -> str:
    """Delete the customer's account."""
    raise AssertionError


@pytest.mark.parametrize("kind", ["machine", "run", "async run"])
def test_agent_follows_the_states_and_cannot_finish_early(refund, kind):
    model = create_model(
        "All done!",
        ("delete_account", {}),
        ("get_order", {}),
        ("REFUND_REQUESTED", {"amount": 5000}),
        ("REFUND_REQUESTED", {"amount": 20}),
        "Refunded.",
    )

    def build_agent(workflow):
        middleware = [refund.SkillMiddleware(workflow)]
        tools = [get_order, delete_account]
        return create_agent(model, tools, system_prompt="Be brief.", middleware=middleware)

    async def invoke_async():
        async with refund.open_async_run(context=context) as run:
            return await build_agent(run).ainvoke(AGENT_INPUT)

    context = {"order_id": "7"}
    if kind == "machine":
        result = build_agent(refund.Machine(context)).invoke(AGENT_INPUT)
    elif kind == "run":
        with refund.open_run(context=context) as run:
            result = build_agent(run).invoke(AGENT_INPUT)
    else:
        result = asyncio.run(invoke_async())
    assert result["messages"][-1].text == "Refunded." and list(result) == ["messages"]
    prompts, tools, messages = zip(*model.requests, strict=True)
    assert prompts[0].startswith("Be brief.\n\nLook up order 7")
    assert tools[0] == ["DECLINED", "REFUND_REQUESTED", "get_order"]
    assert "refund is not finished" in messages[1].text
    assert [message.status for message in messages[2:]] == ["error", "success", "error", "success"]
    assert "at most 1000, got 5000" in messages[4].text
    assert "20 euros are on their way" in prompts[-1] and tools[-1] == []


def test_calls_of_one_response_are_ordered_around_a_signal(refund):
    async def yield_to_other_calls(context, payload):
        for _ in range(20):
            await asyncio.sleep(0)
        events.append("signal")

    async def get_order() -> str:
        """Return the order."""
        for _ in range(200):
            await asyncio.sleep(0)
        events.append("lookup")
        return "kettle"

    lookup, events = ("get_order", {}), []
    model = create_model([lookup, ("REFUND_REQUESTED", {"amount": 20}), lookup], "Refunded.")
    machine = refund.Machine(actions={"notify_finance": yield_to_other_calls})
    agent = create_agent(model, [get_order], middleware=[refund.SkillMiddleware(machine)])
    messages = asyncio.run(agent.ainvoke(AGENT_INPUT))["messages"]
    assert [message.status for message in messages[2:5]] == ["success", "success", "error"]
    assert events == ["lookup", "signal"]


def test_error_for_an_unknown_tool_lists_the_signals(workspace):
    manifest = """
        name: steps
        initial_state: FIRST
        states:
          FIRST: {transitions: {STARTED: SECOND}}
          SECOND: {transitions: {FINISHED: DONE}}
          DONE:
    """
    package = workspace.build_package(workspace.write_skill(manifest))
    model = create_model(("STARTED", {}), ("STARTED", {}), ("FINISHED", {}), "Done.")
    create_agent(model, middleware=[package.SkillMiddleware(package.Machine())]).invoke(AGENT_INPUT)
    assert "signals: FINISHED" in model.requests[2][2].text


def test_each_invocation_has_its_own_limit_on_early_finishes(refund):
    model = create_model(*["Done"] * 6)
    middleware = [refund.SkillMiddleware(refund.Machine(), max_retries=2)]
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    for expected_count in (3, 6):
        with pytest.raises(SkillError, match="stopped 3 times while refund was unfinished"):
            agent.invoke(AGENT_INPUT, {"configurable": {"thread_id": "1"}})
        assert len(model.requests) == expected_count


def test_structured_response_does_not_finish_early(refund):
    @dataclass
    class Reply:
        text: str

    model = create_model(("Reply", {"text": "early"}), ("DECLINED", {}), ("Reply", {"text": "no"}))
    middleware = [refund.SkillMiddleware(refund.Machine())]
    agent = create_agent(model, middleware=middleware, response_format=ToolStrategy(Reply))
    assert agent.invoke(AGENT_INPUT)["structured_response"] == Reply("no")


def test_agent_stops_at_a_human_gate_that_it_cannot_answer(refund):
    model = create_model(("REFUND_REQUESTED", {"amount": 600}), ("USER_APPROVED", {}), "Wait.")
    machine, middleware = refund.Machine(), refund.SkillMiddleware(lambda runtime: runtime.context)
    create_agent(model, middleware=[middleware]).invoke(AGENT_INPUT, context=machine)
    assert machine.active_state == "REVIEW" and model.requests[-1][2].status == "error"
