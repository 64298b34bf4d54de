"""Text in blocks of lines. An empty block says that a pipe has nothing more for now."""

import queue
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import TextIO

Blocks = Iterator[list[str]]

_BLOCK_CHARACTERS = 1 << 16
_BLOCK_LINES = 1_000  # from a pipe
_GATHERING_SEC = 0.01


def blocks_of_file(text: TextIO) -> Blocks:
    with text:
        yield from iter(partial(text.readlines, _BLOCK_CHARACTERS), [])


def blocks_of_pipe(text: TextIO) -> Blocks:
    """A thread waits for each line, as there is no portable way to ask a pipe whether it holds one."""
    lines = queue.Queue[str](2 * _BLOCK_LINES)
    failures: list[Exception] = []

    def read() -> None:
        try:
            for line in text:
                lines.put(line)
        except Exception as error:
            failures.append(error)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    while True:
        block = [lines.get()]
        if block[0] and lines.qsize() < _BLOCK_LINES:
            time.sleep(_GATHERING_SEC)
        block += [lines.get() for _ in range(lines.qsize())]
        if not block[-1]:
            yield block[:-1]
            if failures:
                raise failures[0]
            return
        yield block
        if len(block) < _BLOCK_LINES or lines.empty():
            yield []
