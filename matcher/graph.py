"""Records joined by their matches. An entity is a connected part of this graph; these kernels keep it so."""

from typing import NamedTuple

import numpy as np

from matcher.compiled import Flags, Ints, inner, kernel
from matcher.decisions import APART, TOGETHER
from matcher.ragged import Ragged
from matcher.verdicts import Ballots, entity_passes

NO_ENTITY = 0
LINK_ENDS, NEXT_ENTITY, ENTITY_COUNT, _SEARCH = range(4)  # places in `Graph.counters`


class Graph(NamedTuple):
    """Nodes are the records that one batch touches. A link has two ends, at 2k and 2k + 1."""

    entities: Ints  # of each node
    first_end: Ints  # of each node's chain of link ends, or -1
    next_end: Ints
    targets: Ints  # the node that an end leads to, or -1 once the link is cut
    seen: Ints  # the last search that reached each node
    found: Ints  # the nodes that the last search reached
    clean_sources: Ints  # of each node: a bit if its source is free of duplicates
    rulings: Ints  # people's: rows of two nodes and the ruling, both ways round
    counters: Ints

    @classmethod
    def unlinked(
        cls, entities: Ints, clean_sources: Ints, rulings: Ints, most_links: int, next_entity: int, entity_count: int
    ) -> "Graph":
        first_end, seen, found = np.full((3, len(entities)), -1)
        next_end, targets = np.full((2, 2 * most_links), -1)
        counters = np.array([0, next_entity, entity_count, 0])
        return cls(entities, first_end, next_end, targets, seen, found, clean_sources, rulings, counters)


class Rows(NamedTuple):
    """The batch's arrivals as nodes. The last three arrays are filled in as the rows are applied."""

    nodes: Ints
    known: Flags
    deleted: Flags
    candidates: Ragged
    ballots: Ballots
    any_clean_source: bool
    linked: Flags  # of each candidate
    entities_before: Ints
    entities_after: Ints


@inner
def _link(graph: Graph, a: int, b: int) -> None:
    end = graph.counters[LINK_ENDS]
    graph.targets[end], graph.next_end[end], graph.first_end[a] = b, graph.first_end[a], end
    graph.targets[end + 1], graph.next_end[end + 1], graph.first_end[b] = a, graph.first_end[b], end + 1
    graph.counters[LINK_ENDS] += 2


@kernel
def add_links(graph: Graph, pairs: Ints) -> None:
    for i in range(0, len(pairs), 2):
        _link(graph, pairs[i], pairs[i + 1])


@inner
def _reach(graph: Graph, node: int, goals: Ints) -> tuple[int, bool]:
    """Put the nodes connected to `node` in `graph.found`, stopping once all `goals`, if any, are among them.

    Returns how many were found, and whether the goals were.
    """
    graph.counters[_SEARCH] += 1
    search = graph.seen[node] = graph.counters[_SEARCH]
    graph.found[0] = node
    count, done, goals_met = 1, 0, 0
    while done < count:
        end = graph.first_end[graph.found[done]]
        done += 1
        while end >= 0:
            target = graph.targets[end]
            if target >= 0 and graph.seen[target] != search:
                graph.seen[target], graph.found[count] = search, target
                count += 1
            end = graph.next_end[end]
        while goals_met < len(goals) and graph.seen[goals[goals_met]] == search:
            goals_met += 1
        if len(goals) and goals_met == len(goals):
            return count, True
    return count, False


@kernel
def parts_around(graph: Graph, seeds: Ints) -> Ragged:
    """The connected parts that hold the seeds, each as its nodes."""
    nodes, starts = np.empty(len(graph.entities), np.int64), np.zeros(len(seeds) + 1, np.int64)
    earlier_searches = graph.counters[_SEARCH]
    parts = 0
    for seed in seeds:
        if graph.seen[seed] <= earlier_searches:
            count, _ = _reach(graph, seed, seeds[:0])
            for i in range(count):
                nodes[starts[parts] + i] = graph.found[i]
            starts[parts + 1] = starts[parts] + count
            parts += 1
    return Ragged(nodes[: starts[parts]], starts[: parts + 1])


@inner
def _clean_sources(graph: Graph, member: int, but: int) -> int:
    """The bits of the clean sources in a node's entity, leaving one node out."""
    bits = 0
    for i in range(_reach(graph, member, graph.found[:0])[0]):
        bits |= graph.clean_sources[graph.found[i]] * (graph.found[i] != but)
    return bits


@inner
def _is_pinned(graph: Graph, node: int, ruling: int) -> bool:
    """Whether this ruling keeps the node with a record that is still there."""
    a, b, kind = graph.rulings[ruling, 0], graph.rulings[ruling, 1], graph.rulings[ruling, 2]
    return bool(a == node and kind == TOGETHER and graph.entities[b] != NO_ENTITY)


@inner
def _is_barred(graph: Graph, rows: Rows, row: int, at: int) -> bool:
    """Whether a record of a candidate's entity must stay apart from the row, or from an entity that the row is in."""
    node, nodes, entities = rows.nodes[row], rows.candidates.values, graph.entities
    pinned = False
    for ruling in range(len(graph.rulings)):
        pinned |= _is_pinned(graph, node, ruling)
    for ruling in range(len(graph.rulings)):
        a, b = graph.rulings[ruling, 0], graph.rulings[ruling, 1]
        if graph.rulings[ruling, 2] == APART and b != node and entities[b] == entities[nodes[at]]:
            if a == node or (pinned and entities[a] == entities[node]):
                return True
            for i in range(rows.candidates.starts[row], at):
                if rows.ballots.accepted[i] and entities[nodes[i]] == entities[a]:
                    return True
    return False


@inner
def _accept(graph: Graph, rows: Rows, row: int) -> None:
    """Choose the entities that a row joins, best first, and accept its matches in them."""
    ballots, nodes, entities = rows.ballots, rows.candidates.values, graph.entities
    first, end = rows.candidates.starts[row], rows.candidates.starts[row + 1]
    taken_sources, joined = graph.clean_sources[rows.nodes[row]], False
    for i in range(first, end):
        if ballots.scores[i] < ballots.threshold:
            break
        best = first
        while entities[nodes[best]] != entities[nodes[i]]:
            best += 1
        if best < i:
            ballots.accepted[i] = ballots.accepted[best]
        elif not ballots.whole_entities or entity_passes(ballots, entities, nodes, first, end, i, joined):
            sources = _clean_sources(graph, nodes[i], rows.nodes[row]) if rows.any_clean_source else 0
            if not sources & taken_sources and not ((joined or rows.known[row]) and _is_barred(graph, rows, row, i)):
                taken_sources |= sources
                joined = ballots.accepted[i] = True


@inner
def _detach(graph: Graph, rows: Rows, row: int, seeds: Ints) -> int:
    """Cut a replaced or deleted record's links, and make its new ones within its entity.

    Returns the number of `seeds`: nodes that must still be connected if the entity is to stay whole.
    """
    node = rows.nodes[row]
    count, end = 0, graph.first_end[node]
    while end >= 0:
        if graph.targets[end] >= 0:
            seeds[count] = graph.targets[end]
            count += 1
            graph.targets[end] = graph.targets[end ^ 1] = -1
        end = graph.next_end[end]
    graph.first_end[node] = -1
    for i in range(rows.candidates.starts[row], rows.candidates.starts[row + 1]):
        if rows.ballots.accepted[i] and graph.entities[rows.candidates.values[i]] == graph.entities[node]:
            _link(graph, node, rows.candidates.values[i])
            rows.linked[i] = True
    for ruling in range(0 if rows.deleted[row] else len(graph.rulings)):
        if _is_pinned(graph, node, ruling):
            _link(graph, node, graph.rulings[ruling, 1])
    if graph.first_end[node] >= 0:
        seeds[count] = node
        return count + 1
    if count or rows.deleted[row]:  # a record that was alone keeps its entity
        graph.entities[node] = NO_ENTITY
        graph.counters[ENTITY_COUNT] -= count == 0
    return count


@kernel
def apply_rows(graph: Graph, rows: Rows, start: int, detached: bool) -> tuple[int, Ints, Ints]:
    """Apply the rows from `start` on, pausing at one that leaves an entity in pieces.

    Returns the row reached, the seeds of those pieces, and the moves that merges caused: row, node, old entity and
    new entity, flattened. To go on after a pause, pass that row with `detached` set.
    """
    seeds = np.empty(len(graph.targets) + 1, np.int64)
    accepted = rows.ballots.accepted
    moves = [0 for _ in range(0)]
    for row in range(start, len(rows.nodes)):
        node = rows.nodes[row]
        if row > start or not detached:
            rows.entities_before[row] = graph.entities[node]
            _accept(graph, rows, row)
            count = _detach(graph, rows, row, seeds) if rows.known[row] else 0
            if count > 1 and not _reach(graph, seeds[count - 1], seeds[:count])[1]:
                return row, seeds[:count], np.array(moves)
        if rows.deleted[row]:
            continue
        first, end = rows.candidates.starts[row], rows.candidates.starts[row + 1]
        oldest = graph.entities[node]
        for i in range(first, end):
            if accepted[i]:
                entity = graph.entities[rows.candidates.values[i]]
                oldest = entity if oldest == NO_ENTITY else min(oldest, entity)
        if oldest == NO_ENTITY:
            oldest = graph.counters[NEXT_ENTITY]
            graph.counters[NEXT_ENTITY] += 1
            graph.counters[ENTITY_COUNT] += 1
        for i in range(first - 1, end):
            member = node if i < first else rows.candidates.values[i]
            absorbed = graph.entities[member]
            if absorbed != oldest and absorbed != NO_ENTITY and (i < first or accepted[i]):
                graph.counters[ENTITY_COUNT] -= 1
                for j in range(_reach(graph, member, seeds[:0])[0]):
                    graph.entities[graph.found[j]] = oldest
                    for item in (row, graph.found[j], absorbed, oldest):
                        moves.append(item)
        for i in range(first, end):
            if accepted[i] and not rows.linked[i]:
                _link(graph, node, rows.candidates.values[i])
        graph.entities[node] = rows.entities_after[row] = oldest
    return len(rows.nodes), seeds[:0], np.array(moves)


@inner
def root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inner
def _unite(parents: Ints, a: int, b: int) -> None:
    parents[root(parents, a)] = root(parents, b)


@kernel
def may_change(rows: Rows, entities: Ints, node_entities: Ints) -> Flags:
    """Which of the distinct `entities` the rows could merge away or split. `node_entities` indexes them.

    The rest can only grow, so their links need not be read: joining an entity costs the same at any size.
    """
    nodes = len(node_entities)
    parents = np.arange(nodes + len(entities))
    for node in range(nodes):
        if entities[node_entities[node]] != NO_ENTITY:
            _unite(parents, node, nodes + node_entities[node])
    for row in range(len(rows.nodes)):
        for i in range(rows.candidates.starts[row], rows.candidates.starts[row + 1]):
            if rows.ballots.scores[i] >= rows.ballots.threshold:
                _unite(parents, rows.nodes[row], rows.candidates.values[i])
    safe = np.full(len(parents), np.iinfo(np.int64).max)  # each group's oldest entity, unless a record leaves it
    for i in range(len(entities)):
        safe[root(parents, nodes + i)] = min(safe[root(parents, nodes + i)], entities[i])
    for row in range(len(rows.nodes)):
        if rows.known[row]:
            safe[root(parents, rows.nodes[row])] = NO_ENTITY
    changing = np.empty(len(entities), np.bool_)
    for i in range(len(entities)):
        changing[i] = entities[i] != safe[root(parents, nodes + i)]
    return changing
