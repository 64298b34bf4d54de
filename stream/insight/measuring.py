"""`dupstream measures`: labels from files, and rankings as settings and charts."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import orjson
from rich.console import Console
from rich.progress import track

from matcher.batch import Batch
from matcher.engine import Engine
from matcher.errors import DupstreamError
from matcher.insight.ranking import rank
from matcher.insight.rehearsal import Trial, try_pins
from matcher.insight.samples import samples
from matcher.lookup import Name
from matcher.memory_store import MemoryStore
from matcher.settings import Settings
from stream.display import CONTROL
from stream.inputs.files import InputFile
from stream.inputs.reading import Reading
from stream.insight.pages import page, ranking_chart
from stream.outputs.files import open_output

_LEAST_PAIRS = 10  # of each sort
_SLOWEST_PIN = 200  # microseconds a pair
_SIDES = re.compile(r"(.*?)[ _.-]?([12])|(.+)[ _.-](a|b|l|r|left|right)", re.IGNORECASE | re.DOTALL)

Truth = dict[Name, str]


def from_pairs(path: str, reading: Reading, settings: Settings) -> tuple[Engine, Truth]:
    """Each row becomes two records, so that near misses are found as they are in a stream."""
    file, batch, truth = InputFile(path, reading), Batch(settings, "pairs"), Truth()
    for places, rows in file.pages(None):
        for side, columns in enumerate(_sides(file)):
            ids = [f"{place}/{side}" for place in places]
            truth |= {(None, record_id): str(place) for record_id, place in zip(ids, places, strict=True)}
            records = [
                {field: row[at] for field, at in columns.items()} | {settings.id_field or "id": record_id}
                for row, record_id in zip(rows, ids, strict=True)
            ]
            for place, error in batch.add(zip(places, records, strict=True)):
                file.reject(place, error)
                del truth[None, f"{place}/{side}"]
    engine = Engine(MemoryStore(), settings)
    for _ in engine.process(batch, lambda *_: None):
        pass
    return engine, truth


def _sides(file: InputFile) -> list[dict[str, int]]:
    """For each side of a pair, the column of each field."""
    columns: dict[str, dict[str, int]] = {}
    for at, name in enumerate(file.names):
        if found := _SIDES.fullmatch(name):
            columns.setdefault(found[1] or found[3] or "value", {})[(found[2] or found[4]).lower()] = at
    paired = {field: [sides[side] for side in sorted(sides)] for field, sides in columns.items() if len(sides) == 2}
    if list(map(str.lower, paired)) == ["id"]:
        raise DupstreamError(f"{file.label} holds pairs of ids, not of values: give the records, and --truth")
    if not paired and len(file.names) != 2:
        raise DupstreamError(f"{file.label} must be a table of two columns, or with pairs such as name_1 and name_2")
    return [{field: both[side] for field, both in (paired or {file.names[0]: [0, 1]}).items()} for side in (0, 1)]


def ranked(engine: Engine, truth: Truth | None, most: int, wanted: Sequence[str], charts: str | None) -> dict[str, Any]:
    found, records, labels = samples(engine, most, truth)
    if unknown := [name for name in wanted if name not in found]:
        raise DupstreamError(f"no pair has the field {unknown[0]!r}; they have {', '.join(map(repr, found)) or 'none'}")
    sizes = {name: (int(found[name].true.sum()), int((~found[name].true).sum())) for name in wanted or found}
    if not (enough := [name for name in sizes if min(sizes[name]) >= _LEAST_PAIRS]):
        raise DupstreamError(f"no field has {_LEAST_PAIRS} true pairs and {_LEAST_PAIRS} near misses to rank by")
    fields, pins, console = {}, {}, Console(stderr=True)
    with ExitStack() as stack:
        file = stack.enter_context(open_output(charts)) if charts else None
        for name in track(enough, "ranking", console=console, transient=True, disable=not console.is_terminal):
            standings = rank(found[name])
            if better := [each for each in standings if each.beats_current and (each.microseconds or 0) < _SLOWEST_PIN]:
                pins[name] = better[0].measure
            fields[name] = {
                "true_pairs": sizes[name][0],
                "near_misses": sizes[name][1],
                "measures": [each._asdict() for each in standings],
            }
        trials = list(try_pins(engine.settings, records, labels, pins))
        answer = {
            "fields": fields,
            "too_few_pairs": sorted(sizes.keys() - enough),
            "pins": [trial._asdict() for trial in trials],
            "settings": _as_toml(trials, len(records), labelled=labels is not None),
        }
        if file:
            file.write(page("measures.html", chart=ranking_chart, **answer))
    return answer


def _as_toml(trials: Sequence[Trial], records: int, labelled: bool) -> str:
    """A pin that did harm is there as a comment."""
    if not trials:
        return "# No measure beats the current one beyond chance, so there is nothing to pin.\n"
    against = "the truth" if labelled else "their entities without pins"
    lines = [f"# For a --config file. Each pin was tried on {records:,} records, against {against}.", "[field-measure]"]
    for field, measure, before, f1, kept in trials:
        key = CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(field).decode())
        lines.append(f'{"" if kept else "# "}{key} = "{measure}"  # F1 {before:.3f} -> {f1:.3f}')
    return "\n".join(lines) + "\n"
