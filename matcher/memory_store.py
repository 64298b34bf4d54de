"""The store that lives and ends with its process."""

import itertools
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from matcher.compiled import Ints
from matcher.memory_tables import BlockTable, Shelf, grow
from matcher.ragged import Ragged
from matcher.store import OUTBOX_PAGE, Changes, Records, State, Store


class MemoryStore(Store):
    """Threads may share it: a turn keeps the others out, so it never raises Conflict."""

    persistent = False

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._state = State()
        self._names: list[str] = []
        self._profile = b""
        self._headers = np.zeros((0, 2), np.int64)  # each record's entity and arrival
        self._bodies = Shelf(np.uint8)
        self._blocks = BlockTable()
        self._links = Shelf(np.int64)
        self._notes: dict[bytes, bytes] = {}
        self._outbox: defaultdict[str, OrderedDict[bytes, bytes]] = defaultdict(OrderedDict)
        self._receipts = itertools.count()

    @contextmanager
    def turn(self) -> Iterator[State]:
        with self._lock:
            yield self._state

    def commit(self, changes: Changes) -> None:
        numbers, records = changes.record_numbers, changes.records
        self._names += changes.names
        grow(self._headers, numbers.max(initial=-1) + 1)
        self._headers[numbers, 0], self._headers[numbers, 1] = records.entities, records.arrivals
        self._bodies.clear(numbers)
        self._bodies.append(numbers, records.bodies)
        self._blocks.write(changes.block_keys, changes.blocks)
        if len(changes.cleared_entities) or len(changes.linked_entities):
            self._links.clear(changes.cleared_entities)
            self._links.append(changes.linked_entities, changes.links)
        for key, note in changes.notes.items():
            self._notes[key] = note
            if not note:
                del self._notes[key]
        for destination, message in changes.outbox.items():
            self._outbox[destination][b"%d" % next(self._receipts)] = message
        if changes.profile is not None:
            self._profile = changes.profile
        self._state = changes.state

    def read_state(self) -> State:
        return self._state

    def read_names(self, start: int) -> list[str]:
        return self._names[start:]

    def read_profile(self) -> bytes:
        return self._profile

    def read_records(self, numbers: Ints) -> Records:
        with self._lock:
            grow(self._headers, numbers.max(initial=-1) + 1)
            entities, arrivals = self._headers.take(numbers, axis=0).T.copy()
            return Records(entities, arrivals, self._bodies.read(numbers))

    def read_blocks(self, keys: Ints) -> Ragged:
        with self._lock:
            return self._blocks.read(keys)

    def read_links(self, entities: Ints) -> Ragged:
        with self._lock:
            return self._links.read(entities)

    def read_notes(self, keys: Sequence[bytes]) -> list[bytes]:
        return [self._notes.get(key, b"") for key in keys]

    def read_outbox(self, destination: str) -> dict[bytes, bytes]:
        with self._lock:
            return dict(itertools.islice(self._outbox[destination].items(), OUTBOX_PAGE))

    def outbox_depth(self, destination: str) -> int:
        return len(self._outbox[destination])

    def acknowledge(self, destination: str, receipts: Sequence[bytes]) -> None:
        with self._lock:
            for receipt in receipts:
                self._outbox[destination].pop(receipt, None)
