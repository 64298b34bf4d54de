"""Blocking keys. They come from a record's text alone, never from the model, so re-weighting cannot hide a record."""

from typing import NamedTuple

import numpy as np

from matcher.compiled import Ints, inner, integer, kernel, mix
from matcher.store import KEY_BITS
from matcher.text import Text

# Keys of each kind have their own range, so that two kinds never share a block.
IDENTITY, WORDS, PAIRS, LAST_RESORT = range(4)
_HASH_BITS = KEY_BITS - 2

_FIELD_KEYS = 32  # at most, so that a long text cannot crowd out the other fields
_RECORD_KEYS = 96
_FEW_WORDS = 8  # a record with no more than this can afford keys for word endings and initials too
_AFFIX = 4
_DENSE_AFFIX = 2  # in scripts where a character is a syllable
_DENSE_SCRIPTS = 0x2E80
_COMBINED_KEYS = 5


class Keys(NamedTuple):
    """Record i has the keys at `starts[i]:starts[i + 1]`. Two keys of one group are never combined."""

    keys: Ints
    groups: Ints
    starts: Ints


@inner
def as_key(state: int, kind: int) -> int:
    return mix(state, kind) & ((1 << _HASH_BITS) - 1) | kind << _HASH_BITS


@inner
def _hash_chars(text: Text, start: int, end: int) -> int:
    state = integer(0)
    for at in range(start, end):
        state = mix(state, text.chars[np.uint64(at)])
    return state


@inner
def _value_keys(text: Text, value: int, sparse: bool, keys: Ints, count: int) -> int:
    """Add keys for the whole value without its spaces, for its words and for their beginnings.

    They leave out the field, so that a word is still found when it has moved to another.
    """
    first, end = text.value_starts[value], text.value_starts[value + 1]
    keys[count] = _hash_chars(text, text.word_starts[first], text.word_starts[end])
    count += 1
    initials = integer(0)
    for word in range(first, end):
        start, stop = text.word_starts[word], text.word_starts[word + 1]
        initials = mix(initials, text.chars[start])
        is_number = text.chars[start] <= ord("9")
        affix = _DENSE_AFFIX if text.chars[start] >= _DENSE_SCRIPTS else _AFFIX
        if end - first > 1 and (sparse or stop - start > (2 if is_number else 1)):
            keys[count] = _hash_chars(text, start, stop)
            count += 1
        if stop - start > affix and (sparse or not is_number):
            keys[count] = _hash_chars(text, start, start + affix)
            count += 1
        if stop - start > affix and (sparse or affix == _DENSE_AFFIX):
            keys[count] = _hash_chars(text, stop - affix, stop)
            count += 1
    if sparse and end - first > 1:
        keys[count] = initials
        count += 1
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


@kernel
def word_keys(text: Text) -> Keys:
    """The first level of keys, grouped by field."""
    room = 3 * len(text.word_starts) + 2 * len(text.value_fields)
    keys, groups = np.empty(room, np.int64), np.empty(room, np.int64)
    starts = np.zeros(len(text.record_starts), np.int64)
    for record in range(len(starts) - 1):
        first, end = text.record_starts[record], text.record_starts[record + 1]
        sparse = text.value_starts[end] - text.value_starts[first] <= _FEW_WORDS
        count = field_start = starts[record]
        for value in range(first, end):
            value_start, count = count, _value_keys(text, value, sparse, keys, count)
            for i in range(value_start, count):
                keys[i], groups[i] = as_key(keys[i], WORDS), text.value_fields[value]
            if value + 1 == end or text.value_fields[value + 1] != text.value_fields[value]:
                count = field_start = _keep_smallest(keys, groups, field_start, count, integer(_FIELD_KEYS))
        starts[record + 1] = _keep_smallest(keys, groups, starts[record], count, integer(_RECORD_KEYS))
    return Keys(keys[: starts[-1]], groups[: starts[-1]], starts)


@inner
def _choose_rarest(full: Keys, filled_at: Ints, record: int, chosen: Ints) -> int:
    """Choose the record's full keys that filled last, one from a group at most. Returns how many."""
    count = 0
    while count < len(chosen):
        best = -1
        for i in range(full.starts[record], full.starts[record + 1]):
            if filled_at[i] and (best < 0 or filled_at[i] > filled_at[best]):
                taken = False
                for j in range(count):
                    taken |= full.groups[chosen[j]] == full.groups[i]
                if not taken:
                    best = i
        if best < 0:
            break
        chosen[count] = best
        count += 1
    return count


@kernel
def combined_keys(text: Text, full: Keys, filled_at: Ints, kind: int) -> Keys:
    """The next level of keys: pairs of the rarest keys that were full (`filled_at` is 0 for the others).

    The last level also has a key for the whole record, so that an exact copy is found however common its parts are.
    """
    records = len(full.starts) - 1
    keys = np.empty(records * (_COMBINED_KEYS * (_COMBINED_KEYS - 1) // 2 + 1), np.int64)
    starts = np.zeros(records + 1, np.int64)
    chosen = np.empty(_COMBINED_KEYS, np.int64)
    for record in range(records):
        count = starts[record]
        for i in range(_choose_rarest(full, filled_at, record, chosen)):
            for j in range(i):
                a, b = full.keys[chosen[i]], full.keys[chosen[j]]
                keys[count] = as_key(mix(mix(kind, min(a, b)), max(a, b)), kind)
                count += 1
        start = text.word_starts[text.value_starts[text.record_starts[record]]]
        end = text.word_starts[text.value_starts[text.record_starts[record + 1]]]
        if kind == LAST_RESORT and start < end:
            keys[count] = as_key(_hash_chars(text, start, end), kind)
            count += 1
        starts[record + 1] = count
    return Keys(keys[: starts[-1]], keys[: starts[-1]], starts)
