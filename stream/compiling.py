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
    event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]


def _compile_scorer() -> None:
    """A run needs these kernels last, and finds them in the cache if another process has been quick enough."""
    scorer = AdaptiveWeighting(Settings()).scorer(Model(), b"", ["field"])
    scorer.compare(lone_values(["a", "b"]), np.array([0]), np.array([1]))


if __name__ == "__main__":
    _compile_scorer()
