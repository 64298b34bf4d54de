"""Fields that are one field under several names, as when two sources have different headers.

No record has two of them, their values are spelled alike, and their names do not suggest different kinds.
"""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from matcher.adaptive.census import MOST_FIELDS
from matcher.adaptive.terms import bigram_hash
from matcher.compiled import Flags, Floats, Ints
from matcher.kinds import NAME_KINDS, hinted_kind
from matcher.ragged import Ragged
from matcher.tidy import SHAPES, Tidy

_LEAST_VALUES = 20  # of a field in the sample
_LEAST_EXPECTED = 5  # records with both fields, if they were filled at random
_LEAST_LIKENESS = 0.8
_BIGRAM_BINS, _SIZE_BINS = 256, 12


def find_synonyms(sample: Tidy, names: Sequence[str], pinned: Collection[str]) -> Ints:
    """By field number, the field that each is compared as. `pinned` fields stay as they are."""
    text, synonyms = sample.text, np.arange(len(names))
    filled = np.bincount(text.value_fields, minlength=len(names)) * [name not in pinned for name in names]
    fields = np.argsort(-filled, kind="stable")[: min(np.count_nonzero(filled >= _LEAST_VALUES), MOST_FIELDS)]
    slots = np.full(len(names), len(fields))  # the last is for all other fields
    slots[fields] = range(len(fields))
    slots = slots[text.value_fields]
    holds = np.zeros((len(text.record_starts) - 1, len(fields) + 1), np.float32)
    holds[Ragged(slots, text.record_starts).owners, slots] = 1
    expected = np.outer(filled[fields], filled[fields]) / max(len(holds), 1)
    allowed = ((holds.T @ holds)[:-1, :-1] == 0) & (expected >= _LEAST_EXPECTED)
    if not allowed.any():
        return synonyms

    hints = [hinted_kind(names[field]) for field in fields.tolist()]
    likeness = _likeness(sample, slots, len(fields))
    allowed &= (likeness >= _LEAST_LIKENESS) & [[_may_be_one(a, b) for b in hints] for a in hints]
    for group in _groups(likeness, allowed):
        best_named = min(group, key=lambda slot: (hints[slot] is None, hints[slot] == "name", fields[slot]))
        synonyms[fields[group]] = fields[best_named]
    return synonyms


def _may_be_one(a: str | None, b: str | None) -> bool:
    return a == b or None in (a, b) or ("name" in (a, b) and a in NAME_KINDS and b in NAME_KINDS)


def _likeness(sample: Tidy, slots: Ints, count: int) -> Floats:
    """For each two fields, the lesser of how alike their character pairs are, and their values' shapes and sizes."""

    def overlap(owners: Ints, bins: NDArray[np.integer], width: int) -> Floats:
        counts = np.bincount(owners * width + bins, minlength=(count + 1) * width).reshape(-1, width)[:count]
        roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
        return np.asarray(roots @ roots.T)

    text = sample.text
    bounds, chars = text.word_starts[text.value_starts], text.chars.astype(np.int64)
    sizes, before = np.diff(bounds), np.roll(chars, 1)
    before[bounds[:-1]] = 0
    bigrams = bigram_hash.py_func(before, chars) % _BIGRAM_BINS  # type: ignore[attr-defined]
    forms = sample.shapes * _SIZE_BINS + np.minimum(2 * np.log2(sizes), _SIZE_BINS - 1).astype(np.int64)
    both = overlap(slots.repeat(sizes), bigrams, _BIGRAM_BINS), overlap(slots, forms, SHAPES * _SIZE_BINS)
    return np.minimum(*both).round(6)


def _groups(likeness: Floats, allowed: Flags) -> list[list[int]]:
    """Join the most alike first, where every field of one group is `allowed` with every field of the other."""
    groups = [[slot] for slot in range(len(allowed))]
    pairs = np.argwhere(np.triu(allowed))
    for a, b in pairs[np.argsort(-likeness[*pairs.T], kind="stable")].tolist():
        if groups[a] is not groups[b] and allowed[np.ix_(groups[a], groups[b])].all():
            joined = groups[a] + groups[b]
            for slot in joined:
                groups[slot] = joined
    return [group for slot, group in enumerate(groups) if group[0] == slot]
