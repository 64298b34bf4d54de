class DupstreamError(Exception):
    """A failure that its one-line message explains to the user."""


class InvalidSetting(DupstreamError, ValueError):
    """A setting is unknown, or has a value that it cannot take."""


class InvalidRecord(DupstreamError, ValueError):
    """A record cannot be read or is past a limit. The message holds none of its values."""


class InvalidDecision(DupstreamError, ValueError):
    """A link or an unlink cannot hold."""


class NotStored(InvalidRecord, InvalidDecision):
    """An id names no stored record or entity."""


class StoreError(DupstreamError):
    """The store cannot be reached, or refuses the work."""


class Unavailable(DupstreamError):
    """A server is away, busy or full. The same work may succeed later."""


class StoreUnavailable(StoreError, Unavailable):
    """The store is that server."""


class Conflict(Exception):
    """Another writer committed during this turn. Nothing was written: start the turn again."""
