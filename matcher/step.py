"""One step of the engine: some rows of a batch, from their bodies to the changes that commit them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from matcher.arrivals import Arrivals, Versions
from matcher.blocking import Postings, find_and_post
from matcher.compiled import Flags, Floats, Ints
from matcher.entities import resolve
from matcher.graph import NO_ENTITY
from matcher.ragged import Ragged
from matcher.scoring import Comparisons, compare
from matcher.settings import Settings
from matcher.store import Changes, Records, State, Store
from matcher.text import normalise

POSSIBLE_SHARE = 0.85  # of the threshold: a best score from here up is worth a look


class Step:
    """Reads the store, within a turn, and writes nothing. All rows are scored by the one model in `state`."""

    def __init__(
        self, store: Store, settings: Settings, state: State, names: Sequence[str], weights: Floats, arrivals: Arrivals
    ) -> None:
        self.settings, self.state, self.names, self.arrivals = settings, state, names, arrivals
        self.versions = Versions(store, arrivals)
        self._weights = weights

        candidates, self._block_writes = self._block(store)
        rows = candidates.owners
        # `compared` holds the versions that were scored; pair i is of `own[i]` and `other[i]` among them.
        self.compared, self.own, self.other, self.comparisons = self._compare(
            arrivals.numbers[rows], candidates.values, rows
        )
        scores = self.comparisons.scores
        scored = scores.nonzero()[0]
        ranked = scored[np.lexsort((candidates.values[scored], -scores[scored], rows[scored]))]
        # Each row's best pair, if it is at least a possible match, or else -1. Of equals, the oldest record is best.
        self.best = np.full(len(arrivals.numbers), -1)
        with_pairs, firsts = np.unique(rows[ranked], return_index=True)
        self.best[with_pairs] = ranked[firsts]

        matched = scores >= settings.threshold
        matches = Ragged.grouped(rows[matched], candidates.values[matched], len(arrivals.numbers))
        self.duplicate = matches.lengths > 0
        self.resolution = resolve(
            store, state, arrivals, matches, self.compared.entities[self.other[matched]], self._matches
        )

    def _block(self, store: Store) -> tuple[Ragged, list[tuple[Ints, Ragged]]]:
        """Each row's candidates. A known record's earlier version leaves the index just before its row."""
        arrivals = self.arrivals
        entering = (~arrivals.deleted).nonzero()[0]
        leaving = arrivals.known.nonzero()[0]
        rows = np.concatenate([leaving, entering])
        order = rows.argsort(kind="stable")
        versions = Records.stacked([arrivals.earlier, arrivals.records.take(entering)]).take(order)
        postings = Postings(arrivals.numbers[rows[order]], versions.arrivals, order >= len(leaving))
        found, writes = find_and_post(store, normalise(versions.bodies), postings)
        last_postings = rows[order].searchsorted(np.arange(len(arrivals.numbers)), side="right") - 1
        return found.take(last_postings), writes

    def _compare(self, left: Ints, right: Ints, rows: Ints) -> tuple[Records, Ints, Ints, Comparisons]:
        records, places = self.versions.before(np.concatenate([left, right]), np.concatenate([rows, rows]) + 1)
        left, right = places[: len(left)], places[len(left) :]
        text, floor = normalise(records.bodies), POSSIBLE_SHARE * self.settings.threshold
        return records, left, right, compare(text, left, right, self._weights, self.settings.word_threshold, floor)

    def _matches(self, left: Ints, right: Ints, row: int) -> Flags:
        *_, comparisons = self._compare(left, right, np.full(len(left), row))
        return comparisons.scores >= self.settings.threshold

    @property
    def possible(self) -> Flags:
        return (self.best >= 0) & ~self.duplicate

    def changes(self) -> Changes:
        arrivals, resolution, state = self.arrivals, self.resolution, self.state
        count, deletions = len(arrivals.numbers), int(arrivals.deleted.sum())
        additions = count - int(arrivals.known.sum())
        latest, places = self.versions.before(resolution.numbers, np.full(len(resolution.numbers), count))
        alive = resolution.entities != NO_ENTITY
        keys, blocks = zip(arrivals.identity_blocks, *self._block_writes, strict=True)
        return Changes(
            state=replace(
                state,
                arrivals=state.arrivals + count - deletions,
                sequence=state.sequence + count + int(self.possible.sum()) + len(resolution.moves.rows),
                next_record=state.next_record + additions,
                next_entity=resolution.next_entity,
                records=state.records + additions - deletions,
                entities=resolution.entity_count,
                names=len(self.names),
            ),
            names=self.names[state.names :],
            record_numbers=resolution.numbers,
            records=Records(resolution.entities, latest.arrivals[places] * alive, latest.bodies.take(places, alive)),
            block_keys=np.concatenate(keys),
            blocks=Ragged.stacked(blocks),
            cleared_entities=resolution.cleared_entities,
            linked_entities=resolution.linked_entities,
            links=resolution.links,
        )
