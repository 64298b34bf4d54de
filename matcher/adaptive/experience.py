"""What a stream's own likely duplicates and near misses teach: how each field behaves in them, and how many there are.

The verdicts that it rests on come from the novice network, which never sees any experience. So a mistake cannot feed
on itself from model to model, as it does in expectation-maximisation.
"""

from typing import NamedTuple

import numpy as np

from matcher.adaptive.features import ALL_HIGH, ALL_LOW, BITS, FIELD_FIGURES, ONE_SIDED, SHARED, SIMILARITY, Features
from matcher.compiled import Floats, Ints, Singles, inner, kernel
from matcher.ragged import Ragged

_EQUAL, _CLOSE, _PARTLY, _DIFFERENT, _ABSENT = range(5)
_LEVELS = 5
ROW_LESSONS, FIELD_LESSONS, STREAM_LESSONS = 5, 8, 9
IMPLIED = FIELD_FIGURES + 2  # the lesson that says how much of a row's agreement follows from the other rows'
# What is assumed of a field until pairs say otherwise, in pairs' worth.
_USUAL_FOR_DUPLICATES = np.array([2.4, 0.7, 0.4, 0.5, 1.0])
_USUAL_FOR_OTHERS = np.array([0.6, 0.2, 0.7, 2.5, 1.0])
_DOUBT = 0.01  # however many pairs there are, any level may still turn up this often
_MOST_AGREEING = 32  # fields of a pair that are checked for dependence on each other


class Experience(NamedTuple):
    """By a field's slot in the profile."""

    level_odds: Singles  # for each level of agreement: how much likelier it is in duplicates, judged in two ways
    dependence: Singles  # [f, g]: how much likelier records of different entities are to agree in f once they do in g
    fields: Singles
    stream: Singles

    @classmethod
    def blank(cls, slots: int) -> "Experience":
        shapes = (slots, _LEVELS, 2), (slots, slots), (slots, FIELD_LESSONS), STREAM_LESSONS
        return cls._make(np.zeros(shape, np.float32) for shape in shapes)


def worth(experience: Experience) -> Singles:
    """How far apart agreeing and differing in each field put a pair's odds."""
    odds = experience.level_odds[:, :, 1]
    return np.asarray(odds[:, _EQUAL] - odds[:, _DIFFERENT]).clip(0)


@inner
def _level(row: Singles) -> int:
    if row[ONE_SIDED]:
        return _ABSENT
    similarity = row[SIMILARITY]
    return _EQUAL if similarity == 1 else _CLOSE if similarity >= 0.65 else _PARTLY if similarity >= 0.3 else _DIFFERENT


@inner
def _agreeing(features: Features, pair: int, found: Ints) -> int:
    count = 0
    for row in range(features.starts[pair], features.starts[pair + 1]):
        if _level(features.rows[row]) <= _CLOSE and count < _MOST_AGREEING:
            found[count] = row
            count += 1
    return count


@kernel
def _tally(features: Features, slots: Ints, slot_count: int, chances: Floats, without: Floats) -> tuple[Floats, Floats]:
    levels, together = np.zeros((3, slot_count, _LEVELS), np.float64), np.zeros((slot_count, slot_count), np.float64)
    found = np.empty(_MOST_AGREEING, np.int64)
    for pair in range(len(chances)):
        for row in range(features.starts[pair], features.starts[pair + 1]):
            level = _level(features.rows[row])
            levels[0, slots[row], level] += without[row] ** 2
            levels[1, slots[row], level] += chances[pair]
            levels[2, slots[row], level] += 1 - chances[pair]
        count = _agreeing(features, pair, found)
        for i in range(count):
            for j in range(count):
                together[slots[found[i]], slots[found[j]]] += 1 - chances[pair]
    return levels, together


def learn(
    features: Features, slots: Ints, slot_count: int, chances: Floats, without: Floats, candidates: Ragged
) -> Experience:
    """`chances` says how likely each pair is to be a duplicate, and `without` the same for each row, were it left out.

    The pairs are those of some sampled records and their `candidates`.
    """
    counts, together = _tally(features, slots, slot_count, chances, without)
    support = counts[0, :, :_ABSENT].sum(axis=1)
    counts += np.array([_USUAL_FOR_DUPLICATES, _USUAL_FOR_DUPLICATES, _USUAL_FOR_OTHERS])[:, None]
    counts += _DOUBT * counts.sum(axis=2, keepdims=True)
    anchored, duplicates, others = counts / counts[:, :, :_ABSENT].sum(axis=2, keepdims=True)
    level_odds = np.log(np.stack([anchored / others, duplicates / others], axis=2)) / 4
    dependence = together / (together.diagonal() + 3)
    np.fill_diagonal(dependence, 0)
    fields = [
        *(shares[:, _EQUAL] for shares in (anchored, duplicates, others)),
        *(np.log(shares[:, _DIFFERENT]) / 4 for shares in (anchored, duplicates, others)),
        anchored[:, _CLOSE],
        np.log1p(support) / 8,
    ]

    owners, records = candidates.owners, len(candidates.lengths)
    likeness = (features.pairs[:, ALL_LOW] + features.pairs[:, ALL_HIGH]) / 2
    matches, nearest = np.bincount(owners, chances, records), np.zeros(records)
    np.maximum.at(nearest, owners, likeness)
    matched = np.minimum(matches, 1).sum()
    stream = [
        np.log((matched + 0.5) / (records + 5)) / 4,
        (matched + 0.5) / (records + 5),
        np.log((matches.sum() + 3) / (matched + 2)),
        (np.count_nonzero(matches > 1.5) + 0.5) / (matched + 2),
        ((chances * likeness).sum() + 1.6) / (chances.sum() + 2),
        (((1 - chances) * likeness).sum() + 0.6) / ((1 - chances).sum() + 2),
        (((1 - chances) * (likeness > 0.6)).sum() + 0.2) / ((1 - chances).sum() + 4) * 4,
        ((4 * chances * (1 - chances)).sum() + 1) / (chances.sum() + 2),
        (nearest.sum() + 1) / (records + 2),
    ]
    return Experience(
        *(np.ascontiguousarray(array, np.float32) for array in (level_odds, dependence, np.transpose(fields), stream))
    )


@kernel
def with_lessons(features: Features, slots: Ints, experience: Experience) -> Singles:
    """The rows, each followed by what experience says of its level, and by how much of its agreement is news."""
    rows, found = np.zeros((len(slots), FIELD_FIGURES + ROW_LESSONS), np.float32), np.empty(_MOST_AGREEING, np.int64)
    _add_lessons(features, slots, experience, rows, found)
    return rows


@inner
def _add_lessons(features: Features, slots: Ints, experience: Experience, rows: Singles, found: Ints) -> None:
    for row in range(len(slots)):
        for i in range(FIELD_FIGURES):
            rows[row, i] = features.rows[row, i]
        for i in range(2):
            rows[row, FIELD_FIGURES + i] = experience.level_odds[slots[row], _level(features.rows[row]), i]
    for pair in range(len(features.pairs)):
        count = _agreeing(features, pair, found)
        for i in range(count):
            slot, expected = slots[found[i]], 0.0
            for j in range(count):
                other = slots[found[j]]
                forth, back = experience.dependence[slot, other], experience.dependence[other, slot]
                expected = max(expected, forth * (1 - back / 2))  # two fields that imply each other count half each
            rows[found[i], IMPLIED] = expected
            rows[found[i], FIELD_FIGURES + 3] = (1 - expected) * rows[found[i], SHARED]
            rows[found[i], FIELD_FIGURES + 4] = (1 - expected) * rows[found[i], BITS]
