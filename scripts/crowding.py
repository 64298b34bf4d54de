"""Time per record when all are alike, as a ratio to ordinary records in the same run: python -m scripts.crowding"""

import random
import time
import uuid

import click

from matcher import Deduplicator
from scripts.chaos import changing_records
from stream.redis_store import RedisStore


@click.command(help=__doc__)
@click.option("--records", default=100_000, show_default=True)
@click.option("--store", metavar="URL", help="A Redis that may be filled with scratch data. Default: memory.")
def main(records: int, store: str | None) -> None:
    left = changing_records(random.Random(1), 2 * records)[1]
    usual = [record for record, _ in left.values()][:records]
    fullest = max(usual, key=lambda record: sum(map(bool, record.values())))
    streams = {
        "usual": usual,
        "identical": [fullest | {"id": record["id"]} for record in usual],
        "one name": [record | {"name": fullest["name"]} for record in usual],
        "one date": [record | {"birth_date": fullest["birth_date"]} for record in usual],
    }
    Deduplicator().add(usual[:2_000])  # loads the kernels
    times = {}
    for name, stream in streams.items():
        deduplicator = Deduplicator(RedisStore(store, uuid.uuid4().hex) if store else None)
        for work, messages in {"add": stream, "delete": [each | {"_deleted": True} for each in stream]}.items():
            started = time.perf_counter()
            deduplicator.add(messages)
            times[name, work] = seconds = time.perf_counter() - started
            click.echo(
                f"{name:10} {work:7} {1e6 * seconds / len(stream):6.0f} µs {seconds / times['usual', 'add']:6.2f}x"
            )


if __name__ == "__main__":
    main()
