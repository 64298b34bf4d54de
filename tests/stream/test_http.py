import gzip
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
import requests
from openapi_spec_validator import validate

from matcher import Deduplicator
from scripts import servers
from stream.web.requests import MAX_BODY_BYTES
from tests.conftest import ROOT, Command
from tests.people import changing_people, folded, people
from tests.web import Client

SAMPLE = ROOT / "examples" / "customers.csv"


@pytest.fixture
def serve(dupstream):
    return lambda *options, token=None: Client(dupstream.start("serve", "--port", 0, *options), token)


@pytest.fixture(scope="module")
def sample(tmp_path_factory, compiled):
    """For tests that change nothing."""
    with Command(tmp_path_factory.mktemp("http")).start("serve", SAMPLE, "--port", 0) as process:
        yield Client(process)
        process.kill()


def test_the_api_does_what_the_library_does(serve):
    http, library, records = serve("--source", "records"), Deduplicator(), changing_people(400)
    assert http("POST /records", records)["events"] == library.add(records)
    (_, a), (_, b) = (group[0] for group in list(library.groups().values())[:2])
    assert http("POST /link", {"id": a, "other_id": b})["events"] == library.link(a, b) != []
    assert http(f"GET /explain?id={a}&other_id={b}") == library.explain(a, b)
    assert http(f"GET /records/{a}") == (record := library.record(a))
    assert http(f"GET /entities/{record['entity_id']}") == (entity := library.entity(record["entity_id"]))
    assert http(f"GET /entities/{record['entity_id']}?limit=1&offset=1")["records"] == entity["records"][1:2]
    assert http("POST /unlink", {"id": a, "other_id": b})["events"] == library.unlink(a, b) != []
    assert http("POST /search", record["values"])["matches"] == library.search(record["values"]) != []
    assert http("GET /profile") == library.profile()
    assert http(f"DELETE /records/{a}")["events"] == library.delete([a]) != []
    http(f"DELETE /records/{a}", status=404)


def test_each_posted_record_gets_a_verdict_even_on_a_retry(serve):
    http, ada, odd_id = serve(), {"name": "Ada Kowalska"}, "a/b?c #{ż}"
    lines = "".join(json.dumps(each) + "\n" for each in [ada | {"id": odd_id}, ada, {"id": "x", "_deleted": True}])
    first = http("POST /records?source=crm", data=lines, headers={"Content-Type": "application/x-ndjson"})["records"]
    outline = [(each["record_id"], each["verdict"], each["entity_id"]) for each in first]
    assert outline == [(odd_id, "new", "e1"), ("#1", "duplicate", "e1"), ("x", "unchanged", None)]
    again = http("POST /records?source=crm", ada | {"id": odd_id})
    assert again == {"records": [first[0] | {"verdict": "unchanged"}], "events": []}
    assert http(f"GET /records/{quote(odd_id, safe='')}")["source"] == "crm"


def test_concurrent_requests_lose_nothing_and_a_file_store_outlasts_the_server(serve):
    http, records = serve("--store", "s.db"), people(120)
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda record: http("POST /records", record), records))
    http.process.terminate()
    assert http.process.wait() == 0
    http, groups = serve("--store", "s.db"), folded(event for answer in answers for event in answer["events"])
    assert sum(map(len, groups.values())) == len(records)
    for entity, group in groups.items():
        assert {(each["source"], each["record_id"]) for each in http(f"GET /entities/{entity}")["records"]} == group


def test_the_review_queue_holds_the_possible_pairs_until_they_are_settled(serve):
    http = serve()
    events = http("POST /records", changing_people(1500))["events"]
    entities = {record_id: entity for entity, group in folded(events).items() for _, record_id in group}
    removals = {event["record_id"]: event["sequence"] for event in events if event["type"] == "removed"}
    last = {event["record_id"]: event for event in events if event["type"] != "moved"}
    expected = {
        (a, b)
        for a, event in last.items()
        if event["type"] == "possible" and removals.get(b := event["duplicate_of"], 0) < event["sequence"]
        if entities[a] != entities[b]
    }

    def queue():
        pairs = http("GET /review?limit=1000")["pairs"]
        return {frozenset((pair["later"]["record_id"], pair["earlier"]["record_id"])) for pair in pairs}

    assert queue() == set(map(frozenset, expected))
    for route, (a, b) in zip(("link", "unlink"), sorted(expected)[:2], strict=True):
        http(f"POST /{route}", {"id": a, "other_id": b})
        assert {a, b} not in queue()


def test_duplicates_are_paged_from_the_newest(sample):
    first = sample("GET /duplicates?limit=4")
    rest = sample(f"GET /duplicates?before={first['next']}")
    found = [(pair["later"]["record_id"], pair["earlier"]["record_id"]) for pair in first["pairs"] + rest["pairs"]]
    assert (found, rest["next"]) == ([("23", "4"), ("21", "7"), ("19", "8"), ("17", "3"), ("9", "2"), ("5", "1")], None)


@pytest.mark.parametrize(
    ("request_line", "options", "status", "cause"),
    [
        ("POST /records", {"data": "{"}, 400, "not valid JSON"),
        ("POST /records", {"data": b"\xff"}, 400, "not valid JSON"),
        ("POST /records", {"body": [{"name": "Ann"}, 7]}, 422, "records[1]"),
        ("POST /records", {"body": [{}] * 100_001}, 422, "at most 100,000 records"),
        ("POST /records?sorce=a", {"body": {}}, 400, "no parameter 'sorce'"),
        ("POST /records?source=", {"body": {}}, 422, "source"),
        ("POST /records", {"data": b" " * (MAX_BODY_BYTES + 1)}, 413, "longer than"),
        (
            "POST /records",
            {"data": gzip.compress(b" " * 2 * MAX_BODY_BYTES), "headers": {"Content-Encoding": "gzip"}},
            413,
            "longer than",
        ),
        ("POST /search", {"body": "Ann"}, 422, "an object of fields"),
        ("POST /link", {"body": [1, 2]}, 400, "must be a JSON object"),
        ("POST /link", {"body": {"id": 1}}, 400, "'other_id' is missing"),
        ("POST /link", {"body": {"id": [1], "other_id": 2}}, 400, "must be text"),
        ("POST /link", {"body": {"id": 1, "other_id": 1}}, 409, "two different records"),
        ("POST /unlink", {"body": {"id": 1, "other_id": "x"}}, 404, "no record 'x'"),
        ("GET /records/x", {}, 404, "no record 'x'"),
        ("GET /entities/e99999999999999999999", {}, 404, "no entity"),
        ("GET /entities/e19", {}, 404, "no entity"),
        ("GET /review?limit=0", {}, 400, "from 1 to 1,000"),
        ("GET /nothing", {}, 404, "/openapi.json"),
        ("PUT /records", {}, 405, "/openapi.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_its_cause_and_changes_nothing(sample, request_line, options, status, cause):
    assert cause in sample(request_line, status=status, **options)["error"]
    assert sample("GET /status")["store"]["records"] == 24


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "site.example", "Origin": "http://site.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.site.example"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(sample, headers):
    for request in ("GET /records/1", "DELETE /records/1", "POST /records", "GET /metrics", "GET /status"):
        sample(request, {}, status=403, headers=headers)
    assert sample("GET /records/1", headers={"Origin": sample.url})["record_id"] == "1"


def test_with_a_token_only_probes_and_pages_are_open(dupstream, serve):
    assert "needs a token" in dupstream("serve", "--host", "0.0.0.0", status=1).stderr
    dupstream.env["DUPSTREAM_HTTP_TOKEN"] = "secret\n"
    http = serve()
    for route, methods in http.document["paths"].items():
        for method in methods:
            status = 200 if route in ("/healthz", "/readyz") else 401
            http(f"{method} {route.replace('{id}', '1')}", status=status, headers={"Authorization": "Bearer secre"})
    assert "<title>dupstream" in http("GET /")
    assert http("GET /status", headers={"Authorization": "Bearer secret", "Host": "dedupe.example"})["problem"] is None


def test_a_body_that_is_not_in_its_encoding_is_a_bad_request(sample):
    assert requests.post(f"{sample.url}/records", "{}", headers={"Content-Encoding": "gzip"}).status_code == 400


def test_a_port_that_is_taken_is_named(dupstream):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in dupstream("serve", "--port", port, status=1).stderr


def test_the_openapi_document_is_valid(sample):
    validate(sample.document)


def test_metrics(serve):
    http = serve()
    events = http("POST /records", [record | {'a "b"\n': record["phone"]} for record in people(300)])["events"]
    metrics = http.metrics()
    assert metrics['dupstream_records_total{outcome="added"}'] == metrics["dupstream_stored_records"] == 300
    assert metrics['dupstream_events_total{type="duplicate"}'] == sum(each["type"] == "duplicate" for each in events)
    assert metrics['dupstream_request_seconds_count{method="POST",route="/records",status="200"}'] == 1
    assert metrics[r'dupstream_field_weight{field="a \"b\"\n"}'] > 0
    assert 5 <= metrics["dupstream_full_blocks"] < 100  # each of the five towns fills one


def test_a_store_that_is_away_makes_the_server_unready_until_it_is_back(serve, tmp_path):
    with servers.Redis(tmp_path) as redis:
        http = serve("--store", redis.url)
        http("GET /readyz")
        redis.kill()
        http("GET /readyz", status=503)
        http("GET /healthz")
        assert "cannot reach Redis" in http("POST /records", {"name": "Ann"}, status=503)["error"]
        assert http.metrics()["dupstream_ready"] == 0
        redis.start()
        http("GET /readyz")
        http("POST /records", {"name": "Ann"})


def test_an_idle_server_expires_records(serve):
    http = serve(SAMPLE, "--retention", "1s")
    while http("GET /status")["store"]["records"]:
        time.sleep(0.1)
    assert http.metrics()['dupstream_records_total{outcome="expired"}'] == 24
