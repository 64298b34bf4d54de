"""profile, explain, search, measures and run --report, as commands."""

import base64
import json
import random
import re
import subprocess
import sys
import tomllib
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from matcher import Deduplicator
from tests.conftest import ROOT
from tests.people import people, word

HOSTILE = '<script>alert(1)</script>[red]\x1b[2J"{{7*7}}'
RECORDS = people(300)
PAIR = [record["id"] for record in RECORDS if record["id"].startswith("0-")][:2]


@pytest.fixture
def library():
    deduplicator = Deduplicator()
    deduplicator.add(RECORDS, "people.csv")
    return deduplicator


@pytest.mark.parametrize("place", ["file", "store"])
def test_the_commands_give_the_library_s_answers(dupstream, library, place, redis_url, namespace):
    where = [dupstream.write_csv("people.csv", RECORDS)]
    if place == "store":
        dupstream("run", *where, *(where := ["--store", redis_url, "--namespace", namespace]))
    for arguments, expected, shown in (
        (["profile"], library.profile(), r"born +birth_date"),
        (["explain", *PAIR], library.explain(*PAIR), r"are one entity"),
        (["search", json.dumps(RECORDS[0])], library.search(RECORDS[0]), r"0-0 \(people.csv, e1\), score 1.0000"),
    ):
        assert json.loads(dupstream(*arguments, *where, "--json").stdout) == expected
        assert re.search(shown, dupstream(*arguments, *where).stdout)


def test_a_file_is_never_written_to_a_store_that_is_set_for_all_commands(dupstream, redis_url, namespace):
    dupstream.env |= {"DUPSTREAM_STORE": redis_url, "DUPSTREAM_NAMESPACE": namespace}
    assert "300 records" in dupstream("profile", dupstream.write_csv("people.csv", RECORDS)).stdout
    assert "the store is empty" in dupstream("profile", status=1).stderr
    assert "not both" in dupstream("profile", "people.csv", "--store", redis_url, status=2).stderr


def test_an_explanation_shows_gaps_and_disorder(dupstream):
    records = [{"id": 1, "a": "dean tims", "b": "ann lee"}, {"id": 2, "a": "department smith", "b": "ann lee"}]
    shown = dupstream("explain", 1, 2, dupstream.write_csv("two.csv", records), "--weighting", "paper").stdout
    assert "department\n      de·a····n·  positional 0.55: gap at a -0.2, gap at n -1.6" in shown
    assert "positional 0.25: disorder at i -1, disorder at m -1, disorder at s -1" in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["profile"], 2, "Give a FILE, or a --store"),
        (["explain", "0-0", "nobody", "people.csv"], 1, "there is no record 'nobody'"),
        (["search", "name=Ann", "people.csv"], 2, "not valid JSON"),
        (["search", "[1]", "people.csv"], 1, "an object of fields"),
        (["measures", "people.csv", "--only", "age"], 1, "no pair has the field 'age'"),
        (["measures", "people.csv", "--weighting", "paper"], 1, "needs the adaptive weighting"),
        (["measures", "people.csv", "--charts", "people.csv"], 1, "an output cannot be an input"),
        (["measures", "--pairs", "people.csv"], 1, "pairs such as name_1 and name_2"),
        (["measures", "--pairs", "ids.csv"], 1, "pairs of ids, not of values"),
        (["measures", ROOT / "examples" / "customers.csv"], 1, "no field has 10 true pairs"),
        (["run", "people.csv", "--report", "people.csv"], 1, "an output cannot be an input"),
    ],
)
def test_mistakes_get_a_clear_message(dupstream, arguments, status, message):
    dupstream.write_csv("people.csv", RECORDS)
    dupstream.write_csv("ids.csv", [{"id1": 1, "id2": 2}])
    assert message in dupstream(*arguments, status=status).stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts = set(), "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            assert name != "href"
            if name == "src":
                kind, _, data = value.partition(",")
                assert kind.startswith("data:image/svg+xml")
                self.charts.append("".join(ElementTree.fromstring(base64.b64decode(data)).itertext()))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_page_on_which_values_stay_text(dupstream):
    records = [{"id": f"<b>{record['id']}", HOSTILE: record["given"] + HOSTILE} | record for record in people(600)]
    done = dupstream("run", dupstream.write_csv("<i>.csv", records), "--report", "report.html")
    page = Page(dupstream.folder / "report.html")
    assert not page.tags & {"script", "b", "i", "link", "iframe"}
    assert HOSTILE.replace("\x1b", r"\x1b") in page.text
    assert re.search(r"in (\d+) entities", done.stderr)[1] in re.findall(r"entities(\d+)", page.text)
    assert len(re.findall(r"(One entity|Kept apart), score", page.text)) == 20
    weights, scores = page.charts
    assert "<script>alert(1)" in weights
    assert "possible" in scores
    for arguments in (["profile"], ["explain", *PAIR], ["search", json.dumps(records[0])]):
        shown = dupstream(*arguments, "<i>.csv").stdout
        assert r"[red]\x1b[2J" in shown
        assert "\x1b" not in shown


@pytest.mark.parametrize("text", ["id,name\n", "id,name\n1,Ann\n"])
def test_a_report_on_next_to_nothing(dupstream, text):
    dupstream("run", "-", "--report", "report.html", stdin=text)
    assert "No entity has more than one record" in Page(dupstream.folder / "report.html").text


@pytest.mark.parametrize("labelled", [True, False])
def test_measures_are_ranked_by_the_truth_or_by_confident_matches(dupstream, labelled):
    truth = [{"id": record["id"], "entity": record["id"].split("-")[0]} for record in RECORDS]
    flags = ["--truth", dupstream.write_csv("truth.csv", truth)] * labelled
    flags += ["--only", "surname", "--only", "town", "--sample", 30, "--json"]
    fields = json.loads(dupstream("measures", dupstream.write_csv("people.csv", RECORDS), *flags).stdout)["fields"]
    assert [(field["true_pairs"], field["near_misses"]) for field in fields.values()] == [(30, 30)] * 2
    assert fields["surname"]["measures"][0]["separation"] > 0.97 > fields["town"]["measures"][0]["separation"]


def test_the_settings_that_measures_prints_can_be_pasted(dupstream):
    """True pairs have their letters in another order, which only the measures on bags of them forgive."""
    rng = random.Random(1)
    names = [rng.choice(["kowal", "nowak"]) + word(rng) for _ in range(80)]
    rows = [{f"{HOSTILE}_1": name, f"{HOSTILE}_2": "".join(rng.sample(name, len(name)))} for name in names]
    shown = dupstream(
        "measures", "--pairs", dupstream.write_csv("pairs.csv", rows), "--sample", 30, "--charts", "m.html"
    ).stdout
    settings = shown[shown.index("# For a") :]
    ((field, measure),) = tomllib.loads(settings)["field-measure"].items()
    assert field == HOSTILE
    assert re.search(rf" {measure} +1.000", shown)
    assert "jaro_winkler" in Page(dupstream.folder / "m.html").charts[0]
    (dupstream.folder / "pins.toml").write_text(settings)
    dupstream.write_csv("names.csv", [{HOSTILE: name} for name in names[:2]])
    profile = json.loads(dupstream("profile", "names.csv", "--config", "pins.toml", "--json").stdout)
    assert profile["fields"][HOSTILE]["measure"] == measure


@pytest.mark.parametrize(
    ("arguments", "line", "charts"),
    [
        (["positional", "--draws", "1"], r"0\.1 +100\.0 +\d", 4),
        (["strings", "--share", "0.01"], r"overlap +0\.9", 5),
    ],
)
def test_the_papers_experiments_run(compiled, tmp_path, arguments, line, charts):
    command = [sys.executable, "-m", "scripts.papers", *arguments, "--charts", tmp_path / "charts.html"]
    assert re.search(line, subprocess.check_output(command, cwd=ROOT, text=True))
    assert len(Page(tmp_path / "charts.html").charts) == charts
