"""What an engine keeps at hand between turns. The state names each part by its content, so none can go stale."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b

import orjson

from matcher.decisions import NOTE, Decisions
from matcher.judge import Judge
from matcher.model import Weighting
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.stock import Stock
from matcher.store import State, Store


def digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()


def names_digest(names: Sequence[str]) -> str:
    return digest(orjson.dumps(names))


class Desk:
    """Call `update` at the start of each turn."""

    def __init__(self, store: Store, settings: Settings, weighting: Weighting) -> None:
        self._store, self._settings, self._weighting = store, settings, weighting
        self._state = State()
        self._judge: Judge | None = None
        self.names: list[str] = []
        self.name_numbers: dict[str, int] = {}
        self.decisions = Decisions()

    def update(self, state: State) -> None:
        if state.names_digest != self._state.names_digest:
            self.names = self._store.read_names(0)
            self.name_numbers = {name: number for number, name in enumerate(self.names)}
            self._state = replace(self._state, names_digest=state.names_digest)
        if state.decisions_digest != self._state.decisions_digest:
            self.decisions = Decisions(self._store.read_notes([NOTE])[0])
        self._state = state

    @property
    def arrivals(self) -> int:
        return self._state.arrivals

    def names_with(self, wanted: Iterable[str]) -> tuple[list[str], dict[str, int]]:
        """The stored names followed by any of these that are new, and the number of each."""
        names, numbers = self.names, self.name_numbers
        if unseen := [name for name in dict.fromkeys(wanted) if name not in numbers]:
            return names + unseen, numbers | {name: len(names) + i for i, name in enumerate(unseen)}
        return names, numbers

    def stock(self) -> Stock:
        return Stock(self._store, self._state, self.names, Rules(self._settings, self.names))

    def judge(self, names: list[str] | None = None) -> Judge:
        """For the model in force. `names` are the stored ones and any that this turn adds."""
        names, model = names or self.names, self._state.model
        if (
            not self._judge
            or self._judge.model != model
            or (self._judge.names is not names and self._judge.names != names)
        ):
            self._judge = Judge(self._settings, self._weighting, model, self._store.read_profile(), names)
        return self._judge
