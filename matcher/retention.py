"""When records were written, kept as a queue with an entry for each step, so that the oldest can be expired."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import orjson

from matcher.batch import FULL_ROWS
from matcher.compiled import Ints
from matcher.step import Step
from matcher.store import Changes, Store
from matcher.versions import is_tombstone

QUEUE = "retention"  # in the outbox


class Entry(NamedTuple):
    time: float
    arrivals: int  # a record that came later than this has been replaced, and has a later entry
    first: int  # the numbers of the added records run from this
    end: int
    replaced: list[int]
    tombstones: dict[str, str]  # the versions of deleted records, by their notes' keys in hex


def date(step: Step, changes: Changes, now: float) -> None:
    """The first entry takes in the records that were stored before retention began."""
    before, after, arrivals = step.state, changes.state, step.arrivals
    replaced = arrivals.numbers[arrivals.known & ~arrivals.deleted].tolist()
    tombstones = {key.hex(): note.decode() for key, note in changes.notes.items() if is_tombstone(note)}
    entry = Entry(now, after.arrivals, before.next_record * before.dated, after.next_record, replaced, tombstones)
    if entry.first < entry.end or replaced or tombstones:
        changes.outbox[QUEUE] = orjson.dumps(tuple(entry))
    changes.state = replace(after, dated=True)


class Due:
    """The oldest entries from before the `deadline`. Acknowledge their `receipts` once their records are gone."""

    def __init__(self, store: Store, deadline: float) -> None:
        self._store = store
        entries = {receipt: Entry(*orjson.loads(entry)) for receipt, entry in store.read_outbox(QUEUE).items()}
        self._entries = {receipt: entry for receipt, entry in entries.items() if entry.time <= deadline}
        self.receipts = list(self._entries)

    def pages(self) -> Iterator[tuple[Ints, Ints]]:
        """Distinct numbers, and for each the last arrival that is due. There is one page at least."""
        parts = [np.append(np.arange(e.first, e.end), np.array(e.replaced, np.int64)) for e in self._entries.values()]
        arrivals = np.repeat([entry.arrivals for entry in self._entries.values()], list(map(len, parts)))
        numbers, latest = np.unique(np.concatenate(parts)[::-1], return_index=True)
        for start in range(0, len(numbers) or 1, FULL_ROWS):
            yield numbers[start : start + FULL_ROWS], arrivals[::-1][latest[start : start + FULL_ROWS]]

    def spent_notes(self) -> list[bytes]:
        """Call within a turn. The keys of the tombstones that nothing has followed."""
        due = {bytes.fromhex(k): note.encode() for e in self._entries.values() for k, note in e.tombstones.items()}
        return [key for key, note in zip(due, self._store.read_notes(list(due)), strict=True) if note == due[key]]
