import csv
import json
import os
import pty
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from matcher import Deduplicator
from tests.conftest import ROOT
from tests.people import changing_people, people

SAMPLE = ROOT / "examples" / "customers.csv"


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def events_in(text):
    return [json.loads(line) for line in text.splitlines()]


def clusters_in(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_the_sample(dupstream):
    done = dupstream("run", SAMPLE)
    found = {
        event["record_id"]: event["duplicate_of"] for event in events_in(done.stdout) if event["type"] == "duplicate"
    }
    assert found == {"5": "1", "9": "2", "17": "3", "19": "8", "21": "7", "23": "4"}
    for part in ("24 records in 18 entities", "6 duplicates", "0 rejected", "weights (model"):
        assert part in done.stderr


def test_standard_input_gives_the_events_of_the_library(dupstream):
    records = changing_people(300)
    done = dupstream("run", "-", "--emit-new", stdin=json_lines(records))
    assert events_in(done.stdout) == Deduplicator().add(records, "stdin")


def test_output_files(dupstream, tmp_path):
    records = people(2500)
    done = dupstream("run", dupstream.write_csv("in.csv", records), "--clusters", "c.csv", "--events", "e.jsonl")
    library = Deduplicator()
    expected = [event for event in library.add(records, "in.csv") if event["type"] != "new"]
    assert (done.stdout, events_in((tmp_path / "e.jsonl").read_text())) == ("", expected)
    entities = {record_id: entity for entity, group in library.groups().items() for _, record_id in group}
    assert clusters_in((tmp_path / "c.csv").read_text()) == [
        {"id": record["id"], "entity_id": entities[record["id"]], "source": "in.csv"} for record in records
    ]


def test_a_terminal_shows_values_side_by_side_as_text(dupstream):
    name = "Zofia [bold]Wrona\x1b]0;x\x07"
    dupstream.write_csv("in.csv", [{"id": 1, "name": name}, {"id": 2, "name": name.upper()}])
    ours, theirs = pty.openpty()
    dupstream.env["COLUMNS"] = "120"
    process = dupstream.start("run", "in.csv", stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux reports the end of a terminal's output
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0
    assert any(b"ZOFIA [BOLD]WRONA" in line and b"Zofia [bold]Wrona" in line for line in shown.splitlines())
    assert b"\x1b]" not in shown


def test_files_of_one_name_do_not_overwrite_each_other(dupstream, tmp_path):
    for folder, record in zip("ab", people(9)[::8], strict=True):
        (tmp_path / folder).mkdir()
        dupstream.write_csv(f"{folder}/in.csv", [record | {"id": 1}])
    rows = clusters_in(dupstream("run", "a/in.csv", "b/in.csv", "--clusters", "-").stdout)
    assert [(row["source"], row["id"]) for row in rows] == [("a/in.csv", "1"), ("b/in.csv", "1")]


def test_rows_without_ids_are_recognised_on_replay_and_copies_are_duplicates(dupstream):
    name = dupstream.write_csv("in.csv", [{"name": "Ada Kowalska", "city": "Ely"}] * 2)
    done = dupstream("run", name, name)
    assert [event["type"] for event in events_in(done.stdout)] == ["duplicate"]
    assert "2 unchanged" in done.stderr


def test_bad_rows_are_counted_and_the_run_goes_on(dupstream, tmp_path):
    (tmp_path / "in.csv").write_bytes(b"id,name\n1,Ada\n2\n3,too,many\n4,Ada\n")
    done = dupstream("run", "in.csv", "--clusters", "-")
    assert [row["id"] for row in clusters_in(done.stdout)] == ["1", "4"]
    for part in ("in.csv: line 3: rejected", "in.csv: line 4: rejected", "2 rejected"):
        assert part in done.stderr


def test_a_table_in_another_encoding_stops_the_run_and_loses_no_row(dupstream, tmp_path):
    (tmp_path / "in.csv").write_bytes("id,name\n1,Ada\n2,Zoë\n".encode("cp1252"))
    done = dupstream("run", "in.csv", "--unique", "out.csv", status=1)
    assert "line 3: the text is not utf-8; name its encoding with --encoding" in done.stderr
    assert not (tmp_path / "out.csv").exists()
    assert dupstream("run", "in.csv", "--unique", "-", "--encoding", "cp1252").stdout == "id,name\n1,Ada\n2,Zoë\n"


def test_a_failed_run_leaves_its_outputs_as_they_were(dupstream, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    done = dupstream("run", "-", "--clusters", "out.csv", "--events", "e.jsonl", stdin="{bad\n", status=1)
    assert "none of the 1 rows could be read" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "earlier"}


def test_an_input_is_never_overwritten(dupstream):
    name = dupstream.write_csv("in.csv", people(2))
    assert "given twice" in dupstream("run", name, "--clusters", f"./{name}", status=1).stderr


def test_ids_that_look_like_formulas_stay_text(dupstream):
    done = dupstream("run", "-", "--clusters", "-", stdin=json_lines([{"id": "=1+1"}, {"id": "@a"}, {"id": -5}]))
    assert [row["id"] for row in clusters_in(done.stdout)] == ["'=1+1", "'@a", "-5"]


def test_flags_outrank_variables_which_outrank_the_file(dupstream, tmp_path):
    def first_event(*flags):
        records = json_lines([{"a": "same", "b b": "x"}, {"a": "same", "b b": "y"}])
        return events_in(dupstream("run", "-", "--config", "d.toml", *flags, stdin=records).stdout)[0]

    (tmp_path / "d.toml").write_text('source = "file"\nignore-field = ["b b"]\nemit_new = false\nbrokers = "unused"')
    assert (first_event()["source"], first_event()["score"]) == ("file", 1)
    dupstream.env |= {"DUPSTREAM_SOURCE": "variable", "DUPSTREAM_IGNORE_FIELD": "c,b b"}
    assert first_event()["source"] == "variable"
    assert first_event("--source", "flag")["source"] == "flag"


@pytest.mark.parametrize(
    ("config", "reason"),
    [("treshold = 1", "no setting 'treshold'"), ("threshold = [1]", "not a valid float"), ("=", "d.toml")],
)
def test_a_bad_config_file(dupstream, tmp_path, config, reason):
    (tmp_path / "d.toml").write_text(config)
    assert reason in dupstream("run", SAMPLE, "--config", "d.toml", status=2).stderr


@pytest.mark.parametrize("command", [("run", SAMPLE), ("export", "--clusters", "-"), ("worker", "--brokers", "unused")])
def test_an_unreachable_redis_is_one_line(dupstream, closed_port, command):
    (line,) = dupstream(*command, "--store", f"redis://user:secret@{closed_port}", status=1).stderr.splitlines()
    assert f"cannot reach Redis at {closed_port}" in line
    assert "secret" not in line


def test_an_unreachable_kafka_is_one_line(dupstream, closed_port, redis_url):
    commands = [("feed", SAMPLE), ("tail",), ("worker", "--store", redis_url)]
    for process in [dupstream.start(*command, "--brokers", closed_port) for command in commands]:
        (line,) = process.communicate()[1].splitlines()
        assert process.returncode == 1
        assert f"cannot reach Kafka at {closed_port}" in line


def test_evaluate_scores_a_clusters_file(dupstream):
    dupstream.write_csv(
        "found.csv", [{"id": n, "entity_id": entity, "source": "s"} for n, entity in enumerate("aaabc")]
    )
    dupstream.write_csv("truth.csv", [{"ID": n, "Entity": entity} for n, entity in enumerate("xxyy")])
    figures = json.loads(dupstream("evaluate", "found.csv", "truth.csv", "--json").stdout)
    assert figures["pairwise"] == pytest.approx({"precision": 1 / 3, "recall": 1 / 2, "f1": 0.4})
    assert figures["b_cubed"] == pytest.approx({"precision": 2 / 3, "recall": 3 / 4, "f1": 12 / 17})
    assert "4 records judged, of 5" in dupstream("evaluate", "found.csv", "truth.csv").stdout
    assert (
        "1 of the records in found.csv are not in" in dupstream("evaluate", "truth.csv", "found.csv", status=1).stderr
    )


def test_fields_are_pinned_by_flag_or_file(dupstream):
    sample = ROOT / "examples" / "customers.csv"
    (dupstream.folder / "pins.toml").write_text('[field-kind]\ncity = "ignored"\n[field-weight]\nphone = 0')
    by_file = dupstream("run", sample, "--config", "pins.toml")
    by_flags = dupstream("run", sample, "--field-kind", "city=ignored", "--field-weight", "phone=0")
    assert by_file.stdout == by_flags.stdout
    assert "not compared: city" in by_file.stderr
    assert '"phone"' not in by_file.stdout
    assert "FIELD=KIND" in dupstream("run", sample, "--field-kind", "city", status=2).stderr


def test_compiling_is_announced_when_it_happens(dupstream, tmp_path):
    command = "run", dupstream.write_csv("in.csv", people(20))
    dupstream(*command)
    assert "compiling" not in dupstream(*command).stderr
    dupstream.env["NUMBA_CACHE_DIR"] = str(tmp_path / "no kernels")
    assert "compiling" in dupstream.start(*command).stderr.readline()


def test_kernels_load_where_no_cache_can_be_written():
    """numba refuses to cache, as it does on a read-only install whose user has no home."""
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    script = "import numpy; from matcher.ragged import distinct; print(distinct(numpy.array([7, 7]))[0])"
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ | nowhere) == b"[7]\n"


@pytest.mark.parametrize(
    "lines",
    [
        [
            '{"id": 1, "name": "Ada Kowalska"}',
            '{"id": 2, "name": "Ada Kowalska"}\n',
            '{"id": 3, "name": "Ada Kowalska"}',
        ],
        ["Customers, May\nid;name", "1;Ada Kowalska\n2;Ada Kowalska", '3;"Ada\nKowalska"'],
    ],
    ids=["json", "csv"],
)
def test_a_pipe_that_stays_open_is_answered_as_lines_arrive(dupstream, lines):
    process = dupstream.start("run", "-")
    print(lines[0], file=process.stdin, flush=True)
    for record_id, line in enumerate(lines[1:], 2):
        print(line, file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["record_id"] == str(record_id)
    process.terminate()
    assert process.wait() == 1
    assert "Error" not in process.stderr.read()


def test_every_row_is_accounted_for_and_a_repeated_id_is_named(dupstream, tmp_path):
    (tmp_path / "in.csv").write_text("Title\nid,name\n1,Ada\n2,Bo\n\n1,Cy\n2,Bo\n3,too,many\n")
    said = dupstream("run", "in.csv").stderr
    assert "7 read = 2 added + 1 replaced + 1 unchanged + 1 rejected + 1 blank + 1 skipped" in said
    assert "in.csv: line 6: repeats the id of in.csv: line 3" in said
    assert "repeated ids: 2" in said
    assert "4 added" in dupstream("run", "in.csv", "--id-field", "").stderr


def test_columns_that_differ_in_letter_case_between_files_are_one(dupstream):
    first, second = people(1)[0], people(1)[0] | {"id": "other"}
    dupstream.write_csv("a.csv", [first])
    dupstream.write_csv("b.csv", [{name.upper(): value for name, value in second.items()}])
    (event,) = events_in(dupstream("run", "a.csv", "b.csv", "--ignore-field", "town").stdout)
    assert (event["score"], event["fields"].keys()) == (1, first.keys() - {"id", "town"})
