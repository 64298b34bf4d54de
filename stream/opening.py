"""From a command's options to its settings and its store."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from matcher.errors import StoreError
from matcher.settings import Settings
from stream.options import ENGINE
from stream.outputs.files import check_distinct

if TYPE_CHECKING:
    from matcher.store import Store

input_file = click.Path(exists=True, dir_okay=False, allow_dash=True)
own_source = click.option(
    "--source", metavar="NAME", envvar="DUPSTREAM_SOURCE", help="The source of the ids, if several have the same id."
)
other_source = click.option("--other-source", metavar="NAME", help="The source of OTHER_ID, if it is another.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")


def take_settings(given: dict[str, Any]) -> Settings:
    return Settings(**{name: given.pop(name) for name in ENGINE})


def open_stored(given: dict[str, Any], create: bool = False) -> tuple["Store", Settings]:
    """A setting that all writers share is the store's, unless it is given."""
    outputs = [click.get_current_context().params.get(name) for name in ("events", "clusters", "golden", "charts")]
    path = store_file(given["store"])
    check_distinct([path] if path else [], list(filter(None, outputs)))
    if path and not create and not Path(path).exists():
        raise StoreError(f"there is no store at {path}")
    store = open_store(given["store"], given["namespace"])
    source_of = click.get_current_context().get_parameter_source
    for name, stored in store.read_state().settings.items():
        given[name] = stored if source_of(name) is click.core.ParameterSource.DEFAULT else given[name] or None
    return store, take_settings(given)


def store_file(place: str | None) -> str | None:
    """The path that a --store names, unless it is memory or a server."""
    is_server = place and re.fullmatch(r"\w+://.*|([^/]*@)?[\w.-]+:\d+|localhost|(redis|unix)s?:.*", place, re.DOTALL)
    return None if is_server or place == "memory" else place or None


def open_store(place: str | None, namespace: str) -> "Store":
    if place in (None, "", "memory"):
        from matcher.memory_store import MemoryStore

        return MemoryStore()
    if path := store_file(place):
        from stream.file_store import FileStore

        return FileStore(path, namespace)
    return open_redis(str(place), namespace)


def open_redis(url: str, namespace: str) -> "Store":
    from stream.redis_store import RedisStore

    return RedisStore(url, namespace)
