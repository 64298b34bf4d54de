"""Field weights from the profile, by Table 1 and section 2.2 of the positional paper, and when they are renewed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from matcher.model import Model
from matcher.paper.profile import FieldProfile, profile
from matcher.paper.scoring import PaperScorer
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.stock import Stock
from matcher.text import normalise

MAX_SAMPLE = 1_000
FIRST_MODEL_AT = 16
_THRESHOLD = 0.7
_POSSIBLE_SHARE = 0.85  # of the threshold
_PERFECT = 100
_FEWEST_FIELDS = 2
_MOST_FIELDS = 5


class PaperWeighting:
    whole_entities = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.threshold = settings.threshold or _THRESHOLD
        self.possible_from = _POSSIBLE_SHARE * self.threshold

    def arrival_threshold(self, model: Model) -> float:
        return self.threshold

    def early_model_after(self, arrivals: int, widened_at: int) -> int:
        return max(FIRST_MODEL_AT, 2 * arrivals)

    def lead(self, arrivals: int, widened_at: int) -> int:
        return 0

    def revisits_at(self, arrivals: int) -> bool:
        return False

    def next_model(self, stock: Stock) -> tuple[Model, bytes]:
        sample = stock.read(stock.latest(min(self._settings.reweight_every, MAX_SAMPLE)))
        profiles = profile(normalise(sample.bodies).without(stock.rules.uncompared), stock.names)
        return averaged_in(stock.state.model, profiles, stock.state.arrivals), b""

    def scorer(self, model: Model, profile: bytes, names: Sequence[str]) -> PaperScorer:
        weights = np.array([model.weights.get(name, 0.0) for name in names])
        skipped = Rules(self._settings, names).uncompared
        return PaperScorer(weights, skipped, self._settings.word_threshold, self.possible_from)


def averaged_in(model: Model, profiles: Mapping[str, FieldProfile], arrivals: int) -> Model:
    """The next model, whose scores are the mean of this one's and the profiles'."""
    scores: dict[str, float] = {name: table_score(profile) for name, profile in profiles.items()}
    for name, old in model.scores.items():
        averaged = (old + scores.get(name, table_score(_ABSENT))) / 2
        if name in profiles or averaged > 0:
            scores[name] = averaged
    return Model(model.number + 1, arrivals, select_weights(scores), scores=scores)


_ABSENT = FieldProfile(uniqueness=0, nulls=100, long_values=0)


def _penalty(percent: float) -> int:
    return 0 if percent < 5 else min(30, 5 * math.ceil(percent / 10))


def table_score(profile: FieldProfile) -> int:
    """A field's points by the paper's Table 1."""
    uniqueness = _PERFECT if profile.uniqueness >= 95 else int(profile.uniqueness // 10) * 10
    return uniqueness - _penalty(profile.nulls) - _penalty(profile.long_values)


def select_weights(scores: Mapping[str, float]) -> dict[str, float]:
    """Weights for the best fields, in proportion to their scores.

    >>> select_weights({"name": 90, "phone": 60, "sex": 0})
    {'name': 0.6, 'phone': 0.4}
    """
    ranked = sorted((name for name in scores if scores[name] > 0), key=lambda name: (-scores[name], name))
    needed = _PERFECT * len(scores) / 2
    count = len(scores) // 2 + 1
    reached = 0.0
    for rank, name in enumerate(ranked, 1):
        reached += scores[name]
        if reached >= needed:
            count = min(max(rank, _FEWEST_FIELDS), _MOST_FIELDS)
            break
    total = sum(scores[name] for name in ranked[:count])
    return {name: scores[name] / total for name in ranked[:count]}
