"""Differences that part two records however much else they share.

A stream with few households or product variants teaches that such records are duplicates, and the first twins to
arrive would be merged. So these cases are not left to what the stream has taught.
"""

import numpy as np

from matcher.adaptive.features import (
    EQUAL,
    FAR_HIGH,
    FIRST_WORDS_CONFLICT,
    GENERATIONS_CONFLICT,
    NAMES_CONFLICT,
    ONE_EDIT,
    ONE_SIDED,
    SHARED_CODE,
    SIBLING_CODES,
    SIMILARITY,
    TWO_EDITS,
    YEARS_APART,
    Features,
)
from matcher.compiled import Ints, filling_kernel
from matcher.kinds import KINDS

_GIVEN, _FAMILY, _PERSON, _NAME, _BIRTH, _IDENTIFIER, _EMAIL = map(
    KINDS.index, ("given_name", "family_name", "person_name", "name", "birth_date", "identifier", "email")
)
VETOES = None, "given_names_differ", "born_far_apart", "generations_differ", "model_numbers_differ", "only_a_date"
_OTHER_NAME, _OTHER_BIRTH, _OTHER_GENERATION, _OTHER_MODEL, _ONLY_A_DATE = range(1, len(VETOES))
_DATE = KINDS.index("date")
_AGREEING = 0.5
_GENERATION = 0.7  # 14 years, as YEARS_APART counts them


def vetoes(features: Features, kinds: Ints) -> Ints:
    """For each pair, the place of its veto in VETOES. `kinds` is indexed by field number."""
    found = np.zeros(len(features.pairs), np.int64)
    _find_vetoes(features, kinds, found)
    return found


@filling_kernel
def _find_vetoes(features: Features, kinds: Ints, found: Ints) -> None:
    for pair in range(len(found)):
        other_name = other_birth = other_generation = marked = other_model = False
        same_identifier = same_email = same_code = False
        agreeing = agreeing_dates = 0
        for at in range(features.starts[pair], features.starts[pair + 1]):
            row, kind = features.rows[at], kinds[features.fields[at]]
            if max(row[SIMILARITY], row[FAR_HIGH]) >= _AGREEING:
                agreeing += 1
                agreeing_dates += kind in (_BIRTH, _DATE)
            if row[ONE_SIDED]:
                continue
            slip = row[ONE_EDIT] > 0 or row[TWO_EDITS] > 0
            if kind == _GIVEN:
                other_name |= row[FIRST_WORDS_CONFLICT] > 0 and not (row[FAR_HIGH] or row[ONE_EDIT] or row[SIMILARITY])
            elif kind in (_PERSON, _NAME):
                other_name |= kind == _PERSON and (row[NAMES_CONFLICT] > 0 or row[FIRST_WORDS_CONFLICT] > 0)
                other_model |= kind == _NAME and row[SIBLING_CODES] > 0
                same_code |= row[SHARED_CODE] > 0.9
            elif kind == _BIRTH:
                other_birth |= not row[EQUAL] and not slip
                other_generation |= row[YEARS_APART] >= _GENERATION and not slip
            elif kind == _IDENTIFIER:
                same_identifier |= row[EQUAL] > 0 or row[ONE_EDIT] > 0
                same_code |= row[EQUAL] > 0
            elif kind == _EMAIL:
                same_email |= row[EQUAL] > 0
            marked |= kind in (_GIVEN, _FAMILY, _PERSON, _NAME) and row[GENERATIONS_CONFLICT] == 1
        # Relatives may share an email address, but then they differ in both name and birth.
        relatives = (other_name and other_birth) if same_email else (other_name or other_generation)
        if relatives and not same_identifier:
            found[pair] = _OTHER_NAME if other_name else _OTHER_BIRTH
        elif marked:
            found[pair] = _OTHER_GENERATION
        elif other_model and not same_code:
            found[pair] = _OTHER_MODEL
        elif agreeing == agreeing_dates == 1 < features.starts[pair + 1] - features.starts[pair]:
            found[pair] = _ONLY_A_DATE  # it looks rare in the profile's sample, but a large store has each date often
