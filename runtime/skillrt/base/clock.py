"""Time as the log keeps it: whole milliseconds since 1970."""

import time
from collections.abc import Callable

# Returns seconds since 1970, as `time.time` does.
type Clock = Callable[[], float]


def get_time_ms() -> int:
    """Return the system time in milliseconds."""
    return time.time_ns() // 1_000_000


def format_timestamp(time_ms: int) -> str:
    """Return `time_ms` in ISO 8601 format, in UTC."""
    date_and_time = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time_ms // 1000))
    return f"{date_and_time}.{time_ms % 1000:03}Z"


def format_duration(milliseconds: int) -> str:
    """Return `milliseconds` in the largest unit, from seconds to days, that it reaches."""
    seconds = max(milliseconds, 0) / 1000
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
