"""Agreement that joins two records however much else has changed.

A stream in which few people move teaches that another address and phone mean another person. But a name and a birth
date can be too rare for two people of one store to share.
"""

import numpy as np

from matcher.adaptive.features import BITS, BITS_SCALE, EQUAL, ONE_EDIT, ONE_SIDED, TWO_EDITS, Features
from matcher.compiled import Floats, Ints, filling_kernel
from matcher.kinds import KINDS

_GIVEN, _FAMILY, _PERSON, _BIRTH, _IDENTIFIER = map(
    KINDS.index, ("given_name", "family_name", "person_name", "birth_date", "identifier")
)
_CHANGE_BITS = 8  # one record in 2 to this power is taken to be of someone whose other details are all new


def least_log_odds(features: Features, kinds: Ints, stored: float) -> Floats:
    """`kinds` is indexed by field number, and the store holds about `stored` records."""
    least = np.full(len(features.pairs), -np.inf)
    _raise(features, kinds, stored, least)
    return least


@filling_kernel
def _raise(features: Features, kinds: Ints, stored: float, least: Floats) -> None:
    for pair in range(len(least)):
        given = family = whole = birth = 0.0
        other_identifier = False
        for at in range(features.starts[pair], features.starts[pair + 1]):
            row, kind = features.rows[at], kinds[features.fields[at]]
            bits = row[EQUAL] * row[BITS] * BITS_SCALE
            given, family = max(given, bits * (kind == _GIVEN)), max(family, bits * (kind == _FAMILY))
            whole, birth = max(whole, bits * (kind == _PERSON)), max(birth, bits * (kind == _BIRTH))
            other_identifier |= kind == _IDENTIFIER and not row[ONE_SIDED] + row[EQUAL] + row[ONE_EDIT] + row[TWO_EDITS]
        name = max(whole, given + family if given and family else 0.0)
        if name and birth and not other_identifier:
            least[pair] = (name + birth - _CHANGE_BITS - np.log2(stored)) * np.log(2)
