"""Pins, tried on a sample of the records before they are recommended.

Separation is not enough: a measure that ranks pairs well but scores strangers high can merge everything.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from matcher.batch import Batch
from matcher.engine import Engine
from matcher.evaluation import pairwise
from matcher.memory_store import MemoryStore
from matcher.model import DECIMALS
from matcher.settings import Settings

_ID = "\0"  # no stored field has this name
_LEAST_AGREEMENT = 0.995


class Trial(NamedTuple):
    field: str
    measure: str
    f1_before: float
    f1: float  # with this pin, and those that were kept before it
    kept: bool


def try_pins(
    settings: Settings, records: Sequence[Mapping[str, Any]], truth: Sequence[Hashable] | None, pins: Mapping[str, str]
) -> Iterator[Trial]:
    """With no `truth`, F1 is against the entities without pins, and only shows that a pin does no harm."""
    if not pins:
        return
    settings = replace(settings, id_field=_ID, version_field=None, retention=None)
    found = _entities(settings, records)
    labels = found if truth is None else truth
    before = round(pairwise(found, labels).f1, DECIMALS)
    for field, measure in pins.items():
        pinned = replace(settings, field_measure={**settings.field_measure, field: measure})
        f1 = round(pairwise(_entities(pinned, records), labels).f1, DECIMALS)
        kept = f1 >= (_LEAST_AGREEMENT if truth is None else before)
        yield Trial(field, measure, before, f1, kept)
        if kept:
            settings, before = pinned, f1


def _entities(settings: Settings, records: Sequence[Mapping[str, Any]]) -> list[str]:
    engine = Engine(MemoryStore(), settings)
    for source, run in groupby(enumerate(records), lambda each: each[1]["source"]):
        batch = Batch(settings, source)
        batch.add((place, {**record["values"], _ID: place}) for place, record in run)
        list(engine.process(batch, lambda *_: None))
    entities = {int(place): entity for _, *page in engine.groups() for place, entity in zip(*page, strict=True)}
    return [entities.get(place, str(place)) for place in range(len(records))]
