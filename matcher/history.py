"""The weights of the latest models, as one note of JSON Lines."""

from typing import Any

import orjson

from matcher.model import Model
from matcher.store import Store

NOTE = b"models"
_MOST_MODELS = 100


def _lines(store: Store) -> list[bytes]:
    return store.read_notes([NOTE])[0].splitlines()


def with_model(store: Store, model: Model) -> bytes:
    line = orjson.dumps({"model": model.number, "made_at": model.made_at, "weights": model.weights})
    return b"\n".join([*_lines(store), line][-_MOST_MODELS:])


def models(store: Store) -> list[dict[str, Any]]:
    """Oldest first."""
    return list(map(orjson.loads, _lines(store)))
