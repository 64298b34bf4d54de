"""What a report needs of a run's steps."""

from typing import NamedTuple

import numpy as np

from matcher.bodies import identities
from matcher.compiled import Ints
from matcher.events import Outcome
from matcher.lookup import Identity
from matcher.step import Step

BINS = 20
_PAIRS_KEPT = 60  # more than are shown, as later models may settle some


class Notes(NamedTuple):
    histogram: Ints  # of best scores: a row for duplicates, and one for possible matches
    closest: list[tuple[float, Identity, Identity]]  # pairs, after their distance from the threshold

    @classmethod
    def none(cls) -> "Notes":
        return cls(np.zeros((2, BINS), np.int64), [])

    @classmethod
    def on(cls, step: Outcome) -> "Notes":
        if not isinstance(step, Step):
            return cls.none()
        rows = np.flatnonzero(step.best >= 0)
        scores, duplicate, names = step.scores[step.best[rows]], step.duplicate[rows], step.judge.names
        histogram = np.array([np.histogram(scores[some], BINS, (0, 1))[0] for some in (duplicate, ~duplicate)])
        distances = np.abs(scores - step.judge.weighting.arrival_threshold(step.state.model))
        chosen = distances.argsort(kind="stable")[:_PAIRS_KEPT]
        own = identities(step.arrivals.records.bodies.take(rows[chosen]), names)
        others = identities(step.compared.bodies.take(step.other[step.best[rows[chosen]]]), names)
        pairs = zip(distances[chosen].tolist(), zip(*own, strict=True), zip(*others, strict=True), strict=True)
        return cls(histogram, list(pairs))

    def merged(self, other: "Notes") -> "Notes":
        return Notes(self.histogram + other.histogram, sorted(self.closest + other.closest)[:_PAIRS_KEPT])
