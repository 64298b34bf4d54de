"""Says why the first run is slow."""

from typing import Any

from numba.core import event

from stream.display import notice


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced:
            self.announced = True
            notice("compiling kernels: this takes up to a minute, once after each install")

    def on_end(self, event: Any) -> None:
        pass


def announce_compiling() -> None:
    """numba sends this event only for a kernel that is not in its cache."""
    event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
