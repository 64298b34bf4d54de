"""The store contract. Stores are dumb: bulk reads and one atomic commit, with no matching logic."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import orjson

from matcher.compiled import Ints
from matcher.errors import InvalidSetting
from matcher.model import Model
from matcher.ragged import Ragged

FORMAT = 1  # of all that a store holds
KEY_BITS = 40  # block keys, and the entries of blocks, are below 2**KEY_BITS
OUTBOX_PAGE = 16  # messages

BlockReader = Callable[[Ints], Ragged]  # as `Store.read_blocks`


def check_namespace(namespace: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", namespace):
        raise InvalidSetting(f"a namespace holds letters, digits, '_', '.' and '-' only, not {namespace!r}")


@dataclass(frozen=True)
class Destination:
    """A queue of the outbox, and the events that it takes."""

    name: str
    emit_new: bool = False
    emit_values: bool = False
    most_bytes: int | None = None  # of one event


@dataclass(frozen=True)
class Draft:
    """The next model, from when its sample is fixed. The first four are the state's as of then."""

    arrivals: int
    next_record: int
    records: int
    names: int
    due: int  # arrivals before it takes force
    commits: int = 0  # that have noted what they overwrote, while it was not yet made
    made: bool = False


@dataclass(frozen=True)
class State:
    """The small part of a store, read at the start of a turn and replaced by each commit."""

    arrivals: int = 0  # records added or replaced; replays and deletions do not count
    unnamed: int = 0  # records that came without an id or a position
    sequence: int = 0  # of the last event
    next_record: int = 0
    next_entity: int = 1
    records: int = 0
    entities: int = 0
    full_blocks: int = 0  # of the index
    names: int = 0
    names_met: int = 0  # one more than the highest name number that a row has used
    widened_at: int = 0  # arrivals when that last rose
    names_digest: str = ""
    decisions_digest: str = ""
    sources: list[str] = field(default_factory=list)
    dated: bool = False  # a writer has had a retention, so every step since notes its time
    model: Model = field(default_factory=Model)
    draft: Draft | None = None
    settings: dict[str, str | None] = field(default_factory=dict)  # those that all writers must share
    destinations: dict[str, Destination] = field(default_factory=dict)  # for any writer's events, by who asked
    offsets: dict[str, int] = field(default_factory=dict)  # where each input partition goes on
    published: dict[str, int] = field(default_factory=dict)  # where later events can begin, in each output partition

    def to_bytes(self) -> bytes:
        return orjson.dumps(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "State":
        fields = orjson.loads(data)
        destinations = {asker: Destination(**destination) for asker, destination in fields["destinations"].items()}
        draft = Draft(**fields["draft"]) if fields.get("draft") else None
        return cls(**fields | {"model": Model(**fields["model"]), "draft": draft, "destinations": destinations})


class Records(NamedTuple):
    """Stored records. One that does not exist has entity 0, arrival 0 and an empty body."""

    entities: Ints
    arrivals: Ints  # when this version came, counted from 1
    bodies: Ragged

    @classmethod
    def empty(cls) -> "Records":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), Ragged.empty(np.uint8))

    @classmethod
    def stacked(cls, parts: Sequence["Records"]) -> "Records":
        entities, arrivals, bodies = zip(*parts, strict=True)
        return cls(np.concatenate(entities), np.concatenate(arrivals), Ragged.stacked(bodies))

    def take(self, rows: Ints) -> "Records":
        return Records(self.entities[rows], self.arrivals[rows], self.bodies.take(rows))


def _no_ints() -> Ints:
    return np.empty(0, np.int64)


@dataclass
class Changes:
    """One commit. No number, key or entity occurs twice in one array."""

    state: State
    names: Sequence[str] = ()  # appended to the names of fields and sources
    record_numbers: Ints = field(default_factory=_no_ints)
    records: Records = field(default_factory=Records.empty)  # each replaces what was there; an empty body erases it
    block_keys: Ints = field(default_factory=_no_ints)
    blocks: Ragged = field(default_factory=Ragged.empty)  # each replaces what was there
    cleared_entities: Ints = field(default_factory=_no_ints)  # lose their links, before the next are appended
    linked_entities: Ints = field(default_factory=_no_ints)
    links: Ragged = field(default_factory=Ragged.empty)  # pairs of record numbers, flattened
    notes: dict[bytes, bytes] = field(default_factory=dict)  # each replaces what was there; an empty one erases it
    profile: bytes | None = None  # replaces the one stored
    outbox: dict[str, bytes] = field(default_factory=dict)  # a message for each destination


class Store(ABC):
    """Every method may block, and raises StoreError if the store cannot be reached.

    Reads answer in the order asked, and take distinct numbers or keys. Within a turn they see exactly the state that
    the turn began with, or raise Conflict. Outside a turn they see the latest commit.
    """

    persistent = True  # outlives the process
    incarnation = ""  # as of the last turn. When it changes, the store may have lost its latest commits.

    @abstractmethod
    def turn(self) -> AbstractContextManager[State]:
        """Wait for other writers, then give the current state. A turn holds at most one commit, as its last call."""

    def delivering(self, destination: str) -> AbstractContextManager[None]:
        """Wait for others who deliver from this queue of the outbox, so that its messages seldom go out twice."""
        return nullcontext()

    def read_ahead(self, look: Callable[[BlockReader], Ints]) -> Callable[[], None]:
        """Outside a turn, a store that is slow to answer may let `look` read the blocks that a later turn will need.

        What `look` reads may be wrong. It returns the distinct numbers of the records that the turn is likely to need.
        That turn makes the call that is returned before it reads, and is only quicker.
        """
        return lambda: None

    def staging(self, changes: Changes) -> AbstractContextManager[object]:
        """While the caller completes the turn's commit, a slow store may get its records, blocks and links ready.

        Those must not change from here on, and the caller reads no blocks meanwhile.
        """
        return nullcontext()

    @abstractmethod
    def commit(self, changes: Changes) -> None:
        """Apply all of the changes or none. Raises Conflict if another writer has committed since the turn began.

        After a StoreError the commit may or may not have happened: the next turn's state tells.
        """

    @abstractmethod
    def read_state(self) -> State: ...

    @abstractmethod
    def read_names(self, start: int) -> list[str]:
        """The names numbered `start` and up."""

    @abstractmethod
    def read_profile(self) -> bytes:
        """What the model in force needs beyond its part of the state. Empty at first."""

    @abstractmethod
    def read_records(self, numbers: Ints) -> Records: ...

    @abstractmethod
    def read_blocks(self, keys: Ints) -> Ragged:
        """Each key's entries in their stored order; none for an unknown key."""

    @abstractmethod
    def read_links(self, entities: Ints) -> Ragged:
        """Each entity's links; none for an entity of one record."""

    @abstractmethod
    def read_notes(self, keys: Sequence[bytes]) -> list[bytes]:
        """Empty for an unknown key."""

    @abstractmethod
    def read_outbox(self, destination: str) -> dict[bytes, bytes]:
        """The oldest messages that are not yet acknowledged, by receipt, in order. Empty only if there are none."""

    @abstractmethod
    def outbox_depth(self, destination: str) -> int:
        """How many messages are not yet acknowledged."""

    @abstractmethod
    def acknowledge(self, destination: str, receipts: Sequence[bytes]) -> None:
        """Forget messages that have been delivered. Doing so twice is harmless."""
