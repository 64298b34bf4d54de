"""From a command's options to its settings and its store."""

from typing import TYPE_CHECKING, Any

import click

from matcher.settings import Settings
from stream.options import ENGINE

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


def open_stored(given: dict[str, Any]) -> tuple["Store", Settings]:
    """A setting that all writers share is the store's, unless it is given."""
    store, source_of = open_redis(given["store"], given["namespace"]), click.get_current_context().get_parameter_source
    for name, stored in store.read_state().settings.items():
        given[name] = stored if source_of(name) is click.core.ParameterSource.DEFAULT else given[name] or None
    return store, take_settings(given)


def open_store(url: str | None, namespace: str) -> "Store":
    if url in (None, "memory"):
        from matcher.memory_store import MemoryStore

        return MemoryStore()
    return open_redis(str(url), namespace)


def open_redis(url: str, namespace: str) -> "Store":
    from stream.redis_store import RedisStore

    return RedisStore(url, namespace)
