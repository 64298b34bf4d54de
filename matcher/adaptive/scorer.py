"""The chance that two records are of one entity."""

import numpy as np

from matcher.adaptive.experience import Experience, with_lessons
from matcher.adaptive.features import ONE_SIDED, SIMILARITY, Features
from matcher.adaptive.lens import Lens, View
from matcher.adaptive.network import Fitted, Prior, pool, probability
from matcher.adaptive.rivals import rival_figures
from matcher.adaptive.sieve import passes
from matcher.adaptive.vetoes import vetoed
from matcher.adaptive.warrants import least_log_odds
from matcher.compiled import Flags, Floats, Ints, Singles
from matcher.cores import in_parts
from matcher.model import DECIMALS, Evidence, Scored
from matcher.ragged import Ragged

_SUREST = 1 - 10.0**-DECIMALS  # 1 is for exact copies


def facts(lens: Lens, experience: Experience) -> tuple[Singles, Singles]:
    """All that is known of the stream, and of each field slot."""
    return np.concatenate([lens.stream_facts, experience.stream]), np.hstack([lens.field_facts, experience.fields])


class AdaptiveScorer:
    def __init__(self, prior: Prior, lens: Lens, experience: Experience, sieve: Floats | None = None) -> None:
        self._lens, self._experience, self._sieve = lens, experience, sieve
        stream, fields = facts(lens, experience)
        self._expert, self._referee = Fitted(prior.expert, stream, fields), Fitted(prior.referee, stream)

    def compare(self, bodies: Ragged, left: Ints, right: Ints) -> Scored:
        stored, bodies = bodies, self._lens.aligned(bodies)

        def score(first: int, end: int) -> Floats:
            pairs = np.arange(first, end)
            scores, kept = np.zeros(len(pairs)), np.ones(len(pairs), np.bool_)
            if self._sieve is not None and self._sieve.any():
                kept = passes(self._sieve, self._lens.levels(bodies, left[pairs], right[pairs]))
            if kept.any():
                scores[kept] = self._score(View(self._lens, bodies, left[pairs[kept]], right[pairs[kept]]))
            return scores

        def explain(pairs: Ints) -> Evidence:
            why = self._explain(View(self._lens, bodies, left[pairs], right[pairs]).features())
            records = left[pairs][Ragged(why.fields, why.starts).owners]
            return why._replace(fields=self._lens.own_fields(stored, records, why.fields))

        return Scored(np.concatenate(in_parts(len(left), score)), explain)

    def _score(self, view: View) -> Floats:
        scores = np.empty(len(view.left))
        for page in view.pages():
            scores[page] = self.chances(view.features(page))
        a, b = view.fingerprints
        scores[a == b] = 1
        scores[(a == 0) | (b == 0)] = 0
        return scores

    def chances(self, features: Features) -> Floats:
        chances, allowed = np.zeros(len(features.pairs)), (~vetoed(features, self._lens.kinds)).nonzero()[0]
        if len(allowed):
            chances[allowed] = probability(self._log_odds(features.take(allowed)))
        return chances

    def among_rivals(self, scores: Floats, left: Ints, right: Ints, both_sides: bool) -> Floats:
        final, doubtful = scores.copy(), (scores > 0) & (scores < 1)
        if not doubtful.any():
            return final
        figures = rival_figures(left, right, as_log_odds(scores), both_sides)[doubtful]
        final[doubtful] = np.minimum(probability(self._referee.log_odds(figures)), _SUREST)
        return final

    def _hidden(self, features: Features) -> tuple[Singles, Singles]:
        slots = self._lens.slots[features.fields]
        hidden = self._expert.hidden(with_lessons(features, slots, self._experience), slots)
        return hidden, pool(hidden, features.starts, features.pairs)

    def _contributions(self, features: Features, hidden: Singles, pooled: Singles, rows: Flags) -> tuple[Ints, Floats]:
        """The pair of each of these rows, and how much its log-odds would fall without the row."""
        owners = Ragged(features.fields, features.starts).owners[rows]
        without = self._expert.log_odds_without(pooled, hidden[rows], owners)
        return owners, self._expert.log_odds(pooled)[owners] - without

    def _log_odds(self, features: Features) -> Floats:
        hidden, pooled = self._hidden(features)
        least = least_log_odds(features, self._lens.kinds, float(self._lens.census.sizes[2]))
        log_odds = np.maximum(self._expert.log_odds(pooled), least)
        factors = self._lens.factors[features.fields]
        if (pinned := (factors != 1) & (features.rows[:, ONE_SIDED] == 0)).any():
            owners, contributions = self._contributions(features, hidden, pooled, pinned)
            np.add.at(log_odds, owners, (factors[pinned] - 1) * contributions)
        return log_odds

    def _explain(self, features: Features) -> Evidence:
        shown = features.rows[:, ONE_SIDED] == 0
        _, contributions = self._contributions(features, *self._hidden(features), shown)
        fields, starts = features.fields[shown], np.append(0, shown.cumsum())[features.starts]
        similarities = features.rows[shown, SIMILARITY].astype(np.float64)
        return Evidence(starts, fields, similarities, contributions * self._lens.factors[fields])


def as_log_odds(scores: Floats) -> Floats:
    within = scores.clip(1e-9, 1 - 1e-9)
    return np.asarray(np.log(within / (1 - within)))
