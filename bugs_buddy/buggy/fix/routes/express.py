"""Finds the routes of Express applications."""

from __future__ import annotations

import re
from dataclasses import replace

from bugs_buddy.buggy.fix.routes.routers import VERBS, Middleware, Mount, Role, Route, Router, Step, rooted, routes_of
from bugs_buddy.buggy.fix.routes.script_values import ScriptEvaluator, arguments, parameters
from bugs_buddy.buggy.fix.routes.templates import Template, of_regex, with_colons
from bugs_buddy.buggy.fix.routes.values import LIKE_A_ROUTER, UNKNOWN, Value

_METHODS = (*VERBS, "all")
_CHAINED = (*_METHODS, "use", "param", "route", "set", "disable", "enable")
_APPLICATION = re.compile(r"""express|require\(.express.\)""")
_ROUTER = re.compile(r"\w*Router$")
_LIKE_A_PATH = re.compile(r"(?i)(prefix|path|url|base|root|env\.)\w*$")
_PATHS = ("string", "template_string", "regex", "binary_expression")
_ERROR_HANDLER_PARAMETERS = 4


def express_routes(evaluator: ScriptEvaluator) -> list[Route]:
    reader = _Reader(evaluator)
    for path in evaluator.files_matching(rf"\.\s*({'|'.join(_METHODS)}|use)\s*[(<]"):
        # Of a chain, the call that ends first runs first.
        for call in sorted(evaluator.calls(path), key=lambda each: each.node.end_byte):
            if (callee := call.field("function")) and callee.code_of("property") in (*_METHODS, "use", "param"):
                for each in evaluator.unroll(call):
                    reader.read(each)
    return list(routes_of(reader.finished()))


class _Reader:
    def __init__(self, evaluator: ScriptEvaluator) -> None:
        self._evaluator = evaluator
        self._routers: dict[Value, Router] = {}
        self._uses: list[tuple[Router, int, Value, list[Value]]] = []
        self._param_handlers: list[tuple[Router, str, Step]] = []

    def read(self, call: Value) -> None:
        callee, given = call.field("function"), arguments(call)
        if callee is None or (receiver := callee.field("object")) is None or not given:
            return
        name, (key, path) = callee.code_of("property"), self._chain_start(receiver)
        if name == "use" and (self._creates_router(key) or LIKE_A_ROUTER.search(key.code)):
            router = self._router(key)
            self._uses.append((router, len(router.entries), call, given))
            return
        path, given = (path, given) if path else (given[0], given[1:])
        handlers = [each for item in given for each in self._evaluator.items(item)]
        if not handlers or not (self._creates_router(key) or self._looks_registered(key, path, handlers)):
            return
        if name == "param":
            loader = self._step("middleware", handlers[0])
            self._param_handlers += [
                (self._router(key), self._evaluator.text(e), loader) for e in self._evaluator.items(path)
            ]
            return
        steps = (*(self._step("middleware", each) for each in handlers[:-1]), self._step("handler", handlers[-1]))
        methods = () if name == "all" else (name.upper(),)
        for template in self._templates(path):
            self._router(key).entries.append(Route(methods, template, steps, call, passes_on=not methods))

    def finished(self) -> dict[Value, Router]:
        """Returns the routers. Only once all are known can a `use` of a router be told from a `use` of middleware."""
        for router, position, call, given in reversed(self._uses):
            router.entries[position:position] = self._entries_of_use(call, given)
        for router, name, step in self._param_handlers:
            router.entries = [
                each.under(Template(), (step,))
                if isinstance(each, Route) and re.search(rf":{re.escape(name)}\b", each.template.shown)
                else each
                for each in router.entries
            ]
        return self._routers

    def _entries_of_use(self, call: Value, given: list[Value]) -> list[Route | Mount | Middleware]:
        evaluator, entries = self._evaluator, list[Route | Mount | Middleware]()
        first = evaluator.resolve(next(iter(evaluator.items(given[0])), given[0]))
        is_unknown_path = len(given) > 1 and _LIKE_A_PATH.search(given[0].code)
        has_path = first.kind in _PATHS or (is_unknown_path and first.kind not in evaluator.functions)
        handlers = given[1:] if has_path else given
        for prefix in [rooted(evaluator.text(each)) for each in evaluator.items(given[0])] if has_path else [""]:
            for each in (each for item in handlers for each in evaluator.items(item)):
                if (child := self._chain_start(each)[0]) in self._routers:
                    entries.append(Mount(call, child, prefix))
                else:
                    is_for_errors = len(parameters(evaluator.resolve(each))) == _ERROR_HANDLER_PARAMETERS
                    step = self._step("error handler" if is_for_errors else "middleware", each)
                    entries.append(Middleware(with_colons(prefix.rstrip("/")), step))
        return entries

    def _chain_start(self, value: Value) -> tuple[Value, Value | None]:
        """Returns what a chain of calls starts from, and the path of any `route(path)` in it."""
        path, seen = None, set()
        while (value := self._evaluator.resolve(value)) not in seen:
            seen.add(value)
            callee = value.field("function")
            if callee and callee.code_of("property") in _CHAINED and (inner := callee.field("object")):
                path = next(iter(arguments(value)), None) if callee.code_of("property") == "route" else path
                value = inner
        if value.kind in self._evaluator.names:  # Each use of a name that could not be traced is the same router.
            value = next((e for e in self._evaluator.nodes(value.path, value.kind) if e.code == value.code), value)
        return replace(value, bound=()), path

    def _router(self, key: Value) -> Router:
        is_application = bool(_APPLICATION.fullmatch(key.code_of("function")))
        return self._routers.setdefault(key, Router(with_colons, is_application))

    def _creates_router(self, key: Value) -> bool:
        maker = key.code_of("function") or key.code_of("constructor")
        return bool(_APPLICATION.fullmatch(maker) or _ROUTER.search(maker))

    def _looks_registered(self, key: Value, path: Value, handlers: list[Value]) -> bool:
        """Tells a route from an HTTP client's `api.post("/users", data)`, by the receiver's name and the handler."""
        if not (LIKE_A_ROUTER.search(key.code) and self._evaluator.text(path).startswith(("/", UNKNOWN))):
            return False
        return any(each.kind in self._evaluator.functions for each in self._evaluator.references(handlers[-1])) or (
            not key.code.lower().endswith("api") and self._evaluator.resolve(handlers[-1]).kind != "object"
        )

    def _templates(self, path: Value) -> list[Template]:
        found = []
        for each in map(self._evaluator.resolve, self._evaluator.items(path)):
            if pattern := each.code_of("pattern"):
                before = "" if pattern.startswith("^") else ".*"
                after = "" if pattern.endswith("$") else ".*"
                found.append(Template("", before) + of_regex(pattern) + Template("", after))
            else:
                found.append(
                    with_colons(text if (text := self._evaluator.text(each)).startswith("*") else rooted(text))
                )
        return found

    def _step(self, role: Role, value: Value) -> Step:
        is_inline = value.kind in self._evaluator.functions
        return Step(role, value.code_of("name") or "(inline)" if is_inline else value.code, value)
