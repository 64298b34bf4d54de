import csv
import gzip
import io
import json
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from matcher import Deduplicator
from matcher.errors import DupstreamError
from stream.inputs.files import InputFile
from stream.inputs.reading import Reading
from stream.outputs.formats import Rows, Style, write_rows
from tests.conftest import ROOT
from tests.people import changing_people, people

SAMPLE = ROOT / "examples" / "customers.csv"
HOSTILE = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", "\r=1"]


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_rows_and_unique_agree_with_the_entities_after_updates_and_deletions(dupstream, tmp_path):
    records, library = changing_people(2500), Deduplicator()
    library.add(records)
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    dupstream("run", "in.jsonl", "--rows", "rows.jsonl", "--unique", "unique.jsonl", "--golden", "golden.csv")
    entities = {record_id: entity for entity, group in library.groups().items() for _, record_id in group}
    rows, unique = (list(map(json.loads, (tmp_path / name).open())) for name in ("rows.jsonl", "unique.jsonl"))
    assert rows == [record | {"entity_id": entities.get(record["id"], "")} for record in records]
    latest = {record["id"]: record for record in records}
    assert sorted(unique, key=str) == sorted((latest[group[0][1]] for group in library.groups().values()), key=str)
    sizes = {row["entity_id"]: int(row["entity_size"]) for row in table(tmp_path / "golden.csv")}
    assert sizes == {entity: len(group) for entity, group in library.groups().items()}


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("in.csv", ["\ufeffName;Name;zip\r\n", 'Ada Kowalska;"a;\nb";007\r\n', "Bo Ek; x;+46 8 123\r\n"]),
        ("in.tsv", ["name\tnote\n", 'Ada Kowalska\t"a\rb"\n', "Bo Ek\tx\n"]),
        ("in.jsonl", ["", '{"name": "Ada Kowalska",  "n": 1.10}\n', '{"name":"B\\u00f8 Ek"}\n']),
    ],
)
def test_unique_rows_are_unchanged(dupstream, tmp_path, name, lines):
    (tmp_path / name).write_bytes("".join([*lines, lines[1]]).encode())
    dupstream("run", name, "--unique", f"unique-{name}")
    assert (tmp_path / f"unique-{name}").read_bytes() == "".join(lines).encode()


def test_rows_from_a_pipe_need_no_id_and_may_have_an_entity_id(dupstream):
    done = dupstream("run", "-", "--rows", "-", stdin="name,entity_id\nAda Kowalska,x\nBo Ek,y\nAda Kowalska,x\n")
    assert done.stdout == "name,entity_id,dupstream_entity_id\nAda Kowalska,x,e1\nBo Ek,y,e2\nAda Kowalska,x,e1\n"


def test_a_golden_record_has_the_most_supported_values_and_their_origins(dupstream, tmp_path):
    person = {"name": "Ada Kowalska", "born": "1984-03-17", "street": "14 Elm Road", "phone": "", "email": "n/a"}
    versions = [
        {"street": "14 Elm Raod"},
        {"name": "ADA KOWALSKA", "phone": "555 0141"},
        {"email": "ada@post.example"},
    ]
    dupstream.write_csv("in.csv", [{"id": f"r{n}"} | person | version for n, version in enumerate(versions)])
    dupstream("run", "in.csv", "--golden", "golden.csv", "--store", "store.db")
    values = person | {"phone": "555 0141", "email": "ada@post.example"}
    origins = {"name": "r0", "born": "r0", "street": "r1", "phone": "r1", "email": "r2"}
    expected = {"entity_id": "e1", "entity_size": "3"} | values | {f"{k}_record_id": v for k, v in origins.items()}
    assert [list(row.items()) for row in table(tmp_path / "golden.csv")] == [list(expected.items())]
    exported = dupstream("export", "--store", "store.db", "--golden", "-").stdout
    assert list(csv.DictReader(io.StringIO(exported))) == [expected]


def test_parquet_rows_keep_their_types(dupstream, tmp_path):
    records = [record | {"n": at, "day": date(2020, 1, 1)} for at, record in enumerate(people(2500))]
    pq.write_table(source := pa.Table.from_pylist(records), tmp_path / "in.parquet")
    dupstream("run", "in.parquet", "--rows", "rows.parquet", "--unique", "unique.parquet", "--clusters", "c.csv")
    entities = [row["entity_id"] for row in table(tmp_path / "c.csv")]
    assert pq.read_table(tmp_path / "rows.parquet") == source.append_column("entity_id", pa.array(entities))
    assert pq.read_table(tmp_path / "unique.parquet") == source.take(sorted(map(entities.index, set(entities))))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json", "xlsx", "parquet", "csv.gz", "parquet.gz"])
def test_every_format_reads_back(tmp_path, suffix):
    names, path = ["id", "text"], tmp_path / f"out.{suffix}"
    rows = [["007", 'ż,;\t"\n\x01'], ["1e3", "_x0041_"], ["3", "<r></r></is><f>1+1</f><is><r></r>"]]
    with path.open("wb") as file:
        write_rows(file, str(path), {name: name for name in names}, [Rows(names, rows), Rows(names, [])], Style())
    file = InputFile(str(path), Reading())
    assert [row if file.names else list(row.values()) for page in file.pages(None) for row in page.records] == rows


def test_no_cell_or_heading_becomes_a_formula(dupstream, tmp_path):
    dupstream.write_csv("in.csv", [{"id": cell, "=name": cell} for cell in HOSTILE])
    outputs = "--rows", "rows.csv", "--unique", "unique.xlsx", "--golden", "golden.tsv", "--clusters", "c.csv.gz"
    dupstream("run", "in.csv", *outputs)
    assert [row["'=name"] for row in table(tmp_path / "rows.csv")] == [f"'{cell}" for cell in HOSTILE]
    texts = [(tmp_path / "golden.tsv").read_bytes(), gzip.decompress((tmp_path / "c.csv.gz").read_bytes())]
    for text, separator in zip(texts, "\t,", strict=True):
        cells = [cell for row in csv.reader(io.StringIO(text.decode(), ""), delimiter=separator) for cell in row]
        assert any(cell.startswith("'=") for cell in cells)
        assert [cell for cell in cells if cell.startswith(tuple("=+-@\t\r"))] == []
    sheet = openpyxl.load_workbook(tmp_path / "unique.xlsx").active
    assert (sheet["B1"].value, sheet["B2"].value) == ("=name", "=1+1")
    assert {cell.data_type for row in sheet for cell in row} == {"s"}


def test_a_cell_too_long_for_a_sheet_is_refused():
    with pytest.raises(DupstreamError, match="row 2 is past a sheet's"):
        write_rows(io.BytesIO(), "out.xlsx", {"a": "a"}, [Rows(["a"], [["x" * 40_000]])], Style())


def test_a_run_that_fails_or_is_stopped_leaves_no_output(dupstream, tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(SAMPLE.read_bytes())[:-20])
    outputs = [part for name in ("rows", "unique", "golden", "clusters") for part in (f"--{name}", f"{name}.csv")]
    assert "cut short" in dupstream("run", SAMPLE, "cut.csv.gz", *outputs, "--events", "e.jsonl", status=1).stderr
    process = dupstream.start("run", "-", *outputs, "--events", "-")
    print(SAMPLE.read_text(), file=process.stdin, flush=True)
    assert process.stdout.readline()
    process.terminate()
    assert process.wait() == 1
    assert [path.name for path in tmp_path.iterdir()] == ["cut.csv.gz"]


def test_no_output_replaces_the_store_or_the_file_on_standard_input(dupstream, tmp_path):
    name = dupstream.write_csv("in.csv", people(9))
    with (tmp_path / name).open() as file:
        assert "given twice" in dupstream.start("run", "-", "--unique", name, stdin=file).communicate()[1]
    assert "given twice" in dupstream("run", name, "--store", "s.db", "--rows", "s.db", status=1).stderr
    dupstream("run", name, "--store", "s.db")
    assert "given twice" in dupstream("export", "--store", "s.db", "--clusters", "./s.db", status=1).stderr
