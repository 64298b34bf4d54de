"""Every option, declared once. A flag outranks its DUPSTREAM_* variable, which outranks the TOML file."""

import codecs
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from matcher.settings import Settings
from stream.logs import keep_secret

F = TypeVar("F", bound=Callable[..., Any])

HTTP_PORT = 6066  # Faust's
HTTP_SOURCE = "http"  # of posted records, unless another is named


class _Name(click.types.StringParamType):
    envvar_list_splitter = ","  # field names may hold spaces


def _by_field(_context: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, Any]:
    pinned: dict[str, Any] = {}
    for entry in entries:
        name, equals, value = entry.rpartition("=")
        if not equals:
            raise click.BadParameter(f"{entry!r} is not of the form {option.metavar}")
        pinned[name] = click.FLOAT(value) if option.name == "field_weight" else value
    return pinned


def _engine_option(field: Field[Any]) -> dict[str, Any]:
    if get_origin(field.type) is Mapping:
        described = {"help": field.metadata["description"], "metavar": field.metadata["metavar"]}
        return described | {"type": _Name(), "multiple": True, "callback": _by_field}
    option = {"default": field.default, "help": field.metadata["description"]}
    if get_origin(field.type) is Literal:
        return option | {"type": click.Choice(get_args(field.type))}
    if field.default == ():
        return option | {"type": _Name(), "multiple": True, "metavar": field.metadata["metavar"]}
    kind = next(iter(get_args(field.type)), field.type)
    return option | ({"is_flag": True} if kind is bool else {"type": kind, "metavar": field.metadata["metavar"]})


def _codec(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding") from None


def _topics(_context: click.Context, _option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return sorted({name.strip() for names in lists for name in names.split(",")})


def _secret(_context: click.Context, _option: click.Parameter, password: str | None) -> str | None:
    if password:
        keep_secret(password)
    return password


def _pem(description: str) -> dict[str, Any]:
    return {"type": click.Path(exists=True, dir_okay=False), "help": description}


ENGINE = tuple(field.name for field in fields(Settings))
OPTIONS: dict[str, dict[str, Any]] = {field.name: _engine_option(field) for field in fields(Settings)} | {
    "source": {"metavar": "NAME", "help": "The source that ids belong to. Default: the file's name, or the topic."},
    "emit_new": {"is_flag": True, "help": "Also emit an event for each record that is not a duplicate."},
    "store": {"metavar": "PATH|URL", "show_default": False, "help": "Where state is kept: a file, or redis://HOST."},
    "namespace": {"default": "default", "metavar": "NAME", "help": "Keeps this data apart from others in one store."},
    "clusters": {"metavar": "FILE", "help": "Write every record's id and entity_id here."},
    "rows": {"metavar": "FILE", "help": "Write the input rows here, with entity_id added."},
    "unique": {"metavar": "FILE", "help": "Write each entity's first row here: the input without its duplicates."},
    "golden": {"metavar": "FILE", "help": "Write one merged record for each entity here."},
    "events": {"metavar": "FILE", "help": "Write events here, as JSON Lines."},
    "report": {"metavar": "FILE", "help": "Write a report on the run here, as one HTML page."},
    "encoding": {"default": "utf-8", "metavar": "NAME", "callback": _codec, "help": "Encoding of the input files."},
    "sheet": {"metavar": "NAME", "help": "Sheet of an xlsx input. Default: the first that holds a table."},
    "no_header": {"is_flag": True, "help": "A table's first row is a record, not the names of its columns."},
    "brokers": {"metavar": "HOST:PORT", "help": "Kafka brokers, separated by commas."},
    "kafka_security": {
        "type": click.Choice(["PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT"], case_sensitive=False),
        "help": "Default: SASL_SSL with a user, SSL with a CA or a certificate, and otherwise PLAINTEXT.",
    },
    "kafka_user": {"metavar": "NAME", "help": "SASL user."},
    "kafka_password": {
        "metavar": "SECRET",
        "show_default": False,
        "callback": _secret,
        "help": "Better given as DUPSTREAM_KAFKA_PASSWORD.",
    },
    "kafka_mechanism": {
        "type": click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], case_sensitive=False),
        "default": "PLAIN",
        "help": "SASL mechanism.",
    },
    "kafka_ca": _pem("Certificates to trust the brokers by. Default: the system's."),
    "kafka_cert": _pem("This client's certificate, for mutual TLS."),
    "kafka_key": _pem("Its private key, if that is in a file of its own."),
    "topic": {
        "default": ["records"],
        "type": _Name(),
        "multiple": True,
        "callback": _topics,
        "metavar": "NAME",
        "help": "Topic of records, one JSON object a message. A worker takes several.",
    },
    "unique_topic": {"metavar": "NAME", "help": "Forward each message that is no duplicate here, unchanged."},
    "events_topic": {"default": "duplicates", "metavar": "NAME", "help": "Topic of events."},
    "dead_letter_topic": {"metavar": "NAME", "help": "Topic of unreadable messages. Default: TOPIC-dead-letters."},
    "group": {"metavar": "NAME", "help": "Kafka consumer group. Default: dupstream-NAMESPACE-TOPIC."},
    "group_timeout": {
        "default": 10,
        "type": click.IntRange(1, 300),
        "metavar": "SEC",
        "help": "How long a silent worker keeps its partitions.",
    },
    "id_from_key": {"is_flag": True, "help": "Take each record's id from its Kafka key; a tombstone then deletes."},
    "exit_at_end": {"is_flag": True, "help": "Stop once the messages that are in the topic now have been read."},
    "from_now": {"is_flag": True, "help": "Skip the events that are in the topic already."},
    "http_host": {"default": "127.0.0.1", "metavar": "ADDRESS", "help": "Any but a loopback address needs a token."},
    "http_port": {
        "type": click.IntRange(0, 65_535),
        "metavar": "PORT",
        "help": f"Of the API, dashboard and metrics; 0 for any that is free. Default: {HTTP_PORT}.",
    },
    "http_token": {
        "metavar": "SECRET",
        "show_default": False,
        "callback": _secret,
        "help": "Requests must then bear it. Better given as DUPSTREAM_HTTP_TOKEN.",
    },
}
HTTP = tuple(name for name in OPTIONS if name.startswith("http_"))
READING = "encoding", "sheet", "no_header"
KAFKA = tuple(name for name in OPTIONS if name.startswith("kafka_"))


def _load_config(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        config = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except ValueError as error:
        raise click.BadParameter(f"{path}: {error}") from None
    if unknown := sorted(config.keys() - OPTIONS.keys()):
        raise click.BadParameter(f"{path}: there is no setting {unknown[0]!r}")
    # As text, a value of the wrong type meets the same checks as a flag.
    context.default_map = {key: _as_text(value, OPTIONS[key].get("multiple", False)) for key, value in config.items()}


def _as_text(value: object, repeatable: bool) -> str | list[str]:
    if repeatable and isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    return [str(item) for item in (value if isinstance(value, list) else [value])] if repeatable else str(value)


def options(*names: str, required: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Give a command these options, and --config."""

    def decorate(command: F) -> F:
        command = click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="DUPSTREAM_CONFIG",
            is_eager=True,
            expose_value=False,
            callback=_load_config,
            help="TOML file of settings, named as their flags are.",
        )(command)
        for name in reversed((*required, *names)):
            flag, variable = f"--{name.replace('_', '-')}", f"DUPSTREAM_{name.upper()}"
            declared = {"envvar": variable, "required": name in required, "show_default": True, **OPTIONS[name]}
            # The variables keep their prefix, as Kubernetes sets DUPSTREAM_PORT for a service of that name.
            flags = [flag, flag.replace("http-", "")] if name in HTTP else [flag]
            command = click.option(*flags, **declared)(command)
        return command

    return decorate
