"""The positional algorithm for words and fields.

From section 2.1 of Udechukwu, Ezeife and Barker, "Independent De-duplication in Data Cleaning". The characters of
the shorter word are looked for in the longer one, from the last match onwards. Each one found scores 1; found out
of order it scores 0; and skipped characters cost 0.2 each, doubling with every further gap. docs/method.md lists
the rulings made where the paper is silent.
"""

from typing import NamedTuple

import numpy as np

from matcher.compiled import Chars, Ints, inner, kernel
from matcher.ragged import same_values
from matcher.text import Text, normalise_strings

POINTS = 5  # scores are counted in fifths, which keeps them exact
CHAR_PLACES, POINTS_LEFT, WORD_PLACES = range(3)


class Marks(NamedTuple):
    """Scratch space: a character or word is used up while its mark equals the current round."""

    chars: Ints
    words: Ints
    round: Ints  # one element
    trace: (
        Ints  # those three rows of the latest searches, by what was looked for; a place is -1 until something is found
    )


def word_score(a: str, b: str) -> float:
    """How alike two words are, from 0 to 1. Both are normalised first, and their order does not matter.

    >>> word_score("dean", "department"), word_score("tims", "smith"), word_score("John", "johns")
    (0.55, 0.25, 1.0)
    """
    return _score_strings(normalise_strings([a, b]), True, 0.0)


def field_score(a: str, b: str, word_threshold: float = 0.75) -> float:
    """The share of words, in the value with fewer, that match a word of the other. An empty value scores 0.

    >>> field_score("John Johnson", "Johns Smith"), field_score("IBM", "International Business Machines")
    (0.5, 1.0)
    """
    return _score_strings(normalise_strings([a, b]), False, float(word_threshold))


@kernel
def _score_strings(text: Text, as_words: bool, word_threshold: float) -> float:
    if len(text.value_fields) < 2:
        return 0.0
    marks = new_marks(len(text.chars))
    first, middle, end = text.value_starts[0], text.value_starts[1], text.value_starts[2]
    if as_words:
        starts = text.word_starts
        return compare_words(text.chars, starts[first], starts[middle], starts[middle], starts[end], 0.0, marks)
    return compare_values(text, first, middle, middle, end, word_threshold, marks)


@kernel
def new_marks(longest_value: int) -> Marks:
    chars, words = np.zeros(longest_value, np.int64), np.zeros(longest_value, np.int64)
    return Marks(chars, words, np.zeros(1, np.int64), np.zeros((3, longest_value), np.int64))


@inner
def search_chars(chars: Chars, short: int, size: int, long: int, span: int, floor: float, marks: Marks) -> float:
    """Score the `size` characters at `short` against the `span` at `long`. Below `floor`, the answer may be 0."""
    if 2 * size <= span and chars[short] != chars[long]:
        return 0.0
    marks.round[0] += 1
    used = marks.round[0]
    perfect = points = POINTS * size  # what is still within reach
    least = floor * perfect - 0.5
    last, gap_cost = -1, 1
    for i in range(short, short + size):
        at = last + 1
        while at < span and (chars[np.uint64(long + at)] != chars[i] or marks.chars[at] == used):
            at += 1
        if at == span:
            points -= POINTS
            at = 0
            while at < last and (chars[np.uint64(long + at)] != chars[i] or marks.chars[at] == used):
                at += 1
            if at >= last:
                at = last
        elif last >= 0 and at > last + 1:
            points -= gap_cost * (at - last - 1)
            gap_cost *= 2
        marks.trace[CHAR_PLACES, i - short], marks.trace[POINTS_LEFT, i - short] = at, points
        if points < least:
            return 0.0
        if at != last:
            marks.chars[at] = used
            last = at
    return max(points, 0) / perfect


@inner
def compare_words(chars: Chars, a: int, a_end: int, b: int, b_end: int, floor: float, marks: Marks) -> float:
    if same_values(chars, a, a_end, b, b_end):
        return 1.0
    a_size, b_size = a_end - a, b_end - b
    score = search_chars(chars, a, a_size, b, b_size, floor, marks) if a_size <= b_size else 0.0
    return max(score, search_chars(chars, b, b_size, a, a_size, floor, marks)) if b_size <= a_size else score


@inner
def is_acronym(text: Text, word: int, first: int, count: int) -> bool:
    start = text.word_starts[word]
    size = text.word_starts[word + 1] - start
    i = 0
    while i < min(size, count) and text.chars[start + i] == text.chars[text.word_starts[first + i]]:
        i += 1
    return bool(i == size)


@inner
def search_words(text: Text, few: int, size: int, many: int, span: int, threshold: float, marks: Marks) -> float:
    """The share of the `size` words at `few` that each match their own word among the `span` at `many`."""
    if size == 1 and span > 1 and is_acronym(text, few, many, span):
        return 1.0
    marks.round[0] += 1
    used = marks.round[0]
    starts = text.word_starts
    matched, last = 0, -1
    for word in range(few, few + size):
        marks.trace[WORD_PLACES, word - few] = -1
        for step in range(last + 1, last + 1 + span):
            at = step if step < span else step - span
            if marks.words[at] == used:
                continue
            other = many + at
            score = compare_words(
                text.chars, starts[word], starts[word + 1], starts[other], starts[other + 1], threshold, marks
            )
            if score >= threshold:
                marks.words[at], marks.trace[WORD_PLACES, word - few] = used, at
                matched += 1
                last = at
                break
    return matched / size


@inner
def compare_values(text: Text, a: int, a_end: int, b: int, b_end: int, word_threshold: float, marks: Marks) -> float:
    """The field score of two values, each given as its range of words."""
    a_size, b_size = a_end - a, b_end - b
    if a_size > b_size:
        a, a_size, b, b_size = b, b_size, a, a_size
    score = search_words(text, a, a_size, b, b_size, word_threshold, marks)
    if a_size == b_size > 1 and score < 1:
        return max(score, search_words(text, b, b_size, a, a_size, word_threshold, marks))
    return score
