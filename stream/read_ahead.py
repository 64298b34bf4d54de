"""What a process knows of the store without reading it in its turn, for as long as all commits are its own.

The buckets and records for a batch are read while the one before is still being decided, each at some commit from the
reader's first on. If all of those were this process's own, then laying their writes over what was read brings it up to
the last. Otherwise it is dropped. Likewise, the cache serves only a turn that follows the commit that filled it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from matcher.compiled import Ints
from matcher.cores import beside
from matcher.ragged import Ragged
from stream.bucket_cache import BucketCache
from stream.buckets import Index, Rewrite
from stream.memo import Memo
from stream.redis_shards import Head

WORTH_A_THREAD = 10_000  # blocks or buckets in a commit


class Written(NamedTuple):
    blocks: Rewrite
    record_numbers: Ints
    records: Ragged  # as they are stored


class Seen(NamedTuple):
    """What has been read for a turn."""

    blocks: Index
    records: Memo


@dataclass
class OwnCommit:
    """It knows only the one after it, so what no reader waits for is freed."""

    head: Head
    incarnation: str
    undisturbed: bool  # the commit before was this process's too, so the next may well be
    superseded: bool = False  # the next was begun. If that failed, readers may yet have seen its buckets in the cache.
    following: "tuple[Written, OwnCommit] | None" = None

    def is_at(self, head: Head, incarnation: str) -> bool:
        return (self.head.token, self.incarnation) == (head.token, incarnation) and not self.superseded


class OwnCommits:
    def __init__(self) -> None:
        self.latest: OwnCommit | None = None
        self.cache = BucketCache()

    def at(self, head: Head, incarnation: str) -> OwnCommit | None:
        return self.latest if self.latest and self.latest.is_at(head, incarnation) else None

    def add(self, head: Head, incarnation: str, seen: Seen, written: Written, commit: Callable[[], Head]) -> None:
        """Make the commit that follows `head`. The cache is filled while Redis works on it."""
        if not (previous := self.at(head, incarnation)):
            self.cache.clear()
            self.latest = OwnCommit(commit(), incarnation, undisturbed=False)
            return

        def fill_cache() -> None:
            self.cache.put(seen.blocks.buckets.numbers, seen.blocks.buckets.values)
            self.cache.put(written.blocks.numbers, written.blocks.buckets)

        previous.superseded = True
        with beside(fill_cache, len(written.blocks.numbers) >= WORTH_A_THREAD):
            own = OwnCommit(commit(), incarnation, undisturbed=True)
        previous.following, self.latest = (written, own), own


@dataclass
class ReadAhead:
    since: OwnCommit
    seen: Seen

    def seen_at(self, head: Head, incarnation: str) -> Seen | None:
        """Call it once all reading ahead is done, with a head that was read after that."""
        while self.since.following:
            written, self.since = self.since.following
            self.seen.blocks.apply(written.blocks)
            self.seen.records.update(written.record_numbers, written.records)
        return self.seen if self.since.is_at(head, incarnation) else None
