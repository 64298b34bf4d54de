"""What people read: progress, notices, the closing summary, and events as tables."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import orjson
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from matcher.store import State

_USUAL_COUNTS = ("added", "duplicates", "possible", "rejected")
_LOG_PROGRESS_SEC = 10
_FULL_TABLES = 200  # drawing takes milliseconds, and nobody reads more; later events get a line each
_SHOWN_CHARACTERS = 300
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Text that cannot drive a terminal or forge a log line.

    >>> print(printable("a\x1b[2J\n"))
    a\x1b[2J\n
    """
    return CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(total_bytes: int | None, animate: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the rows and bytes done. Away from a terminal, it prints a line now and then."""
    animate = animate and sys.stderr.isatty()
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, disable=not animate)
    task = bar.add_task("starting", total=total_bytes)
    logged_at = time.monotonic()

    def update(rows: int, done_bytes: int) -> None:
        nonlocal logged_at
        bar.update(task, description=f"{rows:,} rows", completed=done_bytes)
        if not animate and time.monotonic() - logged_at > _LOG_PROGRESS_SEC:
            logged_at = time.monotonic()
            notice(f"{rows:,} rows" + (f" ({done_bytes / total_bytes:.0%})" if total_bytes else ""))

    if animate:
        bar.start()
    try:
        yield update
    finally:
        if animate:
            bar.stop()


def summary(tally: Mapping[str, int], state: "State", seconds: float, always: Sequence[str] = _USUAL_COUNTS) -> None:
    counts = [f"{tally.get(name, 0):,} {name}" for name in always]
    counts += [f"{count:,} {name}" for name, count in tally.items() if count and name not in always]
    weights = sorted(state.model.weights.items(), key=lambda item: -item[1])
    notice(f"done in {seconds:.1f} s: {', '.join(counts)}")
    notice(f"store: {state.records:,} records in {state.entities:,} entities")
    shown = ", ".join(f"{name} {weight:.2f}" for name, weight in weights) or "all fields alike"
    notice(f"weights (model {state.model.number}): {shown}")
    if ignored := [name for name, kind in state.model.kinds.items() if kind == "ignored"]:
        notice(f"not compared: {', '.join(ignored)}")


class EventView:
    """Shows events on standard output, with a match's values side by side."""

    def __init__(self) -> None:
        self._console = Console()
        self._tables_left = _FULL_TABLES

    def show(self, lines: bytes) -> None:
        for event in map(orjson.loads, lines.splitlines()):
            if "values" in event and self._tables_left:
                self._tables_left -= 1
                self._console.print(Text(_headline(event), "bold"), _side_by_side(event))
            else:
                print(_headline(event))


def _headline(event: dict[str, Any]) -> str:
    line = f"{event['type']}: {event['record_id']} ({event['entity_id']})"
    if "duplicate_of" in event:
        elsewhere = f" in {event['duplicate_of_source']}" if event["duplicate_of_source"] != event["source"] else ""
        line += f" matches {event['duplicate_of']}{elsewhere}, score {event['score']:.2f}"
    if "previous_entity_id" in event:
        line += f" was in {event['previous_entity_id']}"
    if "cause" in event:
        line += f", cause: {event['cause']}"
    return printable(line)


def cell(text: str, most: int | None = _SHOWN_CHARACTERS) -> Text:
    return Text(printable(text[:most] + "…" * (text[:most] != text)))


def _side_by_side(event: dict[str, Any]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("field", event["record_id"], event["duplicate_of"], "similarity"):
        table.add_column(cell(heading), overflow="fold")
    own, other = event["values"], event["duplicate_of_values"]
    for name in own | other:
        similarity = f"{event['fields'][name]['similarity']:.2f}" if name in event["fields"] else ""
        table.add_row(*map(cell, (name, "; ".join(own.get(name, ())), "; ".join(other.get(name, ())), similarity)))
    return table
