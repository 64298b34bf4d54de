import csv
import gzip
import io
import json
import random
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from matcher.errors import DupstreamError
from stream.inputs.files import InputFile
from stream.inputs.reading import Reading

CLEAN = [{"id": "1", "name": "Zoë Ray", "zip": "007"}, {"id": "2", "name": "Bo", "zip": ""}]


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", id_field=None, **options):
        path, notices = tmp_path / name, []
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        file = InputFile(str(path), Reading(report=notices.append, **options))
        records = [record for page in file.pages(id_field) for record in page.records]
        rows = [dict(zip(file.names, row, strict=True)) for row in records] if file.names else records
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


@pytest.mark.parametrize("name", ["in.json", "in.jsonl", "in"])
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


@pytest.mark.parametrize(
    "above", ["Exported:,2020-05-04\nBy:,Ann\n", "Who,,Where,,\n", "Customers,,,,\nExported:,2020-05-04,,,\n"]
)
def test_notes_and_group_names_above_the_header_are_skipped(read, above):
    rows, notices = read(f"{above}id,name,zip,a,b\n1,Zoë Ray,007,x,y\n2,Bo,,x,y\n3,Al,,,\n")
    assert [row["name"] for row in rows] == ["Zoë Ray", "Bo", "Al"]
    assert [notice.split(": ")[1] for notice in notices] == ["skipped as a title above the header"] * above.count("\n")


def test_a_header_with_an_unnamed_index_is_no_title(read):
    assert read(",name\n0,Ann\n1,Bo\n") == ([{"column 1": "0", "name": "Ann"}, {"column 1": "1", "name": "Bo"}], [])


def test_a_missing_header_is_pointed_out_and_can_be_declared(read):
    content = "1,Ann\n2,Bo\n"
    assert "--no-header" in read(content)[1][0]
    assert read(content, no_header=True) == (
        [{"column 1": "1", "column 2": "Ann"}, {"column 1": "2", "column 2": "Bo"}],
        [],
    )


def test_the_header_of_a_second_file_pasted_below_is_no_record(read):
    rows, notices = read("id,name,zip\n1,Zoë Ray,007\nid,name,zip\n2,Bo,\n")
    assert (rows, notices) == (CLEAN, ["line 3: skipped as a repeat of the header"])


def test_a_space_that_starts_one_value_is_kept(read):
    assert read("id,name\n1, Ann\n2,Bo\n")[0][0]["name"] == " Ann"


@pytest.mark.parametrize("name", ["in.csv.gz", "in"])
def test_gzip(read, name):
    content = gzip.compress("id;name;zip\n1;Zoë Ray;007\n2;Bo;\n".encode())
    assert read(content, name) == (CLEAN, [])
    with pytest.raises(DupstreamError, match="cut short"):
        read(content[:-12], name)


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row, cells in enumerate(rows, 1):
            for column, cell in enumerate(cells, 1):
                value, pattern = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(row, column, value)
                written.number_format = pattern or written.number_format
    book.save(saved)
    return saved.getvalue()


TABLE = [["id", "name", "zip"], [1, "Zoë Ray", (7, "000")], [], [2.0, "Bo"]]


def test_a_sheet_gives_what_its_csv_would(read):
    assert read(workbook(Data=TABLE), "in.xlsx") == (CLEAN, [])
    assert read(workbook(Data=[["Customers"], [], *TABLE]), "in.xlsx")[0] == CLEAN


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (date(1984, 3, 17), "1984-03-17"),
        (datetime(1984, 3, 17, 8, 5), "1984-03-17 08:05:00"),
        (48555014112345, "48555014112345"),
        (0.1 + 0.2, "0.3"),
        ((1234567, r"000\-00\-0000"), "001-23-4567"),
        (True, "TRUE"),
        ("a_x000D_b", "a\rb"),
        ("=1+1", "=1+1"),
    ],
)
def test_a_sheets_cells_become_the_text_that_they_show(read, cell, text):
    assert read(workbook(Data=[["id", "value"], [1, cell]]), "in.xlsx")[0][0]["value"] == text


def test_a_formula_gives_its_saved_result(read):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["id", "name"], [1, "Ann"], [2]]):
            sheet.write_row(row, 0, cells)
        sheet.write_formula(2, 1, "=UPPER(B2)", None, "ANN")
    assert [row["name"] for row in read(saved.getvalue(), "in.xlsx")[0]] == ["Ann", "ANN"]


def test_the_sheet_with_the_table_is_read_and_others_are_named(read):
    content = workbook(Notes=[["Do not edit"]], Data=TABLE, More=[["a", "b"], ["x", "y"]])
    assert read(content, "in.xlsx") == (
        CLEAN,
        ["reading the sheet 'Data', and not 'Notes', 'More'; --sheet chooses another"],
    )
    assert read(content, "in.xlsx", sheet="More") == ([{"a": "x", "b": "y"}], [])
    with pytest.raises(DupstreamError, match="no sheet 'Other', only 'Notes', 'Data', 'More'"):
        read(content, "in.xlsx", sheet="Other")


def test_parquet_values_of_every_usual_type(read):
    columns = {
        "zip": ["007"],
        "born": [date(1984, 3, 17)],
        "seen": pa.array([1], pa.timestamp("ns")),
        "price": [Decimal("1.50")],
        "share": pa.array([0.1], pa.float32()),
        "raw": [b"Zo\xc3\xab"],
        "home": [{"city": "Ely", "since": date(2001, 2, 3)}],
        "tags": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())),
        "kind": pa.array(["x"]).dictionary_encode(),
        "none": [None],
    }
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    expected = {"zip": "007", "born": "1984-03-17", "seen": "1970-01-01 00:00:00.000000001", "price": Decimal("1.50")}
    expected |= {"share": "0.1", "raw": "Zoë", "home": {"city": "Ely", "since": "2001-02-03"}, "tags": {"a": 1}}
    assert read(saved.getvalue(), "in.parquet") == ([expected | {"kind": "x", "none": None}], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(Data=TABLE)[:900], "no xlsx workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls"),
        (b"PAR1\x15\0\0", "Parquet file cannot be read"),
        (json.dumps({"records": CLEAN}, indent=1), "one JSON object"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(DupstreamError, match=cause):
        read(content, "in.json")
