"""The dashboard in headless Chromium."""

import csv
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts import servers
from tests.conftest import ROOT
from tests.web import Client

SAMPLE = ROOT / "examples" / "customers.csv"
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=servers.chromium())


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, page.faults, page.requested = context.new_page(), [], []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: page.faults.append(dialog.message))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        assert page.faults == []


def serve(dupstream, *options, token=None):
    return Client(dupstream.start("serve", "--port", 0, *options), token)


def test_a_review_click_changes_the_entity(dupstream, page):
    http = serve(dupstream, SAMPLE)
    page.goto(http.url)
    expect(page.locator("#counts dd")).to_have_text(["24", "18", "6"])
    expect(page.locator("#duplicates article").first).to_contain_text("Raman Priya")
    expect(page.locator("#weights polyline")).to_have_count(6)
    expect(page.locator("#review article")).to_contain_text("Adaeze Okafor")
    page.get_by_role("button", name="Same").click()
    expect(page.locator("#counts dd")).to_have_text(["24", "17", "7"])
    assert http("GET /records/14")["entity_id"] == "e2"
    page.locator("#review").get_by_role("button", name="e2").click()
    expect(page.locator("#entity")).to_contain_text("e2 has 3 records")
    assert [url for url in page.requested if not url.startswith(http.url)] == []


def test_different_keeps_a_pair_apart_behind_a_token(dupstream, page):
    http = serve(dupstream, SAMPLE, "--token", "secret", token="secret")
    page.goto(http.url)
    page.get_by_label("This server needs its token").fill("secret")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Different").click()
    expect(page.locator("#review")).to_contain_text("will stay apart")
    assert http("GET /explain?id=14&other_id=9")["reason"] == "unlinked"


def test_hostile_values_show_as_text(dupstream, page):
    http = serve(dupstream)
    with SAMPLE.open(encoding="utf-8") as file:
        records = [{f"{HOSTILE}{k}" * (k == "city") or k: v for k, v in row.items()} for row in csv.DictReader(file)]
    http("POST /records", records)
    hostile = [{"id": f"{HOSTILE}{n}", "name": HOSTILE, "__proto__": "x", "constructor": "y" * n} for n in (0, 1)]
    http("POST /records", hostile[0], params={"source": HOSTILE})
    http("POST /records", hostile[1])
    http("POST /link", {"id": hostile[0]["id"], "other_id": hostile[1]["id"]})
    page.goto(http.url)
    page.get_by_label("Look up").fill(hostile[0]["id"])
    page.keyboard.press("Enter")
    for part in ("#duplicates", "#review", "#weights", "#entity", "#source"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    page.get_by_label("Look up").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator("#entity")).to_have_text(f"there is no record '{HOSTILE}'")
    expect(page.locator("body img, body script")).to_have_count(0)


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_another_sites_page_can_neither_drive_nor_read_it(dupstream, page):
    http = serve(dupstream, SAMPLE)
    with HTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        attempts = """url => Promise.allSettled([
            fetch(`${url}/records/1`).then(response => response.text()),
            fetch(`${url}/link`, {method: "POST", mode: "no-cors", body: '{"id": 1, "other_id": 2}'}),
        ]).then(results => results[0].status)"""
        assert page.evaluate(attempts, http.url) == "rejected"
        site.shutdown()
    assert http.metrics()['dupstream_request_seconds_count{method="POST",route="/link",status="403"}'] == 1
    assert http("GET /status")["store"]["entities"] == 18
