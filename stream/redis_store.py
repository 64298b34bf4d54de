"""The store in Redis. docs/storage.md describes its keys and its protocol."""

import re
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import hiredis
import numpy as np
import orjson
import redis
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.lock import Lock
from redis.retry import Retry

from matcher.compiled import Ints
from matcher.errors import Conflict, InvalidSetting, StoreError
from matcher.ragged import Ragged, gather
from matcher.store import KEY_BITS, Changes, Records, State, Store
from stream.redis_index import Index, Shape

FORMAT = 1
_LEASE_SEC = 2  # a killed writer holds up the others this long; a frozen one does no harm, as commits are compared
_TIMEOUT_SEC = 30
_OUTBOX_PAGE = 16
_NUMBER_BYTES = KEY_BITS // 8
_HEADER_BYTES = 2 * _NUMBER_BYTES  # a record's entity and arrival, before its body


@dataclass(frozen=True)
class _Head:
    """What the last commit left. Its token is random, so no other commit, even after a restore, has the same."""

    token: bytes | None
    state: State
    index: Index


class _Packer:
    """redis-py's own packer passes each argument through Python, which takes longer than Redis needs to serve it."""

    def pack(self, command: str, *arguments: object) -> list[bytes]:
        return [hiredis.pack_command((*command.split(), *arguments))]  # type: ignore[arg-type]


class RedisStore(Store):
    """Any number of threads and processes may share a namespace. Nothing in the URL but host and port is shown."""

    def __init__(self, url: str, namespace: str = "default") -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", namespace):
            raise InvalidSetting(f"a namespace holds letters, digits, '_', '.' and '-' only, not {namespace!r}")
        try:
            parts = urlsplit(url)
            self.address = parts.path if parts.scheme == "unix" else f"{parts.hostname}:{parts.port or 6379}"
            # A retry would send a commit again after a timeout, when it may have been applied already.
            self._redis: Any = redis.Redis.from_url(
                url,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=_TIMEOUT_SEC,
                socket_connect_timeout=5,
                command_packer=_Packer(),
            )
        except (ValueError, TypeError):
            raise InvalidSetting("the store must be a URL such as redis://localhost:6379") from None
        self._prefix = f"dupstream:{namespace}:"
        self._thread = threading.local()
        self._refuse_eviction()
        self._read_head()

    @contextmanager
    def turn(self) -> Iterator[State]:
        name = self._prefix + "turn"
        lease = self._redis.lock(name, _LEASE_SEC, sleep=0.005, thread_local=False, raise_on_release_error=False)
        with self._errors(), lease, _renewing(lease):
            self._thread.head = head = self._read_head()
            try:
                yield head.state
            finally:
                self._thread.head = None

    def commit(self, changes: Changes) -> None:
        head: _Head = self._thread.head
        shape, bucket_numbers, buckets = head.index.rewritten(changes.block_keys, changes.blocks)
        with self._errors(), self._redis.pipeline() as pipe:
            pipe.watch(self._prefix + "head")
            if pipe.hget(self._prefix + "head", "token") != head.token:
                raise Conflict
            pipe.multi()
            if changes.names:
                pipe.rpush(self._prefix + "names", *changes.names)
            self._write_hash(pipe, "records", changes.record_numbers, _with_headers(changes.records))
            self._write_hash(pipe, "index", bucket_numbers, buckets)
            if len(changes.cleared_entities):
                pipe.delete(*self._link_keys(changes.cleared_entities))
            for key, links in zip(self._link_keys(changes.linked_entities), changes.links.to_bytes(), strict=True):
                pipe.append(key, links)
            if changes.profile is not None:
                pipe.set(self._prefix + "profile", changes.profile)
            for destination, message in changes.outbox.items():
                pipe.xadd(self._outbox_key(destination), {"message": message})
            fields = {"format": FORMAT, "token": secrets.token_hex(8), "state": changes.state.to_bytes()}
            pipe.hset(self._prefix + "head", mapping=fields | {"index": orjson.dumps(tuple(shape))})
            pipe.execute()

    def read_state(self) -> State:
        return self._read_head().state

    def read_names(self, start: int) -> list[str]:
        return [name.decode() for name in self._read("LRANGE", self._prefix + "names", start, -1)]

    def read_profile(self) -> bytes:
        return self._read("GET", self._prefix + "profile") or b""

    def read_records(self, numbers: Ints) -> Records:
        return _without_headers(Ragged.from_bytes(self._read_hash("records", numbers)))

    def read_blocks(self, keys: Ints) -> Ragged:
        return (self._turn_head or self._read_head()).index.read(keys)

    def read_links(self, entities: Ints) -> Ragged:
        found = self._read("MGET", *self._link_keys(entities)) if len(entities) else []
        return Ragged.from_bytes([links or b"" for links in found], "<i8")

    def read_outbox(self, destination: str) -> dict[bytes, bytes]:
        with self._errors():
            messages = self._redis.xrange(self._outbox_key(destination), count=_OUTBOX_PAGE)
        return {receipt: fields[b"message"] for receipt, fields in messages}

    def acknowledge(self, destination: str, receipts: Sequence[bytes]) -> None:
        if receipts:
            with self._errors():
                self._redis.xdel(self._outbox_key(destination), *receipts)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except redis.WatchError as error:
            # redis-py also reports a connection lost while watching in this way, when the outcome is unknown.
            if isinstance(error.__context__, redis.RedisError):
                raise StoreError(f"lost Redis at {self.address}: {error.__context__}") from error
            raise Conflict from None
        except (redis.ConnectionError, redis.TimeoutError) as error:
            raise StoreError(f"cannot reach Redis at {self.address}: {error}") from error
        except redis.RedisError as error:
            # A pipeline's error quotes the command, which holds records' values.
            reason = str(error).rpartition("caused error: ")[2]
            raise StoreError(f"Redis at {self.address} refused the work: {reason}") from None

    def _refuse_eviction(self) -> None:
        with self._errors():
            memory = self._redis.info("memory")
        if memory.get("maxmemory") and memory.get("maxmemory_policy", "").startswith("allkeys"):
            raise StoreError(f"Redis at {self.address} may evict records: set its maxmemory-policy to noeviction")

    @property
    def _turn_head(self) -> _Head | None:
        return getattr(self._thread, "head", None)

    def _read_head(self) -> _Head:
        with self._errors():
            fields = self._redis.hgetall(self._prefix + "head")
        if not fields:
            return _Head(None, State(), Index(Shape(), self._read_buckets))
        if (found := fields.get(b"format", b"?").decode()) != str(FORMAT):
            raise StoreError(f"the store at {self.address} has format {found}, and this version reads format {FORMAT}")
        index = Index(Shape(*orjson.loads(fields[b"index"])), self._read_buckets)
        return _Head(fields[b"token"], State.from_bytes(fields[b"state"]), index)

    def _read(self, *command: str | int) -> Any:
        """In a turn, the token is read after the data: if it has not changed, neither has the data."""
        with self._errors(), self._redis.pipeline(transaction=False) as pipe:
            reply, token = pipe.execute_command(*command).hget(self._prefix + "head", "token").execute()
        if self._turn_head and token != self._turn_head.token:
            raise Conflict
        return reply

    def _read_hash(self, name: str, numbers: Ints) -> list[bytes]:
        found = self._read("HMGET", self._prefix + name, *numbers.tolist()) if len(numbers) else []
        return [value or b"" for value in found]

    def _read_buckets(self, numbers: Ints) -> list[bytes]:
        return self._read_hash("index", numbers)

    def _write_hash(self, pipe: Pipeline, name: str, numbers: Ints, rows: Ragged) -> None:
        filled = rows.lengths > 0
        if not filled.all():
            pipe.hdel(self._prefix + name, *numbers[~filled].tolist())
        if filled.any():
            items: list[Any] = [None] * (2 * np.count_nonzero(filled))
            items[::2], items[1::2] = numbers[filled].tolist(), filter(None, rows.to_bytes())
            pipe.hset(self._prefix + name, items=items)

    def _link_keys(self, entities: Ints) -> list[str]:
        return [f"{self._prefix}links:{entity}" for entity in entities.tolist()]

    def _outbox_key(self, destination: str) -> str:
        return f"{self._prefix}outbox:{destination}"


@contextmanager
def _renewing(lease: Lock) -> Iterator[None]:
    """Keep the lease through a long turn, such as a rescoring, which other writers would otherwise spoil for ever."""
    done = threading.Event()

    def renew() -> None:
        with suppress(redis.RedisError):  # the turn finds out for itself
            while not done.wait(_LEASE_SEC / 4):
                lease.reacquire()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()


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
