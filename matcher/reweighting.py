"""When each model is made, and when it takes force.

Once a stream has settled, a model begins as a draft: its sample is fixed at one arrival, and it takes force at a later
one. So it is the same model whether it is made at once, beside the stream, or by another process after a crash.
"""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

import orjson

from matcher import history, regrouping
from matcher.desk import Desk
from matcher.errors import Conflict, StoreError
from matcher.judge import Judge
from matcher.model import Model, Weighting
from matcher.regrouping import Shifts
from matcher.settings import Settings
from matcher.snapshot import Snapshot, Superseded, note_keys, overwritten
from matcher.store import Changes, Draft, State, Store

_NOTE = b"draft"
_PAGE = 500  # records or blocks that a draft reads in one turn, while writers wait
_YIELD_SEC = 0.002  # after each such turn, or a writer would seldom get the next
_LARGE_COMMIT = 1_000  # records; to note what more overwrite would cost as much as the model


class Reweighting:
    def __init__(self, store: Store, settings: Settings, weighting: Weighting, desk: Desk) -> None:
        self._store, self._settings, self._weighting, self._desk = store, settings, weighting, desk
        self._thread: ThreadPoolExecutor | None = None
        self._job: Future[None] | None = None

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Meanwhile, a thread makes the drafts. On leaving, it finishes the one in hand."""
        with ThreadPoolExecutor(1) as self._thread:
            try:
                yield
            finally:
                self._thread = None

    def arrivals_left(self, state: State) -> int:
        """Until `advance` is due."""
        made_at, every = state.draft.arrivals if state.draft else state.model.made_at, self._settings.reweight_every
        due = min((made_at // every + 1) * every, self._weighting.early_model_after(made_at, state.widened_at))
        return min(due, state.draft.due if state.draft else due) - state.arrivals

    def advance(self, state: State) -> tuple[Shifts, Changes]:
        """Put the draft in force, or else begin one, or else renew the model at once."""
        changes = Changes(state)
        if state.draft:
            note = self._store.read_notes([_NOTE])[0] if state.draft.made else self._make(self._in_turn(state))
            model, _, profile = note.partition(b"\n")
            self._put_in_force(Model(**orjson.loads(model)), profile, changes)
        elif lead := self._weighting.lead(state.arrivals, state.widened_at):
            draft = Draft(state.arrivals, state.next_record, state.records, state.names, due=state.arrivals + lead)
            changes.state = replace(state, draft=draft)
        else:
            return self.renew(state, self._weighting.revisits_at(state.arrivals))
        return Shifts(state, "rescore", []), changes

    def renew(self, state: State, revisit: bool) -> tuple[Shifts, Changes]:
        """A model of the store as it is now, in force at once. With `revisit`, it decides all records again."""
        stock = self._desk.stock()
        model, profile = self._weighting.next_model(stock)
        shifts, changes = Shifts(state, "rescore", []), Changes(state)
        if revisit:
            judge = Judge(self._settings, self._weighting, model, profile, stock.names)
            shifts, changes = regrouping.rescore(stock, judge, self._desk.decisions)
        self._put_in_force(model, profile, changes)
        return shifts, changes

    def attend(self, changes: Changes, ingesting: bool) -> None:
        """Before every commit. If a draft is still to be made, keep its snapshot whole or else make it now.

        A command that only deletes or links may lack the settings that a model needs, so it makes none.
        """
        if not (draft := changes.state.draft) or draft.made:
            return
        thread = self._thread
        if ingesting and (not thread or len(changes.record_numbers) > _LARGE_COMMIT):
            _keep(self._make(self._in_turn(changes.state)), draft, changes)
            return
        if len(changes.record_numbers) or len(changes.block_keys):
            changes.state = replace(changes.state, draft=(draft := replace(draft, commits=draft.commits + 1)))
            changes.notes[note_keys(draft)[-1]] = overwritten(self._store, draft, changes)
        if thread and (not self._job or self._job.done()):
            last, self._job = self._job, thread.submit(self._make_between_turns)
            if last:
                last.result()

    def _make(self, snapshot: Snapshot) -> bytes:
        model, profile = self._weighting.next_model(snapshot)
        return orjson.dumps(model) + b"\n" + profile

    def _in_turn(self, state: State) -> Snapshot:
        return Snapshot(self._store, self._settings, lambda: nullcontext(state), sys.maxsize)

    def _make_between_turns(self) -> None:
        """If the store fails it, the next commit starts it again."""
        with suppress(Superseded, Conflict, StoreError):
            snapshot = Snapshot(self._store, self._settings, self._short_turn, _PAGE)
            note = self._make(snapshot)
            with self._store.turn() as state:
                _keep(note, snapshot.draft_in(state), changes := Changes(state))
                self._store.commit(changes)

    @contextmanager
    def _short_turn(self) -> Iterator[State]:
        with self._store.turn() as state:
            yield state
        time.sleep(_YIELD_SEC)

    def _put_in_force(self, model: Model, profile: bytes, changes: Changes) -> None:
        if draft := changes.state.draft:
            changes.notes |= dict.fromkeys([_NOTE, *note_keys(draft)], b"")
        changes.state, changes.profile = replace(changes.state, model=model, draft=None), profile
        changes.notes[history.NOTE] = history.with_model(self._store, model)


def _keep(note: bytes, draft: Draft, changes: Changes) -> None:
    """Store the draft's model, and erase its snapshot."""
    changes.notes |= {_NOTE: note} | dict.fromkeys(note_keys(draft), b"")
    changes.state = replace(changes.state, draft=replace(draft, commits=0, made=True))
