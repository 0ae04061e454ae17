"""Routers, what is registered on them, and the routes that this comes to."""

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
    """In capitals. Empty for any."""
    template: Template
    steps: tuple[Step, ...]
    declared: Value
    mounts: tuple[Value, ...] = ()
    """The calls that give it its prefixes, the outermost first."""
    is_mounted: bool = True
    """Otherwise its router was not traced to an application, so a prefix may be missing."""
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
    """It runs for whatever comes later under its prefix, even in another router."""

    prefix: Template
    step: Step

    def covers(self, route: Route) -> bool:
        return self.prefix.matches(route.template.shown, after=_BELOW)


@dataclass
class Router:
    syntax: Callable[[str], Template]
    is_application: bool = False
    prefix: str = ""
    guards: list[Step] = field(default_factory=list)
    """They run for all of its routes."""
    entries: list[Route | Mount | Middleware] = field(default_factory=list)


def routes_of(routers: dict[Value, Router]) -> Iterator[Route]:
    """In the order that they are tried. Each router goes by the expression that makes it."""

    def flattened(key: Value, above: tuple[Value, ...], *, is_prefixed: bool = True) -> Iterator[Route | Middleware]:
        router = routers[key]
        own, guards = router.syntax(router.prefix.rstrip("/") * is_prefixed), tuple(router.guards)
        for entry in router.entries:
            if not isinstance(entry, Mount):
                yield _moved(entry, own, guards)
            elif entry.child in routers and entry.child not in (*above, key):
                prefix = own + router.syntax(entry.prefix.rstrip("/"))
                for each in flattened(entry.child, (*above, key), is_prefixed=not entry.replaces_prefix):
                    yield _moved(each, prefix, guards + entry.steps, entry.call)

    children = {each.child for router in routers.values() for each in router.entries if isinstance(each, Mount)}
    for key in (key for key in routers if key not in children):
        entries = _with_answering(list(flattened(key, ())))
        middleware = [(at, each) for at, each in enumerate(entries) if isinstance(each, Middleware)]
        for position, route in enumerate(entries):
            if isinstance(route, Route):
                met = [(at, e.step) for at, e in middleware if e.covers(route)]
                before = (step for at, step in met if at < position and step.role != "error handler")
                after = (step for at, step in met if at > position and step.role == "error handler")
                yield replace(route, steps=(*before, *route.steps, *after), is_mounted=routers[key].is_application)


def _with_answering(entries: list[Route | Middleware]) -> list[Route | Middleware]:
    """Middleware at a path with no routes, such as `/graphql`, is what answers there."""
    routes = [each for each in entries if isinstance(each, Route)]

    def answering(each: Route | Middleware) -> Route | Middleware:
        if (
            isinstance(each, Route)
            or each.step.role != "middleware"
            or not each.prefix.shown
            or any(map(each.covers, routes))
        ):
            return each
        handler = replace(each.step, role="handler")
        return Route((), each.prefix + Template("", _BELOW), (handler,), handler.code, passes_on=True)

    return list(map(answering, entries))


def _moved(entry: Route | Middleware, prefix: Template, steps: tuple[Step, ...], *mounts: Value) -> Route | Middleware:
    if isinstance(entry, Route):
        return entry.under(prefix, steps, *mounts)
    return replace(entry, prefix=prefix + entry.prefix)


def rooted(path: str) -> str:
    return path if path.startswith("/") or not path else f"/{path}"
