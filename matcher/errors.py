class DupstreamError(Exception):
    """A failure that its one-line message explains to the user."""


class InvalidSetting(DupstreamError, ValueError):
    """A setting is unknown, or has a value that it cannot take."""


class InvalidRecord(DupstreamError, ValueError):
    """A record cannot be read or is past a limit. The message holds none of its values."""


class StoreError(DupstreamError):
    """The store cannot be reached, or refuses the work."""


class Conflict(Exception):
    """Another writer committed during this turn. Nothing was written: start the turn again."""
