"""The flat tables behind the in-memory store."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from matcher.compiled import Ints, inner, integer, kernel, mix
from matcher.processor import prefetch
from matcher.ragged import Ragged, copy, gather
from matcher.store import KEY_BITS

_KEY_MASK = (1 << KEY_BITS) - 1
_TAKEN = 1 << KEY_BITS  # marks a slot as in use, even by key 0 with no entries
_HIGH_SHIFT = KEY_BITS + 1  # of the bits of what a slot holds that do not fit its `low` part
_LENGTH_SHIFT = _HIGH_SHIFT + KEY_BITS - 32
_SLOT = np.dtype([("head", np.int64), ("low", np.uint32)])
Slots = NDArray[np.void]
_FRESH_LOAD, _MAX_LOAD = 0.56, 0.8
_SLOTS_MOVED_AT_ONCE = 1 << 20
_AHEAD = 16
_BEGIN, _END, _LIMIT = range(3)


def grow(array: NDArray[Any], size: int) -> None:
    """Fill `array` out with zeros to `size` rows or more. The system moves its pages, so it is never held twice.

    No view of it may exist.
    """
    if size > len(array):
        array.resize((size + size // 16, *array.shape[1:]), refcheck=False)


class Shelf:
    """Rows of any length, by a dense number. Replaced rows are reclaimed once they take half the space."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._values = np.zeros(0, dtype)
        self._spans = np.zeros((0, 3), np.int64)  # a row's begin, its end, and the end of its room
        self._used = 0

    def read(self, numbers: Ints) -> Ragged:
        return Ragged(*_read_rows(self._values, self._spans, numbers))

    def clear(self, numbers: Ints) -> None:
        self._spans[numbers[numbers < len(self._spans)]] = 0

    def append(self, numbers: Ints, rows: Ragged) -> None:
        grow(self._spans, numbers.max(initial=-1) + 1)
        while (used := _append(self._values, self._spans, self._used, numbers, rows)) > len(self._values):
            needed = used - self._used
            kept = int((self._spans[:, _LIMIT] - self._spans[:, _BEGIN]).sum())
            if 2 * kept >= self._used:
                grow(self._values, used)
            else:
                values = np.zeros(2 * kept + needed, self._values.dtype)
                self._used, self._values = _compact(self._values, self._spans, values), values
        self._used = used


@kernel
def _read_rows(values: NDArray[Any], spans: Ints, numbers: Ints) -> tuple[NDArray[Any], Ints]:
    begins, ends = np.zeros(len(numbers), np.int64), np.zeros(len(numbers), np.int64)
    for i in range(len(numbers)):
        if numbers[i] < len(spans):
            begins[i], ends[i] = spans[numbers[i], _BEGIN], spans[numbers[i], _END]
    return gather(values, begins, ends)


@kernel
def _append(values: NDArray[Any], spans: Ints, used: int, numbers: Ints, rows: Ragged) -> int:
    """Returns the space in use afterwards. If that is more than there is, nothing was written."""
    rooms = np.zeros(len(numbers), np.int64)  # of the rows that must move
    needed = used
    for i in range(len(numbers)):
        span, added = spans[numbers[i]], rows.starts[i + 1] - rows.starts[i]
        if span[_END] + added > span[_LIMIT]:
            rooms[i] = 2 * (span[_END] - span[_BEGIN]) + added
            needed += rooms[i]
    if needed > len(values):
        return needed
    for i in range(len(numbers)):
        span, added = spans[numbers[i]], rows.starts[i + 1] - rows.starts[i]
        if rooms[i]:
            used = _move(values, span, values, used, rooms[i])
        copy(rows.values, rows.starts[i], values, span[_END], added)
        span[_END] += added
    return used


@inner
def _move(source: NDArray[Any], span: Ints, target: NDArray[Any], at: int, room: int) -> int:
    length = span[_END] - span[_BEGIN]
    copy(source, span[_BEGIN], target, at, length)
    span[_BEGIN], span[_END], span[_LIMIT] = at, at + length, at + room
    return at + room


@kernel
def _compact(source: NDArray[Any], spans: Ints, target: NDArray[Any]) -> int:
    used = integer(0)
    for span in spans:
        used = _move(source, span, target, used, span[_LIMIT] - span[_BEGIN])
    return used


class BlockTable:
    """Short lists of integers, by a sparse key.

    A slot holds the key and the list's length, then either the only entry or where the entries are. Most keys have
    one entry, and so cost one cache miss. Longer lists get room for a power of two, and freed room is used again.
    """

    def __init__(self) -> None:
        self._slots = np.zeros(16, _SLOT)
        self._taken = 0
        self._entries = np.zeros(1, np.int64)
        self._free = np.zeros(64, np.int64)  # the first free room of each size class; class 0 holds the top of the heap
        self._free[0] = 1

    def read(self, keys: Ints) -> Ragged:
        return Ragged(*_read_blocks(self._slots, self._entries, keys))

    def write(self, keys: Ints, blocks: Ragged) -> None:
        if self._taken + len(keys) > _MAX_LOAD * len(self._slots):
            self._make_room(len(keys))
        grow(self._entries, self._free[0] + 2 * len(blocks.values))
        self._taken += _write_blocks(self._slots, self._entries, self._free, keys, blocks)

    def _make_room(self, more: int) -> None:
        """Keys keep their order in the new slots, so those fill as the old ones are given back to the system."""
        old, needed = self._slots, np.count_nonzero(self._slots["head"] >= 1 << _LENGTH_SHIFT) + more
        self._slots, self._taken = np.zeros(int(needed / _FRESH_LOAD) + 16, _SLOT), 0
        for start in reversed(range(0, len(old), _SLOTS_MOVED_AT_ONCE)):
            self._taken += _rehash(old[start:], self._slots)
            old.resize(start, refcheck=False)


@inner
def _home(slots: Slots, key: int) -> int:
    return (mix(key, key >> 20) & 0x7FFFFFFF) * len(slots) >> 31


@inner
def _find(slots: Slots, key: int) -> int:
    at = _home(slots, key)
    while slots[at]["head"] and slots[at]["head"] & _KEY_MASK != key:
        at = at + 1 if at + 1 < len(slots) else 0
    return at


@inner
def _held(slots: Slots, at: int) -> int:
    return int((slots[at]["head"] >> _HIGH_SHIFT << 32 | slots[at]["low"]) & _KEY_MASK)


@inner
def _ahead(items: Ints, at: int, steps: int) -> int:
    """An item whose memory is worth asking for now, so that the cache misses overlap."""
    return int(items[np.uint64(min(at + steps, len(items) - 1))])


@inner
def _fetch_slots(slots: Slots, key: int) -> None:
    prefetch(slots, _home(slots, key))
    prefetch(slots, _home(slots, key) + 4)  # a search often runs on into the next cache line


@inner
def _size_class(length: int) -> int:
    size_class = 0
    while 1 << size_class < length:
        size_class += 1
    return size_class


@kernel
def _rehash(slots: Slots, target: Slots) -> int:
    taken = 0
    for at in range(len(slots)):
        if slots[at]["head"] >> _LENGTH_SHIFT:
            to = _find(target, slots[at]["head"] & _KEY_MASK)
            target[to]["head"], target[to]["low"] = slots[at]["head"], slots[at]["low"]
            taken += 1
    return taken


@kernel
def _read_blocks(slots: Slots, entries: Ints, keys: Ints) -> tuple[Ints, Ints]:
    held, starts = np.empty(len(keys), np.int64), np.zeros(len(keys) + 1, np.int64)
    for i in range(len(keys)):
        _fetch_slots(slots, _ahead(keys, i, _AHEAD))
        at = _find(slots, keys[i])
        held[i] = _held(slots, at)
        starts[i + 1] = starts[i] + (slots[at]["head"] >> _LENGTH_SHIFT)
    values = np.empty(starts[-1], np.int64)
    for i in range(len(keys)):
        ahead = min(i + _AHEAD, len(keys) - 1)
        length = starts[ahead + 1] - starts[ahead]
        for part in range(3):  # a cache line holds 8
            prefetch(entries, (held[ahead] + min(8 * part, length - 1)) * (length > 1))
        if starts[i + 1] - starts[i] == 1:
            values[starts[i]] = held[i]
        else:
            copy(entries, held[i], values, starts[i], starts[i + 1] - starts[i])
    return values, starts


@kernel
def _write_blocks(slots: Slots, entries: Ints, free: Ints, keys: Ints, blocks: Ragged) -> int:
    """Returns how many slots were newly taken."""
    taken = 0
    for i in range(len(keys)):
        _fetch_slots(slots, _ahead(keys, i, _AHEAD))
        at, length = _find(slots, keys[i]), blocks.starts[i + 1] - blocks.starts[i]
        taken += slots[at]["head"] == 0
        room, old_class, new_class = (
            _held(slots, at),
            _size_class(slots[at]["head"] >> _LENGTH_SHIFT),
            _size_class(length),
        )
        if old_class and old_class != new_class:
            entries[room], free[old_class] = free[old_class], room
        if new_class and old_class != new_class:
            room = free[new_class]
            if room:
                free[new_class] = entries[room]
            else:
                room = free[0]
                free[0] += 1 << new_class
        if length == 1:
            room = blocks.values[blocks.starts[i]]
        else:
            copy(blocks.values, blocks.starts[i], entries, room, length)
        slots[at]["head"] = length << _LENGTH_SHIFT | room >> 32 << _HIGH_SHIFT | _TAKEN | keys[i]
        slots[at]["low"] = room
    return taken
