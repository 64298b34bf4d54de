"""Says why the first run is slow, and shortens it."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numba.core import event

from matcher.adaptive.weighting import AdaptiveWeighting
from matcher.bodies import lone_values
from matcher.deduplicator import Deduplicator
from matcher.memory_store import MemoryStore
from matcher.model import Model
from matcher.ragged import Ragged
from matcher.settings import Settings
from matcher.store import Store
from stream.bucket_cache import BucketCache
from stream.buckets import Index, Shape
from stream.display import notice


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced:
            self.announced = True
            notice("compiling kernels: this takes up to a minute, once after each install")
            if (os.cpu_count() or 1) > 1:
                quiet = subprocess.DEVNULL
                self.helper = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet
                )

    def on_end(self, event: Any) -> None:
        pass


def announce_compiling() -> None:
    """numba sends this event only for a kernel that is not in its cache."""
    event.register("numba:compile", _Announcer())


def warm_up(settings: Settings) -> None:
    """Load or compile the kernels that a server needs, so that no record or request waits for one."""
    _exercise(MemoryStore(), replace(settings, id_field=None, version_field=None))
    _exercise_buckets()


def compile_all() -> None:
    from stream.file_store import FileStore

    announce_compiling()
    _exercise_buckets()
    with TemporaryDirectory() as folder:
        _exercise(FileStore(Path(folder, "store")), Settings(scope_field="other", clean_source=["other"]))
    for weighting in ("adaptive", "paper"):
        _exercise(MemoryStore(), Settings(weighting=weighting))
    # Some serve only a store that has placeholders, or has outgrown its profile's sample.
    people = (number * 7_919 % 1_500 for number in range(2_400))
    Deduplicator(reweight_every=1_100).add(
        {"name": f"a{n**3} b{n % 97}", "phone": f"555 {n**2 if n % 5 else 1234567}", "city": f"c{n % 9}"}
        for n in people
    )


def _exercise(store: Store, settings: Settings) -> None:
    deduplicator = Deduplicator(store, **vars(settings) | {"retention": None})
    records = [{"id": n % 40, "text": f"text {n // 4} of {n % 3}", "other": f"a{n // 5}"} for n in range(60)]
    deduplicator.add(records)
    deduplicator.unlink(20, 21)
    deduplicator.explain(20, 39)
    deduplicator.search(records[0])
    deduplicator.entity(deduplicator.record(39)["entity_id"])
    deduplicator.profile()
    deduplicator.delete(range(20))


def _exercise_buckets() -> None:
    from stream.redis_protocol import Items

    one, block, cache = np.array([0]), Ragged(np.array([1]), np.array([0, 1])), BucketCache()
    index = Index(Shape(), block.take, cache)
    index.read(one)
    index.rewritten(one, block)
    cache.put(one, block)
    for columns in (1, 2):
        Items.of(one, *[lone_values(["key"])] * columns)


def _compile_later_kernels() -> None:
    """In the order in which a run will look for them in the cache, once it has compiled those for blocking."""
    pair, score = (np.array([1]), np.array([0])), np.array([0.5])
    scorer = AdaptiveWeighting(Settings()).scorer(Model(), b"", ["field"])
    scorer.compare(lone_values(["a", "b"]), *pair)
    scorer.among_rivals(score, *pair, both_sides=False)


if __name__ == "__main__":
    _compile_later_kernels()
