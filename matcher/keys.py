"""Blocking keys. They come from a record's text alone, never from the model, so re-weighting cannot hide a record."""

from typing import NamedTuple

import numpy as np

from matcher.compiled import Ints, inner, integer, kernel, mix
from matcher.cores import in_parts
from matcher.ragged import Ragged
from matcher.rules import Rules
from matcher.store import KEY_BITS
from matcher.text import DENSE_SCRIPTS, hash_chars, normalise
from matcher.tidy import CODE, DIGITS, OPAQUE, TIMESTAMP, Tidy, tidy

# Keys of each kind have their own range, so that two kinds never share a block.
IDENTITY, WORDS, PAIRS, LAST_RESORT = range(4)
_HASH_BITS = KEY_BITS - 2

_ROWS_AT_ONCE = 1_000  # their text takes some 50 times the room of their bodies
_FIELD_KEYS = 48  # at most, so that a long text cannot crowd out the other fields
_RECORD_KEYS = 96
_FEW_WORDS = 8  # a record with no more than this can afford keys for word endings and initials too
_AFFIX = 4
_CODE_STEM = 6  # a model number without the letters that sellers add for its colour
_SUBSCRIBER_DIGITS = 8  # the end of a phone number, which stays the same whatever is dialled before it
_COMBINED_KEYS = 5
_PLACE_BITS = _RECORD_KEYS.bit_length()
_LAST_PLACE = (1 << _PLACE_BITS) - 1


class Keys(NamedTuple):
    """Record i has the keys at `starts[i]:starts[i + 1]`. Two keys of one group are never combined."""

    keys: Ints
    groups: Ints
    starts: Ints


class FirstKeys(NamedTuple):
    words: Keys
    wholes: Ints  # each record's key as a whole, or 0 if it has no words

    def between(self, first: int, end: int) -> "FirstKeys":
        keys, groups, starts = self.words
        span = slice(starts[first], starts[end])
        return FirstKeys(Keys(keys[span], groups[span], starts[first : end + 1] - span.start), self.wholes[first:end])


def first_keys(bodies: Ragged, rules: Rules) -> FirstKeys:
    def make(first: int, end: int) -> FirstKeys:
        some = bodies.between(first, end)
        return FirstKeys(*_word_level(tidy(normalise(some), rules.uncompared), rules.scopes(some)))

    made = in_parts(len(bodies.starts) - 1, make, _ROWS_AT_ONCE)
    if len(made) == 1:
        return made[0]
    parts, wholes = zip(*made, strict=True)
    keys, starts = Ragged.stacked([Ragged(part.keys, part.starts) for part in parts])
    return FirstKeys(Keys(keys, np.concatenate([part.groups for part in parts]), starts), np.concatenate(wholes))


@inner
def as_key(state: int, kind: int) -> int:
    return mix(state, kind) & ((1 << _HASH_BITS) - 1) | kind << _HASH_BITS


@inner
def _word_keys(tidy: Tidy, word: int, alone: bool, sparse: bool, keys: Ints, count: int) -> int:
    """Add keys for a word and for the parts of it that a slip of the hand may have left whole."""
    chars, start, stop = tidy.text.chars, tidy.text.word_starts[word], tidy.text.word_starts[word + 1]
    size, make = stop - start, tidy.makes[word]
    if alone or sparse or size > (2 if make == DIGITS else 1):
        keys[count] = tidy.hashes[word]
        count += 1
    if chars[start] >= DENSE_SCRIPTS:
        for at in range(start, stop - 1):
            keys[count] = hash_chars(chars, at, at + 2)
            count += 1
        return count
    if size > _AFFIX and (sparse or make != DIGITS):
        keys[count] = hash_chars(chars, start, start + _AFFIX)
        count += 1
    if size > _AFFIX and sparse:
        keys[count] = hash_chars(chars, stop - _AFFIX, stop)
        count += 1
    if size > _CODE_STEM and make == CODE:
        keys[count] = hash_chars(chars, start, start + _CODE_STEM)
        count += 1
    return count


@inner
def _value_keys(tidy: Tidy, value: int, sparse: bool, keys: Ints, count: int) -> int:
    """Add keys for the whole value without its spaces, and for its words.

    They leave out the field, so that a word is still found when it has moved to another.
    """
    text, shape = tidy.text, tidy.shapes[value]
    first, end = text.value_starts[value], text.value_starts[value + 1]
    if shape == TIMESTAMP:
        return count
    initials = integer(0)
    for word in range(first, end):
        start, stop = text.word_starts[word], text.word_starts[word + 1]
        initials = mix(initials, text.chars[start])
        if tidy.makes[word] == DIGITS and stop - start > _SUBSCRIBER_DIGITS:
            keys[count] = hash_chars(text.chars, stop - _SUBSCRIBER_DIGITS, stop)
            count += 1
        elif shape == OPAQUE:
            keys[count] = tidy.hashes[word]
            count += 1
        else:
            count = _word_keys(tidy, word, end - first == 1, sparse, keys, count)
    if end - first > 1:
        keys[count], keys[count + 1] = hash_chars(text.chars, text.word_starts[first], text.word_starts[end]), initials
        count += 1 + sparse
    return count


@inner
def _keep_smallest(keys: Ints, groups: Ints, start: int, end: int, most: int) -> int:
    """Keep the `most` smallest distinct keys: a sample on which similar records agree. Returns the new end."""
    if end - start <= most:
        return end
    kept = start
    for i in range(start, end):
        key, group = keys[i], groups[i]
        at = kept
        while at > start and keys[at - 1] > key:
            at -= 1
        if at - start < most and (at == start or keys[at - 1] != key):
            kept = min(kept + 1, start + most)
            for j in range(kept - 1, at, -1):
                keys[j], groups[j] = keys[j - 1], groups[j - 1]
            keys[at], groups[at] = key, group
    return kept


@inner
def _whole_record(tidy: Tidy, record: int) -> int:
    state = integer(0)
    for value in range(tidy.text.record_starts[record], tidy.text.record_starts[record + 1]):
        if tidy.shapes[value] not in (OPAQUE, TIMESTAMP):
            for word in range(tidy.text.value_starts[value], tidy.text.value_starts[value + 1]):
                state = mix(state, tidy.hashes[word])
    return state


@kernel
def _word_level(tidy: Tidy, scopes: Ints) -> tuple[Keys, Ints]:
    """The parts of `FirstKeys`. Words are grouped by field. Records with different `scopes` share no key."""
    text = tidy.text
    room = len(text.chars) + len(text.word_starts) + 2 * len(text.value_fields)
    keys, groups = np.empty(room, np.int64), np.empty(room, np.int64)
    starts, wholes = np.zeros(len(text.record_starts), np.int64), np.zeros(len(scopes), np.int64)
    for record in range(len(starts) - 1):
        first, end = text.record_starts[record], text.record_starts[record + 1]
        words = 0
        for value in range(first, end):
            if tidy.shapes[value] not in (OPAQUE, TIMESTAMP):
                words += text.value_starts[value + 1] - text.value_starts[value]
        count = starts[record]
        for value in range(first, end):
            value_start, count = count, _value_keys(tidy, value, words <= _FEW_WORDS, keys, count)
            for i in range(value_start, count):
                keys[i], groups[i] = as_key(keys[i] ^ scopes[record], WORDS), text.value_fields[value]
            count = _keep_smallest(keys, groups, value_start, count, integer(_FIELD_KEYS))
        starts[record + 1] = _keep_smallest(keys, groups, starts[record], count, integer(_RECORD_KEYS))
        whole = _whole_record(tidy, record)
        wholes[record] = as_key(whole ^ scopes[record], LAST_RESORT) if whole else 0
    return Keys(keys[: starts[-1]].copy(), groups[: starts[-1]].copy(), starts), wholes


@inner
def _choose_rarest(full: Keys, filled_at: Ints, record: int, ranks: Ints, chosen: Ints) -> int:
    """Choose the record's full keys that filled last, one from a group at most. Returns how many."""
    start, size = full.starts[record], full.starts[record + 1] - full.starts[record]
    for i in range(size):
        ranks[i] = filled_at[np.uint64(start + i)] << _PLACE_BITS | _LAST_PLACE - i
    for count in range(len(chosen)):  # no branch depends on a key, as it would be mispredicted
        best = 0
        for i in range(size):
            best = max(best, ranks[i])
        if best <= _LAST_PLACE:
            return count
        chosen[count] = start + _LAST_PLACE - (best & _LAST_PLACE)
        group = full.groups[chosen[count]]
        for i in range(size):
            ranks[i] *= full.groups[np.uint64(start + i)] != group
    return len(chosen)


@kernel
def combined_keys(full: Keys, filled_at: Ints, wholes: Ints, kind: int) -> Keys:
    """The next level of keys: pairs of the rarest keys that were full (`filled_at` is 0 for the others).

    The last level also has a key for the whole record, so that an exact copy is found however common its parts are.
    """
    records = len(full.starts) - 1
    keys = np.empty(records * (_COMBINED_KEYS * (_COMBINED_KEYS - 1) // 2 + 1), np.int64)
    starts = np.zeros(records + 1, np.int64)
    ranks, chosen = np.empty(_RECORD_KEYS, np.int64), np.empty(_COMBINED_KEYS, np.int64)
    for record in range(records):
        count = starts[record]
        for i in range(_choose_rarest(full, filled_at, record, ranks, chosen)):
            for j in range(i):
                a, b = full.keys[chosen[i]], full.keys[chosen[j]]
                keys[count] = as_key(mix(mix(kind, min(a, b)), max(a, b)), kind)
                count += 1
        if kind == LAST_RESORT and wholes[record]:
            keys[count] = wholes[record]
            count += 1
        starts[record + 1] = count
    return Keys(keys[: starts[-1]], keys[: starts[-1]], starts)
