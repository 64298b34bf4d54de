"""Events to a file or the screen, by way of the store's outbox."""

import gzip
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from matcher.events import Outcome
from matcher.outbox import lines_for, pending
from matcher.store import Changes, Destination, Store
from stream.display import EventView
from stream.outputs.files import STDOUT, Mode, open_output

SCREEN = "\0"  # in place of a path: tables on standard output
_EVENT_START = b'{"version":'


class EventOutput:
    def __init__(self, store: Store, path: str, mode: Mode, emit_new: bool = False, emit_values: bool = False) -> None:
        self._store, self._path, self._mode = store, path, mode
        name = {SCREEN: "screen", STDOUT: "stdout"}.get(path) or f"file:{Path(path).resolve()}"
        self._destination = Destination(name, emit_new, emit_values or path == SCREEN)

    def queue(self, outcome: Outcome, changes: Changes, _: slice) -> None:
        if lines := lines_for(outcome, self._destination):
            changes.outbox[self._destination.name] = lines

    @contextmanager
    def delivering(self) -> Iterator[Callable[[], None]]:
        """Gives a function that writes all committed events, an earlier run's too."""
        with ExitStack() as stack:
            path = STDOUT if self._path == SCREEN else self._path
            file = cache(lambda: stack.enter_context(open_output(path, self._mode)))
            view = EventView() if self._path == SCREEN else None
            if self._mode == "append" and path != STDOUT and Path(path).is_file():
                _cut_torn_event(Path(path))
            if self._mode != "overwrite":  # which waits, so that a run that fails at once destroys nothing
                file()

            def deliver() -> None:
                for lines in pending(self._store, self._destination.name):
                    if view:
                        view.show(lines)
                    else:
                        file().write(gzip.compress(lines) if path.lower().endswith(".gz") else lines)
                    file().flush()

            yield deliver
            file()


def _cut_torn_event(path: Path) -> None:
    """A writer that was killed may have left half a line. That event is still in the outbox."""
    if size := path.stat().st_size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.rfind(b"\n") + 1
            torn = start < size and _EVENT_START.startswith(content[start : start + len(_EVENT_START)])
        if torn:
            os.truncate(path, start)
