"""The positional scorer's searches, step by step, as it records them in its marks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from matcher.compiled import Ints, kernel
from matcher.model import DECIMALS, WordMatch
from matcher.positional import (
    CHAR_PLACES,
    POINTS,
    POINTS_LEFT,
    WORD_PLACES,
    field_score,
    new_marks,
    search_chars,
    search_words,
)
from matcher.text import Text, normalise_strings

LONGEST_TRACED = 64  # characters of a word; penalties double, and would overflow in a much longer one
_UNTRACED = -2


@kernel
def _traced(text: Text, of_words: bool, word_threshold: float) -> tuple[float, Ints]:
    """Look for the first of two values in the second."""
    marks, (first, middle, end) = new_marks(len(text.chars)), text.value_starts
    for i in range(len(text.chars)):
        marks.trace[CHAR_PLACES, i] = marks.trace[WORD_PLACES, i] = _UNTRACED
    if of_words:
        return search_words(text, first, middle - first, middle, end - middle, word_threshold, marks), marks.trace
    start, stop = text.word_starts[middle], text.word_starts[end]
    return search_chars(text.chars, first, start - first, start, stop - start, -np.inf, marks), marks.trace


def _best_search(a: Sequence[str], b: Sequence[str], word_threshold: float = 0) -> tuple[float, Ints, bool]:
    """Of two words, or of two lists of words. Returns the score, the trace, and whether `b` was looked for in `a`."""
    of_words, searches = not isinstance(a, str), []
    for swapped, (sought, within) in ((False, (a, b)), (True, (b, a))):
        if len(sought) <= len(within):
            text = normalise_strings([(" " if of_words else "").join(side) for side in (sought, within)])
            searches.append((*_traced(text, of_words, float(word_threshold)), swapped))
    return max(searches, key=lambda search: search[0])


def align_characters(a: str, b: str) -> dict[str, Any]:
    """For two normalised words. With no `characters`, one is half as long as the other and begins differently.

    >>> [(step["position"], step["gap_penalty"]) for step in align_characters("dean", "department")["characters"]]
    [(0, 0.0), (1, 0.0), (3, 0.2), (8, 1.6)]
    """
    score, trace, swapped = _best_search(a, b)
    sought, within = (b, a) if swapped else (a, b)
    steps, last, left = [], -1, POINTS * len(sought)
    for character, place, points in zip(sought, *trace[[CHAR_PLACES, POINTS_LEFT]].tolist(), strict=False):
        if place != _UNTRACED:
            steps.append(
                {
                    "character": character,
                    "position": None if place == last else place,
                    "gap_penalty": (left - points) * (place > last) / POINTS,
                    "disorder_penalty": (left - points) * (place < last) / POINTS,
                }
            )
            last, left = place, points
    return {"sought": sought, "within": within, "score": round(score, DECIMALS), "characters": steps}


def match_values(left: Sequence[str], right: Sequence[str], word_threshold: float) -> list[WordMatch]:
    """Each normalised value of the side with fewer, word by word against its best match on the other."""
    few, many = sorted((left, right), key=len)
    pairs = [(one, max(many, key=lambda other: field_score(one, other, word_threshold))) for one in few]
    ordered = pairs if few is left else [(other, one) for one, other in pairs]
    return [match for a, b in ordered for match in _match_words(a.split(), b.split(), word_threshold)]


def _match_words(left: list[str], right: list[str], word_threshold: float) -> list[WordMatch]:
    _, trace, swapped = _best_search(left, right, word_threshold)
    few, many = (right, left) if swapped else (left, right)
    places = trace[WORD_PLACES, : len(few)].tolist()
    if places == [_UNTRACED]:
        matches, places = [WordMatch(few[0], word, "acronym", 1) for word in many[: len(few[0])]], range(len(few[0]))
    else:
        matches = [
            WordMatch(word, many[at], "equal" if word == many[at] else "positional", 1)
            if at >= 0
            else WordMatch(word, None)
            for word, at in zip(few, places, strict=True)
        ]
    taken = set(places)
    matches += [WordMatch(None, word) for at, word in enumerate(many) if at not in taken]
    return [match._replace(left=match.right, right=match.left) for match in matches] if swapped else matches
