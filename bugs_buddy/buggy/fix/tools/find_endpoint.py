"""The `find_endpoint` tool, which traces an HTTP route to the code behind it."""

from __future__ import annotations

import re
from collections import defaultdict

from pydantic import Field

from bugs_buddy.buggy.fix.routes import Endpoints, Route
from bugs_buddy.buggy.fix.routes.matching import allows, matching, nearest, path_of
from bugs_buddy.buggy.fix.routes.routers import VERBS
from bugs_buddy.buggy.fix.routes.values import UNKNOWN
from bugs_buddy.core.errors import BadInputError, quoted, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.languages.source_files import can_parse_scripts

_METHODS = (*map(str.upper, VERBS), "WEBSOCKET")
_MOST_ROUTES, _MOST_TRACED, _MOST_FILES, _MOST_NAMES = 15, 4, 40, 8


class FindEndpoint(BlockingTool):
    """Find the handler, middleware and files behind an HTTP endpoint, in FastAPI, Flask, Django or Express."""

    url: str = Field(min_length=1, max_length=MAX_NAME_CHARS, description="`/users/42?full=1` or `/users/{id}`.")
    method: str = Field(default="", max_length=20, description="Such as GET. By default, any.")

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the files' paths, the handler's first. There are none if no route matches."""
        method, path = self._request()
        endpoints = Endpoints(context.workspace)
        at_path = matching(endpoints.routes, path)
        found = [route for route in at_path if allows(route, method)]
        if not found:
            return ToolResult(_no_match(context.workspace, endpoints, at_path, method, path), [], success=False)
        traced = _routes_reached(found, method)
        lines, files = [], list[str]()
        for route in traced:
            described, paths = _described(endpoints, route)
            lines += [*described, ""]
            files += paths
        if others := [route for route in found if route not in traced]:
            lines += ["These match too, but are tried later or are less sure:", *_listed(others)]
        return ToolResult("\n".join(lines).strip(), list(dict.fromkeys(files)), see_more=lambda _: "Give a method.")

    def _request(self) -> tuple[str, str]:
        """Returns the method and the path. Models often send `GET /users` as the URL."""
        written = re.match(r"\s*([A-Za-z]+)\s+(\S+)", self.url)
        stated, url = written.groups() if written else ("", self.url)
        method = (self.method.strip() or stated).upper()
        if method not in ("", "ANY", "ALL", "*", *_METHODS):
            raise BadInputError(f"{quoted(method)} is not an HTTP method. Give one such as GET, or leave it out.")
        return method if method in _METHODS else "", path_of(url)


def _routes_reached(found: list[Route], method: str) -> list[Route]:
    """Returns the first route that matches for each method, and any that it passes the request on to."""
    traced: list[Route] = []
    for route in [each for each in found if method or each.methods != ("OPTIONS",)] or found:  # Those are for CORS.
        is_shadowed = (
            not earlier.passes_on and (method or not earlier.methods or set(route.methods) <= set(earlier.methods))
            for earlier in traced
        )
        is_alike = not traced or traced[-1].passes_on or traced[-1].template == route.template
        if is_alike and not any(is_shadowed):
            traced.append(route)
    return traced[:_MOST_TRACED]


def _described(endpoints: Endpoints, route: Route) -> tuple[list[str], list[str]]:
    lines = [_title(route), *(f"  mounted at {each.path}:{each.line}" for each in route.mounts)]
    if not route.is_mounted:
        lines.append("  No application was seen to mount its router, so its real path may have a prefix.")
    if UNKNOWN in route.template.shown:
        lines.append(f"  {UNKNOWN} stands for a part of the path that is only known when the code runs.")
    places = {step: endpoints.definition(step) for step in route.steps}
    lines += dict.fromkeys(f"  {s.role} {_short(s.name)} ({at.path}:{at.line})" for s, at in places.items())
    by_file = defaultdict[str, dict[int, str]](dict)
    for step in (step for role in ("handler", "view") for step in route.steps if step.role == role):
        by_file[places[step].path].setdefault(places[step].line, _short(step.name))
    for each in endpoints.reached_by(route):
        by_file[each.path].setdefault(each.line, _short(each.name) + ("" if each.is_certain else "?"))
    for step, at in places.items():
        if at != step.code or step.code.kind.endswith("definition") or not by_file[at.path]:
            by_file[at.path].setdefault(at.line, _short(step.name))
    by_file[route.declared.path].setdefault(route.declared.line, "(the route)")
    lines.append(
        "Files, the nearest first, with what it calls or names and the line (? is a guess from a method's name):"
    )
    for path, names in list(by_file.items())[:_MOST_FILES]:
        shown = [f"{name} ({line})" for line, name in names.items()][:_MOST_NAMES]
        lines.append(f"  {path}: {', '.join(shown)}{_more(len(names), _MOST_NAMES)}")
    if len(by_file) > _MOST_FILES:
        lines.append(f" {_more(len(by_file), _MOST_FILES)}")
    return lines, list(by_file)


def _no_match(workspace: Workspace, endpoints: Endpoints, at_path: list[Route], method: str, path: str) -> str:
    if at_path:
        return "\n".join([f"No route takes {method} at {path}. These take other methods:", *_listed(at_path)])
    if endpoints.routes:
        request = f"{method} {path}".strip()
        closest = _listed(nearest(endpoints.routes, path, method))
        return "\n".join([f"No route matches {request}. The nearest are:", *closest])
    is_unread = not can_parse_scripts() and any(map(is_script, workspace.files))
    unread = " Scripts were not read, since the `typescript` extra is not installed." if is_unread else ""
    return f"No FastAPI, Flask, Django or Express route was found.{unread} Use search_code with a part of the path."


def _listed(routes: list[Route]) -> list[str]:
    titles = list(dict.fromkeys(f"  {_title(route)}" for route in routes))
    if len(titles) > _MOST_ROUTES:
        titles[_MOST_ROUTES:] = [f" {_more(len(titles), _MOST_ROUTES)}"]
    return titles


def _title(route: Route) -> str:
    methods, declared = "|".join(route.methods) or "ANY", route.declared
    return f"{methods} {route.template.shown or '/'} ({declared.path}:{declared.line})"


def _short(code: str) -> str:
    return shortened(" ".join(code.split()), 60)


def _more(count: int, shown: int) -> str:
    return f" [and {count - shown} more]" if count > shown else ""
