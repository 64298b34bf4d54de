"""Reads and one atomic commit over keys in many cluster slots. docs/storage.md describes the protocol."""

import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain, count
from typing import Any, NamedTuple

import hiredis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from matcher.errors import Conflict, StoreError
from matcher.store import FORMAT
from stream.redis_client import RedisClient
from stream.redis_protocol import Command, packed

_CLUSTER_SHARDS = 32


class Head(NamedTuple):
    """What the last commit left. Its token is random, so no other commit, even after a restore, has the same."""

    token: bytes
    shards: Sequence[str]  # the prefixes of their keys
    fields: Mapping[bytes, bytes]


@cache
def _prefixes(namespace: str, shards: int) -> list[str]:
    """The head's prefix if there is one shard. Otherwise each has a hash tag in its own part of the slots."""
    if shards == 1:
        return [f"dupstream:{{{namespace}}}:"]
    found: dict[int, str] = {}
    for number in count():
        prefix = f"dupstream:{{{namespace}/{number}}}:"
        found.setdefault(key_slot(prefix.encode()) * shards // REDIS_CLUSTER_HASH_SLOTS, prefix)
        if len(found) == shards:
            break
    return [found[shard] for shard in range(shards)]


class Shards:
    def __init__(self, client: RedisClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self.home = _prefixes(namespace, 1)[0]  # of the head and all other small keys

    def read_head(self) -> Head:
        (fields,) = self._client.send(("HGETALL", self.home + "head"))
        if not fields:
            return Head(b"", _prefixes(self._namespace, _CLUSTER_SHARDS if self._client.clustered else 1), {})
        if (found := fields.get(b"format", b"?").decode()) != str(FORMAT):
            address = self._client.address
            raise StoreError(f"the store at {address} has format {found}, and this version reads format {FORMAT}")
        return Head(fields[b"token"], _prefixes(self._namespace, int(fields[b"shards"])), fields)

    def settled_head(self) -> Head:
        """The head, once its commit has reached every shard. The writer may have died before that."""
        head = self.read_head()
        if len(head.shards) > 1 and (log := self._client.send(("HGET", self.home + "log", head.token))[0]):
            reader = hiredis.Reader()
            reader.feed(log)
            writes = {shard: [(name.decode(), *rest) for name, *rest in reader.gets()] for shard in head.shards}
            self._apply(head.fields[b"previous"], head.token, writes)
        return head

    def read(self, commands: Sequence[tuple[str, Command]], head: Head, in_turn: bool) -> list[Any]:
        """Each command follows its prefix. That one's token is read last: if it is the `head`'s, so is the data."""
        checks = [("GET", prefix + "token") for prefix in dict(commands)]
        replies = self._client.send(*(command for _, command in commands), *checks)
        if any((token or b"") != head.token for token in replies[len(commands) :]):
            self._check_overtaken(head.token)
            if in_turn:
                raise Conflict
        return replies[: len(commands)]

    def commit(self, head: Head, fields: Mapping[bytes, bytes], writes: Mapping[str, list[Command]]) -> Head:
        """`writes` are by prefix. Those for other slots are logged beside the head, and applied once that is done."""
        token = secrets.token_hex(8).encode()
        now = {"format": FORMAT, "token": token, "previous": head.token, "shards": len(head.shards)}
        at_home = [*writes[self.home], ("HSET", self.home + "head", *chain(*now.items(), *fields.items()))]
        elsewhere = {shard: writes[shard] for shard in head.shards if shard != self.home}
        if elsewhere:
            log = b"".join(map(_packed, elsewhere.values()))
            at_home += [("DEL", self.home + "log"), ("HSET", self.home + "log", token, log)]
        if self._client.swap(self.home + "token", head.token, token, at_home) != token:
            self._check_overtaken(head.token)
            raise Conflict
        if elsewhere:
            self._apply(head.token, token, elsewhere)
        return Head(token, head.shards, fields)

    def _apply(self, previous: bytes, token: bytes, writes: Mapping[str, Sequence[Command]]) -> None:
        """Any number of writers may do this, however late: a shard takes each commit once, and only in order."""
        for shard, commands in writes.items():
            if self._client.swap(shard + "token", previous, token, commands) != token:
                self._check_overtaken(token)
                return
        self._client.send(("HDEL", self.home + "log", token))

    def _check_overtaken(self, token: bytes) -> None:
        """A shard has another token than this. Only a later commit is a good reason for that."""
        if self.read_head().token == token:
            raise StoreError(
                f"part of the store at {self._client.address} has lost commits that the rest holds: "
                "restore all nodes from one moment, or build the store again from the topic"
            )


def _packed(commands: Sequence[Command]) -> bytes:
    """An array of commands in Redis's protocol."""
    return b"*%d\r\n" % len(commands) + b"".join(map(packed, commands))
