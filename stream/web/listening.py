"""The server's socket. It is opened first of all, so that a wrong address is refused at once."""

import errno
import socket
from ipaddress import ip_address
from typing import NamedTuple

from matcher.errors import InvalidSetting
from stream.options import HTTP_PORT


class Listener(NamedTuple):
    socket: socket.socket
    token: str | None

    @property
    def url(self) -> str:
        host, port, *_ = self.socket.getsockname()
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, port: int | None, token: str | None, or_any_port: bool = False) -> Listener:
    """With `or_any_port`, the default port gives way to a free one, as for a second worker on one machine."""
    token = (token or "").strip()  # a secret that was read from a file ends with a line break
    if not (token.isascii() and token.isprintable()):
        raise InvalidSetting("the HTTP token must be printable ASCII, or no header could bear it")
    wanted = HTTP_PORT if port is None else port
    try:
        family, _, _, _, address = socket.getaddrinfo(host, wanted, type=socket.SOCK_STREAM)[0]
        if not token and not ip_address(address[0]).is_loopback:
            raise InvalidSetting(f"other machines can reach {host}, so it needs a token: set DUPSTREAM_HTTP_TOKEN")
        return Listener(socket.create_server(address, family=family), token or None)
    except (OSError, UnicodeError) as error:
        if or_any_port and port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return listen(host, 0, token)
        raise InvalidSetting(f"cannot listen on {host!r}, port {wanted}: {error}") from None
