"""Serves the page's static files. They are the same on every server, so they need no token."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

_FOLDER = Path(__file__).with_name("static")
# Not `mimetypes`: it follows the system's settings, and a browser refuses a module of the wrong type.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_ASSETS = {file.name for file in _FOLDER.iterdir() if file.suffix in _TYPES} - {"index.html"}
PUBLIC_PATHS = frozenset({"/", "/web", "/web/", *(f"/web/static/{name}" for name in _ASSETS)})
_HEADERS = {
    # With no `frame-ancestors`, since a Space shows the page in a frame.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
router = APIRouter()


def redirect(request: Request, relative: str) -> RedirectResponse:
    """Redirects to a relative path, since a proxy may add a prefix. It keeps the query, which has a Space's theme."""
    query = request.url.query
    return RedirectResponse(f"{relative}?{query}" if query else relative)


@router.api_route("/web", methods=["GET", "HEAD"])
async def index(request: Request) -> Response:
    return _served(request, "index.html")


@router.api_route("/web/", methods=["GET", "HEAD"])
async def without_slash(request: Request) -> Response:
    return redirect(request, "../web")


@router.api_route("/web/static/{name}", methods=["GET", "HEAD"])
async def asset(request: Request, name: str) -> Response:
    if name not in _ASSETS:
        raise HTTPException(404)
    return _served(request, name)


def _served(request: Request, name: str) -> Response:
    body, tag = _read(name)
    headers = {**_HEADERS, "ETag": tag}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=_TYPES[Path(name).suffix])


@cache
def _read(name: str) -> tuple[bytes, str]:
    body = (_FOLDER / name).read_bytes()
    return body, f'"{hashlib.sha256(body).hexdigest()[:20]}"'
