"""Works out which packages a project and its tests need, and pins them."""

from __future__ import annotations

import ast
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement

from bugs_buddy.core.errors import BadInputError, quoted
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
_FOR_TOOLS = ("types-", "flake8-", "sphinx-", "sphinxcontrib-", "mkdocs", "tox-", "pre-commit", "coveralls", "codecov")
_IMPORTERS = ("importorskip", "import_module", "find_spec")
_ASKS_FOR_METADATA = re.compile(r"importlib[._]metadata|importlib import .*metadata|pkg_resources")


def with_dependencies(
    project: Workspace, name: str = "", with_packages: Sequence[str] = (), *, generous: bool = False
) -> Workspace:
    """Returns the project as if it were installed. It blocks, and uses the network only to pin packages.

    Args:
        project: The project as it was read.
        name: Its name, if it declares none.
        with_packages: Requirements to add to those that it declares.
        generous: Also add what it declares for tests but is not seen to use, and what it can do without.
    """
    metadata = Metadata(project)
    name = metadata.name or name
    project = project.with_files(dict(_made_by_a_build(project, metadata, name)))
    project = Workspace(project.files, replace(project.layout, commands=metadata.commands))
    # The sandbox has pytest already, and the library must come from the codebase alone.
    present = {normalised(each) for each in (name, *PYTEST_PACKAGES, *library_modules(project))} - {""}
    needed = [
        each
        for each in [*metadata.runtime, *map(added_requirement, with_packages)]
        if normalised(each.name) not in present
    ]
    if direct := next((each for each in needed if each.url), None):
        raise BadInputError(
            f"The project depends on {direct.name} by a URL. Only wheels from a package index are installed, so "
            "name a released version."
        )
    settled = present | {normalised(added_requirement(each).name) for each in with_packages}
    wanted = [each for each in _for_tests(project, metadata, generous) if each.partition("[")[0] not in settled]
    # A plugin must suit our pytest, not the project's.
    ranges = {
        normalised(each.name): str(each.specifier) for each in metadata.optional[::-1] if not _is_plugin(each.name)
    }
    return with_pins(project, sorted(map(str, needed)), wanted, ranges, sorted(present))


def added_requirement(text: str) -> Requirement:
    """Reads a package that was given with `--with`."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        requirement = None
    if not requirement or requirement.url:
        raise BadInputError(
            f"--with takes a package on the index, such as pytest-mock or 'numpy<3', not {quoted(text)}."
        )
    if requirement.specifier and normalised(requirement.name) in PYTEST_PACKAGES:
        raise BadInputError(
            f"The sandbox has its own {requirement.name}, so --with cannot choose a version. Leave it out."
        )
    return requirement


def _made_by_a_build(project: Workspace, metadata: Metadata, name: str) -> Iterator[tuple[str, File]]:
    version = metadata.version
    if (path := metadata.version_file) and path not in project.files:
        numbers = tuple(map(int, re.findall(r"\d+", version)))
        text = f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = {numbers}\n"
        yield path, File(text.encode())
    folder = f"{name.replace('-', '_')}.egg-info"
    records = {posixpath.normpath(f"{root}/{folder}/pkg-info").lower() for root in project.layout.import_roots}
    if not name or not records.isdisjoint(path.lower() for path in project.files):
        return
    texts = (file.text or "" for path, file in project.files.items() if path.endswith(".py"))
    # A dependency may ask on the project's behalf, as Click does for `--version`.
    if metadata.runtime or "pytest11" in metadata.entry_points or any(map(_ASKS_FOR_METADATA.search, texts)):
        yield f"{folder}/PKG-INFO", File(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode())
        if metadata.entry_points:
            groups = (
                f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in points.items())
                for group, points in metadata.entry_points.items()
            )
            yield f"{folder}/entry_points.txt", File("\n".join(groups).encode())
            tops = sorted({module.partition(".")[0] for module in library_modules(project)})
            yield f"{folder}/top_level.txt", File("".join(f"{top}\n" for top in tops).encode())


def _for_tests(project: Workspace, metadata: Metadata, generous: bool) -> list[str]:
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
            imported.update(
                (_every_import(tree) if generous else _imports(tree, deep=layout.is_test(path))) if tree else ()
            )
    meant_for_tests = {normalised(each.name) for each in metadata.for_tests} if generous else set()

    words = set(re.findall(r"(?:mark\.|[(,]\s*)(\w+)(?=\s*[,):(\n])", tests))  # Fixtures and markers are among these.

    def is_used(name: str) -> bool:
        if name in _NEVER_FOR_TESTS or name.startswith(_FOR_TOOLS):
            return False
        modules = {name, _MODULES.get(name), re.sub(r"^(python-|py-?)|-?(python|py)$", "", name), name.replace("-", "")}
        if not modules.isdisjoint(imported - sys.stdlib_module_names):
            return True
        sign = _SIGNS.get(name, name.replace("-", "_"))
        is_fixture = not words.isdisjoint((sign, f"{sign}_mock", f"{sign}_backend"))
        return not is_unwanted(name) and (_is_plugin(name) or is_fixture or name in meant_for_tests)

    used = [each for each in declared if is_used(normalised(each.name))]
    return sorted(set(map(_with_extras, used)))


def _is_plugin(name: str) -> bool:
    return "pytest" in normalised(name).split("-")


def _with_extras(requirement: Requirement) -> str:
    name = normalised(requirement.name)
    return f"{name}[{','.join(sorted(requirement.extras))}]" if requirement.extras else name


def _every_import(tree: ast.AST) -> Iterator[str]:
    """Yields all that may be imported, however it is guarded."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _package_names(node)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORTERS):
            names = (each.value for each in node.args[:1] if isinstance(each, ast.Constant))
            yield from (normalised(str(name).partition(".")[0]) for name in names)


def _package_names(statement: ast.Import | ast.ImportFrom) -> Iterator[str]:
    prefix = "" if isinstance(statement, ast.Import) else f"{'.' * statement.level}{statement.module or ''}."
    for alias in statement.names:
        parts = (prefix + alias.name).split(".")
        for name in (normalised("-".join(parts[:length])) for length in (1, 2, 3) if parts[0]):
            yield from (name, name.replace("-", ""))


def _imports(node: ast.AST, deep: bool) -> Iterator[str]:
    """Yields what is imported unconditionally, named as a package would be. `deep` looks inside functions too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield from _package_names(child)
        elif isinstance(child, ast.Try):
            if all(
                isinstance(each.body[-1], ast.Raise) for each in child.handlers
            ):  # The handlers only reword the error.
                yield from _imports(child, deep)
        elif deep and isinstance(child, ast.stmt):
            yield from _imports(child, deep)
