"""A quick test that spares the networks most hopeless pairs.

Each field that both records have adds a weight for how alike its character pairs are. The weights are fitted to the
expert network's own scores in the model's trial.
"""

import numpy as np

from matcher.adaptive.terms import bigram_hash
from matcher.compiled import Flags, Floats, Ints, count_bits, kernel
from matcher.ragged import Ragged
from matcher.text import Text

_LEVELS = 8
_HOPELESS = -6.0  # log-odds
_LEAST_PAIRS = 4_000  # in a trial, to fit from
_PASSES = 4
# Agreeing is worth at least this much of a field's bits, so a trial without duplicates cannot shut out the first one.
_LEAST_WORTH = np.array([0, 0, 0, 0, 0, 0.1, 0.15, 0.2])
# Nor can it shut out a new sort of duplicate: it takes two fields that clearly differ to make a pair hopeless.
_MOST_HARM = np.array([4.5, 4.5, 3, 1.5, 0, 0, 0, 0])


@kernel
def levels_of(text: Text, slots: Ints, left: Ints, right: Ints) -> Ragged:
    """For each pair, the places of its weights. `text` is tidy, and `slots` is indexed by field number."""
    fields, records = text.value_fields, text.record_starts
    signatures = np.empty(len(fields), np.int64)
    for value in range(len(fields)):
        signature = previous = 0
        for at in range(text.word_starts[text.value_starts[value]], text.word_starts[text.value_starts[value + 1]]):
            signature |= 1 << (bigram_hash(previous, text.chars[np.uint64(at)]) & 63)
            previous = text.chars[np.uint64(at)]
        signatures[value] = signature
    room = 0
    for pair in range(len(left)):
        room += records[left[pair] + 1] - records[left[pair]]
    places, starts = np.empty(room, np.int64), np.zeros(len(left) + 1, np.int64)
    for pair in range(len(left)):
        count, b, b_end = starts[pair], records[right[pair]], records[right[pair] + 1]
        for a in range(records[left[pair]], records[left[pair] + 1]):
            while b < b_end and fields[b] < fields[a]:
                b += 1
            if b < b_end and fields[b] == fields[a]:
                common, either = count_bits(signatures[a] & signatures[b]), count_bits(signatures[a] | signatures[b])
                places[count] = slots[fields[a]] * _LEVELS + int((_LEVELS - 1) * common / either)
                count += 1
        starts[pair + 1] = count
    return Ragged(places[: starts[-1]], starts)


def passes(weights: Floats, levels: Ragged) -> Flags:
    return np.bincount(levels.owners, weights[levels.values], len(levels.lengths)) > _HOPELESS


def fit_sieve(levels: Ragged, chances: Floats, bits: Floats) -> Floats:
    """`bits` says, by slot, how unlikely it is that two entities agree in the field."""
    if len(chances) < _LEAST_PAIRS:
        return np.zeros(len(bits) * _LEVELS)
    return _descend(levels, chances, (np.outer(bits + 1, _LEAST_WORTH) - _MOST_HARM).ravel())


@kernel
def _descend(levels: Ragged, chances: Floats, floors: Floats) -> Floats:
    """Logistic regression by AdaGrad."""
    weights, squares = np.empty(len(floors), np.float64), np.ones(len(floors), np.float64)
    for place in range(len(floors)):
        weights[place] = max(floors[place], 0)
    for step in range(_PASSES * len(chances)):
        pair, log_odds = step % len(chances), 0.0
        for i in range(levels.starts[pair], levels.starts[pair + 1]):
            log_odds += weights[levels.values[i]]
        error = 1 / (1 + np.exp(-log_odds)) - chances[pair]
        for i in range(levels.starts[pair], levels.starts[pair + 1]):
            place = levels.values[i]
            squares[place] += error * error
            weights[place] = max(weights[place] - 0.5 * error / np.sqrt(squares[place]), floors[place])
    return weights
