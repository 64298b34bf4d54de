"""What people have decided about pairs of records. It outranks every score."""

import numpy as np

from matcher.compiled import Floats, Ints
from matcher.ragged import gather

NOTE = b"decisions"
APART, TOGETHER = range(2)
APART_SCORE, TOGETHER_SCORE = -np.inf, 2.0


class Decisions:
    """Rows of a record's number, another's and the ruling, in order. Each pair is there both ways round.

    Numbers are never used again, so the rows of a deleted record do no harm.
    """

    def __init__(self, stored: bytes = b"") -> None:
        self._rows = np.frombuffer(stored, "<i8").reshape(-1, 3)
        self._firsts, self._places = self._rows[:, 0].copy(), np.arange(len(self._rows))

    def __bool__(self) -> bool:
        return bool(len(self._rows))

    def to_bytes(self) -> bytes:
        return self._rows.tobytes()

    def of(self, numbers: Ints) -> Ints:
        """The rows that begin with one of these distinct records."""
        begins, ends = self._firsts.searchsorted(numbers), self._firsts.searchsorted(numbers, "right")
        return self._rows.take(gather(self._places, begins, ends)[0], axis=0)

    def with_ruling(self, a: int, b: int, ruling: int) -> "Decisions":
        """It replaces an earlier ruling on the same pair."""
        others = self._rows[~np.isin(self._rows[:, :2], (a, b)).all(axis=1)]
        rows = np.concatenate([others, [[a, b, ruling], [b, a, ruling]]])
        return Decisions(rows[np.lexsort(rows.T[::-1])].astype("<i8").tobytes())

    def overruled(self, scores: Floats, left: Ints, right: Ints, ruling: int, score: float) -> Floats:
        """The scores of these pairs, with `score` for each pair that has this ruling."""
        if not self:
            return scores
        rows = self.of(np.unique(left))
        rows = rows[rows[:, 2] == ruling]
        ends, places = np.unique(np.concatenate([left, rows[:, 0], right, rows[:, 1]]), return_inverse=True)
        codes = np.dot([len(ends), 1], places.reshape(2, -1))
        return np.where(np.isin(codes[: len(left)], codes[len(left) :]), score, scores)
