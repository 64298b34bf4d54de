"""One Redis or a Redis Cluster, behind the few calls that the store needs. Errors show no secret and no value."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.lock import Lock
from redis.retry import Retry

from matcher.errors import InvalidSetting, StoreError, StoreUnavailable
from stream.redis_protocol import Command, Packer, spelled_out

_LEASE_SEC = 2  # a killed holder keeps the others waiting this long
_TIMEOUT_SEC = 30
_OLDEST_VERSION = 7
_DENIALS = (exceptions.AuthenticationError, exceptions.AuthorizationError)
_OUTAGES = (
    *(exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ClusterError, exceptions.RedisClusterException),
    *(exceptions.AskError, exceptions.TryAgainError, exceptions.WatchError),
)
_PASSING_REFUSALS = ("BUSY", "MISCONF", "NOREPLICAS")  # in a long script, unable to save, short of replicas


class RedisClient:
    def __init__(self, url: str) -> None:
        self._leases: set[Lock] = set()
        self._renewing = threading.Lock()  # held while a thread renews them
        # A retry would send a commit again after a timeout, when it may have been applied already.
        options: dict[str, Any] = {
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": _TIMEOUT_SEC,
            "socket_connect_timeout": 5,
            "socket_read_size": 1 << 20,  # after each read, a thread must wait for the GIL again
        }
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment and parts.scheme != "unix":
                raise ValueError  # a password with a bare / ? or #, part of which would be taken for the address
            self.address = parts.path if parts.scheme == "unix" else f"{parts.hostname}:{parts.port or 6379}"
            self._redis: Any = redis.Redis.from_url(url, command_packer=Packer(), **options)
            with self._errors():
                server = self._redis.info()
                if int(str(server["redis_version"]).split(".")[0]) < _OLDEST_VERSION:
                    raise StoreError(f"Redis at {self.address} is older than version {_OLDEST_VERSION}")
                self.clustered = bool(server.get("cluster_enabled"))
                if self.clustered:
                    self._redis = redis.RedisCluster.from_url(url, **options)
        except (ValueError, TypeError):
            example = "redis://localhost:6379 or rediss://USER:PASSWORD@HOST, with the password percent-encoded"
            raise InvalidSetting(f"a Redis store is a URL such as {example}") from None

    def send(self, *commands: Command) -> list[Any]:
        """In one round trip, and in order for each key's slot."""
        with self._errors(), self._redis.pipeline(transaction=False) as pipe:
            self._queue(pipe, commands)
            return list(pipe.execute())

    def swap(self, key: str, old: bytes, new: bytes, commands: Sequence[Command]) -> bytes:
        """If the key holds `old`, set it to `new` and run the commands, all or nothing. Returns what it then holds."""
        with self._errors(), self._redis.pipeline(transaction=True) as pipe:
            pipe.watch(key)
            if (held := pipe.get(key) or b"") != old:
                return held
            pipe.multi()
            self._queue(pipe, [("SET", key, new), *commands])
            try:
                pipe.execute()
            except exceptions.WatchError:  # or the connection was lost, and the commands may have run
                if (held := self._redis.get(key) or b"") == old:
                    raise
                return held
            return new

    def check_servers(self) -> str:
        """Refuse a server that could lose records. Returns a name that changes with each restart or failover."""
        with self._errors():
            targets = [{"target_nodes": node} for node in self._redis.get_primaries()] if self.clustered else [{}]
            servers: Sequence[dict[str, Any]] = [self._redis.info("server", "memory", **target) for target in targets]
        for server in servers:
            # The volatile policies evict only keys that expire, and those are the leases.
            if server.get("maxmemory") and server.get("maxmemory_policy", "").startswith("allkeys"):
                raise StoreError(f"Redis at {self.address} may evict records: set its maxmemory-policy to noeviction")
        return " ".join(sorted(str(server.get("run_id")) for server in servers))

    @contextmanager
    def lease(self, key: str) -> Iterator[None]:
        """Wait for other holders. It only saves wasted work, so it is done without where Redis is full."""
        lock = Lock(self._redis, key, _LEASE_SEC, sleep=0.005, thread_local=False)
        with self._errors(), suppress(exceptions.OutOfMemoryError):
            lock.acquire()
        self._leases.add(lock)
        if self._renewing.acquire(blocking=False):
            threading.Thread(target=self._renew, daemon=True).start()
        try:
            yield
        finally:
            self._leases.discard(lock)
            with suppress(exceptions.RedisError, exceptions.RedisClusterException):
                lock.release()

    def _renew(self) -> None:
        """One thread serves all leases, until it finds none: starting one for each would slow a small batch."""
        while True:
            time.sleep(_LEASE_SEC / 4)
            for lock in self._leases.copy():
                with suppress(exceptions.RedisError, exceptions.RedisClusterException):
                    lock.reacquire()
            self._renewing.release()
            if not (self._leases and self._renewing.acquire(blocking=False)):
                return

    def _queue(self, pipe: Any, commands: Sequence[Command]) -> None:
        for command in map(spelled_out, commands) if self.clustered else commands:
            pipe.execute_command(*command)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            # A pipeline's error quotes the command, which holds records' values.
            reason = str(error).rpartition("caused error: ")[2]
            if isinstance(error, exceptions.OutOfMemoryError):
                raise StoreUnavailable(f"Redis at {self.address} is full: raise its maxmemory") from None
            if isinstance(error, _OUTAGES) and not isinstance(error, _DENIALS):
                raise StoreUnavailable(f"cannot reach Redis at {self.address}: {reason}") from None
            passing = isinstance(error, exceptions.ReadOnlyError) or any(code in reason for code in _PASSING_REFUSALS)
            failure = StoreUnavailable if passing else StoreError
            raise failure(f"Redis at {self.address} refused the work: {reason}") from None
