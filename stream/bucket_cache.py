"""The index's buckets that this process used last. Reading them is most of Redis's work."""

import threading

import numpy as np
from numpy.typing import NDArray

from matcher.compiled import Flags, Ints, inner, kernel
from matcher.processor import prefetch
from matcher.ragged import Ragged, copy, gather

_ENTRIES = 24 << 20  # 192 MiB, which the system gives only as they are used
_SLOT_BITS = 21
_ROOM_STEP = 4  # entries; a bucket that grows a little can stay where it is
# `start` counts on from lap to lap of the ring. `high` has the bits of the bucket's number that chose no slot.
_SLOT = np.dtype([("start", np.int64), ("high", np.int32), ("size", np.int32)])


class BucketCache:
    """Gives a bucket as it was last put, or not at all. Any thread may use it.

    Buckets lie in a ring, where new ones overwrite the oldest. A number's low bits choose the slot that finds it.
    """

    def __init__(self, entries: int = _ENTRIES, slot_bits: int = _SLOT_BITS) -> None:
        self._lock, self._bits = threading.Lock(), slot_bits
        self._ring, self._slots = np.empty(entries, np.int64), np.zeros(1 << slot_bits, _SLOT)
        self._oldest = self._end = entries  # the first lap is left out, so that a blank slot finds nothing

    def clear(self) -> None:
        with self._lock:
            self._oldest = self._end = (self._end // len(self._ring) + 1) * len(self._ring)

    def put(self, numbers: Ints, buckets: Ragged) -> None:
        with self._lock:
            self._end = _put(self._ring, self._slots, self._bits, self._oldest, self._end, numbers, buckets)
            self._oldest = max(self._oldest, self._end - len(self._ring))

    def get(self, numbers: Ints) -> tuple[Flags, Ragged]:
        """Which of them are here, and those buckets."""
        with self._lock:
            begins, ends = _spans(self._slots, self._bits, self._oldest, len(self._ring), numbers)
            found = begins >= 0
            return found, Ragged(*gather(self._ring, begins[found], ends[found]))


@inner
def _room(size: int) -> int:
    return (size // _ROOM_STEP + 1) * _ROOM_STEP


@kernel
def _spans(slots: NDArray[np.void], bits: int, oldest: int, lap: int, numbers: Ints) -> tuple[Ints, Ints]:
    """Where each bucket lies in the ring; from -1 to -1 if it does not."""
    begins, ends = np.full(len(numbers), -1), np.full(len(numbers), -1)
    for i in range(len(numbers)):
        prefetch(slots, numbers[min(i + 16, len(numbers) - 1)] & len(slots) - 1)
        slot = slots[numbers[i] & len(slots) - 1]
        if slot["start"] >= oldest and slot["high"] == numbers[i] >> bits:
            begins[i] = slot["start"] % lap
            ends[i] = begins[i] + slot["size"]
    return begins, ends


@kernel
def _put(ring: Ints, slots: NDArray[np.void], bits: int, oldest: int, end: int, numbers: Ints, buckets: Ragged) -> int:
    """Returns the new `end`."""
    for i in range(len(numbers)):
        prefetch(slots, numbers[min(i + 16, len(numbers) - 1)] & len(slots) - 1)
        prefetch(ring, slots[numbers[min(i + 8, len(numbers) - 1)] & len(slots) - 1]["start"] % len(ring))
        slot, first = slots[numbers[i] & len(slots) - 1], buckets.starts[i]
        size = buckets.starts[i + 1] - first
        if _room(size) > len(ring):
            slot["start"] = 0
            continue
        if slot["start"] < max(oldest, end - len(ring)) or size >= _room(slot["size"]):
            if end % len(ring) + _room(size) > len(ring):
                end += len(ring) - end % len(ring)
            slot["start"] = end
            end += _room(size)
        slot["high"], slot["size"] = numbers[i] >> bits, size
        copy(buckets.values, first, ring, slot["start"] % len(ring), size)
    return end
