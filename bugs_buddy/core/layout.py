"""What each of a project's files is for, and how the project is imported and tested."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from pathlib import PurePosixPath

# In the order that pytest looks for them.
PYTEST_CONFIGS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_TEST_FOLDERS = frozenset({"tests", "test"})
_TEST_FILES = frozenset({"conftest.py", "tests.py", "test.py", *PYTEST_CONFIGS})
VENDOR_FOLDERS = frozenset(
    {"vendor", "vendors", "vendored", "vendorized", "extern", "external", "externals", "third_party", "thirdparty"}
)
"""Where a project keeps copies of others, with or without a leading underscore."""
SIDE_FOLDERS = frozenset(
    {
        *("doc", "docs", "documentation", "example", "examples", "demo", "demos", "sample", "samples", "notebooks"),
        *("bench", "benchmark", "benchmarks", "benchmarking", "perf", "profiling", "fuzz", "fuzzing", "fuzzers"),
        *("bin", "ci", "scripts", "tasks", "tools", "misc", "extras", "contrib", "maint"),
    }
)
"""At the top of a project, these hold neither the library nor its tests."""
_SIDE_FOLDERS_ANYWHERE = frozenset({"docs", "examples", "benchmarks", "testing", "__pyinstaller"})
_SIDE_FILES = frozenset(
    {
        *("setup", "ez_setup", "distribute_setup", "versioneer", "hatch_build", "pdm_build", "build", "release"),
        *("noxfile", "toxfile", "fabfile", "pavement", "dodo", "tasks", "manage", "runtests", "run_tests", "conf"),
        *("bench", "benchmark", "benchmarks", "example", "examples", "demo", "__main__"),
    }
)
_SIDE_FILES_ANYWHERE = frozenset({"_version", "__version__", "__about__", "__pkginfo__", "_static_version"})
_FIELDS_IN_FORMAT_1 = 8
COMMAND_FORM = re.compile(r"\w[\w.+-]{0,99}=[\w.]+:[\w.]+")
"""What each of a layout's `commands` must match."""
SCRIPT_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_SCRIPT_TEST = re.compile(r"(^|/)(__tests__/|__mocks__/|specs?/|e2e/|tests?\.\w+$)|[._-](test|spec|test-d)\.\w+$")


def is_script(path: str) -> bool:
    """Whether the file is TypeScript or JavaScript."""
    return path.endswith(SCRIPT_SUFFIXES)


def is_code(path: str) -> bool:
    return path.endswith(".py") or is_script(path)


@dataclass(frozen=True)
class Layout:
    import_roots: tuple[str, ...] = (".",)
    pytest_config: str | None = None
    pytest_args: tuple[str, ...] = ()
    test_paths: tuple[str, ...] = ()
    """What to run when nothing is selected. Empty leaves it to pytest."""
    set_aside: tuple[str, ...] = ()
    """Tests that need something that the sandbox denies, or that fail, vary or are slow on the healthy code."""
    test_files: tuple[str, ...] = ()
    """Files that pytest collects although their names don't say so."""
    requirements: tuple[str, ...] = ()
    """Every package that it needs beyond pytest, each as `name==version`."""
    packages: tuple[str, ...] = ()
    """Folders that are the library, although named as tooling would be."""
    hashes: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    """For each requirement, the hashes of its files, separated by spaces. No id uses them: an index gains files."""
    needs_session: bool = False
    """Whether its code starts processes, listens on sockets or writes beside itself. Every run is then a session."""
    socket_tests: tuple[str, ...] = ()
    """Tests that use sockets. A host that cannot keep those private sets them aside."""
    commands: tuple[str, ...] = ()
    """The commands that installing it would make, each as `name=module:function`."""
    environment: tuple[str, ...] = ()
    """The variables that its tests' set-up gives, each as `NAME=value`. Every run has them."""
    suite_scale: int = 1
    """How many times the usual time its tests are allowed."""

    def __repr__(self) -> str:
        """Leaves out the later fields while they have their defaults, since ids and certificates hash this text."""
        shown = [
            each.name
            for place, each in enumerate(fields(self))
            if each.repr and (place < _FIELDS_IN_FORMAT_1 or getattr(self, each.name) != each.default)
        ]
        return f"Layout({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def is_test(self, path: str) -> bool:
        """Whether the file is a test, a test's helper or data, or test configuration."""
        *folders, name = path.split("/")
        return (
            name in _TEST_FILES
            or not _TEST_FOLDERS.isdisjoint(folders)
            or (name.endswith(".py") and (name.startswith("test_") or name.endswith(("_test.py", "_tests.py"))))
            or path in self.test_files
            or (is_script(path) and bool(_SCRIPT_TEST.search(path)))
        )

    def is_source(self, path: str) -> bool:
        return path.endswith(".py") and not self.is_test(path)

    def is_library(self, path: str) -> bool:
        """Whether the file is source that the project's users import, and not its tooling or someone else's code."""
        *folders, name = path.removesuffix(".py").split("/")
        return (
            self.is_source(path)
            and not (folders[0] in SIDE_FOLDERS.difference(self.packages) if folders else name in _SIDE_FILES)
            and name not in _SIDE_FILES_ANYWHERE
            and not any(each in _SIDE_FOLDERS_ANYWHERE or each.strip("_") in VENDOR_FOLDERS for each in folders)
            and all(part.isidentifier() for part in self.module_name(path).split("."))
        )

    def module_name(self, path: str) -> str:
        """The name under which a Python file is imported."""
        file = PurePosixPath(path)
        root = max((root for root in self.import_roots if file.is_relative_to(root)), key=_depth, default=".")
        parts = file.relative_to(root).with_suffix("").parts
        return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def _depth(folder: str) -> int:
    return len(PurePosixPath(folder).parts)
