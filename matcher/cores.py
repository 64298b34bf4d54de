"""Work on many rows, shared among the processor's cores. Kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

_MOST_THREADS = min(os.cpu_count() or 1, 8)
_LEAST_ROWS = 500  # that are worth a thread

T = TypeVar("T")


def in_parts(rows: int, work: Callable[[int, int], T]) -> list[T]:
    """The results of `work(first, end)` for runs that cover the rows, in order."""
    parts = min(_MOST_THREADS, rows // _LEAST_ROWS)
    if parts < 2:
        return [work(0, rows)]
    own, *others = pairwise(rows * part // parts for part in range(parts + 1))
    with ThreadPoolExecutor(parts - 1) as executor:  # a pool that was kept would not survive a fork
        futures = [executor.submit(work, *span) for span in others]
        return [work(*own), *(future.result() for future in futures)]
