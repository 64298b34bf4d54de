"""The commands that change or export a store."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from matcher.engine import Engine, Finish
from matcher.errors import DupstreamError
from matcher.lookup import Name
from matcher.settings import Settings
from matcher.store import Store
from stream.display import notice, summary
from stream.outputs.entities import write_clusters, write_golden
from stream.outputs.events import EventOutput
from stream.outputs.files import STDOUT, open_output


def require_records(store: Store) -> None:
    if not store.read_state().records:
        raise DupstreamError("the store is empty: check --store and --namespace")


def change_store(
    store: Store, settings: Settings, events: str | None, change: Callable[[Engine, Finish[None]], None]
) -> None:
    """Make one change to the stored records, and print or append its events."""
    started, engine = time.monotonic(), Engine(store, settings)
    output = EventOutput(store, events or STDOUT, "append")
    require_records(store)
    with output.delivering() as deliver:
        change(engine, output.queue)
        deliver()
    summary(engine.tally, store.read_state(), time.monotonic() - started, always=("moved",))


def delete_records(store: Store, settings: Settings, events: str | None, names: Sequence[Name]) -> None:
    unknown = len(set(names))

    def delete(engine: Engine, finish: Finish[None]) -> None:
        nonlocal unknown
        engine.delete(names, finish)
        unknown -= engine.tally["deleted"]

    change_store(store, settings, events, delete)
    if unknown:
        raise DupstreamError(f"{unknown:,} of the ids are not in the store")


def export_store(store: Store, settings: Settings, clusters: str | None, golden: str | None) -> None:
    state, engine = store.read_state(), Engine(store, settings)
    with ExitStack() as stack:
        if clusters:
            write_clusters(stack.enter_context(open_output(clusters)), clusters, engine)
        if golden:
            write_golden(stack.enter_context(open_output(golden)), golden, engine)
    notice(f"exported {state.records:,} records in {state.entities:,} entities")
