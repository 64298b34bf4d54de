"""A stored record or entity, by its id."""

import re
from typing import Any

import numpy as np

from matcher.desk import Desk
from matcher.engine import Engine
from matcher.errors import NotStored
from matcher.insight.golden import golden_records
from matcher.insight.search import described
from matcher.lookup import Name, stored_numbers
from matcher.membership import members_of


def record(engine: Engine, name: Name) -> dict[str, Any]:
    def look(desk: Desk) -> dict[str, Any]:
        return described(engine.store.read_records(stored_numbers(desk.stock(), [name])), desk.names)[0]

    return engine.inspect(look)


def entity(engine: Engine, entity_id: str) -> dict[str, Any]:
    def look(desk: Desk) -> dict[str, Any]:
        entities = np.array(re.findall(r"\Ae([1-9][0-9]{0,17})\Z", entity_id), np.int64)
        if not len(numbers := members_of(engine.store, entities).values):
            raise NotStored(f"there is no entity {entity_id!r}")
        records = described(engine.store.read_records(numbers), desk.names)
        golden = golden_records(desk.judge(), [records])[0]
        return {"entity_id": entity_id, "size": len(records), "records": records, "golden": golden}

    return engine.inspect(look)
