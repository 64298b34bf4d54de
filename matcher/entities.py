"""Entities with stable ids: the oldest survives a merge, the largest part keeps it on a split, none is reused."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from matcher.arrivals import Arrivals
from matcher.compiled import Flags, Ints
from matcher.decisions import TOGETHER, Decisions
from matcher.graph import (
    ENTITY_COUNT,
    LINK_ENDS,
    NEXT_ENTITY,
    NO_ENTITY,
    Graph,
    Rows,
    add_links,
    apply_rows,
    may_change,
    parts_around,
)
from matcher.pruning import MAX_CANDIDATES
from matcher.ragged import Ragged, distinct
from matcher.store import State, Store
from matcher.verdicts import Ballots

CAUSES = ("split", "merge", "update")  # in the order in which one arrival can bring them about
_SPLIT, _MERGE, _UPDATE = range(3)
_REPRESENTATIVES = 4  # of each piece of an entity that lost a record

Matcher = Callable[[Ints, Ints, int], Flags]
"""Whether each pair of records matches, as they are once the given row has arrived."""


class Moves(NamedTuple):
    """Earlier records that changed entity, in the order of their events."""

    rows: Ints  # the arrival that moved each
    numbers: Ints
    sources: Ints
    targets: Ints
    causes: Ints


class Resolution(NamedTuple):
    row_entities: Ints  # the entity that each row joined or, if it is a deletion, left
    moves: Moves
    numbers: Ints  # the records that arrived or changed entity
    entities: Ints  # theirs at the end
    cleared_entities: Ints
    linked_entities: Ints
    links: Ragged
    next_entity: int
    entity_count: int


class Election(NamedTuple):
    """Each arrival's candidates, and what is needed to choose among them."""

    candidates: Ragged
    entities: Ints  # of each candidate in the store, or 0 if it came in this batch
    ballots: Ballots
    matcher: Matcher
    clean_sources: Callable[[Ints], Ints] | None  # of records by number, if any source is free of duplicates
    decisions: Decisions


def resolve(store: Store, state: State, arrivals: Arrivals, election: Election) -> Resolution:
    """Apply the arrivals in order, and mark the accepted matches in the ballots."""
    candidates, candidate_entities, ballots, matcher, clean_sources, decisions = election
    count = len(arrivals.numbers)
    numbers, nodes = distinct(np.concatenate([arrivals.numbers, candidates.values]))
    rows = Rows(
        nodes[:count],
        arrivals.known,
        arrivals.deleted,
        Ragged(nodes[count:], candidates.starts),
        ballots,
        clean_sources is not None,
        np.zeros(len(candidates.values), np.bool_),
        *np.zeros((2, count), np.int64),
    )
    stored = np.zeros(len(numbers), np.int64)
    np.maximum.at(stored, rows.candidates.values, candidate_entities)
    np.maximum.at(stored, rows.nodes[rows.known], arrivals.earlier.entities)

    entities, node_entities = distinct(stored)
    loaded = entities[entities != NO_ENTITY if clean_sources else may_change(rows, entities, node_entities)]
    links = store.read_links(loaded)
    numbers, nodes = distinct(np.concatenate([numbers, links.values]))
    link_nodes = nodes[len(stored) :]
    stored = np.concatenate([stored, np.zeros(len(numbers) - len(stored), np.int64)])
    stored[link_nodes] = loaded[links.owners]
    numbers, stored, rulings = _with_rulings(store, decisions, numbers, stored)
    pins = np.bincount(rulings[:, 0], rulings[:, 2] == TOGETHER, len(numbers))[rows.nodes].sum() if len(rulings) else 0
    most_links = len(link_nodes) // 2 + len(rows.linked) + int(pins)
    sources = clean_sources(numbers) if clean_sources else np.zeros(len(numbers), np.int64)
    graph = Graph.unlinked(stored.copy(), sources, rulings, most_links, state.next_entity, state.entities)
    add_links(graph, link_nodes)

    moves = []
    row, paused = 0, False
    while row < count:
        row, seeds, merged = apply_rows(graph, rows, row, paused)
        if len(merged):
            moves.append(_with_cause(merged.reshape(-1, 4), _MERGE))
        if paused := row < count:
            graph = _mend(graph, seeds, numbers, row, matcher)
            moves.append(_with_cause(_split(graph, seeds, numbers, row), _SPLIT))

    touched = graph.entities != stored
    touched[rows.nodes] = True
    return Resolution(
        np.where(rows.deleted, rows.entities_before, rows.entities_after),
        _ordered_moves(moves, rows, numbers),
        numbers[touched],
        graph.entities[touched],
        loaded,
        *_links_by_entity(graph, numbers),
        int(graph.counters[NEXT_ENTITY]),
        int(graph.counters[ENTITY_COUNT]),
    )


def _with_rulings(store: Store, decisions: Decisions, numbers: Ints, entities: Ints) -> tuple[Ints, Ints, Ints]:
    """The nodes and their entities, followed by the records that rulings pair them with. Then the rulings, by node."""
    if not decisions or not len(rulings := decisions.of(numbers)):
        return numbers, entities, np.empty((0, 3), np.int64)
    count = len(numbers)
    numbers, nodes = distinct(np.concatenate([numbers, rulings[:, :2].ravel()]))
    rulings[:, :2] = nodes[count:].reshape(-1, 2)
    rulings = np.concatenate([rulings, rulings[rulings[:, 1] >= count][:, [1, 0, 2]]])
    return numbers, np.append(entities, store.read_records(numbers[count:]).entities), np.ascontiguousarray(rulings)


def _with_cause(moves: Ints, cause: int) -> Ints:
    return np.concatenate([moves, np.full((len(moves), 1), cause)], axis=1)


def _mend(graph: Graph, seeds: Ints, numbers: Ints, row: int, matcher: Matcher) -> Graph:
    """Link the pieces of an entity that match each other.

    A record is linked to a few candidates only, so pieces can be alike without ever having been compared.
    """
    parts = parts_around(graph, seeds)
    part_of = dict(zip(parts.values.tolist(), parts.owners.tolist(), strict=True))
    chosen: list[int] = []
    chosen_in = [0] * len(parts.starts)
    pairs = []
    for seed in seeds[numbers[seeds].argsort()].tolist():
        if chosen_in[part_of[seed]] < _REPRESENTATIVES:
            chosen_in[part_of[seed]] += 1
            pairs += [(seed, other) for other in chosen[-MAX_CANDIDATES:] if part_of[other] != part_of[seed]]
            chosen.append(seed)
    ends = np.array(pairs, np.int64)
    ends = ends[matcher(numbers[ends[:, 0]], numbers[ends[:, 1]], row)].ravel()
    if len(ends):
        room = np.full(len(ends), -1)
        graph = graph._replace(next_end=np.append(graph.next_end, room), targets=np.append(graph.targets, room))
        add_links(graph, ends)
    return graph


def _split(graph: Graph, seeds: Ints, numbers: Ints, row: int) -> Ints:
    """Give new ids to all pieces but the largest; of equals, the one with the oldest record keeps its id."""
    parts = parts_around(graph, seeds)
    oldest = np.minimum.reduceat(numbers[parts.values], parts.starts[:-1])
    leaving = parts.take(np.lexsort((oldest, -parts.lengths))[1:])
    nodes, sources = leaving.values, graph.entities[leaving.values]
    graph.entities[nodes] = graph.counters[NEXT_ENTITY] + leaving.owners
    graph.counters[[NEXT_ENTITY, ENTITY_COUNT]] += len(leaving.lengths)
    return np.column_stack([np.full(len(nodes), row), nodes, sources, graph.entities[nodes]])


def _ordered_moves(moves: list[Ints], rows: Rows, numbers: Ints) -> Moves:
    """A replaced record's own steps become one move, from where it was to where it ends up."""
    updated = (
        rows.known & (rows.entities_after != NO_ENTITY) & (rows.entities_after != rows.entities_before)
    ).nonzero()[0]
    if not moves and not len(updated):
        return Moves(*[updated] * len(Moves._fields))
    own = np.array([updated, rows.nodes[updated], rows.entities_before[updated], rows.entities_after[updated]]).T
    others = [part[part[:, 1] != rows.nodes[part[:, 0]]] for part in moves]
    at, nodes, sources, targets, causes = np.concatenate([*others, _with_cause(own, _UPDATE)]).T
    order = np.lexsort((numbers[nodes], causes, at))
    return Moves(at[order], numbers[nodes[order]], sources[order], targets[order], causes[order])


def _links_by_entity(graph: Graph, numbers: Ints) -> tuple[Ints, Ragged]:
    ends = graph.targets[: graph.counters[LINK_ENDS]]
    ends = ends[ends >= 0]
    entities, places = distinct(graph.entities[ends])
    return entities, Ragged.grouped(places, numbers[ends], len(entities))
