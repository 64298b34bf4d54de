"""When and how the adaptive profile is made."""

import io
import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from matcher.adaptive.census import Census, take_census
from matcher.adaptive.experience import Experience, learn, worth
from matcher.adaptive.features import Features
from matcher.adaptive.lens import Lens, features_of
from matcher.adaptive.network import Fitted, Network, Prior, pool, probability, shipped_prior
from matcher.adaptive.placeholders import Placeholders, find_placeholders
from matcher.adaptive.scorer import AdaptiveScorer
from matcher.adaptive.sieve import fit_sieve, levels_of
from matcher.adaptive.synonyms import find_synonyms
from matcher.bodies import names_used, renamed
from matcher.compiled import Floats, Ints
from matcher.cores import beside, in_parts
from matcher.kinds import KINDS
from matcher.model import DECIMALS, Model
from matcher.ragged import Ragged, distinct
from matcher.settings import Settings
from matcher.stock import Stock
from matcher.store import Records
from matcher.text import folds_for, normalise
from matcher.tidy import tidy

_THRESHOLD = 0.5
# Consumers act on a duplicate at once. While the profile is thin, doubtful matches are left to the next revisit.
_YOUNG, _YOUNG_THRESHOLD = 1_000, 0.8
_POSSIBLE_SHARE = 0.4  # of the threshold
_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 2_000, 10_000  # records; between them, those of one model
_SYNONYM_SAMPLE = 2_000
_SETTLING = 200  # arrivals from the first with a new field or source, until a model that knows it
_LEADS_PER_MODEL, _LONGEST_LEAD = 5, 10_000  # arrivals, for a model to be made beside them
_TRIAL_RECORDS = 700  # of the sample, whose candidates are scored for experience
_TRIAL_VALUES = 20_000  # of those records together
_JUDGED_AT_ONCE = 800  # pairs, so that they stay in the processor's cache


def _revisits() -> list[int]:
    """Counts of arrivals. They thin out as the profile settles, and as each revisit costs more."""
    counts = [1]
    while counts[-1] < 20_000:
        counts.append(math.ceil(counts[-1] * (1.04 if counts[-1] < 30 else 1.25 if counts[-1] < 3_000 else 2)))
    return counts


_REVISITS = _revisits()


class Trial(NamedTuple):
    """Some sampled records beside their candidates."""

    lens: Lens
    numbers: Ints
    candidates: Ragged
    features: Features
    levels: Ragged  # as the sieve sees the pairs


def _lens(stock: Stock, settings: Settings, latest: Records, spread: Records) -> Lens:
    """Synonyms and placeholders come from records of all ages, as one source may have ended before another began."""
    mixed = tidy(normalise(spread.bodies), stock.rules.uncompared)
    pinned = {*settings.field_kind, *settings.field_measure, *settings.field_weight}
    synonyms, placeholders = find_synonyms(mixed, stock.names, pinned), find_placeholders(mixed, spread.entities)
    tidied = tidy(normalise(renamed(latest.bodies, synonyms)), stock.rules.uncompared, placeholders.table)
    census = take_census(tidied, latest.entities, stock.state.records, stock.names, settings.field_kind)
    return Lens(census, stock.names, settings, synonyms, placeholders)


def hold_trial(stock: Stock, settings: Settings) -> Trial:
    """The stream may wait for it, so the sample is counted while a slow store is read for candidates."""
    numbers = stock.latest(min(max(settings.reweight_every, _SMALLEST_SAMPLE), _LARGEST_SAMPLE))
    latest = stock.read(numbers)
    spread = stock.read(np.union1d(stock.spread(_SYNONYM_SAMPLE), numbers[-2 * _SETTLING :]))
    with beside(partial(_lens, stock, settings, latest, spread), stock.store.persistent) as made:
        values = np.count_nonzero(np.diff(names_used(latest.bodies)[1])) + 1 - len(numbers)  # an array is one
        numbers = numbers[:: math.ceil(max(len(numbers) / _TRIAL_RECORDS, values / _TRIAL_VALUES, 1))].copy()
        candidates = stock.candidates(numbers)
        compared, places = distinct(np.concatenate([numbers[candidates.owners], candidates.values]))
        stored = stock.read(compared).bodies
    lens = made()
    bodies, (left, right) = lens.aligned(stored), places.reshape(2, -1)
    levels = levels_of(bodies, folds_for(bodies)[0], lens.mesh, left, right)
    return Trial(lens, numbers, candidates, features_of(lens, bodies, left, right), levels)


def experience_of(trial: Trial, novice: Network) -> Experience:
    lens, features = trial.lens, trial.features
    network = Fitted(novice, lens.stream_facts, lens.field_facts)

    def verdicts(first: int, end: int) -> tuple[Floats, Floats]:
        some = features.between(first, end)
        hidden = network.hidden(some.rows, lens.slots[some.fields])
        pooled, owners = pool(hidden, some.starts, some.pairs), Ragged(some.fields, some.starts).owners
        return network.log_odds(pooled), network.log_odds_without(pooled, hidden, owners)

    parts = in_parts(len(features.pairs), verdicts, _JUDGED_AT_ONCE)
    chances, without = (probability(np.concatenate(each)) for each in zip(*parts, strict=True))
    return learn(features, lens.slots[features.fields], len(lens.field_facts), chances, without, trial.candidates)


class AdaptiveWeighting:
    whole_entities = True

    def __init__(self, settings: Settings, prior: Prior | None = None) -> None:
        self._settings, self._prior = settings, prior or shipped_prior()
        self.threshold = settings.threshold or _THRESHOLD
        self.possible_from = _POSSIBLE_SHARE * self.threshold

    def arrival_threshold(self, model: Model) -> float:
        return self._settings.threshold or (_YOUNG_THRESHOLD if model.made_at < _YOUNG else _THRESHOLD)

    def early_model_after(self, arrivals: int, widened_at: int) -> int:
        due = _REVISITS[bisect_right(_REVISITS, arrivals)] if arrivals < _REVISITS[-1] else 2 * arrivals
        return min(due, widened_at + _SETTLING) if max(arrivals - _SETTLING, _YOUNG) < widened_at else due

    def lead(self, arrivals: int, widened_at: int) -> int:
        settled = arrivals > max(_REVISITS[-1], widened_at + _SETTLING)
        return min(self._settings.reweight_every // _LEADS_PER_MODEL, _LONGEST_LEAD) if settled else 0

    def revisits_at(self, arrivals: int) -> bool:
        return arrivals in _REVISITS

    def next_model(self, stock: Stock) -> tuple[Model, bytes]:
        trial = hold_trial(stock, self._settings)
        lens, experience = trial.lens, experience_of(trial, self._prior.novice)
        fields = lens.census.fields
        names = [stock.names[field] for field in fields.tolist()]
        worths = worth(experience)[: len(fields)] * lens.census.traits[:, 0] * (lens.factors * ~lens.skipped)[fields]
        shares = (worths / max(worths.sum(), 1e-9)).round(DECIMALS).tolist()
        weights = {name: share for name, share in zip(names, shares, strict=True) if share}
        kinds = {name: KINDS[kind] for name, kind in zip(names, lens.census.kinds.tolist(), strict=True)}
        scorer, features = AdaptiveScorer(self._prior, lens, experience), trial.features
        parts = in_parts(len(features.pairs), lambda *span: scorer.chances(features.between(*span)), _JUDGED_AT_ONCE)
        chances = np.concatenate(parts)
        sieve = fit_sieve(trial.levels, chances, np.append(lens.census.bits, np.zeros(len(KINDS))))
        profile = io.BytesIO()
        for array in (*lens.census, *experience, *lens.placeholders, sieve, lens.synonyms):
            np.save(profile, array)
        return Model(stock.state.model.number + 1, stock.state.arrivals, weights, kinds), profile.getvalue()

    def scorer(self, model: Model, profile: bytes, names: Sequence[str]) -> AdaptiveScorer:
        if not profile:
            lens = Lens(Census.blank(), names, self._settings, np.empty(0, np.int64), Placeholders.none())
            return AdaptiveScorer(self._prior, lens, Experience.blank(len(KINDS)))
        arrays = io.BytesIO(profile)
        census = Census._make(np.load(arrays) for _ in Census._fields)
        experience = Experience._make(np.load(arrays) for _ in Experience._fields)
        placeholders = Placeholders._make(np.load(arrays) for _ in Placeholders._fields)
        sieve, synonyms = np.load(arrays), np.load(arrays)
        return AdaptiveScorer(
            self._prior, Lens(census, names, self._settings, synonyms, placeholders), experience, sieve
        )
