"""Finds the routes that a request would reach."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from bugs_buddy.buggy.fix.routes.routers import Route
from bugs_buddy.buggy.fix.routes.templates import shape
from bugs_buddy.buggy.fix.routes.values import UNKNOWN

_HOST = re.compile(
    r"^(?:[a-z][\w+.-]*:)?//[^/?#]*|^(?:localhost|[\w.-]+:\d+|[\w-]+(?:\.[\w-]+)+(?=/))(?=[/?#]|$)", re.I
)


def path_of(url: str) -> str:
    """Returns a URL without its host, query and fragment."""
    return "/" + unquote(re.split("[?#]", _HOST.sub("", url.strip()))[0]).lstrip("/")


def matching(routes: Iterable[Route], path: str) -> list[Route]:
    """Returns the routes for a path or a template, in the order that they are tried, but with guesses last."""
    ranked = [(rank, route) for route in routes if (rank := _rank(route, path)) is not None]
    return [route for _, route in sorted(ranked, key=lambda each: each[0])]


def allows(route: Route, method: str) -> bool:
    return not method or not route.methods or method in route.methods or (method == "HEAD" and "GET" in route.methods)


def nearest(routes: Sequence[Route], path: str, method: str) -> list[Route]:
    wanted = re.sub(r"(?<=/)\d+(?=/|$)", "{}", shape(path)).lower()

    def similarity(route: Route) -> tuple[float, bool]:
        own = shape(route.template.shown).lower()
        shared = set(re.findall(r"[a-z]{3,}", own)) & set(re.findall(r"[a-z]{3,}", wanted))
        return len(shared) / 4 + difflib.SequenceMatcher(None, wanted, own).ratio(), allows(route, method)

    return sorted(routes, key=similarity, reverse=True)


def _rank(route: Route, path: str) -> tuple[int, int] | None:
    """Returns how uncertain a match is, then how little of the path the route spells out. None means no match."""
    template, bare = route.template, path.rstrip("/")
    own = shape(template.shown).rstrip("/")
    has_words = bool(re.search(r"\w", own))
    if shape(path) != path:
        if own == shape(bare):
            return 0, 0
        is_match, penalty = template.matches(re.sub(r"\{\}", "1", shape(path))), 2
    else:
        is_match, penalty = template.matches(path), 0
    if not is_match and (template.matches(bare) or template.matches(f"{bare}/")):
        # Express takes either. The others redirect, but only if nothing matches as it is.
        is_match = True
        if route.declared.path.endswith(".py"):
            penalty += 1
    if is_match and UNKNOWN in own:
        return (4 + penalty, -len(own)) if has_words or own.strip("/") != UNKNOWN else None
    if is_match:
        return (penalty if route.is_mounted else penalty + 1), 0
    return (8, -len(own)) if not route.is_mounted and has_words and template.matches(bare, ".*", "/?") else None
