"""What each row of a batch is to the store: a new record, a replacement, a deletion, or nothing new."""

from typing import NamedTuple

import numpy as np

from matcher.bodies import read_cell
from matcher.compiled import Flags, Ints, inner, kernel, mix
from matcher.keys import IDENTITY, as_key
from matcher.ragged import Ragged, distinct, same_values
from matcher.store import Records, State, Store


class Arrivals(NamedTuple):
    """The rows that change something, in order. Replays, and deletions of unknown ids, are left out."""

    rows_used: int  # of the batch, those left out included
    offered: Ragged  # the bodies of those rows
    rows: Ints  # each arrival's place among them
    numbers: Ints  # a record keeps its number when it is replaced
    deleted: Flags
    records: Records  # as they came; their entities are not known yet
    known: Flags  # replaces or deletes an earlier version
    earlier: Records  # those versions, one for each known row; the entity is 0 if it came in this batch
    identity_blocks: tuple[Ints, Ragged]  # to write back


def identify(
    store: Store, state: State, bodies: Ragged, deleted: Flags, skipped: Flags, most_arrivals: int
) -> Arrivals:
    """Take rows until `most_arrivals` of them have been added or replaced.

    Identities are found through the index: a block lists the records whose source and id have that hash.
    """
    keys, row_blocks = distinct(identity_keys(bodies))
    holders = store.read_blocks(keys)
    versions = Records(np.zeros(len(deleted), np.int64), np.zeros(len(deleted), np.int64), bodies)
    if len(holders.values):
        versions = Records.stacked([store.read_records(holders.values), versions])
    blocks = np.concatenate([holders.owners, row_blocks])
    rows_used, numbers, previous, current = _follow(
        versions.bodies, blocks, holders.values, deleted, skipped, state.next_record, most_arrivals
    )
    first = len(holders.values)
    rows = (numbers[first:] >= 0).nonzero()[0]
    taken, deleted = first + rows, deleted[rows]
    versions.arrivals[taken] = state.arrivals + (~deleted).cumsum()
    known = previous[taken] >= 0
    changed, _ = distinct(blocks[taken[deleted | ~known]])
    return Arrivals(
        rows_used,
        bodies.between(0, rows_used),
        rows,
        numbers[taken],
        deleted,
        versions.take(taken),
        known,
        versions.take(previous[taken[known]]),
        (keys[changed], Ragged.grouped(blocks[current], numbers[current], len(keys)).take(changed)),
    )


@inner
def _identity_span(bodies: Ragged, row: int) -> tuple[int, int]:
    return bodies.starts[row], read_cell(bodies.values, bodies.starts[row])[2]


@kernel
def identity_keys(bodies: Ragged) -> Ints:
    keys = np.zeros(len(bodies.starts) - 1, np.int64)
    for row in range(len(keys)):
        start, end = _identity_span(bodies, row)
        for at in range(start, end):
            keys[row] = mix(keys[row], bodies.values[at])
        keys[row] = as_key(keys[row], IDENTITY)
    return keys


@kernel
def _follow(
    bodies: Ragged,
    blocks: Ints,
    stored_numbers: Ints,
    deleted: Flags,
    skipped: Flags,
    next_number: int,
    most_arrivals: int,
) -> tuple[int, Ints, Ints, Flags]:
    """Go through the stored versions, then the rows.

    Returns the rows used and, for each version: its record's number (-1 if it changes nothing), the version it
    follows (-1 if none), and whether it is the current one at the end.
    """
    first, starts = len(stored_numbers), bodies.starts
    numbers, previous = np.full(len(blocks), -1), np.full(len(blocks), -1)
    current = np.zeros(len(blocks), np.bool_)
    latest, before = np.full(len(blocks), -1), np.full(len(blocks), -1)  # a chain of each block's versions
    for version in range(len(blocks)):
        if version < first:
            numbers[version], current[version] = stored_numbers[version], True
        else:
            if not most_arrivals:
                return version - first, numbers, previous, current
            if skipped[version - first]:
                continue
            start, end = _identity_span(bodies, version)
            old = latest[blocks[version]]
            while old >= 0:
                old_start, old_end = _identity_span(bodies, old)
                if same_values(bodies.values, start, end, old_start, old_end):
                    break
                old = before[old]
            exists, deleting = old >= 0 and current[old], deleted[version - first]
            if exists:
                if not deleting and same_values(
                    bodies.values, start, starts[version + 1], starts[old], starts[old + 1]
                ):
                    continue
                numbers[version], previous[version], current[old] = numbers[old], old, False
            elif deleting:
                continue
            else:
                numbers[version] = next_number
                next_number += 1
            current[version] = not deleting
            most_arrivals -= not deleting
        before[version], latest[blocks[version]] = latest[blocks[version]], version
    return len(deleted), numbers, previous, current


class Versions:
    """Any record as it was at any point of a batch, so that a batch gives what its rows would give one by one."""

    def __init__(self, store: Store, arrivals: Arrivals) -> None:
        self._store = store
        self._arrivals = arrivals

    def before(self, numbers: Ints, rows: Ints) -> tuple[Records, Ints]:
        """Each record just before the given arrival: the distinct versions, and each one's place among them.

        A version that came in this batch has entity 0.
        """
        stored, arrived, places = _locate(self._arrivals.numbers, numbers, rows)
        records = self._arrivals.records.take(arrived)
        return Records.stacked([self._store.read_records(stored), records]) if len(stored) else records, places


@kernel
def _locate(arrived: Ints, numbers: Ints, rows: Ints) -> tuple[Ints, Ints, Ints]:
    """The numbers to read from the store, the arrivals to take, and each request's place among the two."""
    both = np.empty(len(arrived) + len(numbers), np.int64)
    for i in range(len(both)):
        both[i] = arrived[i] if i < len(arrived) else numbers[i - len(arrived)]
    records, record_of = distinct(both)
    latest, before = np.full(len(records), -1), np.full(len(arrived), -1)  # a chain of each record's arrivals
    for row in range(len(arrived)):
        before[row], latest[record_of[row]] = latest[record_of[row]], row
    stored_places, arrived_places = np.full(len(records), -1), np.full(len(arrived), -1)
    stored, taken = np.empty(len(records), np.int64), np.empty(len(arrived), np.int64)
    stored_count = taken_count = 0
    places = np.empty(len(numbers), np.int64)
    for i in range(len(numbers)):
        record = record_of[len(arrived) + i]
        row = latest[record]
        while row >= rows[i]:
            row = before[row]
        if row < 0 and stored_places[record] < 0:
            stored_places[record], stored[stored_count] = stored_count, numbers[i]
            stored_count += 1
        elif row >= 0 and arrived_places[row] < 0:
            arrived_places[row], taken[taken_count] = taken_count, row
            taken_count += 1
        places[i] = stored_places[record] if row < 0 else ~arrived_places[row]
    for i in range(len(places)):
        if places[i] < 0:
            places[i] = stored_count + ~places[i]
    return stored[:stored_count], taken[:taken_count], places
