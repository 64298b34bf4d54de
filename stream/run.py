"""`dupstream run`, `rescore` and `export`."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from matcher.engine import Engine, Outcome
from matcher.errors import DupstreamError
from matcher.events import events_of
from matcher.settings import Settings
from matcher.store import Changes, Store
from stream.display import EventView, notice, progress, summary
from stream.files import InputFile, Reading, source_names
from stream.outbox import as_lines, pending
from stream.outputs import STDOUT, check_distinct, open_output, write_clusters


def run_files(
    paths: Sequence[str],
    store: Store,
    settings: Settings,
    *,
    clusters: str | None,
    events: str | None,
    source: str | None,
    emit_new: bool,
    encoding: str,
) -> None:
    started = time.monotonic()
    on_screen = not clusters and not events and sys.stdout.isatty()
    events = events or (None if clusters else STDOUT)
    check_distinct(paths, [path for path in (clusters, events) if path])
    engine = Engine(store, replace(settings, emit_values=True) if on_screen else settings)
    destination = "screen" if on_screen else _destination(events or STDOUT)

    def finish(outcome: Outcome, changes: Changes, _: slice) -> None:
        if events and (lines := as_lines(events_of(outcome, emit_new))):
            changes.outbox[destination] = lines

    reading = Reading(encoding, notice)
    files = [InputFile(path, reading) for path in paths]
    with ExitStack() as stack:
        clusters_file = stack.enter_context(open_output(clusters)) if clusters else None
        write: Callable[[bytes], None] | None = EventView().show if on_screen else None
        if events and not on_screen:
            if store.persistent and not store.read_state().sequence and events != STDOUT:
                with open_output(events):
                    pass  # a store's events go on from run to run, so only an empty store starts the file afresh
            write = _writer(stack.enter_context(open_output(events, append=store.persistent)))

        def deliver() -> None:
            if write:
                for lines in pending(store, destination):
                    write(lines)

        deliver()
        total = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
        with progress(total, animate=not (events == STDOUT and sys.stdout.isatty())) as advance:
            for file, name in zip(files, source_names(paths), strict=True):
                for batch in file.batches(settings, source or name):
                    for _ in engine.process(batch, finish):
                        deliver()
                    advance(reading.taken, sum(file.bytes_read for file in files))
        reading.require_records()
        if clusters_file:
            write_clusters(clusters_file, engine.groups())
    tally = {**engine.tally, "rejected": reading.rejected, "blank": reading.blank}
    summary(tally, store.read_state(), time.monotonic() - started)


def rescore_store(store: Store, settings: Settings, events: str | None) -> None:
    started, engine, destination = time.monotonic(), Engine(store, settings), _destination(events or STDOUT)
    if not store.read_state().sequence:
        raise DupstreamError("the store is empty: check --store and --namespace")

    def finish(outcome: Outcome, changes: Changes, _: slice) -> None:
        if lines := as_lines(events_of(outcome)):
            changes.outbox = dict.fromkeys([destination, *outcome.state.destinations], lines)

    with open_output(events or STDOUT, append=True) as file:
        engine.rescore(finish)
        for lines in pending(store, destination):
            _writer(file)(lines)
    summary(engine.tally, store.read_state(), time.monotonic() - started, always=("moved",))


def _destination(events: str) -> str:
    return "stdout" if events == STDOUT else f"file:{Path(events).resolve()}"


def _writer(file: BinaryIO) -> Callable[[bytes], None]:
    def write(lines: bytes) -> None:
        file.write(lines)
        file.flush()

    return write


def export_clusters(store: Store, clusters: str) -> None:
    state = store.read_state()
    with open_output(clusters) as file:
        write_clusters(file, Engine(store, Settings()).groups())
    notice(f"exported {state.records:,} records in {state.entities:,} entities")
