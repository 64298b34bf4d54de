"""The store in Redis. docs/storage.md describes its keys."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
import orjson

from matcher.compiled import Ints
from matcher.cores import beside
from matcher.errors import StoreError
from matcher.ragged import Ragged, gather
from matcher.store import KEY_BITS, OUTBOX_PAGE, BlockReader, Changes, Records, State, Store, check_namespace
from stream.buckets import Index, Shape
from stream.memo import Memo
from stream.read_ahead import WORTH_A_THREAD, OwnCommits, ReadAhead, Seen, Written
from stream.redis_client import RedisClient
from stream.redis_protocol import Command, Items
from stream.redis_shards import Head, Shards

_NUMBER_BYTES = KEY_BITS // 8
_HEADER_BYTES = 2 * _NUMBER_BYTES  # a record's entity and arrival, before its body
_ITEMS_PER_COMMAND = 2_000  # Redis takes a third longer over each when they no longer fit the processor's cache
_APPEND_EACH = "for i, key in ipairs(KEYS) do redis.call('APPEND', key, ARGV[i]) end"

_Writes = defaultdict[str, list[Command]]  # by the prefix of their keys


@dataclass
class _Turn:
    head: Head
    seen: Seen
    staged: tuple[Written, _Writes] | None = None

    def stage(self, changes: Changes) -> None:
        self.staged = _bulk_writes(self, changes)


class RedisStore(Store):
    """Any number of threads and processes may share a namespace. Nothing in the URL but host and port is shown."""

    def __init__(self, url: str, namespace: str = "default") -> None:
        check_namespace(namespace)
        self._client = RedisClient(url)
        self._shards = Shards(self._client, namespace)
        self._home = self._shards.home
        self._thread = threading.local()
        self._in_line = threading.Lock()  # a thread that only polled for the lease would seldom beat a busy one to it
        self._own = OwnCommits()
        self.incarnation = self._client.check_servers()
        self._shards.read_head()

    @contextmanager
    def turn(self) -> Iterator[State]:
        with self._in_line, self._client.lease(self._home + "turn"):
            head = self._shards.settled_head()
            self.incarnation = self._client.check_servers()
            self._thread.turn = _Turn(head, self._nothing_seen(head, cached=bool(self._own.at(head, self.incarnation))))
            try:
                yield _state(head)
            finally:
                self._thread.turn = None

    def delivering(self, destination: str) -> AbstractContextManager[None]:
        return self._client.lease(f"{self._home}delivering:{destination}")

    def staging(self, changes: Changes) -> AbstractContextManager[object]:
        return beside(partial(self._thread.turn.stage, changes), len(changes.block_keys) >= WORTH_A_THREAD)

    def commit(self, changes: Changes) -> None:
        turn = self._thread.turn
        head, (written, writes) = turn.head, turn.staged or _bulk_writes(turn, changes)
        if notes := changes.notes:
            keys, values = list(notes), Ragged.from_bytes(list(notes.values()))
            _write_hash(writes, head.shards, "notes", _spread(keys), Ragged.from_bytes(keys), values)
        if changes.names:
            writes[self._home].append(("RPUSH", self._home + "names", *changes.names))
        if changes.profile is not None:
            writes[self._home].append(("SET", self._home + "profile", changes.profile))
        for destination, message in changes.outbox.items():
            writes[self._home].append(("XADD", self._outbox_key(destination), "*", "message", message))
        fields = {b"state": changes.state.to_bytes(), b"index": orjson.dumps(tuple(written.blocks.shape))}
        commit = partial(self._shards.commit, head, fields, writes)
        self._own.add(head, self.incarnation, turn.seen, written, commit)

    def read_ahead(self, look: Callable[[BlockReader], Ints]) -> Callable[[], None]:
        if (since := self._own.latest) and since.undisturbed:
            ahead = ReadAhead(since, self._nothing_seen(since.head, cached=True))
            with suppress(StoreError):  # the batch's own turn will meet it too
                ahead.seen.records.read(look(ahead.seen.blocks.read))
                return partial(self._take_up, ahead)
        return super().read_ahead(look)

    def _take_up(self, ahead: ReadAhead) -> None:
        turn = self._thread.turn
        turn.seen = ahead.seen_at(turn.head, self.incarnation) or turn.seen

    def read_state(self) -> State:
        return _state(self._shards.read_head())

    def read_names(self, start: int) -> list[str]:
        return [name.decode() for name in self._read_at_home("LRANGE", self._home + "names", start, -1)]

    def read_profile(self) -> bytes:
        return self._read_at_home("GET", self._home + "profile") or b""

    def read_records(self, numbers: Ints) -> Records:
        return _without_headers(*self._seen().records.read(numbers))

    def read_blocks(self, keys: Ints) -> Ragged:
        return self._seen().blocks.read(keys)

    def read_links(self, entities: Ints) -> Ragged:
        return self._read(self._head(), entities, lambda shard, at: ("MGET", *_link_keys(shard, entities[at])), "<i8")

    def read_notes(self, keys: Sequence[bytes]) -> list[bytes]:
        return self._read_hash(self._head(), "notes", "u1", _spread(keys), Ragged.from_bytes(keys)).to_bytes()

    def read_outbox(self, destination: str) -> dict[bytes, bytes]:
        (messages,) = self._client.send(("XRANGE", self._outbox_key(destination), "-", "+", "COUNT", OUTBOX_PAGE))
        return {receipt: fields[b"message"] for receipt, fields in messages}

    def outbox_depth(self, destination: str) -> int:
        return int(self._client.send(("XLEN", self._outbox_key(destination)))[0])

    def acknowledge(self, destination: str, receipts: Sequence[bytes]) -> None:
        if receipts:
            self._client.send(("XDEL", self._outbox_key(destination), *receipts))

    @property
    def _turn(self) -> _Turn | None:
        return getattr(self._thread, "turn", None)

    def _head(self, outside_turn: Head | None = None) -> Head:
        return self._turn.head if self._turn else outside_turn or self._shards.settled_head()

    def _seen(self) -> Seen:
        return self._turn.seen if self._turn else self._nothing_seen(self._head(), cached=False)

    def _nothing_seen(self, head: Head, cached: bool) -> Seen:
        """Outside a turn, reads go by this `head`."""

        def fetch(name: str, dtype: str, numbers: Ints) -> Ragged:
            return self._read_hash(self._head(head), name, dtype, numbers)

        shape = Shape(*orjson.loads(head.fields.get(b"index", b"[]")))
        index = Index(shape, partial(fetch, "index", "<i8"), self._own.cache if cached else None)
        return Seen(index, Memo(partial(fetch, "records", "u1"), np.uint8))

    def _read_at_home(self, *command: object) -> Any:
        return self._shards.read([(self._home, command)], self._head(), bool(self._turn))[0]

    def _read_hash(self, head: Head, name: str, dtype: str, spread: Ints, fields: Ragged | None = None) -> Ragged:
        """Unless they are given, the fields are the numbers in `spread`."""
        wanted = fields or _as_bytes(spread)
        return self._read(head, spread, lambda shard, some: ("HMGET", shard + name, Items.of(some, wanted)), dtype)

    def _read(self, head: Head, spread: Ints, command: Callable[[str, Ints], Command], dtype: str) -> Ragged:
        """Ask for each item in the shard that its number in `spread` falls to. Empty for one that is not there."""
        if not len(spread):
            return Ragged.empty(dtype)
        parts = _by_shard(head.shards, spread)
        replies = self._shards.read([(shard, command(shard, some)) for shard, some in parts], head, bool(self._turn))
        found = Ragged.from_bytes([value or b"" for values in replies for value in values], dtype)
        return found if len(head.shards) == 1 else found.take(np.concatenate([some for _, some in parts]).argsort())

    def _outbox_key(self, destination: str) -> str:
        return f"{self._home}outbox:{destination}"


def _state(head: Head) -> State:
    return State.from_bytes(head.fields[b"state"]) if head.fields else State()


def _spread(keys: Sequence[bytes]) -> Ints:
    return np.fromiter(map(crc32, keys), np.int64, len(keys))


def _link_keys(shard: str, entities: Ints) -> list[bytes]:
    return [f"{shard}links:{entity}".encode() for entity in entities.tolist()]


def _by_shard(shards: Sequence[str], spread: Ints) -> list[tuple[str, Ints]]:
    """For each command: its shard, and the places of its items."""
    order, starts = Ragged(np.arange(len(spread)), np.array([0, len(spread)]))
    if len(shards) > 1:
        order, starts = Ragged.grouped(spread % len(shards), order, len(shards))
    return [
        (shard, order[at : min(at + _ITEMS_PER_COMMAND, end)])
        for shard, (start, end) in zip(shards, pairwise(starts.tolist()), strict=True)
        for at in range(start, end, _ITEMS_PER_COMMAND)
    ]


def _bulk_writes(turn: _Turn, changes: Changes) -> tuple[Written, _Writes]:
    """Those of the records, blocks and links."""
    shards, numbers = turn.head.shards, changes.record_numbers
    _, buckets, entries = rewrite = turn.seen.blocks.rewritten(changes.block_keys, changes.blocks)
    records = _with_headers(changes.records)
    writes: _Writes = defaultdict(list)
    _write_hash(writes, shards, "records", numbers, _as_bytes(numbers), records)
    _write_hash(writes, shards, "index", buckets, _as_bytes(buckets), _as_uint8(entries))
    for shard, some in _by_shard(shards, changes.cleared_entities):
        writes[shard].append(("DEL", *_link_keys(shard, changes.cleared_entities[some])))
    for shard, some in _by_shard(shards, changes.linked_entities):
        keys, links = _link_keys(shard, changes.linked_entities[some]), _as_uint8(changes.links.take(some))
        both = Ragged.stacked([Ragged.from_bytes(keys), links])
        writes[shard].append(("APPEND", keys[0], b""))  # a script would find a missing right only in mid-commit
        writes[shard].append(("EVAL", _APPEND_EACH, len(keys), Items.of(np.arange(2 * len(keys)), both)))
    return Written(rewrite, numbers, records), writes


def _write_hash(
    writes: _Writes, shards: Sequence[str], name: str, spread: Ints, fields: Ragged, values: Ragged
) -> None:
    """An empty value erases its field."""
    filled = values.lengths > 0
    for shard, some in _by_shard(shards, spread):
        if len(erased := some[~filled[some]]):
            writes[shard].append(("HDEL", shard + name, Items.of(erased, fields)))
        if len(written := some[filled[some]]):
            writes[shard].append(("HSET", shard + name, Items.of(written, fields, values)))


def _as_uint8(integers: Ragged) -> Ragged:
    return Ragged(integers.values.view(np.uint8), 8 * integers.starts)


def _as_bytes(numbers: Ints) -> Ragged:
    low_bytes = numbers.astype("<i8").view("V8").astype(f"V{_NUMBER_BYTES}").view(np.uint8)
    return Ragged(low_bytes, _NUMBER_BYTES * np.arange(len(numbers) + 1))


def _with_headers(records: Records) -> Ragged:
    """Each record as it is stored; nothing for one that is erased."""
    exists = records.bodies.lengths > 0
    numbers = _as_bytes(np.column_stack([records.entities, records.arrivals])[exists].ravel())
    headers = Ragged.from_lengths(numbers.values, exists * _HEADER_BYTES)
    both = Ragged.stacked([headers, records.bodies]).take(np.arange(2 * len(exists)).reshape(2, -1).T.ravel())
    return Ragged(both.values, both.starts[::2].copy())


def _without_headers(stored: Ragged, rows: Ints) -> Records:
    starts, ends = stored.starts[rows], stored.starts[rows + 1]
    exists = starts < ends
    body_starts = starts + exists * _HEADER_BYTES
    headers = np.zeros((len(exists), 2, 8), np.uint8)
    header_bytes, _ = gather(stored.values, starts, body_starts)
    headers[exists, :, :_NUMBER_BYTES] = header_bytes.reshape(-1, 2, _NUMBER_BYTES)
    entities, arrivals = headers.view("<i8").reshape(-1, 2).T.copy()
    return Records(entities, arrivals, Ragged(*gather(stored.values, body_starts, ends)))
