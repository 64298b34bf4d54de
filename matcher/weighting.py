"""Field weights from the profile, by Table 1 and section 2.2 of the positional paper, and when they are renewed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from matcher.profile import FieldProfile

MAX_SAMPLE = 1_000
FIRST_MODEL_AT = 16
_PERFECT = 100
_FEWEST_FIELDS = 2
_MOST_FIELDS = 5


@dataclass(frozen=True)
class Model:
    """Numbered field weights. Model 0 comes before any profile and has none, so all fields count alike."""

    number: int = 0
    made_at: int = 0  # arrivals before it took force
    scores: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)

    def due_at(self, reweight_every: int) -> int:
        """The count of arrivals that ends this model: each multiple of N and, before the first, each doubling."""
        next_multiple = (self.made_at // reweight_every + 1) * reweight_every
        return min(next_multiple, max(FIRST_MODEL_AT, 2 * self.made_at))

    def next(self, profiles: Mapping[str, FieldProfile], arrivals: int) -> "Model":
        scores: dict[str, float] = {name: table_score(profile) for name, profile in profiles.items()}
        for name, old in self.scores.items():
            averaged = (old + scores.get(name, table_score(_ABSENT))) / 2
            if name in profiles or averaged > 0:
                scores[name] = averaged
        return Model(self.number + 1, arrivals, scores, select_weights(scores))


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
