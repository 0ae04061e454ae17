"""Converts each framework's syntax for a path with parameters to a regular expression."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from bugs_buddy.buggy.fix.routes.values import UNKNOWN

_SEGMENT = "[^/]+"
_CONVERTERS = {"int": r"\d+", "float": r"\d+(?:\.\d+)?", "path": ".+", "slug": r"[-\w]+", "uuid": "[-0-9a-fA-F]{32,36}"}
_GROUP = r"\((?:\\.|\[[^]]*\]|[^()\\[]|\([^()]*\))*\)"
_PARAMETER = re.compile(rf"\{{[^{{}}]*\}}|<[^<>]*>|(?<=[/.-]):\w+(?:{_GROUP})?\??")


@dataclass(frozen=True)
class Template:
    shown: str = ""
    regex: str = ""

    def __add__(self, other: Template) -> Template:
        return Template(self.shown + other.shown, self.regex + other.regex)

    def matches(self, path: str, before: str = "", after: str = "") -> bool:
        """`before` and `after` are regular expressions for what else the path may have."""
        try:
            return bool(re.fullmatch(f"{before}(?:{self.regex}){after}", path))
        except re.error:  # JavaScript's have some syntax that Python's lack.
            return False


def shape(path: str) -> str:
    """Replaces each parameter with `{}`, so that templates in different syntaxes can be compared."""
    return _PARAMETER.sub("{}", path)


def in_braces(path: str) -> Template:
    """Reads FastAPI's syntax: `/users/{id:int}`."""
    return _converted(path, r"\{\w+(?::(\w+))?\}", lambda found: (_CONVERTERS | {"path": ".*"}).get(found[1], _SEGMENT))


def in_angles(path: str) -> Template:
    """Reads Flask's and Django's syntax: `/users/<int:id>`."""
    return _converted(path, r"<(?:(\w+)(?:\(.*?\))?:)?\w+>", lambda found: _CONVERTERS.get(found[1], _SEGMENT))


def with_colons(path: str) -> Template:
    """Reads the syntax of Express 4 and 5, which ignores case: `/users/:id?`, `/users{/:id}` and `/files/*rest`."""

    def regex(found: re.Match[str]) -> str:
        if found[0].startswith("*"):
            return ".*"
        if found[0] in "{}?":
            return {"{": "(?:", "}": ")?", "?": "?"}[found[0]]
        return f"(?:{re.escape(found[1])}{found[2] or _SEGMENT}){found[3]}"

    special = rf"([/.]?):[A-Za-z0-9_]+({_GROUP})?([?]?)|[*][A-Za-z]*|[{{}}?]"
    return Template(path, f"(?i:{_converted(path, special, regex).regex})")


def of_regex(pattern: str) -> Template:
    """Reads Django's `re_path`, or a regex literal in JavaScript. Named groups are shown as parameters."""
    bare = re.sub(r"^\^|(\$|\\Z)$", "", pattern)
    shown = re.sub(_GROUP, lambda group: (re.search(r"<\w+>", group[0]) or group)[0], bare)
    regex = re.sub(r"\(\?P?<\w+>", "(", bare).replace(UNKNOWN, ".*")
    return Template(re.sub(r"\\([./-])", r"\1", shown).replace("/?", "/"), f"(?:{regex})")


def _converted(path: str, parameter: str, regex: Callable[[re.Match[str]], str]) -> Template:
    pieces, done = [], 0
    for found in re.finditer(parameter, path):
        pieces += [re.escape(path[done : found.start()]), regex(found)]
        done = found.end()
    return Template(path, re.sub(f"^{UNKNOWN}/|/?{UNKNOWN}", ".*", "".join([*pieces, re.escape(path[done:])])))
