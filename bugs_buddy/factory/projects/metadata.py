"""Reads what a project declares about itself, without running any of its code."""

from __future__ import annotations

import ast
import configparser
import email
import itertools
import re
import textwrap
import tomllib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from bugs_buddy.core.layout import COMMAND_FORM
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.statements import parse_python

FILES = ("PKG-INFO", "pyproject.toml", "setup.cfg", "setup.py")
_REQUIREMENTS_FILE = re.compile(
    r"([^/]+/)?[^/]*requirements[^/]*\.(txt|in|pip)|(requirements(\.d)?|reqs)/[^/]+\.(txt|in|pip)"
)

_ENTRY_POINT = re.compile(r"^\s*([^=\s][^=\n]*?)\s*=\s*([\w.]+(?::[\w.]+)?)", re.MULTILINE)
_VERSION = re.compile(r"""^(?:__version__|VERSION)(?:: \w+)? = (?:version = )?["'](\d[^"']*)["']""", re.MULTILINE)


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
        version = self._field("version") or self._version_in_code()
        return version if re.fullmatch(r"\d[\w.!+-]*", version) else "0.0.0"

    @property
    def version_file(self) -> str | None:
        """The module that a build would write from the repository's tags."""
        scm, hatch = self._table("tool.setuptools_scm"), self._table("tool.hatch.build.hooks.vcs")
        path = scm.get("version_file") or scm.get("write_to") or hatch.get("version-file")
        return path if isinstance(path, str) and re.fullmatch(r"(\w+/)*\w+\.py", path) else None

    @cached_property
    def entry_points(self) -> dict[str, dict[str, str]]:
        """Each group's entry points, with what each refers to."""
        recorded = [
            self._ini(path) for path in self._files if re.fullmatch(r"([^/]+/)?[^/]+\.egg-info/entry_points\.txt", path)
        ]
        in_setup = self._setup.get("entry_points")
        places: list[Any] = [
            *recorded,
            _parsed_ini(textwrap.dedent(in_setup)) if isinstance(in_setup, str) else in_setup,
            self._ini("setup.cfg").get("options.entry_points"),
            self._table("tool.poetry.plugins"),
            self._table("project.entry-points"),
            *({"console_scripts": self._table(table)} for table in ("tool.poetry.scripts", "project.scripts")),
        ]
        groups: dict[str, dict[str, str]] = {}
        for group, given in itertools.chain.from_iterable(place.items() for place in filter(_is_table, places)):
            lines = [f"{key}={value}" for key, value in given.items()] if _is_table(given) else _strings(given)
            if points := _ENTRY_POINT.findall("\n".join(lines)):
                groups.setdefault(group, {}).update(points)
        return groups

    @property
    def commands(self) -> tuple[str, ...]:
        """Its console scripts, each as `name=module:function`."""
        scripts = (f"{name}={target}" for name, target in self.entry_points.get("console_scripts", {}).items())
        return tuple(sorted(filter(COMMAND_FORM.fullmatch, scripts)))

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
            self._table("tool.flit.metadata").get("requires"),
            _poetry(self._toml("Pipfile").get("packages", {})),
            _poetry(self._table("tool.poetry.dependencies")),
            [text.partition("[")[0] for text in self._texts(r"([^/]+/)?[^/]+\.egg-info/requires\.txt")],
            # A setup.py that works them out most often reads this. An application has nothing else.
            (not self.name or "install_requires" in self._setup) and self._text("requirements.txt"),
        )
        return _applying(next(filter(None, (list(_requirements_in(place)) for place in places)), []))

    @cached_property
    def optional(self) -> list[Requirement]:
        """Every requirement in its extras, groups and requirements files, whatever it is for."""
        return _applying(_requirements_in([group for _, group in self._groups()]))

    @cached_property
    def for_tests(self) -> list[Requirement]:
        """Those of the optional requirements that it lists for tests, with those of its own extras that they name."""
        groups = list(self._groups())
        listed = _applying(_requirements_in([group for name, group in groups if "test" in name.lower()]))
        extras = {normalised(extra) for each in listed if normalised(each.name) == self.name for extra in each.extras}
        return listed + _applying(_requirements_in([group for name, group in groups if normalised(name) in extras]))

    def _groups(self) -> Iterator[tuple[str, object]]:
        """Yields the name and the contents of each extra, group, environment and requirements file."""
        setup_cfg = self._ini("setup.cfg")
        for table in (
            self._table("project.optional-dependencies"),
            self._table("dependency-groups"),
            self._table("tool.pdm.dev-dependencies"),
            self._table("tool.flit.metadata.requires-extra"),
            setup_cfg.get("options.extras_require"),
            self._setup.get("extras_require"),
        ):
            yield from table.items() if isinstance(table, dict) else ()
        yield "dev", [self._table(tool).get("dev-dependencies") for tool in ("tool.uv", "tool.rye")]
        yield "dev", [*self._table("tool.poetry.dev-dependencies"), *self._toml("Pipfile").get("dev-packages", ())]
        yield "test", [setup_cfg.get("options", {}).get("tests_require"), self._setup.get("tests_require")]
        for name in self._table("tool.poetry.group"):
            yield name, list(self._table(f"tool.poetry.group.{name}.dependencies"))
        environments = [*self._table("tool.hatch.envs").items(), *self._toml("hatch.toml").get("envs", {}).items()]
        for tox in (self._table("tool.tox"), self._toml("tox.toml")):
            environments += [("test", tox.get("env_run_base")), *tox.get("env", {}).items()]
        for name, environment in (each for each in environments if _is_table(each[1])):
            yield name, [environment.get(key) for key in ("dependencies", "extra-dependencies", "deps")]
        for line in self._release.get_all("Requires-Dist", []):
            yield "".join(re.findall(r"\bextra *== *.([\w.-]+)", line)), re.sub(r";.*\bextra\b.*", "", line)
        yield from ((path, self._text(path)) for path in self._files if _REQUIREMENTS_FILE.fullmatch(path))
        legacy = _parsed_ini(str(self._table("tool.tox").get("legacy_tox_ini", "")))
        for name, section in [*self._ini("tox.ini").items(), *legacy.items(), *setup_cfg.items()]:
            yield name.rpartition(":")[2], re.sub(r"(?m)^[\w{},!.-]+: +", "", section.get("deps", ""))
        yield "", self._lists_in_setup()
        yield (
            "",
            re.findall(r"""["']([^"'\n]+)["']""", " ".join(re.findall(r"\.install\([^)]*", self._text("noxfile.py")))),
        )

    def _lists_in_setup(self) -> list[str]:
        """Finds the requirements that a `setup.py` names in lists, where it works out the arguments from those."""
        tree, found = parse_python(self._text("setup.py")), []
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, ast.Assign | ast.keyword):
                name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.arg or ""
                if re.search("require|extras|deps", name, re.IGNORECASE):
                    lists = (each.elts for each in ast.walk(node.value) if isinstance(each, ast.List | ast.Tuple))
                    found += [str(each.value) for items in lists for each in items if isinstance(each, ast.Constant)]
        return found

    def _version_in_code(self) -> str:
        """Reads the version where a build back end would find it."""
        texts = self._texts(
            r"(src/|lib/)?(\w+/(__init__|__about__|_{0,2}version_{0,2})|" + self.name.replace("-", "_") + r")\.py"
        )
        return next((found[1] for found in map(_VERSION.search, texts) if found), "")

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
        return self._toml("pyproject.toml")

    def _toml(self, path: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text(path))
        except tomllib.TOMLDecodeError:
            return {}

    def _table(self, dotted: str) -> dict[str, Any]:
        table = self._pyproject
        for key in dotted.split("."):
            table = table[key] if _is_table(table.get(key)) else {}
        return table

    def _ini(self, path: str) -> dict[str, dict[str, str]]:
        return _parsed_ini(self._text(path))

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


def _parsed_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    vars(parser)["optionxform"] = str  # The case of a command's name matters.
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(section) for name, section in parser.items()}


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
                extras = f"[{','.join(_strings(options['extras']))}]" if options.get("extras") else ""
                lines.append(name + extras + (f">={least[1]}" if least else "") + (f"; {marker}" if marker else ""))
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
