"""Decides whether a request came from this machine's user, and not from another machine or another site's page."""

from __future__ import annotations

import ipaddress
from urllib.parse import urlsplit

from fastapi.requests import HTTPConnection

from bugs_buddy.core.errors import quoted

CURE = (
    "Set BUGS_BUDDY_TOKEN on the server and give clients that token, or serve anyone with --open or BUGS_BUDDY_OPEN=1."
)
# uvicorn may have put what one of these claims in place of the peer's address.
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


def why_not_local(connection: HTTPConnection) -> str | None:
    """Returns the reason why a request is not local, or None if it is."""
    headers = connection.headers
    if any(name in headers for name in _PROXY_HEADERS):
        return "This request came through a proxy."
    if connection.client and not is_loopback(connection.client.host):  # On a Unix socket there is no address.
        return f"This request came from {connection.client.host}. To a container, its host is another machine."
    # A site can point its own name at 127.0.0.1, and a browser then takes this server for that site.
    host = headers.get("host", "localhost")
    port = _local_port(f"http://{host}")
    if port is None:
        return f"This request was addressed to {quoted(host)}, and not to localhost."
    # A browser lets any page open a WebSocket or send a form, and only says whose page it was.
    origin = headers.get("origin")
    if origin is not None and _local_port(origin) != port:
        return f"This request came from a page at {quoted(origin)}."
    if headers.get("sec-fetch-site") == "cross-site" and headers.get("sec-fetch-dest") != "document":
        return "This request came from another site's page."
    return None


def is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def is_wildcard(address: str) -> bool:
    """Whether listening on it takes connections to every address, loopback among them."""
    return address in ("0.0.0.0", "::")


def _local_port(origin: str) -> int | None:
    """The port that an origin states, 0 if it states none, or None if it is not on this machine."""
    try:
        parts = urlsplit(origin)
        name, port = parts.hostname or "", parts.port or 0
    except ValueError:
        return None
    is_local = name == "localhost" or is_loopback(name) or is_wildcard(name)
    return port if is_local and parts.scheme in ("http", "https") and "@" not in parts.netloc else None
