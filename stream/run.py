"""`dupstream run`."""

import sys
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from matcher.batch import Batch
from matcher.engine import Engine, Finish
from matcher.events import Outcome
from matcher.ragged import Ragged
from matcher.step import Step
from matcher.store import Changes
from stream.compiling import announce_compiling
from stream.display import notice, progress, summary
from stream.inputs.files import InputFile
from stream.inputs.reading import Reading
from stream.inputs.repeats import Repeats
from stream.insight.notes import Notes
from stream.outputs.entities import write_clusters, write_golden
from stream.outputs.events import SCREEN, EventOutput
from stream.outputs.files import STDOUT, Mode, open_output
from stream.outputs.rows import InputRows

T = TypeVar("T")

_FATES = "added", "replaced", "deleted", "unchanged", "outdated", "rejected", "blank", "skipped"  # each row has one


@dataclass(frozen=True)
class Outputs:
    unique: str | None
    rows: str | None
    golden: str | None
    clusters: str | None
    report: str | None
    events: str | None
    emit_new: bool

    @property
    def paths(self) -> dict[str, str]:
        return {name: path for name, path in vars(self).items() if path and isinstance(path, str)}


def run_files(engine: Engine, paths: Sequence[str], reading: Reading, source: str | None, outputs: Outputs) -> None:
    started = time.monotonic()
    announce_compiling()
    keep = bool(outputs.rows or outputs.unique)
    files, sources = [InputFile(path, reading, keep) for path in paths], reading.source_names(paths)
    sources, rows = [source or name for name in sources], InputRows(engine, files) if keep else None
    events, notes = _event_output(engine, outputs, any(file.size is None for file in files)), Notes.none()

    def finish(outcome: Outcome, changes: Changes, used: slice) -> Notes:
        if events:
            events.queue(outcome, changes, used)
        return Notes.on(outcome) if outputs.report else Notes.none()

    with ExitStack() as stack:
        wanted = {name: path for name, path in outputs.paths.items() if name != "events"}
        opened = {name: (stack.enter_context(open_output(path)), path) for name, path in wanted.items()}
        deliver = stack.enter_context(events.delivering()) if events else lambda: None
        animate = not (sys.stdout.isatty() and (outputs.events == STDOUT or not outputs.paths))
        steps = stack.enter_context(closing(_steps(engine, files, sources, reading, finish, animate, rows)))
        for committed in chain([Notes.none()], engine.expire(finish), steps):  # the first, for an earlier run's events
            notes = notes.merged(committed)
            deliver()
        tally = {**engine.tally, **reading.unused}
        if rows and outputs.rows:
            rows.write_all(*opened["rows"])
        if rows and outputs.unique:
            rows.write_unique(*opened["unique"])
        if outputs.golden:
            write_golden(*opened["golden"], engine, [name for file in files for name in file.names])
        if outputs.clusters:
            write_clusters(*opened["clusters"], engine)
        if outputs.report:
            from stream.insight.report import render

            opened["report"][0].write(render(engine, notes, sources, tally, time.monotonic() - started))
    fates = " + ".join(f"{tally[name]:,} {name}" for name in _FATES if tally.get(name)) or "none"
    notice(f"rows: {reading.taken + sum(reading.unused.values()):,} read = {fates}")
    summary(tally, engine.store.read_state(), time.monotonic() - started)


def _event_output(engine: Engine, outputs: Outputs, live: bool) -> EventOutput | None:
    """A store's events go on from run to run. Those of a pipe, which may never end, are written as they come."""
    store = engine.store
    mode: Mode = "overwrite" if live else "replace"
    if outputs.paths and not outputs.events:
        return None
    if store.persistent:
        mode = "append" if store.read_state().sequence else "overwrite"
    path = outputs.events or (SCREEN if sys.stdout.isatty() else STDOUT)
    return EventOutput(store, path, mode, outputs.emit_new, engine.settings.emit_values)


def load_files(engine: Engine, paths: Sequence[str], reading: Reading, source: str | None = None) -> None:
    """As `run` does, with no output."""
    files, sources = [InputFile(path, reading) for path in paths], reading.source_names(paths)
    for _ in _steps(engine, files, [source or name for name in sources], reading, lambda *_: None, animate=True):
        pass


def _steps(
    engine: Engine,
    files: Sequence[InputFile],
    sources: Sequence[str],
    reading: Reading,
    finish: Finish[T],
    animate: bool,
    rows: InputRows | None = None,
) -> Generator[T, None, None]:
    def with_rows(outcome: Outcome, changes: Changes, used: slice) -> tuple[T, slice, Ragged | None]:
        return finish(outcome, changes, used), used, outcome.arrivals.offered if isinstance(outcome, Step) else None

    settings, repeats = engine.settings, Repeats()
    reading.respelled(settings.field_names)
    reading.respelled(engine.store.read_names(0))
    total = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
    with progress(total, animate) as advance, engine.live() if total is None else nullcontext():
        for file, source in zip(files, sources, strict=True):
            batches = repeats.noting(file, file.batches(settings, source))
            for batch in batches if file.size is None else _read_ahead(batches, engine):
                for result, used, bodies in engine.process(batch, with_rows):
                    if rows and bodies:
                        rows.keep(file, batch.positions[used], bodies)
                    yield result
                advance(reading.taken, sum(file.bytes_read for file in files))
    reading.require_records()
    for line in repeats.notices():
        reading.report(line)


def _read_ahead(batches: Iterator[Batch], engine: Engine) -> Iterator[Batch]:
    """Prepare one batch and read another while the engine works on a third. Not for a pipe, which may never answer."""
    with ThreadPoolExecutor(1) as reader:
        coming, ready = reader.submit(next, batches, None), None
        while (batch := coming.result()) is not None:
            current, ready = ready, reader.submit(lambda batch: engine.read_ahead(engine.prepare(batch)), batch)
            coming = reader.submit(next, batches, None)
            if current:
                yield current.result()
        if ready:
            yield ready.result()
