"""The matching core: records in, events out, with no network or file I/O."""

from typing import TYPE_CHECKING

from matcher.errors import InvalidDecision, InvalidRecord, InvalidSetting, NotStored, StoreError
from matcher.settings import Settings

if TYPE_CHECKING:
    from matcher.deduplicator import Deduplicator

__all__ = ["Deduplicator", "InvalidDecision", "InvalidRecord", "InvalidSetting", "NotStored", "Settings", "StoreError"]


def __getattr__(name: str) -> object:
    # Importing numba takes half a second, which `dupstream --help` should not wait for.
    if name == "Deduplicator":
        from matcher.deduplicator import Deduplicator

        return Deduplicator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
