"""The store in Redis. docs/storage.md describes its keys."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import orjson
from numpy.typing import NDArray

from matcher.compiled import Ints
from matcher.errors import InvalidSetting
from matcher.ragged import Ragged, gather
from matcher.store import KEY_BITS, OUTBOX_PAGE, Changes, Records, State, Store
from stream.redis_client import Command, RedisClient
from stream.redis_index import Index, Shape
from stream.redis_shards import Head, Shards

_NUMBER_BYTES = KEY_BITS // 8
_HEADER_BYTES = 2 * _NUMBER_BYTES  # a record's entity and arrival, before its body

_Writes = defaultdict[str, list[Command]]  # by the prefix of their keys


class _Turn(NamedTuple):
    head: Head
    blocks: Index


class RedisStore(Store):
    """Any number of threads and processes may share a namespace. Nothing in the URL but host and port is shown."""

    def __init__(self, url: str, namespace: str = "default") -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", namespace):
            raise InvalidSetting(f"a namespace holds letters, digits, '_', '.' and '-' only, not {namespace!r}")
        self._client = RedisClient(url)
        self._shards = Shards(self._client, namespace)
        self._home = self._shards.home
        self._thread = threading.local()
        self.incarnation = self._client.check_servers()
        self._shards.read_head()

    @contextmanager
    def turn(self) -> Iterator[State]:
        with self._client.lease(self._home + "turn"):
            head = self._shards.settled_head()
            self.incarnation = self._client.check_servers()
            self._thread.turn = _Turn(head, self._index(head))
            try:
                yield _state(head)
            finally:
                self._thread.turn = None

    def delivering(self, destination: str) -> AbstractContextManager[None]:
        return self._client.lease(f"{self._home}delivering:{destination}")

    def commit(self, changes: Changes) -> None:
        head, index = self._thread.turn
        shape, buckets, entries = index.rewritten(changes.block_keys, changes.blocks)
        writes: _Writes = defaultdict(list)
        write = partial(_write_hash, writes, head.shards)
        numbers, notes = changes.record_numbers, changes.notes
        write("records", numbers, numbers, _with_headers(changes.records).to_bytes())
        write("index", buckets, buckets, entries.to_bytes())
        write("notes", _spread(list(notes)), np.array(list(notes), object), list(notes.values()))
        for entity in changes.cleared_entities.tolist():
            shard = head.shards[entity % len(head.shards)]
            writes[shard].append(("DEL", f"{shard}links:{entity}"))
        for entity, links in zip(changes.linked_entities.tolist(), changes.links.to_bytes(), strict=True):
            shard = head.shards[entity % len(head.shards)]
            writes[shard].append(("APPEND", f"{shard}links:{entity}", links))
        if changes.names:
            writes[self._home].append(("RPUSH", self._home + "names", *changes.names))
        if changes.profile is not None:
            writes[self._home].append(("SET", self._home + "profile", changes.profile))
        for destination, message in changes.outbox.items():
            writes[self._home].append(("XADD", self._outbox_key(destination), "*", "message", message))
        self._shards.commit(head, {"state": changes.state.to_bytes(), "index": orjson.dumps(tuple(shape))}, writes)

    def read_state(self) -> State:
        return _state(self._shards.read_head())

    def read_names(self, start: int) -> list[str]:
        return [name.decode() for name in self._read_at_home("LRANGE", self._home + "names", start, -1)]

    def read_profile(self) -> bytes:
        return self._read_at_home("GET", self._home + "profile") or b""

    def read_records(self, numbers: Ints) -> Records:
        return _without_headers(Ragged.from_bytes(self._read_hash("records", numbers)))

    def read_blocks(self, keys: Ints) -> Ragged:
        return (self._turn.blocks if self._turn else self._index(self._shards.read_head())).read(keys)

    def read_links(self, entities: Ints) -> Ragged:
        found = self._read(entities, entities, lambda shard, some: ("MGET", *(f"{shard}links:{one}" for one in some)))
        return Ragged.from_bytes(found, "<i8")

    def read_notes(self, keys: Sequence[bytes]) -> list[bytes]:
        return self._read(_spread(keys), np.array(keys, object), lambda shard, some: ("HMGET", shard + "notes", *some))

    def read_outbox(self, destination: str) -> dict[bytes, bytes]:
        (messages,) = self._client.send(("XRANGE", self._outbox_key(destination), "-", "+", "COUNT", OUTBOX_PAGE))
        return {receipt: fields[b"message"] for receipt, fields in messages}

    def acknowledge(self, destination: str, receipts: Sequence[bytes]) -> None:
        if receipts:
            self._client.send(("XDEL", self._outbox_key(destination), *receipts))

    @property
    def _turn(self) -> _Turn | None:
        return getattr(self._thread, "turn", None)

    def _head(self) -> Head:
        return self._turn.head if self._turn else self._shards.settled_head()

    def _index(self, head: Head) -> Index:
        return Index(Shape(*orjson.loads(head.fields.get(b"index", b"[]"))), partial(self._read_hash, "index"))

    def _read_at_home(self, *command: object) -> Any:
        return self._shards.read({self._home: command}, self._head(), bool(self._turn))[0]

    def _read_hash(self, name: str, numbers: Ints) -> list[bytes]:
        return self._read(numbers, numbers, lambda shard, some: ("HMGET", shard + name, *some))

    def _read(self, spread: Ints, items: NDArray[Any], command: Callable[[str, list[Any]], Command]) -> list[bytes]:
        """Ask for each item in the shard that its number in `spread` falls to. Empty for one that is not there."""
        if not len(items):
            return []
        head = self._head()
        places = _by_shard(head.shards, spread)
        commands = {shard: command(shard, items[some].tolist()) for shard, some in places.items()}
        found = np.empty(len(items), object)
        for some, values in zip(places.values(), self._shards.read(commands, head, bool(self._turn)), strict=True):
            found[some] = np.fromiter(values, object, len(values))
        return [value or b"" for value in found.tolist()]

    def _outbox_key(self, destination: str) -> str:
        return f"{self._home}outbox:{destination}"


def _state(head: Head) -> State:
    return State.from_bytes(head.fields[b"state"]) if head.fields else State()


def _spread(keys: Sequence[bytes]) -> Ints:
    return np.fromiter(map(crc32, keys), np.int64, len(keys))


def _by_shard(shards: Sequence[str], spread: Ints) -> dict[str, Ints]:
    order, starts = Ragged.grouped(spread % len(shards), np.arange(len(spread)), len(shards))
    return {shard: order[a:b] for shard, a, b in zip(shards, starts, starts[1:], strict=False) if a < b}


def _write_hash(
    writes: _Writes, shards: Sequence[str], name: str, spread: Ints, fields: NDArray[Any], values: list[bytes]
) -> None:
    """An empty value erases its field."""
    items = np.column_stack([fields.astype(object), np.fromiter(values, object, len(values))])
    filled = items[:, 1].astype(np.bool_)
    for shard, some in _by_shard(shards, spread).items():
        if erased := items[some[~filled[some]], 0].tolist():
            writes[shard].append(("HDEL", shard + name, *erased))
        if written := items[some[filled[some]]].ravel().tolist():
            writes[shard].append(("HSET", shard + name, *written))


def _with_headers(records: Records) -> Ragged:
    """Each record as it is stored; nothing for one that is erased."""
    numbers = np.column_stack([records.entities, records.arrivals]).astype("<i8")
    exists = records.bodies.lengths > 0
    headers = numbers[exists].view(np.uint8).reshape(-1, 8)[:, :_NUMBER_BYTES].ravel()
    both = Ragged.stacked([Ragged.from_lengths(headers, exists * _HEADER_BYTES), records.bodies])
    interleaved = both.take(np.arange(2 * len(exists)).reshape(2, -1).T.ravel())
    return Ragged(interleaved.values, interleaved.starts[::2].copy())


def _without_headers(stored: Ragged) -> Records:
    exists = stored.lengths > 0
    body_starts = stored.starts[:-1] + exists * _HEADER_BYTES
    headers = np.zeros((len(exists), 2, 8), np.uint8)
    header_bytes, _ = gather(stored.values, stored.starts[:-1], body_starts)
    headers[exists, :, :_NUMBER_BYTES] = header_bytes.reshape(-1, 2, _NUMBER_BYTES)
    entities, arrivals = headers.view("<i8").reshape(-1, 2).T.copy()
    return Records(entities, arrivals, Ragged(*gather(stored.values, body_starts, stored.starts[1:])))
