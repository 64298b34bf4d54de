"""Dates in their usual spellings, read from normalised words.

This runs for every value of every record, so it is compiled: a date library would cost more than all the rest.
"""

from matcher.compiled import Ints, inner, integer
from matcher.lexicon import MONTH
from matcher.table import look_up
from matcher.text import Text, hash_chars

NO_DATE, HAS_TIME = -1, -2
_LAST_SHORT_YEAR = 30  # two digits up to this are read as 20xx


@inner
def leading_number(text: Text, word: int) -> tuple[int, int]:
    """The number that a word starts with, and how many digits it has. Past 18 digits the number is cut short."""
    start = at = text.word_starts[word]
    number = integer(0)
    while at < text.word_starts[word + 1] and text.chars[at] <= ord("9"):
        if at - start < 18:
            number = 10 * number + text.chars[at] - ord("0")
        at += 1
    return number, at - start


@inner
def _size(text: Text, word: int) -> int:
    return int(text.word_starts[word + 1] - text.word_starts[word])


@inner
def _month(text: Text, word: int, known: Ints) -> int:
    return look_up(known, hash_chars(text.chars, text.word_starts[word], text.word_starts[word + 1])) & MONTH


@inner
def _is_midnight(text: Text, start: int, end: int) -> bool:
    while start < end and (text.chars[start] == ord("0") or text.chars[start] > ord("9")):
        start += 1
    return start == end


@inner
def read_date(text: Text, first: int, end: int, known: Ints) -> int:
    """The words as the number yyyymmdd, or NO_DATE, or HAS_TIME if a time other than midnight follows the date.

    With a four-digit year, an impossible day or month is taken for a slip of the hand, and kept.
    """
    a, a_digits = leading_number(text, first)
    if end - first == 1:
        valid = 1500 <= a // 10_000 <= 2100 and 1 <= a // 100 % 100 <= 12 and 1 <= a % 100 <= 31
        return a if valid and a_digits == _size(text, first) == 8 else NO_DATE
    if not 3 <= end - first <= 10:
        return NO_DATE
    (b, b_digits), (c, c_digits) = leading_number(text, first + 1), leading_number(text, first + 2)
    rest = text.word_starts[first + 2] + c_digits
    if end - first > 3 or c_digits < _size(text, first + 2):
        hour = first + 2 if c_digits < _size(text, first + 2) else first + 3
        if text.breaks[hour] != ord(":"):
            return NO_DATE
    if not c_digits or b_digits > 2 or _size(text, first + 1) > (b_digits + 2 if b_digits else 12):
        return NO_DATE
    if a_digits == _size(text, first) == 4 and c_digits <= 2:
        year, month, day = a, b if b_digits else _month(text, first + 1, known), c
    elif a_digits > 2 or c_digits not in (2, 4) or not (a_digits or b_digits):
        return NO_DATE
    else:
        year = c if c_digits == 4 else c + (2000 if c <= _LAST_SHORT_YEAR else 1900)
        if not a_digits:
            month, day = _month(text, first, known), b
        elif not b_digits:
            month, day = _month(text, first + 1, known), a
        else:
            month, day = (b, a) if a > 12 or (text.breaks[first] == ord(".") and b <= 12) else (a, b)
            if c_digits == 2 and (month > 12 or day > 31 or text.breaks[first] == ord(":")):
                return NO_DATE
    if not month and not (a_digits and b_digits):
        return NO_DATE
    return 10_000 * year + 100 * month + day if _is_midnight(text, rest, text.word_starts[end]) else HAS_TIME
