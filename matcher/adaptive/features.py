"""A pair of records as figures: a row for each field that either has, and one for the pair as a whole.

No figure depends on which record is the left one. Of a figure that each side has, the lower and the higher are kept.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matcher.adaptive.alignment import (
    BY_INITIAL,
    BY_NICKNAME,
    BY_STEM,
    Alignment,
    Pins,
    align,
)
from matcher.adaptive.edits import MOST_CHARACTERS, edit_distance
from matcher.adaptive.terms import SIGNATURE_WORDS, Terms
from matcher.compiled import Floats, Ints, Singles, count_bits, filling_kernel, inner, integer
from matcher.lexicon import GENERATION, GIVEN_NAME, HONORIFIC
from matcher.ragged import Ragged
from matcher.text import DENSE_SCRIPTS, value_span
from matcher.tidy import CODE, DATE, DIGITS, LETTERS, Tidy

(
    ONE_SIDED, EQUAL, SIMILARITY, EDIT_SIMILARITY, ONE_EDIT, TWO_EDITS, BIGRAMS, SIZE_RATIO, CHARACTERS, WORDS,
    NEAR_LOW, NEAR_HIGH, FAR_LOW, FAR_HIGH, SHARED, RAREST_SHARED, MISSING_LOW, MISSING_HIGH, RAREST_MISSING_LOW,
    RAREST_MISSING_HIGH, RARITY_LOW, RARITY_HIGH, SAME_START, NICKNAMES, INITIALS, OTHER_NAMES, NAMES_CONFLICT,
    NUMBERS_CONFLICT, CODES_CONFLICT, SHARED_CODE, SHARED_STEM, GENERATIONS_CONFLICT, NUMBERS_CLOSE, YEARS_APART, DENSE,
    BITS, SIBLING_CODES, FIRST_WORDS_CONFLICT, FIELD_FIGURES,
) = range(39)  # fmt: skip
(
    ALL_LOW, ALL_HIGH, ALL_SHARED, NAME_BITS, ALL_MISSING_LOW, ALL_MISSING_HIGH, BOTH_NAMED, NAME_LOW, NAME_HIGH,
    GIVEN_CONFLICT, COMMON_FIELDS, PAIR_FIGURES,
) = range(12)  # fmt: skip
BITS_SCALE = 12  # what 1 stands for in the figure BITS


class Features(NamedTuple):
    rows: Singles
    fields: Ints  # of each row
    starts: Ints  # of each pair's rows
    pairs: Singles

    @classmethod
    def stacked(cls, parts: Sequence["Features"]) -> "Features":
        fields, starts = Ragged.stacked([Ragged(part.fields, part.starts) for part in parts])
        rows, pairs = np.concatenate([part.rows for part in parts]), np.concatenate([part.pairs for part in parts])
        return cls(rows, fields, starts, pairs)

    def between(self, first: int, end: int) -> "Features":
        fields, starts = Ragged(self.fields, self.starts).between(first, end)
        return Features(self.rows[self.starts[first] : self.starts[end]], fields, starts, self.pairs[first:end])

    def take(self, pairs: Ints) -> "Features":
        """`pairs` are in rising order."""
        if len(pairs) == len(self.pairs):
            return self
        rows, starts = Ragged(np.arange(len(self.fields)), self.starts).take(pairs)
        return Features(self.rows.take(rows, axis=0), self.fields[rows], starts, self.pairs[pairs])


class _Side(NamedTuple):
    """Sums over the words of one value, weighted by rarity."""

    total: float
    near: float
    far: float
    shared: float
    missing: float
    rarest_shared: float
    rarest_missing: float
    shared_code: float
    ways: int
    lone_makes: int  # a bit for each make of which a word has no match
    lone_sizes: int  # and for each size of such numbers and codes
    lone_entries: int  # lexicon flags of such words
    loose_entries: int  # and of words that match only as typos


@inner
def _sum_up(tidy: Tidy, terms: Terms, work: Alignment, first: int, end: int) -> _Side:
    total = near = far = shared = missing = rarest_shared = rarest_missing = shared_code = 0.0
    ways = lone_makes = lone_sizes = lone_entries = loose_entries = integer(0)
    for place in range(first, end):
        word = np.uint64(place)
        rarity, found = terms.rarities[word], work.far[word]
        total += rarity
        near += rarity * work.near[word]
        far += rarity * found
        shared += terms.novelties[word] * found * found
        if found:
            rarest_shared = max(rarest_shared, rarity * found * found)
            ways |= work.ways[word]
            if tidy.makes[word] == CODE:
                shared_code = max(shared_code, rarity * found)
            if found < 1 and not work.ways[word] & (BY_NICKNAME | BY_INITIAL | BY_STEM):
                loose_entries |= terms.entries[word]
        else:
            missing += terms.novelties[word]
            rarest_missing = max(rarest_missing, rarity)
            lone_makes |= 1 << tidy.makes[word]
            if tidy.makes[word] != LETTERS:
                size = tidy.text.word_starts[place + 1] - tidy.text.word_starts[place]
                lone_sizes |= 1 << min(size, 30) << 31 * (tidy.makes[word] == CODE)
            lone_entries |= terms.entries[word]
    return _Side(
        total, near, far, shared, missing, rarest_shared, rarest_missing, shared_code,
        ways, lone_makes, lone_sizes, lone_entries, loose_entries,
    )  # fmt: skip


@inner
def _squash(amount: float) -> float:
    return amount / (amount + 2)


@inner
def _put_both(row: Singles, low: int, a: float, b: float) -> None:
    row[low], row[low + 1] = min(a, b), max(a, b)


@inner
def _describe_words(row: Singles, a: _Side, b: _Side) -> None:
    _put_both(row, NEAR_LOW, a.near / a.total, b.near / b.total)
    _put_both(row, FAR_LOW, a.far / a.total, b.far / b.total)
    _put_both(row, MISSING_LOW, _squash(a.missing), _squash(b.missing))
    _put_both(row, RAREST_MISSING_LOW, a.rarest_missing, b.rarest_missing)
    row[SHARED], row[RAREST_SHARED] = _squash((a.shared + b.shared) / 2), max(a.rarest_shared, b.rarest_shared)
    ways, lone_makes = a.ways | b.ways, a.lone_makes & b.lone_makes
    row[NICKNAMES], row[INITIALS], row[SHARED_STEM] = ways & BY_NICKNAME > 0, ways & BY_INITIAL > 0, ways & BY_STEM > 0
    row[OTHER_NAMES] = a.loose_entries & b.loose_entries & GIVEN_NAME > 0
    row[NAMES_CONFLICT] = a.lone_entries & b.lone_entries & GIVEN_NAME > 0
    row[NUMBERS_CONFLICT], row[CODES_CONFLICT] = lone_makes >> DIGITS & 1, lone_makes >> CODE & 1
    row[SIBLING_CODES] = a.lone_sizes & b.lone_sizes != 0
    row[SHARED_CODE] = max(a.shared_code, b.shared_code)
    row[GENERATIONS_CONFLICT] = ((a.lone_entries & GENERATION) + (b.lone_entries & GENERATION)) / (2 * GENERATION)


@inner
def _describe_values(row: Singles, tidy: Tidy, terms: Terms, work: Alignment, a: int, b: int) -> None:
    text = tidy.text
    a_start, b_start = text.word_starts[text.value_starts[a]], text.word_starts[text.value_starts[b]]
    a_size = text.word_starts[text.value_starts[a + 1]] - a_start
    b_size = text.word_starts[text.value_starts[b + 1]] - b_start
    words = max(text.value_starts[a + 1] - text.value_starts[a], text.value_starts[b + 1] - text.value_starts[b])
    row[SIZE_RATIO] = min(a_size, b_size) / max(a_size, b_size)
    row[CHARACTERS], row[WORDS] = _squash(min(a_size, b_size) / 4), _squash(words - 1.0)
    row[SAME_START], row[DENSE] = text.chars[a_start] == text.chars[b_start], text.chars[a_start] >= DENSE_SCRIPTS
    a_first, b_first = text.value_starts[a], text.value_starts[b]
    if not (terms.entries[a_first] | terms.entries[b_first]) & HONORIFIC:
        row[FIRST_WORDS_CONFLICT] = not work.far[a_first] and not work.far[b_first]
    _put_both(row, RARITY_LOW, terms.value_rarities[a], terms.value_rarities[b])
    if terms.keys[a] == terms.keys[b] or row[NEAR_LOW] == 1:
        row[EQUAL] = row[SIMILARITY] = row[EDIT_SIMILARITY] = row[BIGRAMS] = 1
        return
    a_size, b_size = min(a_size, MOST_CHARACTERS), min(b_size, MOST_CHARACTERS)
    edits = edit_distance(text.chars, a_start, a_size, b_start, b_size, work.places)
    row[EDIT_SIMILARITY] = 1 - edits / max(a_size, b_size)
    row[ONE_EDIT], row[TWO_EDITS] = edits == 1 and max(a_size, b_size) > 1, edits == 2 and max(a_size, b_size) > 3
    common = either = 0
    for i in range(SIGNATURE_WORDS):
        common += count_bits(terms.signatures[a, i] & terms.signatures[b, i])
        either += count_bits(terms.signatures[a, i] | terms.signatures[b, i])
    row[BIGRAMS] = common / either
    row[SIMILARITY] = min(max((row[NEAR_LOW] + row[NEAR_HIGH]) / 2, 2 * row[EDIT_SIMILARITY] - 1), 0.99)
    gap = abs(tidy.numbers[a] - tidy.numbers[b])
    if tidy.shapes[a] == tidy.shapes[b] == DATE:
        row[YEARS_APART] = min(gap / 200_000, 1)
    elif not math.isnan(gap):
        row[NUMBERS_CLOSE] = max(1 - 4 * gap / max(tidy.numbers[a], tidy.numbers[b], 1e-9), 0)


@inner
def _overrule(row: Singles, similarity: float) -> None:
    row[EQUAL] = similarity == 1
    row[SIMILARITY] = row[EDIT_SIMILARITY] = row[BIGRAMS] = similarity
    row[ONE_EDIT] = row[TWO_EDITS] = row[NUMBERS_CLOSE] = 0


def describe(tidy: Tidy, terms: Terms, work: Alignment, pins: Pins, left: Ints, right: Ints) -> Features:
    records = tidy.text.record_starts
    room = (records[left + 1] - records[left] + records[right + 1] - records[right]).sum()
    rows, fields = np.empty((room, FIELD_FIGURES), np.float32), np.empty(room, np.int64)
    starts, pairs = np.zeros(len(left) + 1, np.int64), np.zeros((len(left), PAIR_FIGURES), np.float32)
    _describe(tidy, terms, work, pins, left, right, Features(rows, fields, starts, pairs), np.empty((2, 6), np.float64))
    return Features(rows[: starts[-1]], fields[: starts[-1]], starts, pairs)


@inner
def _add_side(sums: Floats, side: _Side, named: bool) -> None:
    sums[0] += side.total
    sums[1] += side.far
    sums[2] += side.missing
    sums[3] += named * side.total
    sums[4] += named * side.far
    sums[5] += named * side.shared


@filling_kernel
def _describe(
    tidy: Tidy, terms: Terms, work: Alignment, pins: Pins, left: Ints, right: Ints, out: Features, sums: Floats
) -> None:
    fields, words = tidy.text.value_fields, tidy.text.value_starts
    count = 0
    for pair in range(len(left)):
        (a, a_end), (b, b_end) = value_span(tidy.text, left[pair]), value_span(tidy.text, right[pair])
        align(tidy, terms, work, pins, pair, left[pair], right[pair])
        for i in range(sums.shape[1]):
            sums[0, i] = sums[1, i] = 0
        shared, common_fields, a_lone, b_lone = 0.0, 0, 0, 0
        while a < a_end or b < b_end:
            in_a = b == b_end or (a < a_end and fields[a] <= fields[b])
            in_b = a == a_end or (b < b_end and fields[b] <= fields[a])
            field, row = fields[a if in_a else b], out.rows[count]
            out.fields[count] = field
            count += 1
            for i in range(FIELD_FIGURES):
                row[i] = 0
            a_side = _sum_up(tidy, terms, work, words[a], words[a + in_a])
            b_side = _sum_up(tidy, terms, work, words[b], words[b + in_b])
            _add_side(sums[0], a_side, pins.named[field])
            _add_side(sums[1], b_side, pins.named[field])
            shared += (a_side.shared + b_side.shared) / 2
            a_lone |= pins.named[field] * a_side.lone_entries
            b_lone |= pins.named[field] * b_side.lone_entries
            if in_a and in_b:
                common_fields += 1
                _describe_words(row, a_side, b_side)
                _describe_values(row, tidy, terms, work, a, b)
                if pins.columns[field] >= 0:
                    _overrule(row, pins.similarities[pair, pins.columns[field]])
                row[BITS] = row[SIMILARITY] ** 2 * row[RARITY_LOW] * terms.most_bits / BITS_SCALE
            else:
                side = a_side if in_a else b_side
                row[ONE_SIDED], row[FAR_HIGH], row[SHARED] = 1, side.far / side.total, _squash(side.shared / 2)
            a += in_a
            b += in_b
        out.starts[pair + 1] = count
        whole = out.pairs[pair]
        if sums[0, 0] and sums[1, 0]:
            _put_both(whole, ALL_LOW, sums[0, 1] / sums[0, 0], sums[1, 1] / sums[1, 0])
        if sums[0, 3] and sums[1, 3]:
            _put_both(whole, NAME_LOW, sums[0, 4] / sums[0, 3], sums[1, 4] / sums[1, 3])
            whole[NAME_BITS] = min(sums[0, 5], sums[1, 5], 3) * terms.most_bits / 24
            whole[BOTH_NAMED], whole[GIVEN_CONFLICT] = 1, a_lone & b_lone & GIVEN_NAME > 0
        _put_both(whole, ALL_MISSING_LOW, _squash(sums[0, 2] / 2), _squash(sums[1, 2] / 2))
        whole[ALL_SHARED], whole[COMMON_FIELDS] = _squash(shared / 2), _squash(common_fields / 2)
