"""A judge's circuit breaker. Its state is in the run store, so processes share it."""

import json
from binascii import crc32
from collections.abc import Callable

from ...base.clock import get_time_ms
from ...base.json_types import JsonObject
from ..environment import Environment

FAILURES_TO_OPEN = 2
OPEN_MS = 60_000


class CircuitBreaker:
    def __init__(self, environment: Environment, settings: JsonObject) -> None:
        self.store = environment.store
        self.memory = environment.breakers
        # The key depends on the settings, so changing them resets the breaker.
        serialized_settings = json.dumps(settings, sort_keys=True, default=lambda judge: "object")
        self.key = f"breaker:{settings['name']}:{crc32(serialized_settings.encode()):08x}"

    def get_retry_seconds(self) -> int:
        """Return the seconds until the judge may be called. After that, one caller may probe it."""

        def claim_probe() -> int:
            failure_count, since = self._read()
            if failure_count < FAILURES_TO_OPEN:
                return 0
            if 0 <= (age := get_time_ms() - since) < OPEN_MS:
                return (OPEN_MS - age + 999) // 1000
            self._write(failure_count)
            return 0

        return self._run_atomically(claim_probe) if self._read()[0] >= FAILURES_TO_OPEN else 0

    def record_call(self, failed: bool) -> None:
        if failed:
            self._run_atomically(lambda: self._write(self._read()[0] + 1))
        elif self._read()[0]:
            self._write(0)

    def _run_atomically(self, operation: Callable[[], int]) -> int:
        return self.store.run_transaction(operation) if self.store else operation()

    def _read(self) -> tuple[int, int]:
        text = self.store.get_setting(self.key) if self.store else self.memory.get(self.key)
        state = json.loads(text) if text else {"failures": 0, "since": 0}
        return state["failures"], state["since"]

    def _write(self, failure_count: int) -> int:
        text = json.dumps({"failures": failure_count, "since": get_time_ms()})
        if self.store:
            self.store.set_setting(self.key, text)
        else:
            self.memory[self.key] = text
        return failure_count
