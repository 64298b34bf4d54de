"""How well each word of one record is matched in another: in its own field, and anywhere."""

from typing import NamedTuple

import numpy as np

from matcher.adaptive.edits import MOST_CHARACTERS, PLACES, edit_distance
from matcher.adaptive.terms import Terms
from matcher.compiled import Flags, Floats, Ints, count_bits, inner, integer, kernel
from matcher.lexicon import GENERATION, GIVEN_NAME, NICKNAME, name_pair
from matcher.positional import Marks, compare_words, is_acronym, new_marks
from matcher.ragged import same_values
from matcher.table import look_up
from matcher.text import DENSE_SCRIPTS, value_span
from matcher.tidy import DIGITS, LETTERS, Tidy

# How a word was matched, when not by its equal.
BY_NICKNAME, BY_INITIAL, BY_STEM, BY_PART, BY_TYPO, BY_POSITION, BY_ACRONYM = (1 << bit for bit in range(7))
WAY_BITS = 8
MOST_WORDS = 24  # of a value; later ones match their equals only, which keeps the time linear
_MOST_NAME_FIELDS = 6  # of a record
_PHONE_DIGITS = 7
_STEM = 4


class Alignment(NamedTuple):
    """The first three hold a figure for each word of the pair in hand; the rest is scratch space."""

    near: Floats  # its best match in the same field
    far: Floats  # in any field
    ways: Ints  # the way of that match, and above WAY_BITS the word that it was with
    stamps: Ints  # of each term, and in the last place the latest stamp
    places: Ints
    marks: Marks
    known: Ints
    word_threshold: float


class Pins(NamedTuple):
    named: Flags  # by field number: whether it holds names
    columns: Ints  # by field number: its column below if the user has pinned its measure, or else -1
    similarities: Floats  # by that measure, with a row for each pair


@kernel
def new_alignment(words: int, known: Ints, word_threshold: float) -> Alignment:
    near, far = np.empty(words, np.float64), np.empty(words, np.float64)
    ways, stamps, places = np.empty(words, np.int64), np.zeros(words + 1, np.int64), np.zeros(PLACES, np.int64)
    return Alignment(near, far, ways, stamps, places, new_marks(integer(MOST_CHARACTERS)), known, word_threshold)


@inner
def _find_equals(ids: Ints, stamps: Ints, found: Floats, a: int, a_end: int, b: int, b_end: int) -> None:
    """Set `found` to 1 for the words of each range that the other has too, and to 0 for the rest."""
    in_a = stamps[-1] = stamps[-1] + 2
    for word in range(a, a_end):
        stamps[np.uint64(ids[np.uint64(word)])] = in_a
    for word in range(b, b_end):
        term = np.uint64(ids[np.uint64(word)])
        found[np.uint64(word)] = stamps[term] >= in_a
        stamps[term] += stamps[term] == in_a
    for word in range(a, a_end):
        found[np.uint64(word)] = stamps[np.uint64(ids[np.uint64(word)])] > in_a


@inner
def _liken(tidy: Tidy, terms: Terms, work: Alignment, short: int, long: int) -> tuple[float, int]:
    """How alike two unequal words are, and in which way. Numbers and codes are never taken for typos of others."""
    chars, starts = tidy.text.chars, tidy.text.word_starts
    a, a_end, b, b_end = starts[short], starts[short + 1], starts[long], starts[long + 1]
    size, span = a_end - a, b_end - b
    if terms.entries[short] & terms.entries[long] & (GIVEN_NAME | GENERATION):
        relation = look_up(work.known, name_pair(tidy.hashes[short], tidy.hashes[long]))
        if relation:
            return 0.9 if relation & NICKNAME else 0.6, BY_NICKNAME
    same_start = chars[a] == chars[b]
    strays = count_bits(terms.letters[short] & ~terms.letters[long])
    if strays > 2 or span > MOST_CHARACTERS or terms.entries[short] & terms.entries[long] & GENERATION:
        return 0.0, 0
    begins = not strays and same_values(chars, a, a_end, b, b + size)
    ends = not strays and same_values(chars, a, a_end, b_end - size, b_end)
    if (tidy.makes[short] | tidy.makes[long]) != LETTERS:
        if tidy.makes[long] == DIGITS:
            return 1.0 if ends and size >= _PHONE_DIGITS else 0.7 if ends and size + 2 == span == 4 else 0.0, BY_PART
        whole_number = tidy.makes[short] == DIGITS and begins and chars[b + size] > ord("9")
        if whole_number or (size >= _STEM and (begins or ends)):
            return 0.5 + 0.5 * size / span, BY_STEM
        if tidy.makes[short] != LETTERS and tidy.makes[long] != LETTERS:
            return 0.0, 0
    dense = chars[b] >= DENSE_SCRIPTS
    if size == 1 and not dense:
        return 0.6 if same_start else 0.0, BY_INITIAL
    likeness, way = 0.5 + 0.4 * size / span if (begins or ends) and size >= _STEM else 0.0, BY_PART
    allowed = span // 2 if dense else min((span + 1) // 3, 3)
    if span - size <= allowed and count_bits(terms.letters[long] & ~terms.letters[short]) <= allowed:
        edits = edit_distance(chars, a, size, b, span, work.places)
        if edits <= allowed and 1 - edits / (span + 1) > likeness:
            likeness, way = 1 - edits / (span + 1), BY_TYPO
    if not likeness and same_start and strays < 2:
        score = compare_words(chars, a, a_end, b, b_end, work.word_threshold, work.marks)
        likeness, way = 0.7 * score if score >= work.word_threshold else 0.0, BY_POSITION
    return likeness, way


@inner
def _match_rest(tidy: Tidy, terms: Terms, work: Alignment, a: int, a_end: int, b: int, b_end: int, near: bool) -> None:
    """Match the words of two values that have no equal anywhere. `near` says that the values are of one field."""
    starts = tidy.text.word_starts
    for i in range(a, min(a_end, a + MOST_WORDS)):
        if work.far[i] == 1:
            continue
        for j in range(b, min(b_end, b + MOST_WORDS)):
            if work.far[j] == 1:
                continue
            short, long = (i, j) if starts[i + 1] - starts[i] <= starts[j + 1] - starts[j] else (j, i)
            likeness, way = _liken(tidy, terms, work, short, long)
            if likeness:
                _note(work, i, likeness, way | j << WAY_BITS, near)
                _note(work, j, likeness, way | i << WAY_BITS, near)


@inner
def _note(work: Alignment, word: int, likeness: float, way: int, near: bool) -> None:
    if likeness > work.far[word]:
        work.far[word], work.ways[word] = likeness, way
    if near:
        work.near[word] = max(work.near[word], likeness)


@inner
def _match_acronyms(tidy: Tidy, work: Alignment, a: int, a_end: int, b: int, b_end: int) -> None:
    """Match unmatched words at `a` to runs of unmatched words at `b` whose initials they spell."""
    text = tidy.text
    for word in range(a, min(a_end, a + MOST_WORDS)):
        size = text.word_starts[word + 1] - text.word_starts[word]
        if work.far[word] or size < 2 or tidy.makes[word] != LETTERS:
            continue
        for first in range(b, min(b_end, b + MOST_WORDS) - size + 1):
            if not work.far[first] and is_acronym(text, word, first, size):
                for matched in range(first - 1, first + size):
                    one, other = (word, first) if matched < first else (matched, word)
                    _note(work, one, 0.7, BY_ACRONYM | other << WAY_BITS, True)


@inner
def _set_all(work: Alignment, first: int, end: int, likeness: float) -> None:
    for word in range(first, end):
        work.near[np.uint64(word)] = work.far[np.uint64(word)] = likeness


@inner
def align(tidy: Tidy, terms: Terms, work: Alignment, pins: Pins, pair: int, left: int, right: int) -> None:
    """Align two records. Names are compared across their fields too, as they are so often swapped."""
    fields, words = tidy.text.value_fields, tidy.text.value_starts
    (a, a_end), (b, b_end) = value_span(tidy.text, left), value_span(tidy.text, right)
    _find_equals(terms.ids, work.stamps, work.far, words[a], words[a_end], words[b], words[b_end])
    for first, end in ((a, a_end), (b, b_end)):
        for word in range(words[first], words[end]):
            work.near[np.uint64(word)] = work.ways[np.uint64(word)] = 0
    j, names_left = b, _MOST_NAME_FIELDS
    for i in range(a, a_end):
        while j < b_end and fields[j] < fields[i]:
            j += 1
        column, in_both = pins.columns[fields[i]], j < b_end and fields[j] == fields[i]
        if in_both and (column >= 0 or terms.keys[i] == terms.keys[j]):
            likeness = pins.similarities[pair, column] if column >= 0 else 1.0
            _set_all(work, words[i], words[i + 1], likeness)
            _set_all(work, words[j], words[j + 1], likeness)
            continue
        if in_both:
            _find_equals(terms.ids, work.stamps, work.near, words[i], words[i + 1], words[j], words[j + 1])
        across = pins.named[fields[i]] and names_left > 0
        names_left -= across
        for k in range(b if across else j, b_end if across else j + in_both):
            if fields[k] == fields[i] or (pins.named[fields[k]] and pins.columns[fields[k]] < 0):
                _match_rest(tidy, terms, work, words[i], words[i + 1], words[k], words[k + 1], fields[k] == fields[i])
        if in_both:
            for one, other in ((i, j), (j, i)):
                _match_acronyms(tidy, work, words[one], words[one + 1], words[other], words[other + 1])
