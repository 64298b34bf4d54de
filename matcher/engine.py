"""Drives work through a store: one commit a step, with a new model between steps when it is due."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from matcher import doubts, regrouping, retention
from matcher.adaptive.weighting import AdaptiveWeighting
from matcher.arrivals import identify
from matcher.batch import FULL_ROWS, Batch
from matcher.bodies import identities, names_used
from matcher.compiled import Ints
from matcher.decisions import NOTE
from matcher.desk import Desk, digest, names_digest
from matcher.errors import Conflict, InvalidDecision, InvalidSetting
from matcher.events import Outcome, entity_id
from matcher.graph import NO_ENTITY
from matcher.lookup import Identity, Name, look_up, numbers_of, stored_numbers
from matcher.membership import note_lone_records
from matcher.model import Weighting
from matcher.outbox import lines_for
from matcher.paper.weighting import PaperWeighting
from matcher.ragged import Ragged
from matcher.regrouping import Shifts
from matcher.reweighting import Reweighting
from matcher.settings import SHARED, Settings
from matcher.step import Step
from matcher.store import Changes, Records, State, Store
from matcher.versions import VersionCheck, note_key

_LOOK_AHEAD = 256  # rows identified in a step even if the model is nearly due, as they may all be replays
_WATCHED_NAMES = 200  # a stream that never stops naming fields gets no extra model for later ones
_NO_ROWS = slice(0, 0)

# Freeing one large block makes glibc keep smaller ones from then on. Otherwise it hands each step's arrays back to the
# system, and faulting them in again takes a sixth of the time.
np.empty(12 << 20, np.uint8)

T = TypeVar("T")

Finish = Callable[[Outcome, Changes, slice], T]
"""Called just before an outcome's commit with the batch rows that it used, if any. It may add offsets and outbox
messages to the changes. If the commit meets a conflict, the outcome is made again and so is this call."""


class _Work(NamedTuple):
    outcome: Outcome
    changes: Changes
    rows: slice = _NO_ROWS
    outdated: int = 0


def _until_new_name(bodies: Ragged, met: int, names: int) -> tuple[int, int]:
    """The rows up to the first with a new name, and the names met by then. A step ends there, in any batch."""
    if met < min(names, _WATCHED_NAMES):
        rows, numbers = names_used(bodies)
        if len(new := rows[numbers >= met]):
            return int(new[0]) + 1, int(numbers[rows == new[0]].max()) + 1
    return len(bodies.starts) - 1, met


class Engine:
    """Holds only caches and a tally, so any number of engines may share one store."""

    def __init__(self, store: Store, settings: Settings, weighting: Weighting | None = None) -> None:
        self.store, self.settings = store, settings
        self.tally: Counter[str] = Counter()  # of what this engine has committed
        kind = PaperWeighting if settings.weighting == "paper" else AdaptiveWeighting
        weighting = weighting or kind(settings)
        self._desk = Desk(store, settings, weighting)
        self._reweighting = Reweighting(store, settings, weighting, self._desk)

    def live(self) -> AbstractContextManager[None]:
        """Optional, and changes no result. Meanwhile, a thread makes models, so small batches need not wait."""
        return self._reweighting.in_background()

    def prepare(self, batch: Batch) -> Batch:
        """Optional, and changes no result. Another thread may call it while the batch before is processed."""
        batch.prepare(self._desk.names)
        return batch

    def read_ahead(self, batch: Batch) -> Batch:
        """Likewise, once the batch is prepared."""
        batch.read_ahead(self.store, self._desk.arrivals)
        return batch

    def process(self, batch: Batch, finish: Finish[T]) -> Iterator[T]:
        """Yield what `finish` returns for each outcome, once that is committed."""
        start, model_due = 0, False

        def next_work(state: State) -> _Work:
            if self._reweighting.arrivals_left(state) <= 0:
                return _Work(*self._reweighting.advance(state), slice(start, start))
            return self._step(state, batch, start)  # of no rows, if another engine has made the model

        while start < len(batch) or model_due:
            work, result = self._commit(next_work, finish, ingesting=True)
            start, model_due = work.rows.stop, self._reweighting.arrivals_left(work.changes.state) <= 0
            del work  # or its arrays would be held through the next step
            yield result

    def rescore(self, finish: Finish[T]) -> T:
        """Make a new model and decide all records again, in one commit. The store takes on this engine's settings."""
        renew = partial(self._reweighting.renew, revisit=True)
        return self._commit(lambda state: _Work(*renew(state)), finish, fixed=("scope_field",))[1]

    def delete(self, names: Sequence[Name], finish: Finish[T]) -> T:
        def work(state: State) -> _Work:
            numbers = dict.fromkeys(numbers_of(self._desk.stock(), names).values())
            step, changes, keys = self._removal(state, self.store.read_records(np.fromiter(numbers, np.int64)))
            changes.notes = VersionCheck(self.store, keys, [None] * len(keys), [True] * len(keys)).notes(len(keys))
            return _Work(step, changes)

        return self._commit(work, finish)[1]

    def expire(self, finish: Finish[T]) -> Iterator[T]:
        """Delete the records that are older than the retention, if there is one."""

        def work(due: retention.Due, numbers: Ints, last_arrivals: Ints, state: State) -> _Work:
            records = self.store.read_records(numbers)
            old = (records.entities != NO_ENTITY) & (records.arrivals <= last_arrivals)
            step, changes, keys = self._removal(state, records.take(old.nonzero()[0]))
            step.expiring, changes.notes = True, dict.fromkeys(keys + due.spent_notes(), b"")
            return _Work(step, changes)

        deadline = time.time() - self.settings.retention_seconds
        while self.settings.retention and (due := retention.Due(self.store, deadline)).receipts:
            for page in due.pages():
                yield self._commit(partial(work, due, *page), finish)[1]
            self.store.acknowledge(retention.QUEUE, due.receipts)

    def decide(self, a: Name, b: Name, ruling: int, finish: Finish[T]) -> T:
        """Keep two records together, or apart, from now on."""

        def work(state: State) -> _Work:
            stock = self._desk.stock()
            first, second = pair = stored_numbers(stock, [a, b])
            if first == second:
                raise InvalidDecision("a decision is about two different records")
            decisions = self._desk.decisions.with_ruling(first, second, ruling)
            shifts, changes = regrouping.decide(stock, self._desk.judge(), decisions, pair, ruling)
            changes.notes[NOTE] = decisions.to_bytes()
            changes.state = replace(changes.state, decisions_digest=digest(changes.notes[NOTE]))
            return _Work(shifts, changes)

        return self._commit(work, finish)[1]

    def restate(self, believed: Mapping[Identity, tuple[int, bool]]) -> None:
        """Publish where records are, if consumers believe otherwise: in which entity, and whether still stored."""

        def work(state: State) -> _Work:
            found, shifts = look_up(self._desk.stock(), believed), []
            for identity, (old, stored) in believed.items():
                if (new := found[identity][1] if identity in found else NO_ENTITY) != old * stored:
                    shifts.append((*identity, old, new))
            changes = Changes(replace(state, sequence=state.sequence + len(shifts)))
            return _Work(Shifts(state, "restore", shifts), changes)

        self._commit(work, lambda *_: None)

    def amend(self, change: Callable[[Changes], T]) -> T:
        """Commit what `change` makes of changes that are empty but for the present state."""
        return self._commit(
            lambda state: _Work(Shifts(state, "", []), Changes(state)), lambda _, changes, __: change(changes)
        )[1]

    def inspect(self, look: Callable[[Desk], T]) -> T:
        """Let `look` read the store as of one commit. Writers wait meanwhile."""
        while True:
            with suppress(Conflict), self.store.turn() as state:
                self._check_settings(state, SHARED)
                self._desk.update(state)
                return look(self._desk)

    def groups(self) -> Iterator[tuple[list[str], list[str], list[str]]]:
        """Every stored record's source, id and entity id, a page at a time, in order of first arrival."""
        state = self.store.read_state()
        names = self.store.read_names(0)  # a record never changes source, so these name all that are listed
        for start in range(0, state.next_record, FULL_ROWS):
            records = self.store.read_records(np.arange(start, min(start + FULL_ROWS, state.next_record)))
            entities = list(map(entity_id, filter(None, records.entities.tolist())))
            yield *identities(records.bodies, names), entities

    def _commit(
        self, make: Callable[[State], _Work], finish: Finish[T], fixed: Sequence[str] = SHARED, ingesting: bool = False
    ) -> tuple[_Work, T]:
        while True:
            with suppress(Conflict), self.store.turn() as state:
                self._check_settings(state, fixed)
                self._desk.update(state)
                outcome, changes, rows, _ = work = make(state)
                with self.store.staging(changes):
                    self._complete(state, outcome, changes)
                    result = finish(outcome, changes, rows)
                self._reweighting.attend(changes, ingesting)
                self.store.commit(changes)
                self._count(work)
                return work, result

    def _complete(self, state: State, outcome: Outcome, changes: Changes) -> None:
        """Add the settings, notes and events that go with any outcome."""
        if changes.state.arrivals and changes.state.settings != self.settings.shared:
            changes.state = replace(changes.state, settings=self.settings.shared)
        if isinstance(outcome, Step):
            if state.dated or self.settings.retention:
                retention.date(outcome, changes, time.time())
            changes.notes |= doubts.notes_on(outcome)
        note_lone_records(self.store, state, changes)
        for name, destination in {each.name: each for each in state.destinations.values()}.items():
            if lines := lines_for(outcome, destination):
                changes.outbox[name] = lines

    def _check_settings(self, state: State, fixed: Sequence[str]) -> None:
        for name in fixed:
            if (stored := state.settings.get(name, own := self.settings.shared[name])) != own:
                remedy = "a change needs a new namespace" if name == "scope_field" else "rescore it to change that"
                raise InvalidSetting(f"the store was built with {name} {stored!r}, not {own!r}: {remedy}")

    def _step(self, state: State, batch: Batch, start: int) -> _Work:
        names, numbers = self._desk.names_with([batch.source, *batch.names])
        left = self._reweighting.arrivals_left(state)
        # Replays and deletions bring the model no nearer, so the more there have been, the more rows are offered.
        uncounted = sum(self.tally[fate] for fate in ("unchanged", "outdated", "deleted"))
        offered = batch.rows_from(start, max(left, _LOOK_AHEAD + uncounted))
        ready = batch.prepared if batch.prepared and batch.prepared.names is names else None
        batch.offer_reads()
        bodies = ready.bodies.between(start, offered.stop) if ready else batch.packed(offered, numbers, state.unnamed)
        count, names_met = _until_new_name(bodies, state.names_met, len(names))
        offered, bodies = slice(start, start + count), bodies.between(0, count)
        versions = batch.check_versions(offered, self.store) if self.settings.version_field else None
        outdated = versions.outdated if versions else np.zeros(count, np.bool_)
        arrivals = identify(self.store, state, bodies, batch.deleted(offered), outdated, left)
        rows = slice(start, start + arrivals.rows_used)
        keys = ready.keys.between(start, rows.stop) if ready else None
        step = Step(self.store, state, self._desk.judge(names), self._desk.decisions, arrivals, keys)
        changes = step.changes()
        changes.notes = versions.notes(arrivals.rows_used) if versions else {}
        changes.state = replace(
            changes.state,
            unnamed=state.unnamed + batch.ids[rows].count(""),
            names_digest=names_digest(names) if len(names) > state.names else state.names_digest,
            sources=state.sources if batch.source in state.sources else [*state.sources, batch.source],
        )
        if names_met > state.names_met and arrivals.rows_used == count:
            changes.state = replace(changes.state, names_met=names_met, widened_at=changes.state.arrivals)
        return _Work(step, changes, rows, int(np.count_nonzero(outdated[: arrivals.rows_used])))

    def _removal(self, state: State, records: Records) -> tuple[Step, Changes, list[bytes]]:
        """The step that deletes these stored records, and the keys of their versions' notes."""
        every = np.ones(len(records.entities), np.bool_)
        arrivals = identify(self.store, state, records.bodies, every, ~every, 1)
        step = Step(self.store, state, self._desk.judge(), self._desk.decisions, arrivals)
        keys = map(note_key, *identities(records.bodies, self._desk.names)) if self.settings.version_field else ()
        return step, step.changes(), list(keys)

    def _count(self, work: _Work) -> None:
        if isinstance(work.outcome, Shifts):
            self.tally["moved"] += len(work.outcome.records)
        else:
            self.tally.update(work.outcome.tally(), outdated=work.outdated)
            self.tally["unchanged"] -= work.outdated
