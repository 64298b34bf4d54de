"""`run --report`: one page on how a run went."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from matcher import history
from matcher.batch import FULL_ROWS
from matcher.engine import Engine
from matcher.errors import InvalidRecord
from matcher.insight.explanation import explain
from matcher.insight.search import described
from stream.insight.notes import BINS, Notes
from stream.insight.pages import chart, page, sparse_labels

_PAIRS_SHOWN = 20
_ENTITIES_SHOWN, _RECORDS_SHOWN, _FIELDS_SHOWN = 10, 8, 10


def render(engine: Engine, notes: Notes, sources: list[str], tally: Mapping[str, int], seconds: float) -> bytes:
    bins = [f"{place / BINS:.2f}" for place in range(BINS)]
    counts = dict(zip(("duplicate", "possible"), notes.histogram.tolist(), strict=True))
    return page(
        "report.html",
        sources=sources,
        tally=tally,
        seconds=seconds,
        state=engine.store.read_state(),
        weights_chart=_weights_chart(history.models(engine.store)),
        scores_chart=notes.histogram.any() and chart("StackedBar", bins, counts, x_title="best score, from"),
        entities=list(_largest_entities(engine)),
        pairs=_borderline(engine, notes),
    )


def _weights_chart(models: list[dict[str, Any]]) -> str | None:
    if not models or not (latest := models[-1]["weights"]):
        return None
    heaviest = sorted(latest, key=lambda name: -latest[name])[:_FIELDS_SHOWN]
    series = {name: [model["weights"].get(name, 0) for model in models] for name in heaviest}
    labels = [f"{model['made_at']:,}" for model in models]
    title = "records before each model"
    return chart("Line", labels, series, x_title=title, dots_size=1.5, truncate_legend=24, **sparse_labels(len(labels)))


def _largest_entities(engine: Engine) -> Iterator[dict[str, Any]]:
    store, count = engine.store, engine.store.read_state().next_record
    pages = (np.arange(start, min(start + FULL_ROWS, count)) for start in range(0, count + 1, FULL_ROWS))
    entities = np.concatenate([store.read_records(numbers).entities for numbers in pages])
    sizes = np.bincount(entities[entities > 0])
    for entity in np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes > 1), _ENTITIES_SHOWN)]:
        members = store.read_records(np.flatnonzero(entities == entity)[:_RECORDS_SHOWN])
        if records := described(members.take(members.entities.nonzero()[0]), store.read_names(0)):
            fields = sorted({name for record in records for name in record["values"]})
            yield {"size": int(sizes[entity]), "records": records, "fields": fields}


def _borderline(engine: Engine, notes: Notes) -> list[dict[str, Any]]:
    explanations = []
    for a, b in dict.fromkeys((a, b) for _, a, b in notes.closest):
        with suppress(InvalidRecord):  # one of them has been deleted since
            explanations.append(explain(engine, a, b))
    return sorted(explanations, key=lambda why: abs(why["score"] - why["threshold"]))[:_PAIRS_SHOWN]
