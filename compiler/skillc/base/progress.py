"""Shows a status line on a terminal while a slow command runs."""

import os
import time
from collections.abc import Iterable, Iterator

STDERR = 2
DELAY_SECONDS = 0.5
REFRESH_SECONDS = 0.1

# The number of finished items and the total, of the outermost tracked loop over several items.
_position = (0, 0)


def track_progress[Item](items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield `items`, and have the status line show how many of `total` are finished."""
    global _position
    if _position[1] > 1:
        yield from items
        return
    outer, _position = _position, (0, total)
    try:
        for count, item in enumerate(items, 1):
            yield item
            _position = count, total
    finally:
        _position = outer


class show_progress:
    """A context manager that shows `activity` on standard error, if that is a terminal.

    The line appears after `DELAY_SECONDS`, and is erased on exit. Nothing else may write to the
    terminal meanwhile; a caller that will passes `is_enabled=False`.
    """

    def __init__(self, activity: str, is_enabled: bool = True) -> None:
        self._activity = activity
        self._is_shown = is_enabled and os.isatty(STDERR)

    def __enter__(self) -> None:
        if self._is_shown:
            import threading

            self._stopped = threading.Event()
            self._thread = threading.Thread(target=self._draw_until_stopped, daemon=True)
            self._thread.start()

    def __exit__(self, *exception: object) -> None:
        if self._is_shown:
            self._stopped.set()
            self._thread.join()

    def _draw_until_stopped(self) -> None:
        start_time, line = time.monotonic(), ""
        try:
            if DELAY_SECONDS and self._stopped.wait(DELAY_SECONDS):
                return
            while not (line and self._stopped.wait(REFRESH_SECONDS)):
                count, total = _position
                position = f": {count:,} of {total:,}" if total > 1 else ""
                seconds = time.monotonic() - start_time
                line = f"{self._activity}{position} ({seconds:.0f} s)".ljust(len(line))
                # `sys.stderr` has a lock, which a forked worker could inherit while it is held.
                os.write(STDERR, f"{line}\r".encode())
            os.write(STDERR, b" " * len(line) + b"\r")
        except OSError:
            pass  # The terminal was closed, and the command goes on without it.
