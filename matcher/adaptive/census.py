"""What a sample shows before any pair is compared: each field's kind and traits, and how common each word is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from matcher.compiled import Floats, Ints, Singles, inner, kernel, mix
from matcher.kinds import KINDS, Looks, guess_kinds
from matcher.lexicon import GIVEN_NAME, ORGANISATION, STREET, lexicon
from matcher.ragged import Ragged, distinct
from matcher.table import look_up
from matcher.text import hash_chars
from matcher.tidy import COMPANY, DIGITS, INTEGER, PLAIN, SHAPES, Tidy

MOST_FIELDS = 200  # the emptiest of any more are known by their names alone
TRAITS = 8
RARE = 2  # entities; anything that no more have is left out of the counts, so they hold no one's own values
_DISCOUNT = 0.8  # at 1 an entity would count once, and one that had swallowed others would make their words look rare
_BITS_SCALE = 16
_LEAST_FOR_CONSTANT = 3  # entities
_LEAST_FOR_COUNTER = 8  # records


class Census(NamedTuple):
    fields: Ints  # by number
    kinds: Ints
    traits: Singles
    common_keys: Ints  # hashes of words and `value_key`s
    common_counts: Ints  # how many entities have each
    sizes: Floats  # records and entities in the sample, and records in the store

    @classmethod
    def blank(cls) -> "Census":
        none = np.empty(0, np.int64)
        return cls(none, none, np.empty((0, TRAITS), np.float32), none, none, np.ones(3))

    @property
    def bits(self) -> Singles:
        """Two entities agree in each field once in 2 to this power."""
        return self.traits[:, 2] * _BITS_SCALE


@inner
def value_key(tidy: Tidy, value: int) -> int:
    """Equal for values of one field that differ in nothing but spaces."""
    text = tidy.text
    first, end = text.value_starts[value], text.value_starts[value + 1]
    whole = (
        tidy.hashes[first]
        if end - first == 1
        else hash_chars(text.chars, text.word_starts[first], text.word_starts[end])
    )
    return mix(whole, text.value_fields[value] + 1)


@kernel
def _survey(tidy: Tidy, known: Ints) -> tuple[Ints, Floats]:
    """Each value's key, and its part in the first figures of `Looks`, then its words and characters."""
    text = tidy.text
    keys, marks = np.empty(len(tidy.shapes), np.int64), np.zeros((SHAPES + 6, len(tidy.shapes)), np.float64)
    for value in range(len(keys)):
        first, end = text.value_starts[value], text.value_starts[value + 1]
        keys[value] = value_key(tidy, value)
        entries = with_digits = 0
        for word in range(first, end):
            entries |= look_up(known, tidy.hashes[word])
            with_digits += tidy.makes[word] & DIGITS != 0
        marks[COMPANY if entries & ORGANISATION and tidy.shapes[value] == PLAIN else tidy.shapes[value], value] = 1
        marks[SHAPES, value] = entries & GIVEN_NAME != 0
        marks[SHAPES + 1, value] = entries & STREET != 0 and end - first > 1
        marks[SHAPES + 2, value] = with_digits > 0
        marks[SHAPES + 3, value] = with_digits == end - first
        marks[SHAPES + 4, value] = end - first
        marks[SHAPES + 5, value] = text.word_starts[end] - text.word_starts[first]
    return keys, marks


@kernel
def _count(terms: Ragged, term_count: int, shares: Floats) -> Floats:
    """For each term, the summed shares of the rows that have it."""
    counts, last_row = np.zeros(term_count, np.float64), np.full(term_count, -1)
    for row in range(len(shares)):
        for i in range(terms.starts[row], terms.starts[row + 1]):
            if last_row[terms.values[i]] != row:
                last_row[terms.values[i]] = row
                counts[terms.values[i]] += shares[row]
    return counts


def take_census(sample: Tidy, entities: Ints, stored: int, names: Sequence[str], pinned: Mapping[str, str]) -> Census:
    """`sample` is in order of arrival. Its records count for less the more of them their entity has."""
    text, entity_of = sample.text, distinct(entities)[1]
    sizes = np.bincount(entity_of)[entity_of]
    shares: Floats = sizes.astype(np.float64) ** -_DISCOUNT
    entity_count = float(shares.sum())
    keys, marks = _survey(sample, lexicon())
    value_keys, value_terms = distinct(keys)
    word_keys, word_terms = distinct(sample.hashes)
    values = Ragged(value_terms, text.record_starts)
    value_counts = _count(values, len(value_keys), shares)
    word_counts = _count(Ragged(word_terms, text.value_starts[text.record_starts]), len(word_keys), shares)

    numbers, slots = distinct(text.value_fields)
    filled = np.bincount(slots)
    value_shares = shares[values.owners]
    holders = np.bincount(slots, value_shares)
    means = np.array([np.bincount(slots, row * value_shares) for row in marks]).reshape(len(marks), -1) / holders
    term_slots = np.zeros(len(value_keys), np.int64)
    term_slots[value_terms] = slots
    varieties = np.bincount(term_slots)
    repeats = np.bincount(term_slots, value_counts * np.maximum(value_counts - 1, 0))
    collision_bits = np.log2((holders**2 + 1) / (repeats + 1))
    columns = Ragged.grouped(slots, np.where(sample.shapes == INTEGER, sample.numbers, np.nan), len(numbers))

    kept = np.sort(np.argsort(-filled, kind="stable")[:MOST_FIELDS])
    looks, entities_with = {}, np.bincount(slots, 1 / sizes[values.owners])
    for slot in kept.tolist():
        column = columns.values[columns.starts[slot] : columns.starts[slot + 1]]
        constant = varieties[slot] == 1 and round(entities_with[slot]) >= _LEAST_FOR_CONSTANT
        counter = len(column) >= _LEAST_FOR_COUNTER and bool((np.diff(column) > 0).all())
        *shares_of_values, words, characters = means[COMPANY:, slot].tolist()
        figures = varieties[slot] / filled[slot], varieties[slot], words, characters, constant or counter
        looks[names[numbers[slot]]] = Looks._make([*shares_of_values, *figures])

    kinds = [KINDS.index(kind) for kind in guess_kinds(looks, pinned)]
    if all(KINDS[kind] == "ignored" for kind in kinds):  # the records are copies, kept apart by the user's rules
        kinds = [KINDS.index("word") if varieties[slot] == 1 else kind for slot, kind in zip(kept, kinds, strict=True)]

    given_names, _, with_digits, _, words, characters = means[SHAPES:]
    traits = [
        holders / entity_count,
        varieties / filled,
        collision_bits / _BITS_SCALE,
        collision_bits / np.log2(holders**2 + 2),
        np.log2(words) / 4,
        np.log2(characters) / 6,
        given_names,
        with_digits,
    ]
    counts = np.rint(np.concatenate([word_counts, value_counts])).astype(np.int64)
    return Census(
        numbers[kept],
        np.array(kinds, np.int64),
        np.array(traits, np.float32).T[kept],
        np.concatenate([word_keys, value_keys])[counts > RARE],
        counts[counts > RARE],
        np.array([len(entities), entity_count, stored]),
    )
