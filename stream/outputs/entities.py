"""`--clusters` and `--golden`: what the whole store holds."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, BinaryIO

from matcher.engine import Engine
from matcher.insight.golden import Golden, Record, all_golden_records
from stream.outputs.formats import Rows, Style, write_rows
from stream.outputs.spool import Spool

_CLUSTER_COLUMNS = "id", "entity_id", "source"


def write_clusters(file: BinaryIO, path: str, engine: Engine) -> None:
    pages = (
        Rows(_CLUSTER_COLUMNS, list(zip(ids, entities, sources, strict=True)))
        for sources, ids, entities in engine.groups()
    )
    write_rows(file, path, {name: name for name in _CLUSTER_COLUMNS}, pages, Style())


def write_golden(file: BinaryIO, path: str, engine: Engine, first_fields: Sequence[str] = ()) -> None:
    """A row has the entity, its values, and then for each value the record that it came from."""
    spool, used = Spool[Rows](), dict[str, None]()
    sources = engine.store.read_state().sources
    names = _ColumnNames(engine.store.read_names(0), ["record_id", "source"] if len(sources) > 1 else ["record_id"])
    for page in all_golden_records(engine):
        used |= dict.fromkeys(chain.from_iterable(golden for _, golden in page))
        spool.add(Rows((), [_golden_row(records, golden, names) for records, golden in page]))
    fields = dict.fromkeys(name for name in (*first_fields, *used) if name in used)
    columns = [
        names.entity,
        names.size,
        *fields,
        *(column for name in fields for column in names.origins[name].values()),
    ]
    write_rows(file, path, {name: name for name in columns}, spool, Style())


class _ColumnNames:
    """For what is added to the fields. None is the name of a field."""

    def __init__(self, fields: Sequence[str], origins: Sequence[str]) -> None:
        self._taken = set(fields)
        self.entity, self.size = self._free("entity_id"), self._free("entity_size")
        self.origins = {name: {origin: self._free(f"{name}_{origin}") for origin in origins} for name in fields}

    def _free(self, name: str) -> str:
        while name in self._taken:
            name = f"dupstream_{name}"
        self._taken.add(name)
        return name


def _golden_row(records: list[Record], golden: Golden, names: _ColumnNames) -> dict[str, Any]:
    row = {names.entity: records[0]["entity_id"], names.size: len(records)}
    for field, choice in golden.items():
        row[field] = choice["values"] if len(choice["values"]) > 1 else choice["values"][0]
    for field, choice in golden.items():
        for origin, column in names.origins[field].items():
            row[column] = choice[origin]
    return row
