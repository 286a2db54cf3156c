"""A support service whose agent can refund an order only as `refund/skill.yaml` allows.

pip install 'skillc[pydantic-ai]'
skillc build refund --out generated
PYTHONPATH=generated python service.py MODEL order-7 "The kettle arrived broken"
"""

import asyncio
import sys
from collections.abc import Mapping
from typing import Any

import refund
from pydantic_ai import Agent
from pydantic_ai.models import Model

ORDERS = {
    "order-7": {"item": "kettle", "total": 40},
    "order-8": {"item": "espresso machine", "total": 600},
}


def get_order(order_id: str) -> Mapping[str, object]:
    """Return the item and the total of an order."""
    return ORDERS.get(order_id, {"error": "no such order"})


class RefundService:
    """Each order has one durable run, so any process can handle its next request."""

    def __init__(self, model: Model | str, store: str | refund.MemoryStore | None = None) -> None:
        self.store = store
        self.payouts: list[tuple[str, float]] = []
        # One agent serves every order: it finds the run in each request's `deps`.
        self.agent = Agent(
            model,
            deps_type=refund.AsyncRun,
            tools=[get_order],
            capabilities=[refund.SkillCapability(lambda ctx: ctx.deps)],
        )

    async def handle_message(self, order_id: str, message: str) -> str:
        """Return the agent's reply, once the refund is settled or waits for a manager."""
        async with self._open_run(order_id) as run:
            return (await self.agent.run(message, deps=run)).output

    async def decide_refund(self, order_id: str, choice: str, manager: str) -> str:
        """Record a manager's `choice`, "Approve" or "Reject", and return the new state."""
        async with self._open_run(order_id) as run:
            await run.answer(choice, by=manager)
            return (await run.get_view()).state

    def _open_run(self, order_id: str) -> refund.AsyncRun:
        return refund.open_async_run(
            job=order_id,
            context={"order_id": order_id},
            store=self.store,
            actions={"notify_finance": self._notify_finance},
        )

    async def _notify_finance(self, context: Mapping[str, Any], payload: object) -> None:
        self.payouts.append((context["order_id"], context["amount"]))


if __name__ == "__main__":
    model_name, order_id, message = sys.argv[1:]
    print(asyncio.run(RefundService(model_name).handle_message(order_id, message)))
