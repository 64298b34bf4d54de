"""`dupstream run`, and the commands that change or export a store."""

import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TypeVar

from matcher.batch import Batch
from matcher.engine import Engine, Finish
from matcher.errors import DupstreamError
from matcher.events import Outcome
from matcher.lookup import Name
from matcher.outbox import lines_for, pending
from matcher.settings import Settings
from matcher.store import Changes, Destination, Store
from stream.compiling import announce_compiling
from stream.display import EventView, notice, progress, summary
from stream.files import InputFile, Reading, source_names
from stream.insight.notes import Notes
from stream.outputs import STDOUT, check_distinct, open_output, write_clusters

T = TypeVar("T")


def run_files(
    paths: Sequence[str],
    store: Store,
    settings: Settings,
    *,
    clusters: str | None,
    events: str | None,
    report: str | None,
    source: str | None,
    emit_new: bool,
    encoding: str,
) -> None:
    started = time.monotonic()
    announce_compiling()
    on_screen = not (clusters or events or report) and sys.stdout.isatty()
    events = events or (None if clusters or report else STDOUT)
    check_distinct(paths, [path for path in (clusters, events, report) if path])
    engine, name = Engine(store, settings), "screen" if on_screen else _destination(events or STDOUT)
    destination = Destination(name, emit_new, on_screen or settings.emit_values)
    reading, notes = Reading(encoding, notice), Notes.none()
    files = [InputFile(path, reading) for path in paths]
    sources = [source or name for name in source_names(paths)]

    def finish(outcome: Outcome, changes: Changes, rows: slice) -> Notes:
        if events:
            _queue_events(destination, outcome, changes, rows)
        return Notes.on(outcome) if report else Notes.none()

    with ExitStack() as stack:
        clusters_file, report_file = (stack.enter_context(open_output(to)) if to else None for to in (clusters, report))
        write: Callable[[bytes], None] | None = EventView().show if on_screen else None
        if events and not on_screen:
            if store.persistent and not store.read_state().sequence and events != STDOUT:
                with open_output(events):
                    pass  # a store's events go on from run to run, so only an empty store starts the file afresh
            write = _writer(stack.enter_context(open_output(events, append=store.persistent)))

        animate = not (events == STDOUT and sys.stdout.isatty())
        steps = stack.enter_context(closing(_steps(engine, files, sources, reading, finish, animate)))
        for committed in chain([Notes.none()], engine.expire(finish), steps):  # the first, for an earlier run's events
            notes = notes.merged(committed)
            if write:
                for lines in pending(store, destination.name):
                    write(lines)
        if clusters_file:
            write_clusters(clusters_file, engine.groups())
        tally = {**engine.tally, "rejected": reading.rejected, "blank": reading.blank}
        if report_file:
            from stream.insight.report import render

            report_file.write(render(engine, notes, sources, tally, time.monotonic() - started))
    summary(tally, store.read_state(), time.monotonic() - started)


def load_files(engine: Engine, paths: Sequence[str], encoding: str) -> None:
    """As `run` does, with no output."""
    reading = Reading(encoding, notice)
    files = [InputFile(path, reading) for path in paths]
    for _ in _steps(engine, files, source_names(paths), reading, lambda *_: None, animate=True):
        pass


def _steps(
    engine: Engine,
    files: Sequence[InputFile],
    sources: Sequence[str],
    reading: Reading,
    finish: Finish[T],
    animate: bool,
) -> Generator[T, None, None]:
    total = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
    with progress(total, animate) as advance:
        for file, source in zip(files, sources, strict=True):
            batches = file.batches(engine.settings, source)
            for batch in batches if file.size is None else _read_ahead(map(engine.prepare, batches)):
                yield from engine.process(batch, finish)
                advance(reading.taken, sum(file.bytes_read for file in files))
    reading.require_records()


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Make each batch while the engine works on the one before. Not for a pipe, which may never answer."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def require_records(store: Store) -> None:
    if not store.read_state().records:
        raise DupstreamError("the store is empty: check --store and --namespace")


def change_store(
    store: Store, settings: Settings, events: str | None, change: Callable[[Engine, Finish[None]], None]
) -> None:
    """Make one change to the stored records, and print or append its events."""
    started, engine = time.monotonic(), Engine(store, settings)
    destination = Destination(_destination(events or STDOUT))
    require_records(store)
    with open_output(events or STDOUT, append=True) as file:
        change(engine, partial(_queue_events, destination))
        for lines in pending(store, destination.name):
            _writer(file)(lines)
    summary(engine.tally, store.read_state(), time.monotonic() - started, always=("moved",))


def delete_records(store: Store, settings: Settings, events: str | None, names: Sequence[Name]) -> None:
    unknown = len(set(names))

    def delete(engine: Engine, finish: Finish[None]) -> None:
        nonlocal unknown
        engine.delete(names, finish)
        unknown -= engine.tally["deleted"]

    change_store(store, settings, events, delete)
    if unknown:
        raise DupstreamError(f"{unknown:,} of the ids are not in the store")


def _queue_events(destination: Destination, outcome: Outcome, changes: Changes, _: slice) -> None:
    if lines := lines_for(outcome, destination):
        changes.outbox[destination.name] = lines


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
