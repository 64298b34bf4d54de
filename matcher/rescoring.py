"""Every stored record decided again by one model, and the changes that bring the store in line."""

from dataclasses import replace
from functools import partial

import numpy as np

from matcher.clustering import cluster, pair_codes
from matcher.compiled import Floats, Ints
from matcher.graph import NO_ENTITY
from matcher.judge import Judge
from matcher.ragged import Ragged, distinct
from matcher.stock import Stock
from matcher.store import Changes

_PAGE = 20_000  # records
_PAIRS_PAGE = 100_000


def stored_pairs(stock: Stock) -> tuple[Ints, Ints, Ints, Ints]:
    """By record number: each one's entity and clean source. Then each pair of candidates or linked records, once."""
    count = stock.state.next_record
    entities, sources = np.zeros((2, count), np.int64)
    codes = [np.empty(0, np.int64)]
    for start in range(0, count, _PAGE):
        numbers = np.arange(start, min(start + _PAGE, count))
        records = stock.read(numbers)
        entities[numbers], sources[numbers] = records.entities, stock.rules.clean_sources(records.bodies)
        numbers = numbers[records.entities != NO_ENTITY]
        candidates = stock.candidates(numbers)
        codes.append(pair_codes(numbers[candidates.owners], candidates.values, count))
    ids, sizes = np.unique(entities[entities != NO_ENTITY], return_counts=True)
    linked = ids[sizes > 1]
    for start in range(0, len(linked), _PAGE):
        links = stock.store.read_links(linked[start : start + _PAGE]).values
        codes.append(pair_codes(links[::2], links[1::2], count))
    return entities, sources, *np.divmod(np.sort(distinct(np.concatenate(codes))[0]), max(count, 1))


def _scores(stock: Stock, judge: Judge, left: Ints, right: Ints) -> Floats:
    scores = np.empty(len(left))
    for start in range(0, len(left), _PAIRS_PAGE):
        page = slice(start, start + _PAIRS_PAGE)
        numbers, places = distinct(np.concatenate([left[page], right[page]]))
        scores[page] = judge.compare(stock.read(numbers).bodies, *places.reshape(2, -1)).scores
    return scores


def _stable_ids(old: Ints, clusters: Ints, next_entity: int) -> Ints:
    """The largest part of an old entity may keep its id, and a cluster takes the oldest id that it may.

    Records are in order of number, and of equal parts the one with the oldest record comes first.
    """
    clusters = distinct(clusters)[1]
    _, firsts, sizes = np.unique(distinct(old)[1] * len(old) + clusters, return_index=True, return_counts=True)
    ranked = firsts[np.lexsort((firsts, -sizes))]
    heirs = ranked[np.unique(old[ranked], return_index=True)[1]]
    ids = np.full(clusters.max(initial=-1) + 1, next_entity)
    np.minimum.at(ids, clusters[heirs], old[heirs])
    fresh = ids == next_entity
    ids[fresh] += np.arange(np.count_nonzero(fresh))
    return ids[clusters]


class Rescoring:
    """Reads the store, within a turn, and writes nothing. `moved` records have their new entity, and `left` the old."""

    def __init__(self, stock: Stock, judge: Judge) -> None:
        self.state, self.names, weighting = stock.state, stock.names, judge.weighting
        old, sources, left, right = stored_pairs(stock)
        score = partial(_scores, stock, judge)
        scores = judge.among_rivals(score(left, right), left, right, both_sides=True)
        score_more = score if weighting.whole_entities else None
        clusters, left, right, scores = cluster(left, right, scores, sources, weighting.threshold, score_more)
        self._new = new = old.copy()
        alive = old != NO_ENTITY
        new[alive] = _stable_ids(old[alive], clusters[alive], self.state.next_entity)

        self._numbers = (new != old).nonzero()[0]
        self.moved, self.left = stock.read(self._numbers)._replace(entities=new[self._numbers]), old[self._numbers]
        self._changed = np.union1d(self.left, self.moved.entities)
        linked = (scores >= weighting.threshold) & (new[left] == new[right]) & np.isin(new[left], self._changed)
        self._link_ends = np.column_stack([left[linked], right[linked]]).ravel()

    def changes(self) -> Changes:
        state = self.state
        linked_entities, places = distinct(self._new[self._link_ends])
        return Changes(
            state=replace(
                state,
                sequence=state.sequence + len(self._numbers),
                next_entity=max(state.next_entity, int(self._new.max(initial=0)) + 1),
                entities=int(np.count_nonzero(distinct(self._new)[0])),
            ),
            record_numbers=self._numbers,
            records=self.moved,
            cleared_entities=self._changed,
            linked_entities=linked_entities,
            links=Ragged.grouped(places, self._link_ends, len(linked_entities)),
        )
