"""Measures, ranked by how well they separate true pairs from near misses.

Mean similarity on true pairs is reported too, but a measure that always answered 1 would win by that.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matcher.compiled import Flags, Floats
from matcher.measures import MEASURES
from matcher.model import DECIMALS

CURRENT = "current"
_STANDARD_ERRORS = 3  # by which a measure must beat the current one: with so many tried, two would happen by chance


class Sample(NamedTuple):
    """Pairs of one field's values."""

    pairs: Sequence[tuple[str, str]]
    true: Flags  # the others are near misses
    current: Floats | None = None  # the similarities that the scorer gives them now


class Standing(NamedTuple):
    measure: str
    separation: float  # the chance that a true pair scores above a near miss, with ties counting half
    mean_similarity: float  # of the true pairs
    mean_near_miss: float
    microseconds: float | None  # for a pair of unequal values
    beats_current: bool


def rank(sample: Sample) -> list[Standing]:
    """Best first. Of those that separate equally well, the one with the widest gap between its means comes first."""
    standings = [_standing(sample, name, *_applied(name, sample.pairs)) for name in MEASURES]
    if sample.current is not None:
        standings.append(_standing(sample, CURRENT, sample.current, None))
    return sorted(standings, key=lambda each: (-each.separation, each.mean_near_miss - each.mean_similarity))


def _applied(name: str, pairs: Sequence[tuple[str, str]]) -> tuple[Floats, float | None]:
    measure, unequal = MEASURES[name], list({(a, b) for a, b in pairs if a != b})
    measure("loads its library", "before the clock starts")
    started = time.perf_counter()
    scores = {pair: measure(*pair) for pair in unequal}
    microseconds = round(1e6 * (time.perf_counter() - started) / len(unequal), 1) if unequal else None
    return np.array([scores.get(pair, 1.0) for pair in pairs]), microseconds


def _shares_beaten(scores: Floats, true: Flags) -> tuple[Floats, Floats]:
    """For each true pair, the share of near misses below it; for each near miss, the share of true pairs above it."""

    def below(these: Floats, others: Floats) -> Floats:
        ordered = np.sort(others)
        return np.asarray(ordered.searchsorted(these) + ordered.searchsorted(these, "right")) / (2 * len(others))

    return below(scores[true], scores[~true]), 1 - below(scores[~true], scores[true])


def _standing(sample: Sample, name: str, scores: Floats, microseconds: float | None) -> Standing:
    shares, beats_current = _shares_beaten(scores, sample.true), False
    if sample.current is not None:  # DeLong's test, for two measures on the same pairs
        gains = [own - other for own, other in zip(shares, _shares_beaten(sample.current, sample.true), strict=True)]
        beats_current = gains[0].mean() > _STANDARD_ERRORS * np.sqrt(sum(gain.var() / len(gain) for gain in gains))
    separation, true, missed = (
        round(float(x.mean()), DECIMALS) for x in (shares[0], scores[sample.true], scores[~sample.true])
    )
    return Standing(name, separation, true, missed, microseconds, bool(beats_current))
