"""Rows of differing length in one flat array, and the bulk operations on them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from matcher.compiled import Flags, Ints, inner, kernel, mix, table_size
from matcher.processor import prefetch


class Ragged(NamedTuple):
    """Row i is `values[starts[i]:starts[i + 1]]`. `starts` begins at 0 and ends at `len(values)`."""

    values: NDArray[Any]
    starts: Ints

    @classmethod
    def from_lengths(cls, values: NDArray[Any], lengths: NDArray[Any]) -> "Ragged":
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
        return cls(values, starts)

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes], dtype: DTypeLike = np.uint8) -> "Ragged":
        # A read-only array is another type to numba, and would compile every kernel twice.
        values = np.frombuffer(bytearray().join(rows), dtype)
        return cls.from_lengths(values, np.fromiter(map(len, rows), np.int64, len(rows)) // values.itemsize)

    @classmethod
    def empty(cls, dtype: DTypeLike = np.int64) -> "Ragged":
        return cls(np.empty(0, dtype), np.zeros(1, np.int64))

    @classmethod
    def grouped(cls, rows: Ints, values: NDArray[Any], row_count: int) -> "Ragged":
        """Put each value in its row, keeping their order."""
        order, starts = _counting_sort(rows, row_count)
        return cls(values[order], starts)

    @classmethod
    def stacked(cls, parts: Sequence["Ragged"]) -> "Ragged":
        """The rows of each part, one part after another."""
        parts = [part for part in parts if len(part.starts) > 1] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        offsets = accumulate(len(part.values) for part in parts)
        later_starts = [part.starts[1:] + offset for part, offset in zip(parts[1:], offsets, strict=False)]
        return cls(np.concatenate([part.values for part in parts]), np.concatenate([parts[0].starts, *later_starts]))

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Ints:
        """The row of each value."""
        return np.arange(len(self.starts) - 1).repeat(self.lengths)

    def take(self, rows: Ints, kept: Flags | None = None) -> "Ragged":
        """The given rows; those that are not `kept` come out empty."""
        ends = self.starts[1:][rows] if kept is None else self.starts[rows + kept]
        return Ragged(*gather(self.values, self.starts[rows], ends))

    def between(self, first: int, end: int) -> "Ragged":
        """A run of rows, without a copy of their values."""
        starts = self.starts[first : end + 1]
        return Ragged(self.values[starts[0] : starts[-1]], starts - starts[0] if first else starts)

    def to_bytes(self) -> list[bytes]:
        data = self.values.tobytes()
        return [data[start:end] for start, end in pairwise((self.starts * self.values.itemsize).tolist())]


@inner
def copy(source: NDArray[Any], source_at: int, target: NDArray[Any], target_at: int, count: int) -> None:
    for i in range(count):  # unsigned indexes need no wraparound check, which lets the loop be vectorised
        target[np.uint64(target_at + i)] = source[np.uint64(source_at + i)]


@inner
def same_values(values: NDArray[Any], a: int, a_end: int, b: int, b_end: int) -> bool:
    if a_end - a != b_end - b:
        return False
    i = 0
    while a + i < a_end and values[np.uint64(a + i)] == values[np.uint64(b + i)]:
        i += 1
    return a + i == a_end


@kernel
def gather(values: NDArray[Any], begins: Ints, ends: Ints) -> tuple[NDArray[Any], Ints]:
    """The `values` and `starts` of a Ragged whose rows are the given spans."""
    starts = np.zeros(len(begins) + 1, np.int64)
    for row in range(len(begins)):
        starts[row + 1] = starts[row] + ends[row] - begins[row]
    gathered = np.empty(starts[-1], values.dtype)
    for row in range(len(begins)):
        ahead = min(row + 8, len(begins) - 1)
        prefetch(values, begins[ahead])
        prefetch(values, ends[ahead])
        copy(values, begins[row], gathered, starts[row], ends[row] - begins[row])
    return gathered, starts


@kernel
def _counting_sort(rows: Ints, row_count: int) -> tuple[Ints, Ints]:
    starts, order = np.zeros(row_count + 2, np.int64), np.empty(len(rows), np.int64)
    for row in rows:
        starts[row + 2] += 1
    for row in range(row_count):
        starts[row + 2] += starts[row + 1]
    for i in range(len(rows)):
        order[starts[rows[i] + 1]] = i
        starts[rows[i] + 1] += 1
    return order, starts[:-1]


@kernel
def distinct(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in order of first appearance, and each value's place among them."""
    mask = table_size(len(values)) - 1
    table = np.zeros(mask + 1, np.int32)  # a place + 1, or 0 while free
    found = np.empty(len(values), np.int64)
    places = np.empty(len(values), np.int64)
    count = 0
    for i in range(len(values)):
        at = mix(mask, values[i]) & mask
        while table[at] and found[table[at] - 1] != values[i]:
            at = (at + 1) & mask
        if not table[at]:
            found[count] = values[i]
            count += 1
            table[at] = count
        places[i] = table[at] - 1
    return found[:count], places


def among(values: Ints, others: Ints) -> Flags:
    """Whether each value is one of the `others`, which are distinct. Far quicker than `np.isin` on a few."""
    return distinct(np.concatenate([others, values]))[1][len(others) :] < len(others)
