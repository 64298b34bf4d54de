"""Records as JSON texts, in files and in Kafka."""

import json
from typing import Any

import orjson

from matcher.errors import InvalidRecord

MAX_MESSAGE_BYTES = 1_000_000  # leaves room for headers within the 1 MiB that a broker takes by default
_DIGITS_AS_ZEROS, _LONG_NUMBER = bytes.maketrans(b"123456789", b"0" * 9), b"0" * 19


def parse_json(data: bytes) -> Any:
    """Raises InvalidRecord, with a reason that quotes none of the data."""
    try:
        parsed = orjson.loads(data)
        # orjson rounds integers beyond 64 bits to floats, which would give two ids one value.
        return json.loads(data) if _LONG_NUMBER in data.translate(_DIGITS_AS_ZEROS) else parsed
    except orjson.JSONDecodeError as error:
        raise InvalidRecord(f"not valid JSON: {error}") from None
    except (ValueError, RecursionError):
        raise InvalidRecord("the JSON is nested too deeply or holds too long a number") from None


def dump_json(record: object) -> bytes:
    try:
        return orjson.dumps(record, default=str, option=orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # as for integers beyond 64 bits
        try:
            return json.dumps(record, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError as error:
            raise InvalidRecord("a value is not valid Unicode") from error
        except RecursionError:
            raise InvalidRecord("the JSON is nested too deeply") from None
