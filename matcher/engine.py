"""Drives batches through a store: one commit a step, with a new model between steps when it is due."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from matcher.adaptive.weighting import AdaptiveWeighting
from matcher.arrivals import identify
from matcher.batch import FULL_ROWS, Batch
from matcher.bodies import identities
from matcher.errors import Conflict, InvalidSetting
from matcher.events import entity_id
from matcher.judge import Judge
from matcher.model import Weighting
from matcher.paper.weighting import PaperWeighting
from matcher.rescoring import Rescoring
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.step import Step
from matcher.stock import Stock
from matcher.store import Changes, State, Store

_LOOK_AHEAD = 256  # rows identified in a step even if the model is nearly due, as they may all be replays

# Freeing one large block makes glibc keep smaller ones from then on. Otherwise it hands each step's arrays back to the
# system, and faulting them in again takes a sixth of the time.
np.empty(31 << 20, np.uint8)

T = TypeVar("T")

Outcome = Step | Rescoring
Finish = Callable[[Outcome, Changes, slice], T]
"""Called just before an outcome's commit with the batch rows that it used, if any. It may add offsets and outbox
messages to the changes. If the commit meets a conflict, the outcome is made again and so is this call."""


class Engine:
    """Holds only caches and a tally, so any number of engines may share one store."""

    def __init__(self, store: Store, settings: Settings, weighting: Weighting | None = None) -> None:
        self.store, self.settings = store, settings
        self.tally: Counter[str] = Counter()  # of what this engine has committed
        self._weighting = weighting or (PaperWeighting if settings.weighting == "paper" else AdaptiveWeighting)(
            settings
        )
        self._shared = {"weighting": settings.weighting, "scope_field": settings.scope_field}
        self._names: list[str] = []
        self._name_numbers: dict[str, int] = {}
        self._judge: Judge | None = None

    def process(self, batch: Batch, finish: Finish[T]) -> Iterator[T]:
        """Yield what `finish` returns for each outcome, once that is committed."""
        start, model_due = 0, False
        while start < len(batch) or model_due:
            outcome: Outcome | None
            try:
                with self.store.turn() as state:
                    self._prepare(state, "weighting", "scope_field")
                    if self._arrivals_left(state) <= 0:
                        outcome, changes = self._reweight(state, self._weighting.revisits_at(state.arrivals))
                        rows = slice(start, start)
                    elif start == len(batch):  # another engine has made the model
                        return
                    else:
                        outcome, changes, rows = self._step(state, batch, start)
                    results = [finish(outcome, changes, rows)] if outcome else []
                    self.store.commit(changes)
            except Conflict:
                continue
            self._count(outcome)
            start, model_due = rows.stop, self._arrivals_left(changes.state) <= 0
            yield from results

    def rescore(self, finish: Finish[T]) -> T:
        """Make a new model and decide all records again, in one commit. The store takes on this engine's weighting."""
        while True:
            with suppress(Conflict), self.store.turn() as state:
                self._prepare(state, "scope_field")
                outcome, changes = self._reweight(state, revisit=True)
                assert outcome
                result = finish(outcome, changes, slice(0, 0))
                self.store.commit(changes)
                self._count(outcome)
                return result

    def groups(self) -> Iterator[tuple[list[str], list[str], list[str]]]:
        """Every stored record's source, id and entity id, a page at a time, in order of first arrival."""
        state = self.store.read_state()
        names = self.store.read_names(0)  # a record never changes source, so these name all that are listed
        for start in range(0, state.next_record, FULL_ROWS):
            records = self.store.read_records(np.arange(start, min(start + FULL_ROWS, state.next_record)))
            entities = [entity_id(entity) for entity in records.entities.tolist() if entity]
            yield *identities(records.bodies, names), entities

    def _arrivals_left(self, state: State) -> int:
        made_at, every = state.model.made_at, self.settings.reweight_every
        return min((made_at // every + 1) * every, self._weighting.early_model_after(made_at)) - state.arrivals

    def _prepare(self, state: State, *fixed: str) -> None:
        for name in fixed:
            if (stored := state.settings.get(name, self._shared[name])) != self._shared[name]:
                remedy = "rescore it to change that" if name == "weighting" else "a change needs a new namespace"
                raise InvalidSetting(
                    f"the store was built with {name} {stored!r}, not {self._shared[name]!r}: {remedy}"
                )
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
        if not self._judge or self._judge.model != state.model or self._judge.names is not names:
            self._judge = Judge(self.settings, self._weighting, state.model, self.store.read_profile(), names)
        step = Step(self.store, state, self._judge, arrivals)
        rows = slice(start, start + arrivals.rows_used)
        changes = step.changes()
        changes.state = replace(changes.state, unnamed=state.unnamed + batch.ids[rows].count(""), settings=self._shared)
        return step, changes, rows

    def _reweight(self, state: State, revisit: bool) -> tuple[Rescoring | None, Changes]:
        stock = Stock(self.store, state, self._names, Rules(self.settings, self._names))
        model, profile = self._weighting.next_model(stock)
        self._judge = Judge(self.settings, self._weighting, model, profile, self._names)
        rescoring = Rescoring(stock, self._judge) if revisit else None
        changes = rescoring.changes() if rescoring else Changes(state)
        changes.state, changes.profile = replace(changes.state, model=model, settings=self._shared), profile
        return rescoring, changes

    def _count(self, outcome: Outcome | None) -> None:
        if isinstance(outcome, Rescoring):
            self.tally["moved"] += len(outcome.left)
        elif outcome:
            arrivals = outcome.arrivals
            deleted = np.count_nonzero(arrivals.deleted)
            self.tally.update(
                duplicates=int(np.count_nonzero(outcome.duplicate)),
                possible=int(np.count_nonzero(outcome.possible)),
                added=int(np.count_nonzero(~arrivals.known)),
                replaced=int(np.count_nonzero(arrivals.known) - deleted),
                deleted=int(deleted),
                unchanged=arrivals.rows_used - len(arrivals.numbers),
                moved=len(outcome.resolution.moves.rows),
            )
