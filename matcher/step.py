"""One step of the engine: some rows of a batch, from their bodies to the changes that commit them."""

from dataclasses import replace

import numpy as np

from matcher.arrivals import Arrivals, Versions
from matcher.blocking import ENTERING, LEAVING, Postings, count_filled, find_and_post
from matcher.compiled import Flags, Floats, Ints
from matcher.decisions import APART, Decisions
from matcher.entities import Election, resolve
from matcher.graph import NO_ENTITY
from matcher.judge import Judge
from matcher.keys import FirstKeys, first_keys
from matcher.model import Scored
from matcher.ragged import Ragged
from matcher.store import Changes, Records, State, Store
from matcher.verdicts import Ballots


def _count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))


class Step:
    """Reads the store, within a turn, and writes nothing. All rows are scored by the one model in `state`."""

    expiring = False  # its deletions are for age

    def __init__(
        self,
        store: Store,
        state: State,
        judge: Judge,
        decisions: Decisions,
        arrivals: Arrivals,
        keys: FirstKeys | None = None,
    ) -> None:
        """`keys` are those of the batch's rows that were used, if they were made ahead."""
        self.state, self.judge, self.arrivals = state, judge, arrivals
        self.versions = Versions(store, arrivals)
        weighting, count = judge.weighting, len(arrivals.numbers)

        found, self._block_writes = self._block(store, keys)
        rows, self.candidates = found.owners, found.values  # for each pair: its row, and the other record's number
        # `compared` holds the versions that were scored; pair i is of row `rows[i]` and `other[i]` among them.
        self.compared, self.other, self.scored = self._compare(arrivals.numbers[rows], found.values, rows)
        scores = decisions.overruled(self.scored.scores, arrivals.numbers[rows], found.values, APART, 0)
        self.scores = judge.among_rivals(scores, rows, found.values, both_sides=False)

        # Only rows with a possible match need a verdict. Of equal scores, the oldest record's comes first.
        hopeful = np.zeros(count, np.bool_)
        hopeful[rows[self.scores >= weighting.possible_from]] = True
        pairs = hopeful[rows].nonzero()[0]
        pairs = pairs[np.lexsort((found.values[pairs], -self.scores[pairs], rows[pairs]))]
        candidates = Ragged.from_lengths(found.values[pairs], found.lengths * hopeful)
        scores, entities = self.scores[pairs], self.compared.entities[self.other[pairs]]
        agreements = self._agreements(candidates, scores, entities)
        accepted = np.zeros(len(pairs), np.bool_)
        ballots = Ballots(
            scores, agreements, accepted, float(weighting.arrival_threshold(state.model)), weighting.whole_entities
        )
        clean_sources = self._clean_sources if judge.rules.any_clean_source else None
        election = Election(candidates, entities, ballots, self._matches, clean_sources, decisions)
        self.resolution = resolve(store, state, arrivals, election)

        self.best = np.full(count, -1)  # each row's best accepted pair, or else its best possible one, or else -1
        self.best[hopeful] = pairs[candidates.starts[:-1][hopeful]]
        self.duplicate = np.zeros(count, np.bool_)
        if len(matches := pairs[accepted]):
            joined, firsts = np.unique(rows[matches], return_index=True)
            self.best[joined], self.duplicate[joined] = matches[firsts], True
        self.possible = hopeful & ~self.duplicate

    def _block(self, store: Store, keys: FirstKeys | None) -> tuple[Ragged, list[tuple[Ints, Ragged]]]:
        """Each row's candidates. A known record's earlier version leaves the index just before its row."""
        arrivals = self.arrivals
        if not arrivals.known.any():
            postings = Postings(arrivals.numbers, arrivals.records.arrivals, np.full(len(arrivals.numbers), ENTERING))
            if not keys or arrivals.rows_used != len(arrivals.numbers):
                keys = first_keys(arrivals.records.bodies, self.judge.rules)
            return find_and_post(store, keys, postings)
        entering = (~arrivals.deleted).nonzero()[0]
        leaving = arrivals.known.nonzero()[0]
        rows = np.concatenate([leaving, entering])
        order = rows.argsort(kind="stable")
        versions = Records.stacked([arrivals.earlier, arrivals.records.take(entering)]).take(order)
        actions = np.where(order < len(leaving), LEAVING, ENTERING)
        postings = Postings(arrivals.numbers[rows[order]], versions.arrivals, actions)
        found, writes = find_and_post(store, first_keys(versions.bodies, self.judge.rules), postings)
        last_postings = rows[order].searchsorted(np.arange(len(arrivals.numbers)), side="right") - 1
        return found.take(last_postings), writes

    def _compare(self, left: Ints, right: Ints, rows: Ints) -> tuple[Records, Ints, Scored]:
        records, places = self.versions.before(np.concatenate([left, right]), np.concatenate([rows, rows]) + 1)
        left, right = places[: len(left)], places[len(left) :]
        return records, right, self.judge.compare(records.bodies, left, right)

    def _agreements(self, candidates: Ragged, scores: Floats, entities: Ints) -> Floats:
        """The score of each row's first candidate with its other matches, where the row might bridge two entities."""
        if len(scores) < 2:
            return np.zeros(len(scores))
        rows = candidates.owners
        firsts = candidates.starts[rows]
        wanted = (scores >= self.judge.weighting.threshold) & (firsts != np.arange(len(rows)))
        if not self.arrivals.known.any():  # then no entity can split
            wanted &= (entities != entities[firsts]) | (entities == NO_ENTITY)
        agreements = np.zeros(len(rows))
        if self.judge.weighting.whole_entities and wanted.any():
            numbers = candidates.values
            agreements[wanted] = self._compare(numbers[firsts[wanted]], numbers[wanted], rows[wanted])[2].scores
        return agreements

    def _matches(self, left: Ints, right: Ints, row: int) -> Flags:
        return self._compare(left, right, np.full(len(left), row))[2].scores >= self.judge.weighting.threshold

    def _clean_sources(self, numbers: Ints) -> Ints:
        records, places = self.versions.before(numbers, np.full(len(numbers), len(self.arrivals.numbers)))
        return self.judge.rules.clean_sources(records.bodies)[places]

    def tally(self) -> dict[str, int]:
        arrivals = self.arrivals
        deleted, known = _count(arrivals.deleted), _count(arrivals.known)
        return {
            "duplicates": _count(self.duplicate),
            "possible": _count(self.possible),
            "added": len(arrivals.numbers) - known,
            "replaced": known - deleted,
            "expired" if self.expiring else "deleted": deleted,
            "unchanged": arrivals.rows_used - len(arrivals.numbers),
            "moved": len(self.resolution.moves.rows),
        }

    def changes(self) -> Changes:
        arrivals, resolution, state = self.arrivals, self.resolution, self.state
        count, deletions = len(arrivals.numbers), _count(arrivals.deleted)
        additions = count - _count(arrivals.known)
        latest, places = self.versions.before(resolution.numbers, np.full(len(resolution.numbers), count))
        alive = resolution.entities != NO_ENTITY
        keys, levels = zip(arrivals.identity_blocks, *self._block_writes, strict=True)
        blocks = Ragged.stacked(levels)
        return Changes(
            state=replace(
                state,
                arrivals=state.arrivals + count - deletions,
                sequence=state.sequence + count + _count(self.possible) + len(resolution.moves.rows),
                next_record=state.next_record + additions,
                next_entity=resolution.next_entity,
                records=state.records + additions - deletions,
                entities=resolution.entity_count,
                full_blocks=state.full_blocks + count_filled(blocks, state.arrivals),
                names=len(self.judge.names),
            ),
            names=self.judge.names[state.names :],
            record_numbers=resolution.numbers,
            records=Records(resolution.entities, latest.arrivals[places] * alive, latest.bodies.take(places, alive)),
            block_keys=np.concatenate(keys),
            blocks=blocks,
            cleared_entities=resolution.cleared_entities,
            linked_entities=resolution.linked_entities,
            links=resolution.links,
        )
