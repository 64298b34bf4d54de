"""Says why the first run is slow, and shortens it."""

import os
import subprocess
import sys
from typing import Any

import numpy as np
from numba.core import event

from matcher.adaptive.weighting import AdaptiveWeighting
from matcher.bodies import lone_values
from matcher.model import Model
from matcher.settings import Settings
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


def _compile_later_kernels() -> None:
    """In the order in which a run will look for them in the cache, once it has compiled those for blocking."""
    pair, score = (np.array([1]), np.array([0])), np.array([0.5])
    scorer = AdaptiveWeighting(Settings()).scorer(Model(), b"", ["field"])
    scorer.compare(lone_values(["a", "b"]), *pair)
    scorer.among_rivals(score, *pair, both_sides=False)


if __name__ == "__main__":
    _compile_later_kernels()
