import csv
import io
import random

import pytest

from matcher.errors import DupstreamError
from stream.files import InputFile, Reading

CLEAN = [{"id": "1", "name": "Zoë Ray", "zip": "007"}, {"id": "2", "name": "Bo", "zip": ""}]


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", encoding="utf-8", id_field=None):
        path, notices = tmp_path / name, []
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = InputFile(str(path), Reading(encoding, notices.append))
        rows = [dict(zip(file.names, row, strict=True)) if file.names else row for _, row in file.records(id_field)]
        return rows, [notice.removeprefix(f"{path}: ") for notice in notices]

    return read


@pytest.mark.parametrize(
    "content",
    [
        "id,name,zip\n1,Zoë Ray,007\n2,Bo,",
        "\ufeffid,name,zip\r\n1,Zoë Ray,007\r\n2,Bo,\r\n",
        "id,name,zip\r1,Zoë Ray,007\r2,Bo,\r",
        "id;name;zip\n1;Zoë Ray;007\n2;Bo;\n",
        "id\tname\tzip\n1\tZoë Ray\t007\n2\tBo\t\n",
        "id|name|zip\n1|Zoë Ray|007\n2|Bo|\n",
        '"id", "name", zip \n1, "Zoë Ray", 007\n2, Bo,\n',
        "\nid,name,zip\n\n1,Zoë Ray,007\n,,\n   \n2,Bo,\n\n",
        "id,name,zip\n1,Zoë Ray,007,\n2,Bo,,\n",
    ],
)
def test_tables_as_people_save_them(read, content):
    assert read(content) == (CLEAN, [])


@pytest.mark.parametrize("title", ["Customers\n\n", "Customers;;\n;;\n", "sep=;\n", "Exported on May 4, 2020\n"])
def test_a_title_is_skipped_and_reported(read, title):
    notice = "line 1: skipped as a title above the header"
    assert read(f"{title}id;name;zip\n1;Zoë Ray;007\n2;Bo;\n") == (CLEAN, [notice])


def test_one_column_may_hold_other_separators(read):
    assert read('name\nA; B\n"C, D"\nE|F\nG\n')[0] == [{"name": name} for name in ("A; B", "C, D", "E|F", "G")]


def test_repeated_and_missing_column_names_lose_no_cell(read):
    assert read("a,a,,b\n1,2,3,4\n")[0] == [{"a": "1", "a (column 2)": "2", "column 3": "3", "b": "4"}]


def test_whatever_the_csv_module_writes_is_read_back(read):
    rng = random.Random(1)
    for separator in ",;\t|" * 25:
        rows = [
            {name: "x" + "".join(rng.choices('ab,;|\t"\n é', k=rng.randint(0, 6))) for name in ("p", "q", "r")}
            for _ in range(rng.randint(1, 30))
        ]
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([rows[0], *(row.values() for row in rows)])
        assert read(text.getvalue()) == (rows, [])


def test_bad_rows_are_reported_by_line_and_spoil_no_other(read):
    rows, notices = read('id,name\n1,"two\nlines"\n2,a,b\n3\n4,"open\n5,five\n6,"six"\n7,"open\n8,eight\n')
    assert [row["id"] for row in rows] == ["1", "5", "6", "8"]
    assert [notice.split(":")[0] for notice in notices] == ["line 4", "line 5", "line 6", "line 9"]
    assert "3 cells, and the header has 2" in notices[0]


def test_json_lines(read):
    rows, notices = read(b'{"a": 1}\n\n{"a": \n{"a": "\xff"}\r\n{"id": 123456789012345678901234}', "in.jsonl")
    assert rows == [{"a": 1}, {"id": 123456789012345678901234}]
    assert notices[0].startswith("line 3: rejected: not valid JSON")
    assert notices[1].startswith("line 4: rejected: the text is not utf-8")


@pytest.mark.parametrize("name", ["in.json", "in"])
def test_a_json_array(read, name):
    assert read('\ufeff\n[\n {"a": 1},\n {"a": 2}\n]', name) == ([{"a": 1}, {"a": 2}], [])


@pytest.mark.parametrize("name", ["in.csv", "in.json", "in"])
def test_an_empty_file(read, name):
    assert read("", name) == ([], [])


def test_another_encoding_is_named_and_can_be_given(read):
    content = "id,name,zip\n1,Zoë Ray,007\n2,Bo,\n".encode("utf-16")
    with pytest.raises(DupstreamError, match="--encoding"):
        read(content)
    assert read(content, encoding="utf-16") == (CLEAN, [])


def test_a_missing_id_column_is_an_error(read):
    with pytest.raises(DupstreamError, match="no column 'ref', only 'a', 'b'"):
        read("a,b\n1,2\n", id_field="ref")
