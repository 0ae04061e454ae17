"""Describes routers and what is registered on them, and flattens them into a list of routes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from bugs_buddy.buggy.fix.routes.templates import Template
from bugs_buddy.buggy.fix.routes.values import Value

VERBS = ("get", "post", "put", "patch", "delete", "head", "options", "trace")
_BELOW = "(/.*)?"
Role = Literal["middleware", "dependency", "decorator", "handler", "view", "uses", "error handler"]


@dataclass(frozen=True)
class Step:
    """Some code that a request passes through."""

    role: Role
    name: str
    code: Value


@dataclass(frozen=True)
class Route:
    methods: tuple[str, ...]
    """The HTTP methods, in capitals. Empty means any."""
    template: Template
    steps: tuple[Step, ...]
    declared: Value
    mounts: tuple[Value, ...] = ()
    """The calls that give it its prefixes, the outermost first."""
    is_mounted: bool = True
    """False if its router was not traced to an application, so that a prefix may be missing."""
    passes_on: bool = False
    """A later route that matches is likely to run too."""

    def under(self, prefix: Template, steps: tuple[Step, ...], *mounts: Value) -> Route:
        template = prefix + self.template
        return replace(self, template=template, steps=steps + self.steps, mounts=mounts + self.mounts)


@dataclass(frozen=True)
class Mount:
    call: Value
    child: Value
    prefix: str
    steps: tuple[Step, ...] = ()
    replaces_prefix: bool = False


@dataclass(frozen=True)
class Middleware:
    """Code that runs for every later route under its prefix, even in another router."""

    prefix: Template
    step: Step

    def covers(self, route: Route) -> bool:
        return self.prefix.matches(route.template.shown, after=_BELOW)


@dataclass
class Router:
    syntax: Callable[[str], Template]
    is_application: bool = False
    prefix: str = ""
    shared_steps: list[Step] = field(default_factory=list)
    """The steps that run for all of its routes."""
    entries: list[Route | Mount | Middleware] = field(default_factory=list)


def routes_of(routers: dict[Value, Router]) -> Iterator[Route]:
    """Yields the routes in the order that they are tried. Each router's key is the expression that creates it."""

    def flattened(key: Value, above: tuple[Value, ...], *, is_prefixed: bool = True) -> Iterator[Route | Middleware]:
        router = routers[key]
        own, shared_steps = router.syntax(router.prefix.rstrip("/") if is_prefixed else ""), tuple(router.shared_steps)
        for entry in router.entries:
            if not isinstance(entry, Mount):
                yield _with_prefix(entry, own, shared_steps)
            elif entry.child in routers and entry.child not in (*above, key):
                prefix = own + router.syntax(entry.prefix.rstrip("/"))
                for each in flattened(entry.child, (*above, key), is_prefixed=not entry.replaces_prefix):
                    yield _with_prefix(each, prefix, shared_steps + entry.steps, entry.call)

    children = {each.child for router in routers.values() for each in router.entries if isinstance(each, Mount)}
    for key in (key for key in routers if key not in children):
        entries = _middleware_as_routes(list(flattened(key, ())))
        middleware = [(at, each) for at, each in enumerate(entries) if isinstance(each, Middleware)]
        for position, route in enumerate(entries):
            if isinstance(route, Route):
                covering = [(at, e.step) for at, e in middleware if e.covers(route)]
                before = (step for at, step in covering if at < position and step.role != "error handler")
                after = (step for at, step in covering if at > position and step.role == "error handler")
                yield replace(route, steps=(*before, *route.steps, *after), is_mounted=routers[key].is_application)


def _middleware_as_routes(entries: list[Route | Middleware]) -> list[Route | Middleware]:
    """Makes a route of any middleware at a path that has no routes, such as `/graphql`, since it answers there."""
    routes = [each for each in entries if isinstance(each, Route)]

    def as_route(each: Route | Middleware) -> Route | Middleware:
        if isinstance(each, Route) or each.step.role != "middleware":
            return each
        if not each.prefix.shown or any(map(each.covers, routes)):
            return each
        handler = replace(each.step, role="handler")
        return Route((), each.prefix + Template("", _BELOW), (handler,), handler.code, passes_on=True)

    return list(map(as_route, entries))


def _with_prefix(
    entry: Route | Middleware, prefix: Template, steps: tuple[Step, ...], *mounts: Value
) -> Route | Middleware:
    if isinstance(entry, Route):
        return entry.under(prefix, steps, *mounts)
    return replace(entry, prefix=prefix + entry.prefix)


def rooted(path: str) -> str:
    return path if path.startswith("/") or not path else f"/{path}"
