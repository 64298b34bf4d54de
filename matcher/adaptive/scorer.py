"""The chance that two records are of one entity."""

from typing import NamedTuple

import numpy as np

from matcher.adaptive.ceiling import most_log_odds, rare_value_bits
from matcher.adaptive.census import RARE
from matcher.adaptive.experience import Experience, with_lessons
from matcher.adaptive.features import ONE_SIDED, SIMILARITY, Features
from matcher.adaptive.lens import Lens, View
from matcher.adaptive.network import Fitted, Prior, pool, probability
from matcher.adaptive.rivals import rival_figures
from matcher.adaptive.sieve import levels_of, passes
from matcher.adaptive.vetoes import VETOES, vetoes
from matcher.adaptive.warrants import least_log_odds
from matcher.adaptive.words import word_matches
from matcher.compiled import Flags, Floats, Ints, Singles
from matcher.cores import in_parts
from matcher.kinds import KINDS
from matcher.model import DECIMALS, Account, Evidence, FieldAccount, Scored
from matcher.ragged import Ragged
from matcher.text import Folds, folds_for

_SUREST = 1 - 10.0**-DECIMALS  # 1 is for exact copies
_PAIRS_AT_ONCE, _EXPLAINED_AT_ONCE = 8_000, 800  # so that they stay in the processor's cache


def facts(lens: Lens, experience: Experience) -> tuple[Singles, Singles]:
    """All that is known of the stream, and of each field slot."""
    return np.concatenate([lens.stream_facts, experience.stream]), np.hstack([lens.field_facts, experience.fields])


class _Layers(NamedTuple):
    rows: Singles  # with their lessons
    hidden: Singles
    pooled: Singles


class AdaptiveScorer:
    scale = "log_odds"

    def __init__(self, prior: Prior, lens: Lens, experience: Experience, sieve: Floats | None = None) -> None:
        self.lens, self._experience, self._sieve = lens, experience, sieve
        self.synonyms, self.placeholders = lens.synonyms, lens.placeholders.table
        stream, fields = facts(lens, experience)
        self._expert, self._referee = Fitted(prior.expert, stream, fields), Fitted(prior.referee, stream)
        self._reweighed = bool((lens.factors != 1).any())
        self._word_bits = float(np.log2(lens.census.sizes[1] / RARE + 2))
        slot_bits = np.concatenate([lens.census.bits, [np.inf] * len(KINDS)], dtype=np.float64)
        self._rare_bits = rare_value_bits(slot_bits, self._word_bits)[lens.slots]

    def compare(self, bodies: Ragged, left: Ints, right: Ints) -> Scored:
        stored, bodies = bodies, self.lens.aligned(bodies)
        folds, _ = folds_for(bodies)

        def score(first: int, end: int) -> Floats:
            pairs = np.arange(first, end)
            scores, kept = np.zeros(len(pairs)), self._sift(bodies, folds, left[pairs], right[pairs])
            if kept.any():
                scores[kept] = self._score(View(self.lens, bodies, left[pairs[kept]], right[pairs[kept]]))
            return scores

        def explain(pairs: Ints) -> Evidence:
            def some(first: int, end: int) -> Evidence:
                part = pairs[first:end]
                return self._explain(View(self.lens, bodies, left[part], right[part]).features())

            why = Evidence.stacked(in_parts(len(pairs), some, _EXPLAINED_AT_ONCE))
            records = left[pairs][Ragged(why.fields, why.starts).owners]
            return why._replace(fields=self.lens.own_fields(stored, records, why.fields))

        return Scored(np.concatenate(in_parts(len(left), score, _PAIRS_AT_ONCE)), explain)

    def _sift(self, bodies: Ragged, folds: Folds, left: Ints, right: Ints) -> Flags:
        if self._sieve is None or not self._sieve.any():
            return np.ones(len(left), np.bool_)
        return passes(self._sieve, levels_of(bodies, folds, self.lens.mesh, left, right))

    def _score(self, view: View) -> Floats:
        scores = np.empty(len(view.left))
        for page in view.pages():
            scores[page] = self.chances(view.features(page))
        a, b = view.fingerprints
        scores[a == b] = 1
        scores[(a == 0) | (b == 0)] = 0
        return scores

    def chances(self, features: Features) -> Floats:
        chances, allowed = np.zeros(len(features.pairs)), (vetoes(features, self.lens.kinds) == 0).nonzero()[0]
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

    def _layers(self, features: Features) -> _Layers:
        slots = self.lens.slots[features.fields]
        rows = with_lessons(features, slots, self._experience)
        hidden = self._expert.hidden(rows, slots)
        return _Layers(rows, hidden, pool(hidden, features.starts, features.pairs))

    def _weighed(self, features: Features, layers: _Layers) -> tuple[Ints, Floats, Floats]:
        """Each row's pair, its contribution, and the user's factor on that."""
        owners = Ragged(features.fields, features.starts).owners
        factors = np.where(features.rows[:, ONE_SIDED], 1, self.lens.factors[features.fields])
        return owners, self._expert.contributions(layers.pooled, layers.hidden, owners), factors

    def _bounded(self, features: Features, layers: _Layers) -> Floats:
        """The network's log-odds, within what the store's size allows and what a rare name and birth demand."""
        sampled, _, stored = self.lens.census.sizes.tolist()
        log_odds = self._expert.log_odds(layers.pooled)
        if stored > sampled:
            most = most_log_odds(features, layers.rows, self._rare_bits, self._word_bits, stored)
            log_odds = np.minimum(log_odds, most)
        return np.maximum(log_odds, least_log_odds(features, self.lens.kinds, stored))

    def _log_odds(self, features: Features) -> Floats:
        layers = self._layers(features)
        log_odds = self._bounded(features, layers)
        if self._reweighed:
            owners, contributions, factors = self._weighed(features, layers)
            np.add.at(log_odds, owners, (factors - 1) * contributions)
        return log_odds

    def _explain(self, features: Features) -> Evidence:
        shown = features.rows[:, ONE_SIDED] == 0
        _, contributions, factors = self._weighed(features, self._layers(features))
        fields, starts = features.fields[shown], np.append(0, shown.cumsum())[features.starts]
        similarities = features.rows[shown, SIMILARITY].astype(np.float64)
        return Evidence(starts, fields, similarities, (contributions * factors)[shown])

    def account(self, bodies: Ragged) -> Account:
        bodies, left, right = self.lens.aligned(bodies), np.array([0]), np.array([1])
        view = View(self.lens, bodies, left, right)
        features = view.features()
        layers = self._layers(features)
        _, contributions, factors = self._weighed(features, layers)
        words = word_matches(view, self.lens.measures)
        fields = {
            field: FieldAccount(None if row[ONE_SIDED] else float(row[SIMILARITY]), contribution, words.get(field, []))
            for field, row, contribution in zip(
                features.fields.tolist(), features.rows, (contributions * factors).tolist(), strict=True
            )
        }
        others = dict(zip(("prior", "whole_record"), self._expert.other_parts(layers.pooled), strict=True))
        if shift := (self._bounded(features, layers) - self._expert.log_odds(layers.pooled)).item():
            others["rare_name_and_birth" if shift > 0 else "store_size"] = shift
        a, b = view.fingerprints
        overruled = "blank" if not (a and b) else "copy" if a == b else VETOES[vetoes(features, self.lens.kinds)[0]]
        hopeful = self._sift(bodies, folds_for(bodies)[0], left, right)
        return Account(fields, others, overruled or (None if hopeful else "hopeless"))


def as_log_odds(scores: Floats) -> Floats:
    within = np.minimum(np.maximum(scores, 1e-9), 1 - 1e-9)
    return np.asarray(np.log(within / (1 - within)))
