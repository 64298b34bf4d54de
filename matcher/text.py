"""Normalised text, for comparing only: words of case-folded characters without diacritics, in any script."""

import sys
import threading
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matcher.bodies import lone_values, read_cell
from matcher.compiled import Bytes, Chars, Flags, Ints, inner, kernel, mix
from matcher.ragged import Ragged

# Letters that Unicode does not decompose, though people type them without their stroke or as two letters.
_PLAIN_LETTERS = {
    "ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ŧ": "t", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th",
}  # fmt: skip
# Apostrophes and the Arabic tatweel neither count as letters nor end a word.
_SILENT = "'’‘ʼ`ـ"
# Marks that writers may leave out: Latin, Greek and Cyrillic accents, Hebrew and Arabic points, variation selectors.
# Other marks, such as Indic vowel signs and Japanese voicing marks, are part of the spelling.
_OPTIONAL_MARKS = ((0x0300, 0x06FF), (0x1AB0, 0x1AFF), (0x1DC0, 0x1DFF), (0xFE00, 0xFE2F), (0xE0100, 0xE01EF))
DENSE_SCRIPTS = 0x2E80  # from here up a character is a syllable, and words may have no spaces between them
BREAK = ord(" ")
ASCII = 128
_STRIDE = 128  # bytes
_LENGTH_BITS = 5  # the longest decomposition has 18 characters


def _plain(char: str) -> str:
    category = unicodedata.category(char)
    optional = category[0] == "M" and any(low <= ord(char) <= high for low, high in _OPTIONAL_MARKS)
    if optional or category == "Cf" or char in _SILENT:
        return ""
    if category == "Nd":
        return str(unicodedata.digit(char))
    # Unassigned and private characters are kept: they may be letters that this Python does not know yet.
    return _PLAIN_LETTERS.get(char, char) if category[0] in "LMN" or category in ("So", "Cn", "Co") else " "


def fold(char: str) -> str:
    """What one character is compared as. A space ends a word.

    >>> [fold(char) for char in "Łßé-'Ж٣"]
    ['l', 'ss', 'e', ' ', '', 'ж', '3']
    """
    return "".join(map(_plain, unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())))


class Folds(NamedTuple):
    """`fold` as arrays that kernels can read."""

    spans: NDArray[np.int32]  # by code: a start and a length in `chars`; 0 until learned
    chars: Chars  # an ASCII character is at its own code; 0 drops it


class _FoldLearner:
    """Fills the table in as characters are met."""

    def __init__(self) -> None:
        self.table = Folds(np.zeros(sys.maxunicode + 1, np.int32), np.zeros(2 * sys.maxunicode, np.uint32))
        self.table.chars[:ASCII] = [ord(fold(chr(code)) or "\0") for code in range(ASCII)]
        self._used = ASCII
        self._lock = threading.Lock()

    def learn(self, codes: Ints) -> None:
        spans, chars = self.table
        with self._lock:
            for code in set(codes.tolist()):
                if not spans[code]:
                    folded = [ord(char) for char in fold(chr(code))]
                    chars[self._used : self._used + len(folded)] = folded
                    spans[code] = self._used << _LENGTH_BITS | len(folded)
                    self._used += len(folded)


_FOLDS = _FoldLearner()


class Text(NamedTuple):
    """Records hold values, values hold words, words hold characters. Each `*_starts` indexes the next level down.

    A value with no words is null and is left out. A record's values are in order of their field's number.
    """

    record_starts: Ints
    value_fields: Ints
    value_starts: Ints
    word_starts: Ints
    chars: Chars
    breaks: Bytes  # after each word: the ASCII character that alone parts it from the next, or else a space

    def without(self, skipped: Flags) -> "Text":
        """Leave out the fields that are `skipped`, by field number."""
        if not skipped.any():
            return self
        kept = ~skipped[self.value_fields]
        words, value_starts = Ragged(np.arange(len(self.breaks)), self.value_starts).take(kept.nonzero()[0])
        chars, word_starts = Ragged(self.chars, self.word_starts).take(words)
        record_starts = np.append(0, kept.cumsum())[self.record_starts]
        return Text(record_starts, self.value_fields[kept], value_starts, word_starts, chars, self.breaks[words])

    def strings(self) -> list[str]:
        """Each value, with a space between its words."""
        spaced = np.insert(self.chars, self.word_starts[1:], BREAK).tobytes().decode("utf-32-le")
        bounds = self.word_starts[self.value_starts] + self.value_starts
        return [spaced[start : end - 1] for start, end in pairwise(bounds.tolist())]


def folds_for(bodies: Ragged) -> tuple[Folds, int]:
    """A table that has all their characters, and an upper bound on the number of normalised ones."""
    while True:
        unknown, most_chars = _measure(bodies, _FOLDS.table.spans)
        if not len(unknown):
            return _FOLDS.table, most_chars
        _FOLDS.learn(unknown)


def normalise(bodies: Ragged) -> Text:
    return Text(*_split(bodies, *folds_for(bodies)))


def normalise_strings(strings: Sequence[str]) -> Text:
    """Each string as a record with one field."""
    return normalise(lone_values(strings))


@inner
def value_span(text: Text, record: int) -> tuple[int, int]:
    return text.record_starts[record], text.record_starts[record + 1]


@inner
def hash_chars(chars: Chars, start: int, end: int) -> int:
    """Stored keys depend on this, as on `mix`."""
    state = np.uint64(0)
    for at in range(start, end):
        state = state * np.uint64(0xD6E8FEB86659FD93) + np.uint64(chars[np.uint64(at)])
    return mix(int(np.int64(state)), end - start)


@inner
def _decode(data: Bytes, at: int) -> tuple[int, int]:
    """The code of a UTF-8 character of two or more bytes, and where the next one starts."""
    size = 2 if data[at] < 0xE0 else 3 if data[at] < 0xF0 else 4
    code = data[at] & (0x7F >> size)
    for i in range(1, size):
        code = code << 6 | data[at + i] & 0x3F
    return code, at + size


@inner
def read_folded(data: Bytes, at: int, folds: Folds) -> tuple[int, int, int]:
    """For a character beyond ASCII: where its fold starts and ends in `folds.chars`, and where the next one starts."""
    code, at = _decode(data, at)
    start = folds.spans[code] >> _LENGTH_BITS
    return start, start + (folds.spans[code] & ((1 << _LENGTH_BITS) - 1)), at


@inner
def _ascii_until(data: Bytes, at: int) -> int:
    """A place up to which all bytes from `at` are ASCII. It may fall short by one stride."""
    while at < len(data):
        bits, end = np.uint8(0), min(at + _STRIDE, len(data))
        for i in range(at, end):
            bits = np.uint8(bits | data[np.uint64(i)])
        if bits >= ASCII:
            break
        at = end
    return at


@kernel
def _measure(bodies: Ragged, spans: NDArray[np.int32]) -> tuple[Ints, int]:
    data = bodies.values
    unknown = np.empty(min(len(data), 1 << 16), np.int64)
    unknown_count, most_chars, ascii_until = 0, len(data), 0
    for record in range(len(bodies.starts) - 1):
        end = bodies.starts[record]
        if ascii_until <= end:
            ascii_until = _ascii_until(data, end)
        while max(end, ascii_until) < bodies.starts[record + 1]:
            _, at, end = read_cell(data, end)
            while at < end:
                if data[np.uint64(at)] < ASCII:
                    at += 1
                    continue
                code, at = _decode(data, at)
                most_chars += spans[code] & ((1 << _LENGTH_BITS) - 1)
                if not spans[code] and unknown_count < len(unknown):
                    unknown[unknown_count] = code
                    unknown_count += 1
    return unknown[:unknown_count], most_chars


@inner
def _append(char: int, chars: Chars, count: int, word_starts: Ints, words: int) -> tuple[int, int]:
    """Add a character or end the open word. Returns the new counts of characters and words."""
    if char > BREAK:
        chars[np.uint64(count)] = char
        return count + 1, words
    if char == BREAK and count > word_starts[words]:
        word_starts[words + 1] = count
        return count, words + 1
    return count, words


@kernel
def _split(bodies: Ragged, folds: Folds, most_chars: int) -> tuple[Ints, Ints, Ints, Ints, Chars, Bytes]:
    data, folded = bodies.values, folds.chars
    record_starts = np.zeros(len(bodies.starts), np.int64)
    value_fields, value_starts = np.empty(len(data) // 3, np.int64), np.empty(len(data) // 3 + 1, np.int64)
    word_starts = np.empty(most_chars + 1, np.int64)
    chars, breaks = np.empty(most_chars, np.uint32), np.full(most_chars + 1, BREAK, np.uint8)
    value_starts[0] = word_starts[0] = values = words = count = 0
    for record in range(len(bodies.starts) - 1):
        end = bodies.starts[record]
        if end < bodies.starts[record + 1]:
            end = read_cell(data, end)[2]  # the id is never compared
        while end < bodies.starts[record + 1]:
            field, at, end = read_cell(data, end)
            while at < end:
                byte = data[np.uint64(at)]
                if byte < ASCII:
                    if folded[byte] == BREAK:
                        if count > word_starts[words]:
                            breaks[words] = byte
                        elif words > value_starts[values]:
                            breaks[words - 1] = BREAK
                    count, words = _append(folded[byte], chars, count, word_starts, words)
                    at += 1
                    continue
                start, stop, at = read_folded(data, at, folds)
                for i in range(start, stop):
                    count, words = _append(folded[i], chars, count, word_starts, words)
            count, words = _append(folded[BREAK], chars, count, word_starts, words)
            if words > value_starts[values]:
                value_fields[values] = field
                values += 1
                value_starts[values] = words
        record_starts[record + 1] = values
    value_fields, value_starts = value_fields[:values], value_starts[: values + 1]
    return record_starts, value_fields, value_starts, word_starts[: words + 1], chars[:count], breaks[:words]
