"""True pairs and near misses from a store, field by field. A near miss is a record's best candidate that is not one."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from matcher.adaptive.features import ONE_SIDED, SIMILARITY
from matcher.adaptive.lens import column_of, features_of
from matcher.adaptive.scorer import AdaptiveScorer
from matcher.compiled import Flags, Ints
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.errors import InvalidRecord, InvalidSetting
from matcher.insight.ranking import Sample
from matcher.insight.search import described
from matcher.lookup import Name, numbers_of
from matcher.ragged import Ragged, distinct
from matcher.stock import Stock
from matcher.text import normalise

_RECORDS_FOR_A_PAIR = 10  # most records have no duplicate, and many pairs lack a field
_CONFIDENT = 0.95
_OTHER_RECORDS = 3_000


class Samples(NamedTuple):
    fields: dict[str, Sample]
    records: list[dict[str, Any]]  # those of the pairs and some others, in order of first arrival
    labels: list[int] | None  # their true entities


def samples(engine: Engine, most: int, truth: Mapping[Name, Hashable] | None = None) -> Samples:
    """Up to `most` pairs of each sort for each field. Without the `truth`, confident matches stand for true pairs."""
    return engine.inspect(partial(_samples, most, truth))


def _samples(most: int, truth: Mapping[Name, Hashable] | None, desk: Desk) -> Samples:
    stock, judge, rng = desk.stock(), desk.judge(), np.random.default_rng(0)
    if not isinstance(judge.scorer, AdaptiveScorer):
        raise InvalidSetting("measures are ranked to be pinned, which needs the adaptive weighting")
    labels = None if truth is None else _labels(stock, truth)
    wanted = _RECORDS_FOR_A_PAIR * most
    numbers = stock.spread(wanted) if labels is None else rng.permutation(np.flatnonzero(labels >= 0))[:wanted]
    candidates = stock.candidates(numbers)
    pairs = np.array([numbers[candidates.owners], candidates.values])
    used, places = distinct(pairs.ravel())
    records, (left, right) = stock.read(used), places.reshape(2, -1)
    scores = judge.compare(records.bodies, left, right).scores
    if labels is None:
        together = records.entities[left] == records.entities[right]
        true, missed = pairs[:, together & (scores >= _CONFIDENT)], ~together & (scores < judge.weighting.possible_from)
    else:
        own, other = labels[pairs]
        true, missed = _true_pairs(labels), (other >= 0) & (own != other) & (scores < 1)  # no measure can part copies
    misses = pairs[:, missed][:, np.unique(pairs[0, missed], return_index=True)[1]]
    true, misses = (
        rng.permutation(np.unique(np.sort(some, axis=0), axis=1), axis=1)[:, :wanted] for some in (true, misses)
    )
    is_true = np.arange(true.shape[1] + misses.shape[1]) < true.shape[1]
    pairs = np.hstack([true, misses])
    numbers = np.union1d(pairs, stock.spread(_OTHER_RECORDS))
    numbers = numbers if labels is None else numbers[labels[numbers] >= 0]
    records = stock.read(numbers)
    return Samples(
        _by_field(stock, judge.scorer, pairs, is_true, most),
        described(records.take(records.entities.nonzero()[0]), stock.names),
        None if labels is None else labels[numbers].tolist(),
    )


def _labels(stock: Stock, truth: Mapping[Name, Hashable]) -> Ints:
    """By record number; -1 for a record that the truth leaves out."""
    numbers, codes = numbers_of(stock, list(truth)), {label: code for code, label in enumerate(truth.values())}
    if missing := [name[1] for name in truth if name not in numbers]:
        raise InvalidRecord(
            f"{len(missing):,} of the ids in the truth are not among the records, such as {missing[0]!r}"
        )
    labels = np.full(stock.state.next_record, -1)
    labels[list(numbers.values())] = [codes[truth[name]] for name in numbers]
    return labels


def _true_pairs(labels: Ints) -> Ints:
    """Each record with the next of its entity, so that a large entity counts by its records and not by its pairs."""
    order = labels.argsort(kind="stable")[np.count_nonzero(labels < 0) :]
    return np.array([order[:-1], order[1:]])[:, np.diff(labels[order]) == 0]


def _by_field(stock: Stock, scorer: AdaptiveScorer, pairs: Ints, true: Flags, most: int) -> dict[str, Sample]:
    used, places = distinct(pairs.ravel())
    bodies, (left, right) = scorer.lens.aligned(stock.read(used).bodies), places.reshape(2, -1)
    features, text = features_of(scorer.lens, bodies, left, right), normalise(bodies)
    owners, in_both = Ragged(features.fields, features.starts).owners, features.rows[:, ONE_SIDED] == 0
    found = {}
    for field in np.unique(features.fields[in_both]).tolist():
        rows = np.flatnonzero(in_both & (features.fields == field))
        rows = np.append(rows[true[owners[rows]]][:most], rows[~true[owners[rows]]][:most])
        values, chosen = column_of(text, field), owners[rows]
        texts = list(zip(values[left[chosen]], values[right[chosen]], strict=True))
        found[stock.names[field]] = Sample(texts, true[chosen], features.rows[rows, SIMILARITY].astype(np.float64))
    return found
