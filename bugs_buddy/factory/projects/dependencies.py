"""Works out which packages a project and its tests need, and pins them."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator

from packaging.requirements import Requirement

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.factory.projects.metadata import Metadata, normalised
from bugs_buddy.factory.projects.pins import with_pins
from bugs_buddy.languages.python.guest.unwanted_plugins import is_unwanted
from bugs_buddy.languages.python.statements import parse_python
from bugs_buddy.sandbox.guest.protocol import PYTEST_PACKAGES
from bugs_buddy.sandbox.trees import library_modules

# What shows that tests use a package which they need not import, where its own name does not.
_SIGNS = {"pyfakefs": "fs", "syrupy": "snapshot", "trio": "anyio"}
_MODULES = {
    "attrs": "attr",
    "beautifulsoup4": "bs4",
    "pillow": "pil",
    "scikit-learn": "sklearn",
    "setuptools": "pkg-resources",
}
_NEVER_FOR_TESTS = {"black", "coverage", "flake8", "isort", "mypy", "nox", "pylint", "pyright", "ruff", "sphinx", "tox"}
_ASKS_FOR_METADATA = re.compile(r"importlib[._]metadata|importlib import .*metadata|pkg_resources")


def with_dependencies(project: Workspace, name: str = "") -> Workspace:
    """Returns the project as if it were installed. It blocks, and uses the network only to pin packages."""
    metadata = Metadata(project)
    name = metadata.name or name
    project = project.with_files(dict(_made_by_a_build(project, metadata, name)))
    # The sandbox has pytest already, and the library must come from the codebase alone.
    present = {normalised(each) for each in (name, *PYTEST_PACKAGES, *library_modules(project))} - {""}
    needed = [each for each in metadata.runtime if normalised(each.name) not in present]
    if direct := next((each for each in needed if each.url), None):
        raise BadInputError(
            f"The project depends on {direct.name} by a URL. Only wheels from a package index are installed, so "
            "name a released version."
        )
    wanted = [each for each in _for_tests(project, metadata) if normalised(each.partition("[")[0]) not in present]
    # A plugin must suit our pytest, not the project's.
    ranges = {
        normalised(each.name): str(each.specifier) for each in metadata.optional[::-1] if not _is_plugin(each.name)
    }
    return with_pins(project, sorted(map(str, needed)), wanted, ranges, sorted(present))


def _made_by_a_build(project: Workspace, metadata: Metadata, name: str) -> Iterator[tuple[str, File]]:
    version = metadata.version
    if (path := metadata.version_file) and path not in project.files:
        numbers = tuple(map(int, re.findall(r"\d+", version)))
        text = f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = {numbers}\n"
        yield path, File(text.encode())
    record = f"{name.replace('-', '_')}.egg-info/PKG-INFO"
    recorded = any(path.lower().endswith(record.lower()) for path in project.files)
    texts = (file.text or "" for path, file in project.files.items() if path.endswith(".py"))
    if name and not recorded and any(map(_ASKS_FOR_METADATA.search, texts)):
        yield record, File(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode())


def _for_tests(project: Workspace, metadata: Metadata) -> list[str]:
    """Returns the optional packages that are both declared and used. Anyone may own an undeclared name on an index."""
    declared = [each for each in metadata.optional if not each.url]
    if not declared:
        return []
    layout, imported, tests = project.layout, set[str](), ""
    for path, file in project.files.items():
        if layout.is_test(path) and (path.endswith(".py") or path == layout.pytest_config):
            tests += file.text or ""
        if path.endswith(".py") and (layout.is_test(path) or layout.is_library(path)):
            tree = parse_python(file.text or "")
            imported.update(_imports(tree, deep=layout.is_test(path)) if tree else ())

    words = set(re.findall(r"(?:mark\.|[(,]\s*)(\w+)(?=\s*[,):(\n])", tests))  # Fixtures and markers are among these.

    def is_used(name: str) -> bool:
        if name in _NEVER_FOR_TESTS:
            return False
        modules = {name, _MODULES.get(name), re.sub(r"^(python-|py-?)|-?(python|py)$", "", name), name.replace("-", "")}
        if not modules.isdisjoint(imported - sys.stdlib_module_names):
            return True
        sign = _SIGNS.get(name, name.replace("-", "_"))
        is_fixture = not words.isdisjoint((sign, f"{sign}_mock", f"{sign}_backend"))
        return not is_unwanted(name) and (_is_plugin(name) or is_fixture)

    used = [each for each in declared if is_used(normalised(each.name))]
    return sorted(set(map(_with_extras, used)))


def _is_plugin(name: str) -> bool:
    return "pytest" in normalised(name).split("-")


def _with_extras(requirement: Requirement) -> str:
    name = normalised(requirement.name)
    return f"{name}[{','.join(sorted(requirement.extras))}]" if requirement.extras else name


def _imports(node: ast.AST, deep: bool) -> Iterator[str]:
    """Yields what is imported unconditionally, named as a package would be. `deep` looks inside functions too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            prefix = "" if isinstance(child, ast.Import) else f"{'.' * child.level}{child.module or ''}."
            for alias in child.names:
                parts = (prefix + alias.name).split(".")
                yield from (normalised("-".join(parts[:length])) for length in (1, 2) if parts[0])
        elif isinstance(child, ast.Try):
            if all(
                isinstance(each.body[-1], ast.Raise) for each in child.handlers
            ):  # The handlers only reword the error.
                yield from _imports(child, deep)
        elif deep and isinstance(child, ast.stmt):
            yield from _imports(child, deep)
