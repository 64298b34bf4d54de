"""The index: post each record under its keys, and collect the earlier records found there.

A block holds at most BLOCK_SIZE records, so a common value costs no more than a rare one. Once a block has filled,
later records are posted under pairs of their full keys, then under pairs of those. The first entries stay where they
are, so nothing is ever re-indexed.

A full block remembers the arrival that filled it. That tells how rare its key is, and which keys any record was
posted under, so that it can be taken out again.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matcher.compiled import Ints, inner, kernel
from matcher.cores import in_parts
from matcher.keys import LAST_RESORT, PAIRS, WORDS, FirstKeys, Keys, combined_keys
from matcher.processor import prefetch
from matcher.pruning import EVIDENCE_BITS, best_candidates
from matcher.ragged import Ragged, copy, distinct
from matcher.store import KEY_BITS, BlockReader, Store

BLOCK_SIZE = 15
LEAVING, ENTERING, LOOKING = range(3)
_FILLED = 1 << (KEY_BITS - 1)  # flags the stored entry that holds the filling arrival; it comes first
_EVIDENCE_PER_BIT = 8
# Shared out among a key's records. Without it, keys that go together (city, postcode) would outrank one's own phone.
_LONE_BONUS = 3
_FULL_BLOCKS_READ = 6  # of each level; commoner keys say too little to be worth their entries
# `filled_at` is 0 until the block is full. `visitor` is one more than the last posting that came.
_HEAD = np.dtype(
    [("filled_at", "i8"), ("first", "i8"), ("visitor", "i4"), ("size", "i2"), ("changed", "?")], align=True
)


class Postings(NamedTuple):
    """Versions of records, in the order in which they enter or leave the index."""

    numbers: Ints
    arrivals: Ints
    actions: Ints


class _Blocks(NamedTuple):
    heads: NDArray[np.void]  # of each block, side by side so that one cache miss brings them all
    entries: Ints


class _Visit(NamedTuple):
    hits: Ragged  # of each posting
    filled_at: Ints  # of each of its keys, if that was before it
    changed_keys: Ints
    changed: Ragged


def find_and_post(store: Store, keys: FirstKeys, postings: Postings) -> tuple[Ragged, list[tuple[Ints, Ragged]]]:
    """Each posting's best candidates among the records before it, and the blocks to write back, by key."""
    hits, writes = _walk(store.read_blocks, *keys, postings)
    return _best(hits, postings.numbers), writes


def find(read_blocks: BlockReader, keys: FirstKeys, numbers: Ints, arrivals: int) -> Ragged:
    """The best candidates of records that are not to enter the index, after so many arrivals."""
    return _best(_walk(read_blocks, *keys, _looking(numbers, arrivals))[0], numbers)


def foresee(read_blocks: BlockReader, keys: FirstKeys, arrivals: int) -> Ints:
    """All the candidates that records with these keys would have, if each were the next after so many arrivals."""
    return distinct(find(read_blocks, keys, np.full(len(keys.wholes), -1), arrivals).values)[0]


def _looking(numbers: Ints, arrivals: int) -> Postings:
    return Postings(numbers, np.full(len(numbers), arrivals + 1), np.full(len(numbers), LOOKING))


def find_again(store: Store, keys: FirstKeys, number: int, arrival: int) -> tuple[Ints, Ints]:
    """One record's candidates and all the records that it met, in what is left of the index of its arrival."""

    def read_earlier(wanted: Ints) -> Ragged:
        blocks = store.read_blocks(wanted)
        times, is_record = blocks.values ^ _FILLED, blocks.values < _FILLED
        numbers, places = distinct(blocks.values[is_record])
        times[is_record] = store.read_records(numbers).arrivals[places]
        return Ragged.grouped(blocks.owners[times < arrival], blocks.values[times < arrival], len(wanted))

    postings = _looking(np.array([number]), arrival - 1)
    hits = _walk(read_earlier, *keys, postings)[0]
    return _best(hits, postings.numbers).values, np.concatenate([level.values for level in hits]) >> EVIDENCE_BITS


def count_filled(blocks: Ragged, arrivals: int) -> int:
    """How many of these blocks filled after so many arrivals."""
    return int(np.count_nonzero(blocks.values > _FILLED | arrivals))


def _walk(
    read_blocks: BlockReader, keys: Keys, wholes: Ints, postings: Postings
) -> tuple[list[Ragged], list[tuple[Ints, Ragged]]]:
    """Each level's hits, and its changed blocks."""
    hits, writes = [], []
    for kind in (WORDS, PAIRS, LAST_RESORT):
        wanted, places = distinct(keys.keys)
        visit = _visit(wanted, read_blocks(wanted), Ragged(places, keys.starts), postings, kind == LAST_RESORT)
        hits.append(visit.hits)
        writes.append((visit.changed_keys, visit.changed))
        if kind != LAST_RESORT:
            keys = combined_keys(keys, visit.filled_at, wholes, kind + 1)
    return hits, writes


def _best(hits: list[Ragged], numbers: Ints) -> Ragged:
    return Ragged.stacked(in_parts(len(numbers), partial(best_candidates, tuple(hits), numbers)))


@kernel
def _unpack(stored: Ragged, places: Ints) -> tuple[_Blocks, int]:
    """The blocks, with room to post once for each of the `places`, and the most hits that those can find."""
    heads, rooms = np.zeros(len(stored.starts) - 1, _HEAD), np.empty(len(stored.starts) - 1, np.uint8)
    for block in range(len(heads)):
        rooms[block] = min(stored.starts[block + 1] - stored.starts[block], BLOCK_SIZE)
    most_hits = 0
    for block in places:
        most_hits += rooms[block]
        rooms[block] += rooms[block] < BLOCK_SIZE
    entries, first = np.empty(len(stored.values) + len(places), np.int64), 0
    for block in range(len(heads)):
        start, end = stored.starts[block], stored.starts[block + 1]
        if start < end and stored.values[start] & _FILLED:
            heads[block]["filled_at"] = stored.values[start] ^ _FILLED
            start += 1
        heads[block]["first"], heads[block]["size"] = first, end - start
        copy(stored.values, start, entries, first, end - start)
        first += rooms[block]
    return _Blocks(heads, entries), most_hits


@kernel
def _pack_changed(keys: Ints, blocks: _Blocks) -> tuple[Ints, Ragged]:
    changed, count, room = np.empty(len(keys), np.int64), 0, 0
    for block in range(len(keys)):
        changed[count] = block
        count += blocks.heads[block]["changed"]
        room += blocks.heads[block]["changed"] * (blocks.heads[block]["size"] + 1)
    values, starts = np.empty(room, np.int64), np.zeros(count + 1, np.int64)
    for i in range(count):
        head, changed[i] = blocks.heads[changed[i]], keys[changed[i]]
        values[starts[i]], at = head["filled_at"] | _FILLED, starts[i] + (head["filled_at"] > 0)
        copy(blocks.entries, head["first"], values, at, head["size"])
        starts[i + 1] = at + head["size"]
    return changed[:count], Ragged(values[: starts[-1]], starts)


@inner
def _withdraw(head: np.void, entries: Ints, number: int) -> None:
    kept = head["first"]
    for at in range(kept, kept + head["size"]):
        if entries[at] == number:
            head["changed"] = True
        else:
            entries[kept] = entries[at]
            kept += 1
    head["size"] = kept - head["first"]


@inner
def _post(head: np.void, entries: Ints, number: int, arrival: int, rolling: bool) -> None:
    """On the last level there is nowhere else to go, so a rolling block drops its oldest entry for the newest."""
    if rolling and head["size"] == BLOCK_SIZE:
        _withdraw(head, entries, entries[head["first"]])
    if head["size"] < BLOCK_SIZE:
        entries[head["first"] + head["size"]] = number
        head["size"] += 1
        head["changed"] = True
        if head["size"] == BLOCK_SIZE and not head["filled_at"]:
            head["filled_at"] = arrival


@inner
def _read(head: np.void, entries: Ints, arrival: int, hits: Ints, count: int) -> int:
    """Add the block's records as hits, each with the evidence of sharing so rare a key. Returns the new count."""
    first, size, filled_at = head["first"], head["size"], head["filled_at"]
    if size:
        one_in = filled_at / BLOCK_SIZE if filled_at else arrival / size
        evidence = int(_EVIDENCE_PER_BIT * math.log2(1 + one_in) * (1 + _LONE_BONUS * one_in / arrival))
        for i in range(size):
            hits[np.uint64(count + i)] = entries[np.uint64(first + i)] << EVIDENCE_BITS | evidence
    return int(count + size)


@inner
def _last_read(filled_at: Ints, start: int, end: int, latest: Ints) -> int:
    """When the commonest of the full blocks that are worth reading filled, or 0 if all are."""
    for place in range(_FULL_BLOCKS_READ):
        latest[place] = 0
    for i in range(start, end):
        time = filled_at[np.uint64(i)]
        for place in range(_FULL_BLOCKS_READ):
            latest[place], time = max(latest[place], time), min(latest[place], time)
    return int(latest[_FULL_BLOCKS_READ - 1])


@kernel
def _visit(keys: Ints, stored: Ragged, places: Ragged, postings: Postings, rolling: bool) -> _Visit:
    """Apply the postings in order to the `stored` blocks of these `keys`. `places` has each posting's among them."""
    blocks, most_hits = _unpack(stored, places.values)
    (heads, entries), hits = blocks, np.empty(most_hits, np.int64)
    starts, filled_at = np.zeros(len(places.starts), np.int64), np.empty(len(places.values), np.int64)
    latest = np.empty(_FULL_BLOCKS_READ, np.int64)
    for posting in range(len(postings.numbers)):
        number, arrival, action = postings.numbers[posting], postings.arrivals[posting], postings.actions[posting]
        start, end, count = places.starts[posting], places.starts[posting + 1], starts[posting]
        for i in range(start, end):
            prefetch(heads, places.values[min(i + 32, len(filled_at) - 1)])
            head = heads[places.values[i]]
            prefetch(entries, head["first"])
            prefetch(entries, head["first"] + head["size"])
            filled_at[i] = head["filled_at"] * (head["filled_at"] < arrival)
        last_read = 0 if rolling else _last_read(filled_at, start, end, latest)
        for i in range(start, end):
            head = heads[places.values[i]]
            if head["visitor"] > posting:  # a record may have the same key twice
                continue
            head["visitor"] = posting + 1
            if action == LEAVING:
                _withdraw(head, entries, number)
                continue
            if not 0 < filled_at[i] < last_read:
                count = _read(head, entries, arrival, hits, count)
            if action == ENTERING:
                _post(head, entries, number, arrival, rolling)
        starts[posting + 1] = count
    return _Visit(Ragged(hits[: starts[-1]], starts), filled_at, *_pack_changed(keys, blocks))
