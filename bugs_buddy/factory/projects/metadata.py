"""Reads what a project declares about itself, without running any of its code."""

from __future__ import annotations

import ast
import configparser
import email
import itertools
import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.statements import parse_python

FILES = ("PKG-INFO", "pyproject.toml", "setup.cfg", "setup.py")
_REQUIREMENTS_FILE = re.compile(r"([^/]+/)?[^/]*requirements[^/]*\.(txt|in|pip)|requirements(\.d)?/[^/]+\.(txt|in)")


def normalised(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


class Metadata:
    """A project's name, version and requirements. A file that cannot be parsed declares nothing."""

    def __init__(self, project: Workspace) -> None:
        self._files = project.files

    @property
    def name(self) -> str:
        return normalised(self._field("name"))

    @property
    def version(self) -> str:
        version = self._field("version")
        return version if re.fullmatch(r"\d[\w.!+-]*", version) else "0.0.0"

    @property
    def version_file(self) -> str | None:
        """The module that a build would write from the repository's tags."""
        scm, hatch = self._table("tool.setuptools_scm"), self._table("tool.hatch.build.hooks.vcs")
        path = scm.get("version_file") or scm.get("write_to") or hatch.get("version-file")
        return path if isinstance(path, str) and re.fullmatch(r"(\w+/)*\w+\.py", path) else None

    @cached_property
    def runtime(self) -> list[Requirement]:
        """The requirements that apply on this machine, from the first place that lists any."""
        files = self._table("tool.setuptools.dynamic.dependencies").get("file")
        places = (
            self._release.get_all("Requires-Dist"),
            self._table("project").get("dependencies"),
            [self._text(path) for path in _strings(files)],
            self._ini("setup.cfg").get("options", {}).get("install_requires"),
            self._setup.get("install_requires"),
            _poetry(self._table("tool.poetry.dependencies")),
            [text.partition("[")[0] for text in self._texts(r"([^/]+/)?[^/]+\.egg-info/requires\.txt")],
            # A setup.py that works them out most often reads this. An application has nothing else.
            (not self.name or "install_requires" in self._setup) and self._text("requirements.txt"),
        )
        return _applying(next(filter(None, (list(_requirements_in(place)) for place in places)), []))

    @cached_property
    def optional(self) -> list[Requirement]:
        """Every requirement in its extras, groups and requirements files, whatever it is for."""
        environments = [*self._table("tool.hatch.envs").values(), self._table("tool.tox.env_run_base")]
        groups = [group.get("dependencies") for group in self._table("tool.poetry.group").values() if _is_table(group)]
        tox = [section.get("deps", "") for section in self._ini("tox.ini").values()]
        places = [
            self._table("project.optional-dependencies"),
            self._table("dependency-groups"),
            self._table("tool.uv").get("dev-dependencies"),
            self._table("tool.pdm.dev-dependencies"),
            [
                each.get(key)
                for each in filter(_is_table, environments)
                for key in ("dependencies", "extra-dependencies", "deps")
            ],
            [list(group) for group in filter(_is_table, [*groups, self._table("tool.poetry.dev-dependencies")])],
            self._ini("setup.cfg").get("options.extras_require"),
            self._ini("setup.cfg").get("options", {}).get("tests_require"),
            [self._setup.get(key) for key in ("extras_require", "tests_require")],
            [re.sub(r";.*\bextra\b.*", "", line) for line in self._release.get_all("Requires-Dist", [])],
            self._texts(_REQUIREMENTS_FILE.pattern),
            [re.sub(r"(?m)^[\w{},!.-]+: +", "", deps) for deps in tox],
        ]
        return _applying(_requirements_in(places))

    def _field(self, key: str) -> str:
        places = (self._table("project"), self._table("tool.poetry"), self._ini("setup.cfg").get("metadata", {}))
        values = [self._release[key], *(place.get(key) for place in (*places, self._setup))]
        return next((value for value in values if value and isinstance(value, str)), "")

    def _text(self, path: str) -> str:
        return (self._files[path].text or "") if path in self._files else ""

    def _texts(self, pattern: str) -> list[str]:
        return [self._text(path) for path in self._files if re.fullmatch(pattern, path)]

    @cached_property
    def _release(self) -> email.message.Message:
        return email.message_from_string(self._text("PKG-INFO"))

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text("pyproject.toml"))
        except tomllib.TOMLDecodeError:
            return {}

    def _table(self, dotted: str) -> dict[str, Any]:
        table = self._pyproject
        for key in dotted.split("."):
            table = table[key] if _is_table(table.get(key)) else {}
        return table

    def _ini(self, path: str) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(self._text(path))
        except configparser.Error:
            return {}
        return {name: dict(section) for name, section in parser.items()}

    @cached_property
    def _setup(self) -> dict[str, Any]:
        """The arguments to `setup()`. Those that aren't literals, or names for literals, are None."""
        tree = parse_python(self._text("setup.py"))
        nodes = list(ast.walk(tree)) if tree else []
        names = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        calls = [
            node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("setup", "dict"))
        ]
        arguments: dict[str, Any] = {}
        for keyword in itertools.chain.from_iterable(call.keywords for call in calls):
            try:
                arguments[keyword.arg or ""] = ast.literal_eval(names.get(ast.unparse(keyword.value), keyword.value))
            except (ValueError, TypeError):
                arguments[keyword.arg or ""] = None
        return arguments


def _is_table(value: object) -> bool:
    return isinstance(value, dict)


def _poetry(table: dict[str, Any]) -> list[str]:
    """Poetry's own way to give a range of versions is read as a lower bound."""
    lines = []
    for name, given in table.items():
        for value in given if isinstance(given, list) else [given]:  # A list has one for each kind of machine.
            options = value if _is_table(value) else {"version": value}
            if name != "python" and not options.get("optional") and "<" not in str(options.get("python", "")):
                least = re.match(r"(?:\^|~|>=) ?(\d[\d.]*\d|\d)", str(options.get("version")))
                platform = options.get("platform") and f"sys_platform == {options['platform']!r}"
                marker = options.get("markers") or platform
                lines.append((f"{name}>={least[1]}" if least else name) + (f"; {marker}" if marker else ""))
    return lines


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _requirements_in(value: object) -> Iterator[Requirement]:
    for line in "\n".join(_strings(value)).splitlines():
        try:
            yield Requirement(re.sub(r"(^|\s)(#|--|\\$).*", "", line).strip())
        except InvalidRequirement:
            continue  # An option, a path or a heading.


def _applying(requirements: Iterable[Requirement]) -> list[Requirement]:
    found = []
    for requirement in requirements:
        try:
            if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
                requirement.marker = None
                found.append(requirement)
        except (ValueError, KeyError):
            continue
    return found
