"""What each field holds, by a sample of the stored records, and how the model in force treats it."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from matcher import history
from matcher.bodies import lone_values, source_values
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.judge import Judge
from matcher.model import DECIMALS
from matcher.text import normalise
from matcher.tidy import tidy

_SAMPLE = 10_000  # records
_SHOWN_PLACEHOLDERS = 5


def profile(engine: Engine) -> dict[str, Any]:
    def look(desk: Desk) -> tuple[Judge, list[dict[str, list[str]]], dict[str, Any]]:
        stock = desk.stock()
        sample = source_values(stock.read(stock.spread(_SAMPLE)).bodies, stock.names)
        sizes = {"records": stock.state.records, "entities": stock.state.entities, "sampled": len(sample)}
        return desk.judge(), sample, sizes | {"model": stock.state.model.number, "models": history.models(stock.store)}

    judge, sample, facts = engine.inspect(look)
    columns = defaultdict(list)
    for record in sample:
        for name, values in record.items():
            columns[name].append(values)
    compared_as = {name: judge.names[number] for name, number in zip(judge.names, judge.scorer.synonyms, strict=True)}
    fields = {
        name: _treatment(judge, name, compared_as[name]) | _contents(judge, column, len(sample))
        for name, column in columns.items()
    }
    return facts | {"fields": dict(sorted(fields.items(), key=lambda item: (-item[1]["weight"], item[0])))}


def _treatment(judge: Judge, name: str, compared_as: str) -> dict[str, Any]:
    settings, kind = judge.settings, judge.model.kinds.get(compared_as)
    usual = "positional" if settings.weighting == "paper" else "adaptive"
    unused = name == settings.scope_field or kind == "ignored" or settings.field_weight.get(name) == 0
    return {
        "kind": "scope" if name == settings.scope_field else kind,
        "compared_as": compared_as,
        "measure": None if unused else settings.field_measure.get(name, usual),
        "weight": round(judge.model.weights.get(compared_as, 0.0), DECIMALS),
    }


def _contents(judge: Judge, column: list[list[str]], records: int) -> dict[str, Any]:
    """`column` has the field's values for each record that has any."""
    values = [value for cell in column for value in cell]
    text = normalise(lone_values(values))
    tidied = tidy(text, np.zeros(1, np.bool_), judge.scorer.placeholders)
    worded, kept = np.diff(text.record_starts) > 0, np.diff(tidied.text.record_starts) > 0
    owners = np.arange(len(column)).repeat([len(cell) for cell in column])
    filled, telling = len(set(owners[worded].tolist())), len(set(owners[kept].tolist()))
    lengths = np.array([len(value) for value in values])
    placeholders = Counter(values[at] for at in np.flatnonzero(worded & ~kept))
    return {
        "uniqueness": round(len(set(tidied.fingerprints[kept].tolist())) / max(int(kept.sum()), 1), DECIMALS),
        "nulls": round(1 - filled / records, DECIMALS),
        "placeholders": round((filled - telling) / records, DECIMALS),
        "commonest_placeholders": [value for value, _ in placeholders.most_common(_SHOWN_PLACEHOLDERS)],
        "mean_length": round(float(lengths.mean()), 1),
        "longest": int(lengths.max()),
    }
