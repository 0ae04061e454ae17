"""Finds the routes of Django applications, including those of Django REST framework's routers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from bugs_buddy.buggy.fix.routes.python_values import PythonEvaluator, argument, method_call, positional
from bugs_buddy.buggy.fix.routes.routers import Route, Step
from bugs_buddy.buggy.fix.routes.templates import Template, in_angles, of_regex
from bugs_buddy.buggy.fix.routes.values import Value
from bugs_buddy.buggy.fix.routes.views import (
    ACTIONS,
    actions_of,
    class_steps,
    extra_action,
    members,
    methods_in,
    view_handlers,
)

_SLASH, _REST = Template("/", "/"), Template("", ".*")
_FORMAT = r"(?:\.[a-z0-9]+/?)"
_PATTERNS = "urlpatterns"
_Action = tuple[tuple[str, ...], list[Template], str]
"""A route's methods, the rest of its path, and its handler."""


def django_routes(evaluator: PythonEvaluator) -> list[Route]:
    """Returns the routes under ROOT_URLCONF, and then those of any `urlpatterns` that nothing includes."""
    reader = _Reader(evaluator)
    named = (evaluator.imported(each.path, evaluator.text(each)) for each in _settings(evaluator, "ROOT_URLCONF"))
    roots = list(dict.fromkeys(filter(None, named)))
    listed = (item for each in _settings(evaluator, "MIDDLEWARE") for item in evaluator.items(each))
    classes = ((evaluator.text(each), evaluator.imported(each.path, evaluator.text(each))) for each in listed)
    middleware = tuple(dict.fromkeys(Step("middleware", name, found) for name, found in classes if found))
    others = [evaluator.module(path) for path in evaluator.files_matching(rf"(?m)^\s*{_PATTERNS}\b")]
    found = {module: list(reader.routes(module, ())) for module in (*roots, *others)}
    return [
        replace(route.under(_SLASH, middleware), is_mounted=module in roots or not roots)
        for module, routes in found.items()
        if module in roots or module not in reader.included
        for route in routes
    ]


def _settings(evaluator: PythonEvaluator, name: str) -> Iterator[Value]:
    for path in evaluator.files_matching(rf"(?m)^\s*{name}\b"):
        yield from _assigned_to(evaluator, evaluator.module(path), name)


def _assigned_to(evaluator: PythonEvaluator, module: Value, name: str) -> Iterator[Value]:
    """Yields whatever is assigned or added to one of a module's lists."""
    for each in evaluator.nodes(module.path, "assignment", "augmented_assignment", "call"):
        if each.code_of("left") == name and (right := each.field("right")):
            yield right
        elif each.code_of("function") in (f"{name}.append", f"{name}.extend", f"{name}.insert"):
            yield from positional(each)[-1:]


class _Reader:
    def __init__(self, evaluator: PythonEvaluator) -> None:
        self._evaluator = evaluator
        self.included: set[Value] = set()

    def routes(self, value: Value, above: tuple[Value, ...]) -> Iterator[Route]:
        """Yields the routes of a module, a pattern, or a list of patterns."""
        evaluator, found = self._evaluator, self._evaluator.resolve(value)
        if found in above or value.code == _PATTERNS:  # Its earlier items are read where they are given.
            return
        name, inner = evaluator.last_name(found.field("function") or found) if found.kind == "call" else "", []
        if found.kind == "module":
            if above:
                self.included.add(found)
            inner = list(_assigned_to(evaluator, found, _PATTERNS))
        elif found.kind == "attribute" and found.code_of("attribute") == "urls" and (router := found.field("object")):
            yield from self._router_routes(evaluator.resolve(router))
        elif name in ("path", "re_path", "url"):
            yield from self._pattern_routes(found, name, (*above, found))
        elif name == "include" and (given := argument(found, "arg", at=0)):
            given = given.parts[0] if given.kind == "tuple" and given.parts else given
            inner = [evaluator.imported(given.path, evaluator.text(given)) or given]
        elif found.kind == "call":  # Such as `format_suffix_patterns`.
            inner = positional(found)
        elif found.kind in (*evaluator.lists, *evaluator.spreads, "binary_operator"):
            inner = found.parts
        language = Template("", r"(?:[a-z]{2}(?:-\w+)?/)?") if name == "i18n_patterns" else Template()
        yield from (route.under(language, ()) for each in inner for route in self.routes(each, (*above, found)))

    def _pattern_routes(self, call: Value, name: str, above: tuple[Value, ...]) -> Iterator[Route]:
        text, view = self._evaluator.text(argument(call, "route", "regex", at=0)), argument(call, "view", at=1)
        template = in_angles(text) if name == "path" else of_regex(text)
        if view is None:
            return
        found = self._evaluator.resolve(view)
        is_include = found.code_of("attribute") == "urls" or method_call(found)[1] == "include"
        if is_include or found.kind in self._evaluator.lists:
            yield from (route.under(template, (), call) for route in self.routes(view, above))
            return
        template += _REST if name != "path" and not text.endswith(("$", r"\Z")) else Template()
        yield from (Route(methods, template, steps, call) for methods, steps in view_handlers(self._evaluator, view))

    def _router_routes(self, router: Value) -> Iterator[Route]:
        evaluator = self._evaluator
        slash = "" if (given := argument(router, "trailing_slash")) and given.code == "False" else "/"
        ending = Template(slash, f"(?:{slash}|{_FORMAT})")
        for call in (call for path in evaluator.files_matching(r"\.register\(") for call in evaluator.calls(path)):
            receiver, name = method_call(call)
            if name == "register" and receiver and evaluator.resolve(receiver) == router:
                for each in evaluator.unroll(call):
                    if viewset := argument(each, "viewset", at=1):
                        prefix = of_regex(evaluator.text(argument(each, "prefix", at=0)))
                        for methods, parts, handler in self._viewset_actions(viewset):
                            path = _joined([prefix, *parts])
                            steps = class_steps(evaluator, viewset, [handler])
                            yield Route(methods, path + ending if path.shown else path, steps, each)

    def _viewset_actions(self, viewset: Value) -> list[_Action]:
        """Returns a viewset's actions. Those without a key in their path come first, as they are tried first."""
        evaluator, kind = self._evaluator, self._evaluator.resolve(viewset)
        name, regex = (evaluator.text(evaluator.member(kind, each)) for each in ("lookup_field", "lookup_value_regex"))
        key = Template(f"<{name or 'pk'}>", of_regex(regex or "[^/.]+").regex)
        found: list[_Action] = []
        for action in sorted(actions_of(evaluator, viewset), key=list(ACTIONS).index):
            found.append(((ACTIONS[action].upper(),), [] if action in ("list", "create") else [key], action))
        for action, function in members(evaluator, viewset).items():
            if extra := extra_action(function):
                detail = argument(extra, "detail", at=1)
                has_key = detail.code == "True" if detail else method_call(extra)[1] == "detail_route"
                methods = methods_in(evaluator, argument(extra, "methods", at=0)) or ("GET",)
                own = of_regex(evaluator.text(argument(extra, "url_path")) or action)
                found.append((methods, [key, own] if has_key else [own], action))
        return sorted(found, key=lambda each: key in each[1])


def _joined(parts: list[Template]) -> Template:
    parts = [each for each in parts if each.shown]
    return Template("/".join(each.shown for each in parts), "/".join(each.regex for each in parts))
