"""One model's scores under the user's rules."""

from collections.abc import Sequence

from matcher.compiled import Floats, Ints
from matcher.model import DECIMALS, Model, Scored, Weighting
from matcher.ragged import Ragged
from matcher.rules import Rules
from matcher.settings import Settings


class Judge:
    def __init__(
        self, settings: Settings, weighting: Weighting, model: Model, profile: bytes, names: Sequence[str]
    ) -> None:
        self.settings, self.weighting, self.model, self.names = settings, weighting, model, names
        self.rules = Rules(settings, names)
        self.scorer = weighting.scorer(model, profile, names)

    def compare(self, bodies: Ragged, left: Ints, right: Ints) -> Scored:
        scored = self.scorer.compare(bodies, left, right)
        if not self.rules.any_rule:
            return scored
        return scored._replace(scores=scored.scores * self.rules.allow(bodies, left, right))

    def among_rivals(self, scores: Floats, left: Ints, right: Ints, both_sides: bool) -> Floats:
        return self.scorer.among_rivals(scores, left, right, both_sides).round(DECIMALS)
