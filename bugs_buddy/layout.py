"""What each of a project's files is for, and how the project is imported and tested."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

# In the order that pytest looks for them.
PYTEST_CONFIGS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_TEST_FOLDERS = frozenset({"tests", "test"})
_TEST_FILES = frozenset({"conftest.py", "tests.py", "test.py", *PYTEST_CONFIGS})


@dataclass(frozen=True)
class Layout:
    import_roots: tuple[str, ...] = (".",)
    pytest_config: str | None = None
    pytest_args: tuple[str, ...] = ()
    test_paths: tuple[str, ...] = ()
    """What to run when nothing is selected. Empty leaves it to pytest."""
    set_aside: tuple[str, ...] = ()
    """Tests that need something that the sandbox denies."""
    test_files: tuple[str, ...] = ()
    """Files that pytest collects although their names don't say so."""

    def is_test(self, path: str) -> bool:
        """Whether the file is a test, a test's helper or data, or test configuration."""
        *folders, name = path.split("/")
        return (
            name in _TEST_FILES
            or not _TEST_FOLDERS.isdisjoint(folders)
            or (name.endswith(".py") and (name.startswith("test_") or name.endswith(("_test.py", "_tests.py"))))
            or path in self.test_files
        )

    def is_source(self, path: str) -> bool:
        return path.endswith(".py") and not self.is_test(path)

    def module_name(self, path: str) -> str:
        """The name under which a Python file is imported."""
        file = PurePosixPath(path)
        root = max((root for root in self.import_roots if file.is_relative_to(root)), key=_depth, default=".")
        parts = file.relative_to(root).with_suffix("").parts
        return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def _depth(folder: str) -> int:
    return len(PurePosixPath(folder).parts)
