"""`dupstream serve`, through one connection."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from http.client import HTTPConnection

import click
import orjson

from matcher.evaluation import pairwise
from scripts.speed.measuring import DUPSTREAM, Timing, environment
from scripts.synthetic.slips import Record

_RECORDS_PER_REQUEST = _SINGLE_REQUESTS = 1_000


def http_timings(records: Sequence[Record], people: Sequence[int]) -> Iterator[Timing]:
    """The first fills a store in memory. For each of the others, the seconds are also milliseconds a request."""
    server = subprocess.Popen(
        [*DUPSTREAM, "serve", "--port", "0"], env=environment(), stderr=subprocess.PIPE, text=True
    )
    try:
        connection = HTTPConnection(next(line for line in server.stderr if "http://" in line).split("//")[1].strip())

        def ask(path: str, body: object = None) -> dict:
            connection.request("POST" if body else "GET", path, body and orjson.dumps(body))
            if (response := connection.getresponse()).status != 200:
                raise click.ClickException(response.read().decode())
            return orjson.loads(response.read())

        named, started = [{"id": at} | record for at, record in enumerate(records)], time.perf_counter()
        starts = range(0, len(named), _RECORDS_PER_REQUEST)
        events = [event for at in starts for event in ask("/records", named[at : at + _RECORDS_PER_REQUEST])["events"]]
        seconds, entities = time.perf_counter() - started, {int(e["record_id"]): e["entity_id"] for e in events}
        yield "HTTP, in bulk", seconds, pairwise([entities[at] for at in range(len(people))], people).f1

        some = [at % len(records) for at in range(_SINGLE_REQUESTS)]
        for name, request in (
            ("HTTP, entity", lambda at: ask(f"/entities/{entities[at]}")),
            ("HTTP, search", lambda at: ask("/search", records[at])),
            ("HTTP, one record", lambda at: ask("/records", records[at])),
        ):
            started = time.perf_counter()
            for at in some:
                request(at)
            yield name, time.perf_counter() - started, None
    finally:
        server.terminate()
        server.wait()
