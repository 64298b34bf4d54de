"""A quick test that spares the networks most hopeless pairs.

Each field that both records have adds a weight for how alike its character pairs are. The weights are fitted to the
expert network's own scores in the model's trial. It reads the bodies as they are stored, in one pass.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from matcher.bodies import lone_values, read_cell
from matcher.compiled import Bytes, Flags, Floats, Ints, count_bits, inner, integer, kernel, mix
from matcher.kinds import KINDS
from matcher.lexicon import word_lists
from matcher.ragged import Ragged
from matcher.table import look_up, new_table
from matcher.text import ASCII, BREAK, Folds, folds_for, read_folded

UNSEEN = -1  # the slot of a field that is not compared
_LEVELS = 8
# By the bits that two signatures share, and the bits that either has.
_LEVEL_OF = np.floor_divide.outer((_LEVELS - 1) * np.arange(65), np.arange(65).clip(1)).astype(np.int8)
_HOPELESS = -5.0  # log-odds
_LEAST_PAIRS = 2_000  # in a trial, to fit from
_PASSES = 4
# Agreeing is worth at least this much of a field's bits, so a trial without duplicates cannot shut out the first one.
_LEAST_WORTH = np.array([0, 0, 0, 0, 0, 0.1, 0.15, 0.2])
# Nor can it shut out a new sort of duplicate: it takes two fields that clearly differ to make a pair hopeless.
_MOST_HARM = np.array([4.5, 4.5, 3, 1.5, 0, 0, 0, 0])
_CLEARLY_DIFFERENT = 2  # and lower levels
# Relatives agree in so much that the fit would leave them short of hopeless. Only matches raise this weight.
_RELATIVES = -8.0


class Mesh(NamedTuple):
    """How the sieve sees a stream's fields. The first two are indexed by field number."""

    slots: Ints
    personal: Ints  # a bit for given names and one for birth dates
    placeholders: Ints  # a table
    relatives: int  # the place of the weight for differing in both


def new_mesh(slots: Ints, slot_kinds: Ints, placeholders: Ints) -> Mesh:
    """`placeholders` are the `signature_keys` of the stream's own."""
    kinds, keys = slot_kinds[slots], np.concatenate([_usual_placeholders(), placeholders])
    personal = (kinds == KINDS.index("given_name")) + 2 * (kinds == KINDS.index("birth_date"))
    return Mesh(slots, personal, new_table(keys, np.ones_like(keys)), len(slot_kinds) * _LEVELS)


def signature_keys(values: Sequence[str]) -> Ints:
    bodies = lone_values(values)
    return _lone_keys(bodies, folds_for(bodies)[0])


@cache
def _usual_placeholders() -> Ints:
    return signature_keys([*word_lists()["placeholders"].split(","), *(digit * 7 for digit in "0123456789")])


@inner
def _with_char(signature: int, previous: int, char: int) -> tuple[int, int]:
    counts = integer(char > BREAK)
    bit = np.uint64(previous * 131 + char) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58)
    return signature | counts << integer(int(bit)), integer(char) if counts else previous


@inner
def _signature(data: Bytes, at: int, end: int, folds: Folds) -> int:
    """A bit for each pair of neighbouring characters, whatever spaces or marks lie between them."""
    signature = previous = integer(0)
    while at < end:
        byte = data[np.uint64(at)]
        if byte < ASCII:
            signature, previous = _with_char(signature, previous, folds.chars[byte])
            at += 1
        else:
            start, stop, at = read_folded(data, at, folds)
            for i in range(start, stop):
                signature, previous = _with_char(signature, previous, folds.chars[i])
    return signature


@inner
def _key(signature: int) -> int:
    return mix(signature >> 32, signature)


@kernel
def _lone_keys(bodies: Ragged, folds: Folds) -> Ints:
    keys = np.empty(len(bodies.starts) - 1, np.int64)
    for row in range(len(keys)):
        _, start, end = read_cell(bodies.values, read_cell(bodies.values, bodies.starts[row])[2])
        keys[row] = _key(_signature(bodies.values, start, end, folds))
    return keys


@inner
def _sign(bodies: Ragged, record: int, folds: Folds, placeholders: Ints, wanted: Ints, signed: Ints) -> int:
    """Fill in the record's `wanted` fields, each followed by its signature. Returns how many it has."""
    end, stop, count = bodies.starts[record], bodies.starts[record + 1], integer(0)
    if end < stop:
        end = read_cell(bodies.values, end)[2]
    latest = integer(-1)
    while end < stop:
        field, start, end = read_cell(bodies.values, end)
        signature = _signature(bodies.values, start, end, folds) if wanted[np.uint64(field)] else 0
        if signature and not look_up(placeholders, _key(signature)):
            if field == latest:
                count -= 1
                signature |= signed[2 * count + 1]
            signed[np.uint64(2 * count)], signed[np.uint64(2 * count + 1)] = field, signature
            count, latest = count + 1, field
    return count


@kernel
def levels_of(bodies: Ragged, folds: Folds, mesh: Mesh, left: Ints, right: Ints) -> Ragged:
    """For each pair, the places of its weights."""
    slots, personal, placeholders, room = mesh.slots, mesh.personal, mesh.placeholders, len(left)
    for record in left:
        room += min((bodies.starts[record + 1] - bodies.starts[record]) // 3, len(slots))
    places, starts = np.empty(room, np.int64), np.zeros(len(left) + 1, np.int64)
    a_signed, b_signed = np.empty(2 * len(slots), np.int64), np.empty(2 * len(slots), np.int64)
    seen, a_signatures = slots - UNSEEN, np.zeros(len(slots), np.int64)  # by field
    a_count = 0
    for pair in range(len(left)):
        if not pair or left[pair] != left[pair - 1]:
            for i in range(a_count):
                a_signatures[a_signed[2 * i]] = 0
            a_count = _sign(bodies, left[pair], folds, placeholders, seen, a_signed)
            for i in range(a_count):
                a_signatures[a_signed[2 * i]] = a_signed[2 * i + 1]
        count, differing = starts[pair], 0
        for i in range(_sign(bodies, right[pair], folds, placeholders, a_signatures, b_signed)):
            field, b = np.uint64(b_signed[np.uint64(2 * i)]), b_signed[np.uint64(2 * i + 1)]
            level = _LEVEL_OF[count_bits(a_signatures[field] & b), count_bits(a_signatures[field] | b)]
            differing |= personal[field] & (level - _CLEARLY_DIFFERENT - 1) >> 63  # a branch would be mispredicted
            places[np.uint64(count)] = slots[field] * _LEVELS + level
            count += 1
        places[count] = mesh.relatives
        starts[pair + 1] = count + (differing == 3)
    return Ragged(places[: starts[-1]], starts)


@kernel
def passes(weights: Floats, levels: Ragged) -> Flags:
    passed = np.empty(len(levels.starts) - 1, np.bool_)
    for pair in range(len(passed)):
        passed[pair] = _log_odds(weights, levels, pair) > _HOPELESS
    return passed


@inner
def _log_odds(weights: Floats, levels: Ragged, pair: int) -> float:
    total = 0.0
    for i in range(levels.starts[pair], levels.starts[pair + 1]):
        total += weights[levels.values[i]]
    return total


def fit_sieve(levels: Ragged, chances: Floats, bits: Floats) -> Floats:
    """`bits` says, by slot, how unlikely it is that two entities agree in the field."""
    if len(chances) < _LEAST_PAIRS:
        return np.zeros(len(bits) * _LEVELS + 1)
    floors = (np.outer(bits + 1, _LEAST_WORTH) - _MOST_HARM).ravel()
    return _descend(levels, chances, np.append(floors.clip(0), _RELATIVES), np.append(floors, _RELATIVES))


@kernel
def _descend(levels: Ragged, chances: Floats, weights: Floats, floors: Floats) -> Floats:
    """Logistic regression by AdaGrad."""
    squares = np.ones(len(floors), np.float64)
    for step in range(_PASSES * len(chances)):
        pair = step % len(chances)
        error = 1 / (1 + np.exp(-_log_odds(weights, levels, pair))) - chances[pair]
        for i in range(levels.starts[pair], levels.starts[pair + 1]):
            place = levels.values[i]
            squares[place] += error * error
            weights[place] = max(weights[place] - 0.5 * error / np.sqrt(squares[place]), floors[place])
    return weights
