"""The store as it stood when a draft's sample was fixed, though commits have gone on since.

Each of those commits notes what it overwrites. So any process can see the same snapshot, even after a crash.
"""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeVar

import numpy as np

from matcher.compiled import Ints
from matcher.ragged import Ragged
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.stock import Stock
from matcher.store import Changes, Draft, Records, State, Store

T = TypeVar("T")

Turn = Callable[[], AbstractContextManager[State]]


class Superseded(Exception):
    """The store no longer keeps the snapshot."""


class _Overwritten(NamedTuple):
    numbers: Ints
    records: Records
    keys: Ints
    blocks: Ragged

    def to_bytes(self) -> bytes:
        note, (entities, arrivals, bodies) = io.BytesIO(), self.records
        for array in (self.numbers, self.keys, entities, arrivals, *bodies, *self.blocks):
            np.save(note, array)
        return note.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "_Overwritten":
        note = io.BytesIO(data)
        numbers, keys, entities, arrivals, *parts = (np.load(note) for _ in range(8))
        return cls(numbers, Records(entities, arrivals, Ragged(*parts[:2])), keys, Ragged(*parts[2:]))


def note_keys(draft: Draft) -> list[bytes]:
    """Those of the commits since the snapshot, oldest first."""
    return [b"overwritten:%d" % commit for commit in range(draft.commits)]


def overwritten(store: Store, draft: Draft, changes: Changes) -> bytes:
    """The note for a commit of these changes."""
    numbers, keys = changes.record_numbers[changes.record_numbers < draft.next_record], changes.block_keys
    return _Overwritten(numbers, store.read_records(numbers), keys, store.read_blocks(keys)).to_bytes()


def draft_of(state: State) -> Draft:
    if not state.draft or state.draft.made:
        raise Superseded
    return state.draft


class Snapshot(Stock):
    """For the draft that the first `turn` shows. It reads a `page` of records or blocks in each."""

    def __init__(self, store: Store, settings: Settings, turn: Turn, page: int) -> None:
        self._turn, self._page, self._commits = turn, page, list[_Overwritten]()
        with turn() as state:
            draft, self._incarnation = draft_of(state), store.incarnation
            names = store.read_names(0)[: draft.names]
        then = State(arrivals=draft.arrivals, next_record=draft.next_record, records=draft.records, model=state.model)
        super().__init__(store, then, names, Rules(settings, names))

    def draft_in(self, state: State) -> Draft:
        """Within a turn. Raises Superseded unless it is still this snapshot's."""
        if draft_of(state).arrivals != self.state.arrivals or self.store.incarnation != self._incarnation:
            raise Superseded
        return draft_of(state)

    def _read_records(self, numbers: Ints) -> Records:
        pages = self._in_pages(self.store.read_records, numbers)
        rows = _oldest(numbers, [commit.numbers for commit in self._commits])
        return Records.stacked([*(commit.records for commit in self._commits), *pages]).take(rows)

    def _read_blocks(self, keys: Ints) -> Ragged:
        pages = self._in_pages(self.store.read_blocks, keys)
        rows = _oldest(keys, [commit.keys for commit in self._commits])
        return Ragged.stacked([*(commit.blocks for commit in self._commits), *pages]).take(rows)

    def _in_pages(self, read: Callable[[Ints], T], wanted: Ints) -> list[T]:
        """A busy writer leaves one turn between its commits, so pages grow with those to be done in time."""
        pages: list[T] = []
        while len(wanted) or not pages:
            size = max(self._page, len(self._commits[-1].keys) if self._commits else 0)
            with self._turn() as state:
                notes = self.store.read_notes(note_keys(self.draft_in(state))[len(self._commits) :])
                pages.append(read(wanted[:size]))
            self._commits += map(_Overwritten.from_bytes, notes)
            wanted = wanted[size:]
        return pages


def _oldest(wanted: Ints, overwritten: list[Ints]) -> Ints:
    """Where each wanted number first occurs, in all those that were `overwritten` followed by the `wanted`."""
    every = np.concatenate([*overwritten, wanted])
    _, firsts, places = np.unique(every, return_index=True, return_inverse=True)
    return firsts[places[len(every) - len(wanted) :]]
