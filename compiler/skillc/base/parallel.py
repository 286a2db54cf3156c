"""Maps a function over items in worker processes."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from .progress import track_progress

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# Items go to workers in about this many batches, because each exchange has a fixed cost.
CHUNK_COUNT = 64
# Only the command line turns this on. Another program may have threads, which make forking unsafe,
# or a main module that a spawned worker would run again.
enabled = False


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], min_parallel_count: int = 8
) -> list[Result]:
    """Return `function(item)` for each of `items`, and track the progress.

    Workers are started only for `min_parallel_count` items or more.
    """
    is_parallel = enabled and len(items) >= min_parallel_count and (os.process_cpu_count() or 1) > 1
    results = _map_in_workers(function, items) if is_parallel else map(function, items)
    return list(track_progress(results, len(items)))


def _map_in_workers[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # The first item loads the libraries once, for forked workers to share.
    yield function(items[0])
    pool = ProcessPoolExecutor(None, get_context(START_METHOD), _initialize_worker)
    try:
        yield from pool.map(function, items[1:], chunksize=1 + len(items) // CHUNK_COUNT)
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker() -> None:
    """Leave Ctrl-C to the parent, and do not outlive a parent that was killed."""
    from multiprocessing import parent_process

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global enabled
    enabled = False  # A worker must not start workers of its own.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
