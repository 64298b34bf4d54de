"""The stored records at one state, read in bulk to make a model or to score them again."""

from collections.abc import Sequence

import numpy as np

from matcher.batch import FULL_ROWS
from matcher.blocking import find
from matcher.compiled import Ints
from matcher.keys import first_keys
from matcher.ragged import Ragged
from matcher.rules import Rules
from matcher.store import Records, State, Store

_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples spread evenly, and miss no source that comes in strict turns


class Stock:
    """Use it within one turn. It keeps the sample that it was last asked for, and reads none of that again."""

    def __init__(self, store: Store, state: State, names: Sequence[str], rules: Rules) -> None:
        self.store, self.state, self.names, self.rules = store, state, names, rules
        self._held, self._held_from = Records.empty(), state.next_record

    def latest(self, count: int) -> Ints:
        """The numbers of the latest records, or of all if there are fewer, oldest first."""
        count = min(count, self.state.records)
        while (missing := count - int(np.count_nonzero(self._held.entities))) > 0:
            # More than one read only where the latest records were deleted.
            start = max(self._held_from - (FULL_ROWS if len(self._held.entities) else missing), 0)
            self._held = Records.stacked([self._read_records(np.arange(start, self._held_from)), self._held])
            self._held_from = start
        alive = self._held.entities.nonzero()[0]
        return self._held_from + alive[len(alive) - count :]

    def spread(self, count: int) -> Ints:
        """Up to so many numbers of records of all ages, in order. Some may be of records that were deleted."""
        if count >= self.state.next_record:
            return np.arange(self.state.next_record)
        return np.unique((np.arange(count) * _GOLDEN_RATIO % 1 * self.state.next_record).astype(np.int64))

    def read(self, numbers: Ints) -> Records:
        """`numbers` are distinct."""
        unread = numbers < self._held_from
        if not unread.any():
            return self._held.take(numbers - self._held_from)
        held = self._held.take(numbers[~unread] - self._held_from)
        both = Records.stacked([held, self._read_records(numbers[unread])])
        return both.take(unread.argsort(kind="stable").argsort())

    def candidates(self, numbers: Ints) -> Ragged:
        """Each record's best candidates among all the others, earlier or later."""
        parts = [Ragged.empty()]
        for start in range(0, len(numbers), FULL_ROWS):
            page = numbers[start : start + FULL_ROWS]
            keys = first_keys(self.read(page).bodies, self.rules)
            parts.append(find(self._read_blocks, keys, page, self.state.arrivals))
        return Ragged.stacked(parts)

    def _read_records(self, numbers: Ints) -> Records:
        return self.store.read_records(numbers)

    def _read_blocks(self, keys: Ints) -> Ragged:
        return self.store.read_blocks(keys)
