"""The routes of Django, and of the routers of Django REST framework."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from bugs_buddy.buggy.fix.routes.python_values import PythonTracer, argument, method_call, positional
from bugs_buddy.buggy.fix.routes.table import Route, Step
from bugs_buddy.buggy.fix.routes.templates import Template, in_angles, of_regex
from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.buggy.fix.routes.views import (
    ACTIONS,
    actions_of,
    extra_action,
    handlings,
    members,
    methods_in,
    of_class,
)

_SLASH, _REST = Template("/", "/"), Template("", ".*")
_FORMAT = r"(?:\.[a-z0-9]+/?)"
_PATTERNS = "urlpatterns"
_Action = tuple[tuple[str, ...], list[Template], str]
"""A route's methods, the rest of its path, and its handler."""


def django_routes(tracer: PythonTracer) -> list[Route]:
    """From ROOT_URLCONF, and then from any `urlpatterns` that nothing was seen to include."""
    reader = _Reader(tracer)
    named = (tracer.imported(each.path, tracer.text(each)) for each in _settings(tracer, "ROOT_URLCONF"))
    roots = list(dict.fromkeys(filter(None, named)))
    listed = (item for each in _settings(tracer, "MIDDLEWARE") for item in tracer.items(each))
    classes = ((tracer.text(each), tracer.imported(each.path, tracer.text(each))) for each in listed)
    middleware = tuple(dict.fromkeys(Step("middleware", name, found) for name, found in classes if found))
    others = [tracer.module(path) for path in tracer.holding(rf"(?m)^\s*{_PATTERNS}\b")]
    found = {module: list(reader.routes(module, ())) for module in (*roots, *others)}
    return [
        replace(route.under(_SLASH, middleware), is_mounted=module in roots or not roots)
        for module, routes in found.items()
        if module in roots or module not in reader.included
        for route in routes
    ]


def _settings(tracer: PythonTracer, name: str) -> Iterator[Value]:
    for path in tracer.holding(rf"(?m)^\s*{name}\b"):
        yield from _given_to(tracer, tracer.module(path), name)


def _given_to(tracer: PythonTracer, module: Value, name: str) -> Iterator[Value]:
    """Whatever is assigned or added to one of its lists."""
    for each in tracer.nodes(module.path, "assignment", "augmented_assignment", "call"):
        if each.code_of("left") == name and (right := each.field("right")):
            yield right
        elif each.code_of("function") in (f"{name}.append", f"{name}.extend", f"{name}.insert"):
            yield from positional(each)[-1:]


class _Reader:
    def __init__(self, tracer: PythonTracer) -> None:
        self._tracer = tracer
        self.included: set[Value] = set()

    def routes(self, value: Value, above: tuple[Value, ...]) -> Iterator[Route]:
        """Of a module, a pattern, or a list of them."""
        tracer, found = self._tracer, self._tracer.meaning(value)
        if found in above or value.code == _PATTERNS:  # Its earlier items are read where they are given.
            return
        name, inner = tracer.last_name(found.field("function") or found) if found.kind == "call" else "", []
        if found.kind == "module":
            self.included.update([found] * bool(above))
            inner = list(_given_to(tracer, found, _PATTERNS))
        elif found.kind == "attribute" and found.code_of("attribute") == "urls" and (router := found.field("object")):
            yield from self._of_router(tracer.meaning(router))
        elif name in ("path", "re_path", "url"):
            yield from self._of_pattern(found, name, (*above, found))
        elif name == "include" and (given := argument(found, "arg", at=0)):
            given = given.parts[0] if given.kind == "tuple" and given.parts else given
            inner = [tracer.imported(given.path, tracer.text(given)) or given]
        elif found.kind == "call":  # Such as `format_suffix_patterns`.
            inner = positional(found)
        elif found.kind in (*tracer.lists, *tracer.spreads, "binary_operator"):
            inner = found.parts
        language = Template("", r"(?:[a-z]{2}(?:-\w+)?/)?" * (name == "i18n_patterns"))
        yield from (route.under(language, ()) for each in inner for route in self.routes(each, (*above, found)))

    def _of_pattern(self, call: Value, name: str, above: tuple[Value, ...]) -> Iterator[Route]:
        text, view = self._tracer.text(argument(call, "route", "regex", at=0)), argument(call, "view", at=1)
        template = in_angles(text) if name == "path" else of_regex(text)
        if view is None:
            return
        found = self._tracer.meaning(view)
        if (
            found.code_of("attribute") == "urls"
            or method_call(found)[1] == "include"
            or found.kind in self._tracer.lists
        ):
            yield from (route.under(template, (), call) for route in self.routes(view, above))
            return
        template += _REST if name != "path" and not text.endswith(("$", r"\Z")) else Template()
        yield from (Route(methods, template, steps, call) for methods, steps in handlings(self._tracer, view))

    def _of_router(self, router: Value) -> Iterator[Route]:
        tracer = self._tracer
        slash = "" if (given := argument(router, "trailing_slash")) and given.code == "False" else "/"
        ending = Template(slash, f"(?:{slash}|{_FORMAT})")
        for call in (call for path in tracer.holding(r"\.register\(") for call in tracer.calls(path)):
            receiver, name = method_call(call)
            if name == "register" and receiver and tracer.meaning(receiver) == router:
                for each in tracer.turns(call):
                    if viewset := argument(each, "viewset", at=1):
                        prefix = of_regex(tracer.text(argument(each, "prefix", at=0)))
                        for methods, parts, handler in self._of_viewset(viewset):
                            path = _joined([prefix, *parts])
                            steps = of_class(tracer, viewset, [handler])
                            yield Route(methods, path + ending if path.shown else path, steps, each)

    def _of_viewset(self, viewset: Value) -> list[_Action]:
        """Those with no key are tried first."""
        tracer, kind = self._tracer, self._tracer.meaning(viewset)
        name, regex = (tracer.text(tracer.member(kind, each)) for each in ("lookup_field", "lookup_value_regex"))
        key = Template(f"<{name or 'pk'}>", of_regex(regex or "[^/.]+").regex)
        found: list[_Action] = []
        for action in sorted(actions_of(tracer, viewset), key=list(ACTIONS).index):
            found.append(((ACTIONS[action].upper(),), [key] * (action not in ("list", "create")), action))
        for action, function in members(tracer, viewset).items():
            if extra := extra_action(function):
                detail = argument(extra, "detail", at=1)
                has_key = detail.code == "True" if detail else method_call(extra)[1] == "detail_route"
                methods = methods_in(tracer, argument(extra, "methods", at=0)) or ("GET",)
                own = of_regex(tracer.text(argument(extra, "url_path")) or action)
                found.append((methods, [*[key] * has_key, own], action))
        return sorted(found, key=lambda each: key in each[1])


def _joined(parts: list[Template]) -> Template:
    parts = [each for each in parts if each.shown]
    return Template("/".join(each.shown for each in parts), "/".join(each.regex for each in parts))
