"""How well found entities agree with true ones."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple


class Accuracy(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def _pairs(labels: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def pairwise(found: Sequence[Hashable], true: Sequence[Hashable]) -> Accuracy:
    """Over pairs of records, so large entities count most. With no pair to judge, nothing is wrong or missed.

    >>> pairwise("aaab", "xxyy")
    Accuracy(precision=0.3333333333333333, recall=0.5)
    """
    right, claimed, wanted = _pairs(zip(found, true, strict=True)), _pairs(found), _pairs(true)
    return Accuracy(right / claimed if claimed else 1.0, right / wanted if wanted else 1.0)


def b_cubed(found: Sequence[Hashable], true: Sequence[Hashable]) -> Accuracy:
    """The mean over records, each judged by the others in its entity.

    >>> b_cubed("aaaa", "xxyy")
    Accuracy(precision=0.5, recall=1.0)
    """
    found_sizes, true_sizes, both = Counter(found), Counter(true), Counter(zip(found, true, strict=True))
    precision = sum(size * size / found_sizes[entity] for (entity, _), size in both.items())
    recall = sum(size * size / true_sizes[entity] for (_, entity), size in both.items())
    return Accuracy(precision / len(found), recall / len(found)) if found else Accuracy(1.0, 1.0)
