"""Reads and one atomic commit over keys in many cluster slots. docs/storage.md describes the protocol."""

import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import hiredis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from matcher.errors import Conflict, StoreError
from stream.redis_client import Command, RedisClient

FORMAT = 1
_CLUSTER_SHARDS = 32
_MOST_ARGUMENTS = 4_000  # of one command in a script, as Lua unpacks no more than 8,000; even, to keep pairs whole

# Runs commands if the token at KEYS[1] is ARGV[1], and sets it to ARGV[2]. Returns the token as it leaves it.
# A script that fails midway is not undone. So the first line has a full Redis refuse all of it, and rights are checked.
_SCRIPT = """#!lua
local token = redis.call('GET', KEYS[1]) or ''
if token ~= ARGV[1] then return token end
local function each(act)
  local at = 3
  for key = 2, #KEYS do
    local last = at + 1 + tonumber(ARGV[at + 1])
    act(ARGV[at], KEYS[key], at + 2, last)
    at = last + 1
  end
end
each(function(name, key, first, last)
  if not redis.acl_check_cmd(name, key, unpack(ARGV, first, math.min(last, first + 2))) then
    error({err = 'NOPERM the user may not run ' .. name})
  end
end)
redis.call('SET', KEYS[1], ARGV[2])
each(function(name, key, first, last) redis.call(name, key, unpack(ARGV, first, last)) end)
return ARGV[2]
"""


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
            self._apply(head.token, [("EVAL", _SCRIPT, *reader.gets()) for _ in head.shards])
        return head

    def read(self, commands: Mapping[str, Command], head: Head, in_turn: bool) -> list[Any]:
        """One command for each prefix. Its token is read after it: if that is still the `head`'s, so is the data."""
        replies = self._client.send(*commands.values(), *(("GET", prefix + "token") for prefix in commands))
        if any((token or b"") != head.token for token in replies[len(commands) :]):
            self._check_overtaken(head.token)
            if in_turn:
                raise Conflict
        return replies[: len(commands)]

    def commit(self, head: Head, fields: Mapping[str, bytes], writes: Mapping[str, list[Command]]) -> None:
        """`writes` are by prefix. Those for other slots are logged beside the head, and applied once that is done."""
        token = secrets.token_hex(8).encode()
        fields_now = {"format": FORMAT, "token": token, "shards": len(head.shards), **fields}
        at_home = [*writes[self.home], ("HSET", self.home + "head", *(x for item in fields_now.items() for x in item))]
        elsewhere = [_guarded(shard, head.token, token, writes[shard]) for shard in head.shards if shard != self.home]
        if elsewhere:
            log = b"".join(hiredis.pack_command(script[2:]) for script in elsewhere)
            at_home += [("DEL", self.home + "log"), ("HSET", self.home + "log", token, log)]
        if self._client.send(_guarded(self.home, head.token, token, at_home)) != [token]:
            self._check_overtaken(head.token)
            raise Conflict
        if elsewhere:
            self._apply(token, elsewhere)

    def _apply(self, token: bytes, scripts: Sequence[Command]) -> None:
        """Any number of writers may do this, however late: a shard takes each commit once, and only in order."""
        if set(self._client.send(*scripts)) != {token}:
            self._check_overtaken(token)
        self._client.send(("HDEL", self.home + "log", token))

    def _check_overtaken(self, token: bytes) -> None:
        """A shard has another token than this. Only a later commit is a good reason for that."""
        if self.read_head().token == token:
            raise StoreError(
                f"part of the store at {self._client.address} has lost commits that the rest holds: "
                "restore all nodes from one moment, or build the store again from the topic"
            )


def _guarded(prefix: str, old_token: bytes, token: bytes, commands: Sequence[Command]) -> Command:
    keys, arguments = [prefix + "token"], list[Any]()
    for command in commands:
        for start in range(2, max(len(command), 3), _MOST_ARGUMENTS):
            part = command[start : start + _MOST_ARGUMENTS]
            keys.append(command[1])
            arguments += (command[0], len(part), *part)
    return "EVAL", _SCRIPT, len(keys), *keys, old_token, token, *arguments
