"""The OpenAPI document: openapi.toml, with the published schema of events."""

import tomllib
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import orjson

_SCHEMAS = "#/components/schemas/"


def openapi_document() -> dict[str, Any]:
    """The file has two shorthands: an operation's `takes` and `gives` are the JSON schemas of its two bodies."""
    text = files("stream.web").joinpath("openapi.toml").read_text("utf-8")
    document = tomllib.loads(text.replace('ref = "', f'"$ref" = "{_SCHEMAS}'))
    events = files("matcher").joinpath("event.schema.json").read_text("utf-8")
    document["components"]["schemas"]["Event"] = orjson.loads(events.replace("#/", f"{_SCHEMAS}Event/"))
    document["info"]["version"] = version("dupstream")
    for operation in (each for methods in document["paths"].values() for each in methods.values()):
        responses = operation.setdefault("responses", {})
        if "takes" in operation:
            operation["requestBody"] = {"required": True, "content": _json(operation.pop("takes"))}
        if "gives" in operation:
            responses["200"] = {"description": "Done.", "content": _json(operation.pop("gives"))}
        responses["default"] = {
            "description": "The cause of a failure.",
            "content": _json({"$ref": f"{_SCHEMAS}Error"}),
        }
        known = document["components"]["parameters"]
        operation["parameters"] = [known[name] for name in operation.get("parameters", ())]
    return document


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
