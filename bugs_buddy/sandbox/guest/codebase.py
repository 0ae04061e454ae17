"""The codebase as a child sees it: where it lies, and how its modules are loaded."""

from __future__ import annotations

import _imp
import contextlib
import dis
import functools
import hashlib
import importlib.machinery
import importlib.util
import marshal
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType

from .compiled import Marshalled
from .folders import GUEST_FOLDERS
from .protocol import Request
from .scrub import scrub

SCRIPT_MODULE, SCRIPT_FILE = "__script__", "<script>"
root = ""
scratch = ""
environment: dict[str, str] = {}
is_session = has_sockets = False
commands: dict[str, str] = {}
"""The `module:function` of each command that installing the codebase would make."""
_tool_folders: list[str] = []
_compiled: dict[str, Marshalled] = {}
_bytecode_folder = _dependency_folder = ""
_MOST_FRAMES = 12
_RAISE = dis.opmap["RAISE_VARARGS"]


def enter(request: Request, scratch_folder: str, compiled: dict[str, Marshalled]) -> None:
    """Makes the codebase and its dependencies importable."""
    global root, scratch, is_session, has_sockets, _bytecode_folder, _dependency_folder
    root, scratch, _dependency_folder = request.project, scratch_folder, request.dependencies
    is_session, has_sockets = bool(request.session), request.confinement.has_sockets
    if request.packages:
        _bytecode_folder, _tool_folders[:] = request.packages.bytecode, request.packages.tools
        sys.path += [folder for folder in request.packages.path if folder not in sys.path]
    sys.path += filter(None, [request.dependencies])
    if request.pytest_files:
        sys.meta_path.append(_Finder(request.pytest_files))
    _compiled.update(compiled)
    environment.update(each.partition("=")[::2] for each in request.environment)
    if request.session:
        commands.update(each.partition("=")[::2] for each in request.session.commands)
    sys.path[:0] = [os.path.normpath(os.path.join(root, folder)) for folder in request.import_roots]
    forget(request.provides)
    importlib.machinery.SourceFileLoader.get_code = _code_of  # type: ignore[method-assign,assignment]


@contextlib.contextmanager
def tools_importable() -> Iterator[None]:
    """Puts the sandbox's own pytest before any that the project has."""
    sys.path[:0] = _tool_folders
    try:
        yield
    finally:
        del sys.path[: len(_tool_folders)]


def forget(provides: list[str]) -> None:
    """Drops the sandbox's own modules that have these names, so that none stands in for the codebase's."""
    shadowed = {name for name in provides if name in sys.modules and name not in sys.builtin_module_names}
    if not shadowed:  # As is usual. Merely reading each name would copy a hundred of the worker's pages.
        return
    for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
        if not _imp.is_frozen(name):
            del sys.modules[name]


class _Finder:
    """Finds modules in a folder that can't be listed."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self._files[name]) if name in self._files else None


def relative(filename: str) -> str | None:
    """The file's path in the codebase, or None for a file elsewhere."""
    return filename[len(root) + 1 :].replace(os.sep, "/") if filename.startswith(root + os.sep) else None


@functools.cache
def defines(cls: type) -> bool:
    """Whether the class, or one that it inherits from, is the codebase's or a script's."""
    return any(base.__module__ == SCRIPT_MODULE or file_of(base.__module__) for base in cls.__mro__)


def file_of(module_name: object) -> str | None:
    """The path in the codebase that a module was loaded from."""
    return relative(_loaded_from(module_name))


def has_dependencies() -> bool:
    return bool(_dependency_folder)


def is_dependency(module_name: object) -> bool:
    """Whether a module is from one of the project's pinned packages, which every run can import."""
    return bool(_dependency_folder) and _loaded_from(module_name).startswith(_dependency_folder + os.sep)


def _loaded_from(module_name: object) -> str:
    module = sys.modules.get(module_name) if isinstance(module_name, str) else None
    return vars(module).get("__file__") or "" if isinstance(module, ModuleType) else ""


def raised_on_purpose(error: BaseException) -> bool:
    """Whether a `raise` in the codebase made this exception, as opposed to a failed operation or assertion."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if isinstance(error, StopIteration | StopAsyncIteration | SystemExit):
        return True
    if last is None or isinstance(error, AssertionError):
        return False
    code = last.tb_frame.f_code
    ours = relative(code.co_filename) or code.co_filename == SCRIPT_FILE
    return bool(ours) and code.co_code[last.tb_lasti] == _RAISE


def stable(text: str) -> str:
    return scrub(text, root, scratch)


def printable(text: str) -> str:
    """Makes a text stable, and escapes any half of a surrogate pair, which could not be signed or sent."""
    return stable(text).encode(errors="backslashreplace").decode()


def replace_code(path: str, code: Marshalled) -> Marshalled:
    """Returns what it replaced."""
    previous, _compiled[path] = _compiled.get(path, b""), code
    return previous


def replace_sources(sources: dict[str, bytes]) -> None:
    """Has these modules imported in place of the files of those names."""
    for path, source in sources.items():
        with warnings.catch_warnings(action="ignore"):
            replace_code(path, marshal.dumps(compile(source, path, "exec", dont_inherit=True)))


def _precompiled(filename: str) -> CodeType | None:
    data = _compiled.get(relative(filename) or "")
    return _loaded(data, filename) if data else None


provided_code: Callable[[str], CodeType | None] = _precompiled
_get_code = importlib.machinery.SourceFileLoader.get_code


def load_code_with(provide: Callable[[str], CodeType | None]) -> None:
    """Has `provide(filename)` give each module's code, whether Python or pytest imports it."""
    global provided_code
    provided_code = provide


def _code_of(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
    code = provided_code(loader.path)
    if code or not _bytecode_folder or os.path.exists(importlib.util.cache_from_source(loader.path)):
        return code or _get_code(loader, name)
    kept = Path(_bytecode_folder, hashlib.sha256(loader.get_data(loader.path)).hexdigest())
    with contextlib.suppress(OSError, EOFError, ValueError):  # Another run may be writing it.
        return _loaded(kept.read_bytes(), loader.path)
    code = _get_code(loader, name)
    with contextlib.suppress(OSError), kept.open("xb") as file:
        file.write(marshal.dumps(code))
    return code


def _loaded(data: Marshalled, filename: str) -> CodeType:
    code: CodeType = marshal.loads(data)
    _imp._fix_co_filename(code, filename)  # type: ignore[attr-defined]
    return code


def describe(error: BaseException) -> str:
    """Describes an exception in one line, such as `KeyError: 'id'`."""
    return " ".join(printable("".join(traceback.format_exception_only(error))).split())[:400]


def format_traceback(error: BaseException) -> str:
    """Formats a traceback as Python does, less the frames of the sandbox and of the import system."""
    report = traceback.TracebackException.from_exception(error, limit=-_MOST_FRAMES)
    each: traceback.TracebackException | None = report
    while each:
        each.stack[:] = [frame for frame in each.stack if not frame.filename.startswith((*GUEST_FOLDERS, "<frozen"))]
        each = each.__cause__ or each.__context__
    return stable("".join(report.format()))
