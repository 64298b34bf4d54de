"""A stream's own stand-ins for "unknown", such as the birth date that its form fills in by default."""

from typing import NamedTuple

import numpy as np

from matcher.adaptive.sieve import signature_keys
from matcher.compiled import Ints, kernel
from matcher.ragged import Ragged, distinct
from matcher.table import new_table
from matcher.tidy import DATE, EMAIL, INTEGER, LONG_NUMBER, SPACED_DIGITS, Tidy, placeholder_key

_LEAST_ENTITIES = 8
_LEAST_EXCESS = 8  # over the entities that have the field's median value


class Placeholders(NamedTuple):
    """Dates, email addresses and long numbers that far too many entities have. They are kept as hashes only."""

    keys: Ints  # as `tidy` knows them
    signatures: Ints  # as the sieve does

    @classmethod
    def none(cls) -> "Placeholders":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64))

    @property
    def table(self) -> Ints:
        return new_table(self.keys, np.ones(len(self.keys), np.int64))


@kernel
def _keys(sample: Tidy, values: Ints) -> Ints:
    keys, starts = np.empty(len(values), np.int64), sample.text.value_starts
    for i in range(len(values)):
        keys[i] = placeholder_key(sample.hashes, starts[values[i]], starts[values[i] + 1])
    return keys


def find_placeholders(sample: Tidy, entities: Ints) -> Placeholders:
    text = sample.text
    bounds = text.word_starts[text.value_starts]
    long_number = ((sample.shapes == INTEGER) | (sample.shapes == SPACED_DIGITS)) & (np.diff(bounds) >= LONG_NUMBER)
    values = np.flatnonzero(long_number | (sample.shapes == DATE) | (sample.shapes == EMAIL))
    if len(values) < _LEAST_ENTITIES:
        return Placeholders.none()
    keys, fields = _keys(sample, values), text.value_fields[values]
    terms = distinct(keys ^ fields)[1]
    owners = entities[Ragged(sample.shapes, text.record_starts).owners[values]]
    holders = np.bincount(distinct(owners * len(values) + terms)[0] % len(values))[terms]
    common = holders >= _LEAST_ENTITIES
    for field in set(fields[common].tolist()):
        common &= (fields != field) | (holders >= _LEAST_EXCESS * np.median(holders[fields == field]))
    keys, firsts = np.unique(keys[common], return_index=True)
    spellings = ["".join(map(chr, text.chars[bounds[at] : bounds[at + 1]])) for at in values[common][firsts]]
    return Placeholders(keys, signature_keys(spellings))
