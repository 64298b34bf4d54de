"""Stored records decided again, all of them or those around a person's decision, and the changes that follow."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from matcher.bodies import identities
from matcher.clustering import cluster, pair_codes
from matcher.compiled import Floats, Ints
from matcher.decisions import APART, APART_SCORE, TOGETHER, TOGETHER_SCORE, Decisions
from matcher.errors import InvalidDecision
from matcher.graph import NO_ENTITY
from matcher.judge import Judge
from matcher.ragged import Ragged, distinct
from matcher.stock import Stock
from matcher.store import Changes, State

_PAGE = 20_000  # records
_PAIRS_PAGE = 100_000


class Shifts(NamedTuple):
    """Records that change entity with no arrival to cause it."""

    state: State  # before them
    cause: str
    records: list[tuple[str, str, int, int]]  # source, id, old entity and new entity, which is 0 for one that is gone


class _Members(NamedTuple):
    """Whole entities' records, in order of number. Pairs of them are given by their places here."""

    numbers: Ints
    entities: Ints
    clean_sources: Ints


def rescore(stock: Stock, judge: Judge, decisions: Decisions) -> tuple[Shifts, Changes]:
    """Reads the store, within a turn, and writes nothing."""
    pages, ends = [np.empty((3, 0), np.int64)], []
    for start in range(0, stock.state.next_record, _PAGE):
        numbers = np.arange(start, min(start + _PAGE, stock.state.next_record))
        records = stock.read(numbers)
        alive = records.entities != NO_ENTITY
        pages.append(np.array([numbers, records.entities, stock.rules.clean_sources(records.bodies)])[:, alive])
        candidates = stock.candidates(numbers[alive])
        ends.append(np.column_stack([numbers[alive][candidates.owners], candidates.values]).ravel())
    members = _Members(*map(np.ascontiguousarray, np.hstack(pages)))
    ids, sizes = np.unique(members.entities, return_counts=True)
    linked = ids[sizes > 1]
    ends += [stock.store.read_links(linked[start : start + _PAGE]).values for start in range(0, len(linked), _PAGE)]
    left, right = _pairs(members, ends, decisions)
    score, weighting = partial(_scores, stock, judge, members), judge.weighting
    scores = _overruled(judge.among_rivals(score(left, right), left, right, True), members, left, right, decisions)
    score_more = score if weighting.whole_entities else None
    clusters, left, right, scores = cluster(left, right, scores, members.clean_sources, weighting.threshold, score_more)
    matches = np.column_stack([left, right])[scores >= weighting.threshold]
    return _regroup(stock, "rescore", members, clusters, matches, np.empty(0, np.int64))


def decide(stock: Stock, judge: Judge, decisions: Decisions, pair: Ints, ruling: int) -> tuple[Shifts, Changes]:
    """Bring the entities of two records in line with the `decisions`, which hold the new ruling on them.

    Their links are kept, strongest first, except those that would join records that must stay apart.
    """
    both = stock.read(pair)
    if ruling == TOGETHER and len(set(stock.rules.scopes(both.bodies))) > 1:
        raise InvalidDecision("the records are in different scopes")
    entities = np.unique(both.entities)
    links = stock.store.read_links(entities).values
    numbers = np.union1d(pair, links)
    members = _Members(numbers, stock.read(numbers).entities, np.zeros(len(numbers), np.int64))
    left, right = _pairs(members, [links], decisions)
    scores = _overruled(_scores(stock, judge, members, left, right), members, left, right, decisions)
    clusters = cluster(left, right, scores, members.clean_sources, 0, None)[0]
    if (clusters[left] != clusters[right])[scores == TOGETHER_SCORE].any():
        raise InvalidDecision("earlier decisions on other records of these entities say otherwise: change those first")
    matches = np.column_stack([left, right])[scores != APART_SCORE]
    return _regroup(stock, "link" if ruling == TOGETHER else "unlink", members, clusters, matches, entities)


def _pairs(members: _Members, ends: list[Ints], decisions: Decisions) -> tuple[Ints, Ints]:
    """Each pair of members once, the later first: those whose numbers are given, and those with a ruling."""
    count, numbers = len(members.numbers), np.concatenate([*ends, decisions.of(members.numbers)[:, :2].ravel()])
    places = members.numbers.searchsorted(numbers).clip(max=count - 1)
    pairs = places.reshape(-1, 2)[(members.numbers[places] == numbers).reshape(-1, 2).all(axis=1)]
    return np.divmod(np.sort(distinct(pair_codes(pairs[:, 0], pairs[:, 1], count))[0]), max(count, 1))


def _scores(stock: Stock, judge: Judge, members: _Members, left: Ints, right: Ints) -> Floats:
    scores = np.empty(len(left))
    for start in range(0, len(left), _PAIRS_PAGE):
        page = slice(start, start + _PAIRS_PAGE)
        used, places = distinct(np.concatenate([left[page], right[page]]))
        scores[page] = judge.compare(stock.read(members.numbers[used]).bodies, *places.reshape(2, -1)).scores
    return scores


def _overruled(scores: Floats, members: _Members, left: Ints, right: Ints, decisions: Decisions) -> Floats:
    for ruling, score in ((APART, APART_SCORE), (TOGETHER, TOGETHER_SCORE)):
        scores = decisions.overruled(scores, members.numbers[left], members.numbers[right], ruling, score)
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


def _regroup(
    stock: Stock, cause: str, members: _Members, clusters: Ints, matches: Ints, relinked: Ints
) -> tuple[Shifts, Changes]:
    """Entities that change take their links from the `matches`, and so do those that are to be `relinked`."""
    state, old = stock.state, members.entities
    new = _stable_ids(old, clusters, state.next_entity)
    moving = new != old
    moved = stock.read(members.numbers[moving])._replace(entities=new[moving])
    relinked = np.union1d(relinked, np.append(old[moving], moved.entities))
    a, b = new[matches].T
    ends = matches[(a == b) & np.isin(a, relinked)].ravel()
    linked_entities, places = distinct(new[ends])
    shifts = zip(*identities(moved.bodies, stock.names), old[moving].tolist(), moved.entities.tolist(), strict=True)
    return Shifts(state, cause, list(shifts)), Changes(
        state=replace(
            state,
            sequence=state.sequence + len(moved.entities),
            next_entity=max(state.next_entity, int(new.max(initial=0)) + 1),
            entities=state.entities + len(distinct(new)[0]) - len(distinct(old)[0]),
        ),
        record_numbers=members.numbers[moving],
        records=moved,
        cleared_entities=relinked,
        linked_entities=linked_entities,
        links=Ragged.grouped(places, members.numbers[ends], len(linked_entities)),
    )
