"""The most that a pair's agreement can prove in a store that is larger than the profile's sample.

What is rare in the sample still recurs in a much larger store, and the stream then teaches that such coincidences are
duplicates. By Bayes's rule, agreement that strangers reach once in 2**bits gives odds of at most 2**bits / stored.
"""

import numpy as np

from matcher.adaptive.experience import IMPLIED
from matcher.adaptive.features import BITS, BITS_SCALE, EQUAL, RARITY_LOW, SHARED, SIMILARITY, Features
from matcher.compiled import Floats, Singles, kernel

_PRIOR_BITS = 1  # at most half of all records are taken to have one earlier duplicate
_SLIP_BITS = 2  # a value has many near misses, and few duplicates hold one
_UNIQUE_FROM, _UNIQUE_BITS = 20, 64  # the sample cannot show how seldom entities share a value of such a field


def rare_value_bits(field_bits: Floats, word_bits: float) -> Floats:
    """For each field, the worth of a value that is too rare for the sample to count."""
    return np.where(field_bits > _UNIQUE_FROM, _UNIQUE_BITS, np.maximum(field_bits, word_bits))


@kernel
def most_log_odds(features: Features, rows: Singles, rare_bits: Floats, word_bits: float, stored: float) -> Floats:
    """`rows` are the features' with their lessons. `rare_bits` is indexed by field number."""
    most = np.empty(len(features.pairs), np.float64)
    for pair in range(len(most)):
        total = 0.0
        for at in range(features.starts[pair], features.starts[pair + 1]):
            row = rows[at]
            as_value = row[BITS] * BITS_SCALE
            if row[RARITY_LOW] == 1:
                as_value = row[SIMILARITY] ** 2 * rare_bits[features.fields[at]]
            as_words = 2 * row[SHARED] / max(1 - row[SHARED], 1e-6) * word_bits
            total += max(max(as_value, as_words) * (1 - row[IMPLIED]) - _SLIP_BITS * (1 - row[EQUAL]), 0)
        most[pair] = (total - _PRIOR_BITS - np.log2(stored)) * np.log(2)
    return most
