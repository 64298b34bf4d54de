"""The libraries' logs: silent unless asked for, and then without passwords."""

import logging
import os

_secrets: list[str] = []


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for secret in _secrets:
            line = line.replace(secret, "***")
        return line


def keep_secret(secret: str) -> None:
    """Also as it is spelled in the repr of text or bytes."""
    _secrets.extend([secret, repr(secret)[1:-1], repr(secret.encode(errors="replace"))[2:-1]])


def start_logging() -> None:
    """Libraries log each failed attempt; the failure that counts reaches the user as one line.

    At the debug level they would log whole requests, with records and credentials in them.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(logging.BASIC_FORMAT))
    level = logging.getLevelNamesMapping().get(os.environ.get("DUPSTREAM_LOG_LEVEL", "").upper(), logging.CRITICAL)
    logging.basicConfig(level=max(level, logging.INFO), handlers=[handler])
