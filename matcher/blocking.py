"""The index: post each record under its keys, and collect the earlier records found there.

A block holds at most BLOCK_SIZE records, so a common value costs no more than a rare one. Once a block has filled,
later records are posted under pairs of their full keys, then under pairs of those. The first entries stay where they
are, so nothing is ever re-indexed.

A full block remembers the arrival that filled it. That tells how rare its key is, and which keys any record was
posted under, so that it can be taken out again.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from matcher.compiled import Flags, Ints, inner, kernel
from matcher.cores import in_parts
from matcher.keys import LAST_RESORT, PAIRS, WORDS, FirstKeys, Keys, combined_keys
from matcher.pruning import EVIDENCE_BITS, best_candidates
from matcher.ragged import Ragged, copy, distinct
from matcher.store import KEY_BITS, Store

BLOCK_SIZE = 15
LEAVING, ENTERING, LOOKING = range(3)
_FILLED = 1 << (KEY_BITS - 1)  # flags the stored entry that holds the filling arrival; it comes first
_EVIDENCE_PER_BIT = 8
# Shared out among a key's records. Without it, keys that go together (city, postcode) would outrank one's own phone.
_LONE_BONUS = 3
_FULL_BLOCKS_READ = 6  # of each level; commoner keys say too little to be worth their entries


class Postings(NamedTuple):
    """Versions of records, in the order in which they enter or leave the index."""

    numbers: Ints
    arrivals: Ints
    actions: Ints


class _Blocks(NamedTuple):
    entries: Ints  # one row a block
    sizes: Ints
    filled_at: Ints  # 0 until full
    changed: Flags


def find_and_post(store: Store, keys: FirstKeys, postings: Postings) -> tuple[Ragged, list[tuple[Ints, Ragged]]]:
    """Each posting's best candidates among the records before it, and the blocks to write back, by key."""
    hits, writes = _walk(store.read_blocks, *keys, postings)
    return _best(hits, postings.numbers), writes


def find(store: Store, keys: FirstKeys, numbers: Ints, arrivals: int) -> Ragged:
    """The best candidates of records that are not to enter the index, after so many arrivals."""
    postings = Postings(numbers, np.full(len(numbers), arrivals + 1), np.full(len(numbers), LOOKING))
    return _best(_walk(store.read_blocks, *keys, postings)[0], numbers)


def find_again(store: Store, keys: FirstKeys, number: int, arrival: int) -> tuple[Ints, Ints]:
    """One record's candidates and all the records that it met, in what is left of the index of its arrival."""

    def read_earlier(wanted: Ints) -> Ragged:
        blocks = store.read_blocks(wanted)
        times, is_record = blocks.values ^ _FILLED, blocks.values < _FILLED
        numbers, places = distinct(blocks.values[is_record])
        times[is_record] = store.read_records(numbers).arrivals[places]
        return Ragged.grouped(blocks.owners[times < arrival], blocks.values[times < arrival], len(wanted))

    postings = Postings(np.array([number]), np.array([arrival]), np.array([LOOKING]))
    hits = _walk(read_earlier, *keys, postings)[0]
    return _best(hits, postings.numbers).values, np.concatenate([level.values for level in hits]) >> EVIDENCE_BITS


def count_filled(blocks: Ragged, arrivals: int) -> int:
    """How many of these blocks filled after so many arrivals."""
    return int(np.count_nonzero(blocks.values > _FILLED | arrivals))


def _walk(
    read_blocks: Callable[[Ints], Ragged], keys: Keys, wholes: Ints, postings: Postings
) -> tuple[list[Ragged], list[tuple[Ints, Ragged]]]:
    """Each level's hits, and its changed blocks."""
    hits, writes = [], []
    for kind in (WORDS, PAIRS, LAST_RESORT):
        wanted, places = distinct(keys.keys)
        blocks = _unpack(read_blocks(wanted))
        found, filled_at = _visit(blocks, Ragged(places, keys.starts), postings, kind == LAST_RESORT)
        hits.append(found)
        writes.append((wanted[blocks.changed], _pack_changed(blocks)))
        if kind != LAST_RESORT:
            keys = combined_keys(keys, filled_at, wholes, kind + 1)
    return hits, writes


def _best(hits: list[Ragged], numbers: Ints) -> Ragged:
    return Ragged.stacked(in_parts(len(numbers), partial(best_candidates, tuple(hits), numbers)))


@kernel
def _unpack(stored: Ragged) -> _Blocks:
    count = len(stored.starts) - 1
    entries = np.empty(count * BLOCK_SIZE, np.int64)
    sizes, filled_at = np.empty(count, np.int64), np.zeros(count, np.int64)
    for block in range(count):
        start, end = stored.starts[block], stored.starts[block + 1]
        if start < end and stored.values[start] & _FILLED:
            filled_at[block] = stored.values[start] ^ _FILLED
            start += 1
        sizes[block] = end - start
        copy(stored.values, start, entries, block * BLOCK_SIZE, end - start)
    return _Blocks(entries, sizes, filled_at, np.zeros(count, np.bool_))


@kernel
def _pack_changed(blocks: _Blocks) -> Ragged:
    count = at = room = 0
    for block in range(len(blocks.sizes)):
        room += blocks.changed[block] * (blocks.sizes[block] + 1)
    values, starts = np.empty(room, np.int64), np.zeros(len(blocks.sizes) + 1, np.int64)
    for block in range(len(blocks.sizes)):
        if blocks.changed[block]:
            if blocks.filled_at[block]:
                values[at] = blocks.filled_at[block] | _FILLED
                at += 1
            copy(blocks.entries, block * BLOCK_SIZE, values, at, blocks.sizes[block])
            at += blocks.sizes[block]
            count += 1
            starts[count] = at
    return Ragged(values[:at], starts[: count + 1])


@inner
def _withdraw(blocks: _Blocks, block: int, number: int) -> None:
    first = kept = block * BLOCK_SIZE
    for at in range(first, first + blocks.sizes[block]):
        if blocks.entries[at] == number:
            blocks.changed[block] = True
        else:
            blocks.entries[kept] = blocks.entries[at]
            kept += 1
    blocks.sizes[block] = kept - first


@inner
def _post(blocks: _Blocks, block: int, number: int, arrival: int, rolling: bool) -> None:
    """On the last level there is nowhere else to go, so a rolling block drops its oldest entry for the newest."""
    if rolling and blocks.sizes[block] == BLOCK_SIZE:
        _withdraw(blocks, block, blocks.entries[block * BLOCK_SIZE])
    if blocks.sizes[block] < BLOCK_SIZE:
        blocks.entries[block * BLOCK_SIZE + blocks.sizes[block]] = number
        blocks.sizes[block] += 1
        blocks.changed[block] = True
        if blocks.sizes[block] == BLOCK_SIZE and not blocks.filled_at[block]:
            blocks.filled_at[block] = arrival


@inner
def _read(blocks: _Blocks, block: int, arrival: int, hits: Ints, count: int) -> int:
    """Add the block's records as hits, each with the evidence of sharing so rare a key. Returns the new count."""
    size, filled_at = blocks.sizes[block], blocks.filled_at[block]
    if size:
        one_in = filled_at / BLOCK_SIZE if filled_at else arrival / size
        evidence = int(_EVIDENCE_PER_BIT * math.log2(1 + one_in) * (1 + _LONE_BONUS * one_in / arrival))
        for i in range(size):
            hits[count + i] = blocks.entries[block * BLOCK_SIZE + i] << EVIDENCE_BITS | evidence
    return int(count + size)


@inner
def _count_later(filled_at: Ints, start: int, end: int, arrival: int) -> int:
    later = 0
    for i in range(start, end):
        later += filled_at[np.uint64(i)] > arrival
    return later


@inner
def _most_hits(sizes: Ints, places: Ints) -> int:
    hits = 0
    for block in places:
        hits += min(sizes[block], BLOCK_SIZE)
        sizes[block] += 1
    return hits


@kernel
def _visit(blocks: _Blocks, places: Ragged, postings: Postings, rolling: bool) -> tuple[Ragged, Ints]:
    """Apply the postings in order. Returns their hits, and for each key when it filled if that was before them."""
    hits = np.empty(_most_hits(blocks.sizes.copy(), places.values), np.int64)
    starts = np.zeros(len(places.starts), np.int64)
    filled_at = np.zeros(len(places.values), np.int64)
    visits = np.zeros(len(blocks.sizes), np.int64)  # a record may have the same key twice
    for posting in range(len(postings.numbers)):
        number, arrival = postings.numbers[posting], postings.arrivals[posting]
        start, end, count = places.starts[posting], places.starts[posting + 1], starts[posting]
        for i in range(start, end):
            if blocks.filled_at[places.values[i]] < arrival:
                filled_at[i] = blocks.filled_at[places.values[i]]
        for i in range(start, end):
            block = places.values[i]
            if visits[block] > posting:
                continue
            visits[block] = posting + 1
            if postings.actions[posting] == LEAVING:
                _withdraw(blocks, block, number)
                continue
            if rolling or not filled_at[i] or _count_later(filled_at, start, end, filled_at[i]) < _FULL_BLOCKS_READ:
                count = _read(blocks, block, arrival, hits, count)
            if postings.actions[posting] == ENTERING:
                _post(blocks, block, number, arrival, rolling)
        starts[posting + 1] = count
    return Ragged(hits[: starts[-1]], starts), filled_at
