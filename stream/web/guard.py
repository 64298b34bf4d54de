"""Who may call. Without a token only this machine can connect, but any site's page in its browser could try."""

import hmac
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def check_caller(request: web.Request, token: str | None) -> None:
    """For every route that tells or changes anything."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    # Browsers send the first only to secure and local addresses. Behind a proxy, only it can be trusted.
    if site not in ("same-origin", "none") and (site or (origin and origin.partition("://")[2] != request.host)):
        raise web.HTTPForbidden(text="another site's page may not call this server")
    if token:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if not (hmac.compare_digest(given.encode(errors="replace"), token.encode()) and scheme.lower() == "bearer"):
            challenge = {"WWW-Authenticate": "Bearer"}
            raise web.HTTPUnauthorized(text="send the token as 'Authorization: Bearer TOKEN'", headers=challenge)
    elif not _is_loopback(request.host):  # a site could point its own name at this machine
        raise web.HTTPForbidden(text="without a token, this server answers only to localhost and loopback addresses")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False
