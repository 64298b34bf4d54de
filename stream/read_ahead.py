"""The index, read for a batch while the one before is still being decided.

Each bucket is read at some commit from the reader's first on. If all of those were this process's own, then laying
their writes over the buckets gives the index as of the last. Otherwise the buckets are dropped.
"""

from dataclasses import dataclass

from stream.buckets import Index, Rewrite
from stream.redis_shards import Head


@dataclass
class OwnCommit:
    """It knows only the one after it, so what no reader waits for is freed."""

    head: Head
    incarnation: str
    undisturbed: bool = False  # the commit before was this process's too, so the next may well be
    following: "tuple[Rewrite, OwnCommit] | None" = None

    def then(self, previous: Head, rewrite: Rewrite, commit: "OwnCommit") -> None:
        if self.is_at(previous, commit.incarnation):
            self.following, commit.undisturbed = (rewrite, commit), True

    def is_at(self, head: Head, incarnation: str) -> bool:
        return (self.head.token, self.incarnation) == (head.token, incarnation)


@dataclass
class ReadAhead:
    since: OwnCommit
    index: Index

    def index_at(self, head: Head, incarnation: str) -> Index | None:
        """Call it once all reading ahead is done, with a head that was read after that."""
        while self.since.following:
            rewrite, self.since = self.since.following
            self.index.apply(rewrite)
        return self.index if self.since.is_at(head, incarnation) else None
