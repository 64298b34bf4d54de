"""How a pair stands among the other candidates of its records, as figures for the referee network."""

import numpy as np

from matcher.compiled import Floats, Ints, Singles, inner, kernel

RIVAL_FIGURES = 14
_KEPT = 3  # the best scores of each record
_NONE = -8.0  # the log-odds of a rival that is not there


@inner
def _standing(best: Floats, matches: float, own: float, chance: float, figures: Floats) -> None:
    first = best[1] if own >= best[0] else best[0]
    second = best[2] if own >= best[1] else best[1]
    figures[0], figures[1], figures[2] = first / 8, second / 8, min(max(own - first, -4), 4) / 4
    figures[3], figures[4] = min(max(own - first, -0.5), 0.5), min(matches - chance, 8) / 4
    figures[5] = min(max(own - second, -4), 4) / 4


@kernel
def rival_figures(left: Ints, right: Ints, log_odds: Floats, both_sides: bool) -> Singles:
    """Records are numbered densely. When a record arrives, only its own rivals are known: those of the `left`."""
    records = 0
    for pair in range(len(left)):
        records = max(records, left[pair] + 1, right[pair] + 1 if both_sides else 0)
    best, matches = np.full((records, _KEPT), _NONE), np.zeros(records, np.float64)
    scores, chances = np.empty(len(left), np.float64), np.empty(len(left), np.float64)
    for pair in range(len(left)):
        scores[pair] = min(max(log_odds[pair], _NONE), -2 * _NONE)
        chances[pair] = 1 / (1 + np.exp(-scores[pair]))
        for side in range(1 + both_sides):
            record, score = right[pair] if side else left[pair], scores[pair]
            matches[record] += chances[pair]
            for place in range(_KEPT):
                best[record, place], score = max(best[record, place], score), min(best[record, place], score)
    figures, sides = np.empty((len(left), RIVAL_FIGURES), np.float32), np.empty((2, 6), np.float64)
    for pair in range(len(left)):
        for side in range(2):
            record = right[pair] if side and both_sides else left[pair]
            _standing(best[record], matches[record], scores[pair], chances[pair], sides[side])
        figures[pair, 0], figures[pair, 1] = scores[pair] / 8, both_sides
        for i in range(6):
            figures[pair, 2 + i], figures[pair, 8 + i] = min(sides[0, i], sides[1, i]), max(sides[0, i], sides[1, i])
    return figures
