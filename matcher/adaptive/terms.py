"""Records made ready to compare: each word and value with its rarity, worked out once for all their pairs."""

import math
from typing import NamedTuple

import numpy as np

from matcher.adaptive.census import RARE, value_key
from matcher.compiled import Floats, Ints, inner, kernel
from matcher.lexicon import lexicon
from matcher.ragged import distinct
from matcher.table import look_up
from matcher.tidy import Tidy

SIGNATURE_WORDS = 4


class Terms(NamedTuple):
    """Rarity runs from near 0, for what every entity has, to 1 for what no more than two have."""

    ids: Ints  # of each word: equal words have one
    entries: Ints  # of each word, in the lexicon
    letters: Ints  # of each word: a bit for each character that it has
    rarities: Floats  # of each word
    novelties: Floats  # of each word: its rarity, shared out among its repeats in the record
    keys: Ints  # of each value
    value_rarities: Floats
    most_bits: float  # what a rarity of 1 stands for
    signatures: Ints  # of each value: a bit for each pair of neighbouring characters


def terms_of(tidy: Tidy, counts: Ints, entities: float) -> Terms:
    """`counts` is a table of how many of the sample's `entities` have each common word and value."""
    return Terms(*_terms(tidy, counts, entities, lexicon()))


@inner
def bigram_hash(first: int, second: int) -> int:
    return (first * 131 + second) * 0x9E3779B1 >> 16


@kernel
def _terms(
    tidy: Tidy, counts: Ints, entities: float, known: Ints
) -> tuple[Ints, Ints, Ints, Floats, Floats, Ints, Floats, float, Ints]:
    text = tidy.text
    hashes, ids = distinct(tidy.hashes)
    scale = 1 / math.log((entities + 2 * RARE) / RARE)
    term_entries, term_rarities = np.empty(len(hashes), np.int64), np.ones(len(hashes), np.float64)
    for term in range(len(hashes)):
        term_entries[term] = look_up(known, hashes[term])
        count = look_up(counts, hashes[term])
        if count:
            term_rarities[term] = math.log((entities + 2 * RARE) / count) * scale

    entries, letters = np.empty(len(ids), np.int64), np.zeros(len(ids), np.int64)
    rarities, novelties = np.empty(len(ids), np.float64), np.empty(len(ids), np.float64)
    repeats = np.zeros(len(hashes), np.int64)
    for record in range(len(text.record_starts) - 1):
        first, end = text.value_starts[text.record_starts[record]], text.value_starts[text.record_starts[record + 1]]
        for word in range(first, end):
            repeats[ids[word]] += 1
        for word in range(first, end):
            entries[word], rarities[word] = term_entries[ids[word]], term_rarities[ids[word]]
            novelties[word] = rarities[word] / repeats[ids[word]]
        for word in range(first, end):
            repeats[ids[word]] = 0

    values = len(tidy.shapes)
    keys, value_rarities = np.empty(values, np.int64), np.ones(values, np.float64)
    signatures = np.zeros((values, SIGNATURE_WORDS), np.int64)
    for value in range(values):
        keys[value] = value_key(tidy, value)
        count = look_up(counts, keys[value])
        if count:
            value_rarities[value] = math.log((entities + 2 * RARE) / count) * scale
        previous = 0
        for word in range(text.value_starts[value], text.value_starts[value + 1]):
            found = 0
            for at in range(text.word_starts[word], text.word_starts[word + 1]):
                char = text.chars[np.uint64(at)]
                found |= 1 << (char & 63)
                bit = bigram_hash(previous, char) & (64 * SIGNATURE_WORDS - 1)
                signatures[value, np.uint64(bit >> 6)] |= 1 << (bit & 63)
                previous = char
            letters[word] = found
    return ids, entries, letters, rarities, novelties, keys, value_rarities, 1 / (scale * math.log(2)), signatures
