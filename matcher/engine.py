"""Drives batches through a store: one commit a step, with a new model between steps when it is due."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from matcher.arrivals import identify
from matcher.batch import FULL_ROWS, Batch
from matcher.bodies import identities
from matcher.compiled import Floats
from matcher.errors import Conflict
from matcher.events import entity_id
from matcher.profile import profile
from matcher.settings import Settings
from matcher.step import Step
from matcher.store import Changes, Records, State, Store
from matcher.text import normalise
from matcher.weighting import MAX_SAMPLE

_LOOK_AHEAD = 256  # rows identified in a step even if the model is nearly due, as they may all be replays

T = TypeVar("T")

Finish = Callable[[Step, Changes, slice], T]
"""Called just before a step's commit with the batch rows that it used. It may add offsets and outbox messages to the
changes. If the commit meets a conflict, the step is made again and so is this call."""


class Engine:
    """Holds only caches and a tally, so any number of engines may share one store."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.tally: Counter[str] = Counter()  # of the rows that this engine has committed
        self._names: list[str] = []
        self._name_numbers: dict[str, int] = {}

    def process(self, batch: Batch, finish: Finish[T]) -> Iterator[T]:
        """Yield what `finish` returns for each step, once that step is committed."""
        start, model_due = 0, False
        while start < len(batch) or model_due:
            try:
                with self.store.turn() as state:
                    self._read_names(state)
                    if self._arrivals_left(state) <= 0:
                        self._reweight(state)
                        model_due = False
                        continue
                    if start == len(batch):  # another engine has made the model
                        return
                    step, changes, rows = self._step(state, batch, start)
                    result = finish(step, changes, rows)
                    self.store.commit(changes)
            except Conflict:
                continue
            self._count(step)
            start, model_due = rows.stop, self._arrivals_left(changes.state) <= 0
            yield result

    def groups(self) -> Iterator[tuple[list[str], list[str], list[str]]]:
        """Every stored record's source, id and entity id, a page at a time, in order of first arrival."""
        state = self.store.read_state()
        names = self.store.read_names(0)  # a record never changes source, so these name all that are listed
        for start in range(0, state.next_record, FULL_ROWS):
            records = self.store.read_records(np.arange(start, min(start + FULL_ROWS, state.next_record)))
            entities = [entity_id(entity) for entity in records.entities.tolist() if entity]
            yield *identities(records.bodies, names), entities

    def _arrivals_left(self, state: State) -> int:
        return state.model.due_at(self.settings.reweight_every) - state.arrivals

    def _read_names(self, state: State) -> None:
        if len(self._names) != state.names:
            self._names = self.store.read_names(0)
            self._name_numbers = {name: number for number, name in enumerate(self._names)}

    def _step(self, state: State, batch: Batch, start: int) -> tuple[Step, Changes, slice]:
        names, numbers = self._names, self._name_numbers
        if unseen := [name for name in dict.fromkeys([batch.source, *batch.names]) if name not in numbers]:
            names, numbers = names + unseen, numbers | {name: len(names) + i for i, name in enumerate(unseen)}
        left = self._arrivals_left(state)
        offered = slice(start, min(len(batch), start + max(left, _LOOK_AHEAD)))
        arrivals = identify(self.store, state, *batch.packed(offered, numbers, state.unnamed), left)
        weights: Floats = np.zeros(len(names))
        for name, weight in state.model.weights.items():
            weights[numbers[name]] = weight
        step = Step(self.store, self.settings, state, names, weights, arrivals)
        rows = slice(start, start + arrivals.rows_used)
        changes = step.changes()
        if unnamed := batch.ids[rows].count(""):
            changes.state = replace(changes.state, unnamed=state.unnamed + unnamed)
        return step, changes, rows

    def _reweight(self, state: State) -> None:
        size = min(self.settings.reweight_every, MAX_SAMPLE, state.records)
        parts, end, missing = [Records.empty()], state.next_record, size
        while missing:  # more than one read only where the latest records were deleted
            count = size if end == state.next_record else FULL_ROWS
            records = self.store.read_records(np.arange(end - 1, max(end - count, 0) - 1, -1))
            parts.append(records.take(records.entities.nonzero()[0][:missing]))
            end, missing = end - count, missing - len(parts[-1].entities)
        profiles = profile(normalise(Records.stacked(parts).bodies), self._names)
        self.store.commit(Changes(replace(state, model=state.model.next(profiles, state.arrivals))))

    def _count(self, step: Step) -> None:
        arrivals = step.arrivals
        deleted = np.count_nonzero(arrivals.deleted)
        self.tally.update(
            duplicates=int(np.count_nonzero(step.duplicate)),
            possible=int(np.count_nonzero(step.possible)),
            added=int(np.count_nonzero(~arrivals.known)),
            replaced=int(np.count_nonzero(arrivals.known) - deleted),
            deleted=int(deleted),
            unchanged=arrivals.rows_used - len(arrivals.numbers),
        )
