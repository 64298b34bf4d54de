import json

import pytest

from matcher import Settings
from stream.debezium import changed_row, is_envelope


@pytest.mark.parametrize(
    ("key", "row", "settings", "expected"),
    [
        (None, {"id": 1, "name": "A"}, {}, {"id": 1, "name": "A"}),
        ({"no": 1}, {"no": 1, "name": "A"}, {}, {"id": 1, "name": "A"}),
        ({"shop": "x", "id": 1}, {"shop": "x", "id": 1}, {}, {"id": '["x",1]'}),
        ({"shop": "x", "id": 1}, {"shop": "x", "id": 1}, {"scope_field": "shop"}, {"id": '["x",1]', "shop": "x"}),
        ({"shop": "x"}, {"shop": "x", "id": 1}, {}, {"id": 1, "shop": "x"}),
        ({"no": 1}, {"no": 1, "ref": "r"}, {"id_field": "ref"}, {"no": 1, "ref": "r"}),
        ({"id": "7"}, '{"_id": 7, "name": "A"}', {}, {"id": "7", "name": "A"}),
    ],
)
def test_a_write_and_a_deletion_name_the_same_record(key, row, settings, expected):
    key, settings = key and json.dumps(key).encode(), Settings(**settings)
    assert changed_row({"op": "u", "after": row}, key, settings) == expected
    name = settings.id_field or "id"
    assert changed_row({"op": "d", "before": row}, key, settings) == {name: expected[name], "_deleted": True}


def test_a_record_that_only_has_an_op_and_a_source_is_no_envelope():
    assert not is_envelope({"op": "c", "source": {"name": "crm"}, "name": "Ann"})
