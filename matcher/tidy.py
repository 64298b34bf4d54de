"""One spelling for each value, judged from the value alone, so that blocking keys may rest on it.

Placeholders are dropped. A date, a long number, a code such as "XR-200" and each half of an email address become one
word. Legal forms and leading zeros are left out. The values of an array become one value.
"""

from typing import NamedTuple

import numpy as np

from matcher.compiled import Bytes, Chars, Flags, Floats, Ints, inner, integer, kernel, mix
from matcher.dates import HAS_TIME, NO_DATE, leading_number, read_date
from matcher.lexicon import LEGAL_ENDING, LEGAL_FORM, LONGEST_PLACEHOLDER, NO_MAILBOX, PLACEHOLDER, lexicon
from matcher.ragged import copy
from matcher.table import look_up
from matcher.text import Text, hash_chars

# The shapes of values. SPACED_DIGITS were written in groups, as phone numbers are. OPAQUE is a UUID or a digest.
PLAIN, COMPANY, DATE, INTEGER, DECIMAL, SPACED_DIGITS, EMAIL, OPAQUE, TIMESTAMP = range(9)
SHAPES = 9
LETTERS, DIGITS, CODE = 1, 2, 3  # what a word is made of

_DROPPED = -1
LONG_NUMBER = 7
_LEGAL_FORM_WORDS = 5
_CODE_PREFIX = 4
NO_PLACEHOLDERS = np.zeros(9, np.int64)  # an empty table


class Tidy(NamedTuple):
    """`text` has at most one value for each field of a record."""

    text: Text
    shapes: Ints  # of each value
    numbers: Floats  # of each value that is a number or a date
    hashes: Ints  # of each word; a date's is the same in either order of day and month, and in any century
    makes: Bytes  # of each word
    fingerprints: Ints  # of each record, equal for copies; 0 if it has no value


def tidy(text: Text, skipped: Flags, placeholders: Ints = NO_PLACEHOLDERS) -> Tidy:
    """`skipped` says, by field number, which fields to leave out.

    `placeholders` is a table of more values to drop, by `placeholder_key`. They still count in fingerprints.
    """
    arrays = _tidy(text, skipped, lexicon(), placeholders)
    return Tidy(Text(*arrays[0]), *arrays[1:])


@inner
def placeholder_key(hashes: Ints, first: int, end: int) -> int:
    """For a value of one or two words."""
    return mix(mix(hashes[first], end - first), hashes[end - 1])


class _Output(NamedTuple):
    chars: Chars
    word_starts: Ints
    hashes: Ints
    makes: Bytes


@inner
def _make(chars: Chars, start: int, end: int) -> int:
    make = integer(0)
    for at in range(start, end):
        make |= DIGITS if chars[np.uint64(at)] <= ord("9") else LETTERS
    return make


@inner
def _write(out: _Output, words: int, chars: Chars, start: int, end: int, make: int) -> int:
    """Add a word, and return the new count of words."""
    while make == DIGITS and end - start > 1 and chars[start] == ord("0"):
        start += 1
    copy(chars, start, out.chars, out.word_starts[words], end - start)
    out.word_starts[words + 1] = out.word_starts[words] + end - start
    out.hashes[words], out.makes[words] = hash_chars(chars, start, end), make
    return words + 1


@inner
def _write_date(out: _Output, words: int, date: int, known: Ints) -> int:
    at, rest = out.word_starts[words], date
    for i in range(7, -1, -1):
        out.chars[at + i] = ord("0") + rest % 10
        rest //= 10
    if not date or look_up(known, hash_chars(out.chars, at, at + 8)) & PLACEHOLDER:
        return words
    month, day = date // 100 % 100, date % 100
    out.word_starts[words + 1], out.makes[words] = at + 8, DIGITS
    out.hashes[words] = mix(mix(mix(integer(DATE), date // 10_000 % 100), min(month, day)), max(month, day))
    return words + 1


@inner
def _is_filler(chars: Chars, start: int, end: int) -> bool:
    """Whether these digits are zeros, or one digit many times."""
    at = start
    while at < end and chars[at] == chars[start]:
        at += 1
    return bool(at == end and end - start >= (2 if chars[start] == ord("0") else LONG_NUMBER))


@inner
def _is_opaque(chars: Chars, start: int, end: int) -> bool:
    if end - start not in (32, 40, 64):
        return False
    while start < end and chars[start] <= ord("f"):
        start += 1
    return start == end


@inner
def _mailbox_end(text: Text, first: int, end: int) -> int:
    """The word after the @, if the words are an email address, or else 0."""
    found = integer(0)
    for word in range(first, end - 1):
        if text.breaks[word] == ord(" "):
            return 0
        if text.breaks[word] == ord("@"):
            found = word + 1
    return found


@inner
def _without_legal_forms(text: Text, first: int, end: int, known: Ints) -> int:
    """Where the words end once the legal forms at their end are left out. One word always stays."""
    word, last, stop = max(first + 1, end - _LEGAL_FORM_WORDS), text.word_starts[end - 1], text.word_starts[end]
    if (
        word < end
        and stop - last > 2
        and not look_up(known, hash_chars(text.chars, last, stop)) & (LEGAL_FORM | LEGAL_ENDING)
    ):
        return end
    while word < end:
        if look_up(known, hash_chars(text.chars, text.word_starts[word], text.word_starts[end])) & LEGAL_FORM:
            end = word
            word = max(first + 1, end - _LEGAL_FORM_WORDS)
        else:
            word += 1
    return end


@inner
def _belong_together(make: int, size: int, gap: int, next_make: int, next_size: int) -> bool:
    if make == next_make == DIGITS:
        return gap == ord(".") or (gap == ord("-") and size + next_size >= LONG_NUMBER)
    if (gap != ord("-") and gap != ord("/")) or make == next_make == LETTERS:
        return False
    if next_make == LETTERS:
        return make == CODE and next_size <= _CODE_PREFIX
    return make != LETTERS or size <= _CODE_PREFIX


@inner
def _write_words(out: _Output, words: int, text: Text, first: int, end: int) -> int:
    starts = text.word_starts
    start, make = starts[first], _make(text.chars, starts[first], starts[first + 1])
    for word in range(first + 1, end):
        next_make, next_size = _make(text.chars, starts[word], starts[word + 1]), starts[word + 1] - starts[word]
        if _belong_together(make, starts[word] - start, text.breaks[word - 1], next_make, next_size):
            make |= next_make
        else:
            words = _write(out, words, text.chars, start, starts[word], make)
            start, make = starts[word], next_make
    return _write(out, words, text.chars, start, starts[end], make)


@inner
def _write_value(out: _Output, words: int, text: Text, first: int, end: int, known: Ints) -> tuple[int, int, float]:
    """Returns the new count of words, and the value's shape and number."""
    chars, start, stop = text.chars, text.word_starts[first], text.word_starts[end]
    make = _make(chars, start, stop)
    listed = stop - start <= LONGEST_PLACEHOLDER and look_up(known, hash_chars(chars, start, stop)) & PLACEHOLDER
    if listed or (make == DIGITS and _is_filler(chars, start, stop)):
        return words, _DROPPED, np.nan
    date = read_date(text, first, end, known) if make & DIGITS else NO_DATE
    if date >= 0:
        return _write_date(out, words, date, known), DATE, float(date)
    shape, number, split, domain = PLAIN, np.nan, stop, _mailbox_end(text, first, end)
    if date == HAS_TIME:
        shape = TIMESTAMP
    elif make == CODE and _is_opaque(chars, start, stop):
        shape = OPAQUE
    elif make == DIGITS and end - first == 1:
        shape, number = INTEGER, float(leading_number(text, first)[0])
    elif make == DIGITS and end - first == 2 and (text.breaks[first] == ord(".") or text.breaks[first] == ord(",")):
        fraction, digits = leading_number(text, first + 1)
        shape, number = DECIMAL, leading_number(text, first)[0] + fraction / 10.0 ** min(digits, 18)
        while text.breaks[first] == ord(".") and stop > text.word_starts[first + 1] and chars[stop - 1] == ord("0"):
            split = stop = stop - 1
    elif make == DIGITS and stop - start >= LONG_NUMBER:
        shape = SPACED_DIGITS
    elif domain:
        shape, split = EMAIL, text.word_starts[domain]
        if look_up(known, hash_chars(chars, start, split)) & NO_MAILBOX:
            return words, _DROPPED, np.nan
        make = integer(LETTERS)  # digits in a mailbox are no model number
    else:
        kept = _without_legal_forms(text, first, end, known)
        return _write_words(out, words, text, first, kept), PLAIN if kept == end else COMPANY, number
    words = _write(out, words, chars, start, split, make)
    if split < stop:
        words = _write(out, words, chars, split, stop, make)
    return words, shape, number


@kernel
def _tidy(
    text: Text, skipped: Flags, known: Ints, placeholders: Ints
) -> tuple[tuple[Ints, Ints, Ints, Ints, Chars, Bytes], Ints, Floats, Ints, Bytes, Ints]:
    most_values, most_words = len(text.value_fields), len(text.breaks)
    out = _Output(
        np.empty(len(text.chars) + 8 * most_values, np.uint32),
        np.zeros(most_words + 1, np.int64),
        np.empty(most_words, np.int64),
        np.empty(most_words, np.uint8),
    )
    record_starts, value_starts = np.zeros(len(text.record_starts), np.int64), np.zeros(most_values + 1, np.int64)
    fields, shapes = np.empty(most_values, np.int64), np.empty(most_values, np.int64)
    numbers, fingerprints = np.empty(most_values, np.float64), np.zeros(len(record_starts) - 1, np.int64)
    values = words = integer(0)
    for record in range(len(fingerprints)):
        for value in range(text.record_starts[record], text.record_starts[record + 1]):
            field, first, end = text.value_fields[value], text.value_starts[value], text.value_starts[value + 1]
            if skipped[field]:
                continue
            before = words
            words, shape, number = _write_value(out, words, text, first, end, known)
            if words == before:
                continue
            fingerprint = mix(fingerprints[record], field)
            for word in range(before, words):
                fingerprint = mix(fingerprint, out.hashes[word])
            if shape in (COMPANY, DATE, DECIMAL):  # tidying has made different values equal
                spelling = hash_chars(text.chars, text.word_starts[first], text.word_starts[end])
                fingerprint = mix(mix(fingerprint, spelling), text.word_starts[first + 1] - text.word_starts[first])
            fingerprints[record] = fingerprint
            if shape != PLAIN and look_up(placeholders, placeholder_key(out.hashes, before, words)):
                words = before
                continue
            if values == record_starts[record] or fields[values - 1] != field:
                fields[values], shapes[values], numbers[values] = field, shape, number
                values += 1
            value_starts[values] = words
        record_starts[record + 1] = values
    word_starts, breaks = out.word_starts[: words + 1], np.full(words, ord(" "), np.uint8)
    arrays = (
        record_starts,
        fields[:values],
        value_starts[: values + 1],
        word_starts,
        out.chars[: word_starts[-1]],
        breaks,
    )
    return arrays, shapes[:values], numbers[:values], out.hashes[:words], out.makes[:words], fingerprints
