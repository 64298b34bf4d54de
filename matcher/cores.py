"""Work on many rows, shared among the processor's cores. Kernels release the GIL, so threads are enough."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

_MOST_THREADS = min(os.cpu_count() or 1, 8)
_LEAST_ROWS = 500  # that are worth a thread

T = TypeVar("T")


def in_parts(rows: int, work: Callable[[int, int], T], most: int = sys.maxsize) -> list[T]:
    """The results of `work(first, end)` for runs of at most `most` that cover the rows, in order."""
    threads = max(min(_MOST_THREADS, rows // _LEAST_ROWS), 1)
    if threads == 1 and rows <= most:
        return [work(0, rows)]
    parts = threads * math.ceil(rows / threads / most)
    waiting, results = iter(range(parts)), {}

    def serve() -> None:
        for part in waiting:
            results[part] = work(rows * part // parts, rows * (part + 1) // parts)

    with ThreadPoolExecutor(threads) as executor:  # a pool that was kept would not survive a fork
        helpers = [executor.submit(serve) for _ in range(threads - 1)]
        serve()
        for helper in helpers:
            helper.result()
    return [results[part] for part in range(parts)]


@contextmanager
def beside(work: Callable[[], T], worthwhile: bool) -> Iterator[Callable[[], T]]:
    """Do `work` while the block runs or, if it is not worth a thread, before that. Yields the call for its result."""
    if not worthwhile:
        result = work()
        yield lambda: result
        return
    with ThreadPoolExecutor(1) as executor:
        helper = executor.submit(work)
        yield helper.result
        helper.result()
