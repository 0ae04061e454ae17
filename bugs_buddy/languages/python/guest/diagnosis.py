"""A pytest plugin that finds why a new project's tests do not pass, and what their set-up gives them."""

from __future__ import annotations

import contextlib
import errno
import ipaddress
import os
import re
import shutil
import socket
import sys
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import pytest

from ....sandbox.guest import codebase
from . import django_app, plugins
from .suite_result import SuiteResult

PROCESS_EVENTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.system", "os.posix_spawn", "os.exec"}
_MISSING = re.compile(r"""(?:No module named|could not import) ['"]?(\w+)""")
_OWN_VARIABLES = re.compile(r"PYTEST_.*|HYPOTHESIS_.*|PY_COLORS|PYTHON.*|LD_.*|PATH|HOME|TMPDIR|TZ")


class Diagnosis:
    def __init__(self) -> None:
        self.denied: set[str] = set()
        """Tests that tried something which this run does not allow."""
        self.sockets: set[str] = set()
        self.missing: dict[str, str] = {}
        """What each test lacked, such as `module yaml` or `fixture mocker`."""
        self.absent_files: dict[str, str] = {}
        self.environment: dict[str, str] = {}
        self.import_roots: list[str] = []
        self._users = [""]  # The test or file in hand, and then any fixtures that are being set up for many tests.
        self._variables = dict(os.environ)
        sys.addaudithook(self._notice)
        with contextlib.suppress(ImportError):
            from multiprocessing.synchronize import SemLock

            make_lock = SemLock.__init__

            def noticed(*args: Any, **options: Any) -> None:
                self._notice("socket.bind", ())  # A session has shared memory only where it has sockets.
                make_lock(*args, **options)

            SemLock.__init__ = noticed  # type: ignore[method-assign]

    def added_to(self, result: SuiteResult) -> SuiteResult:
        return replace(
            result,
            denied=sorted(self.denied),
            sockets=sorted(self.sockets),
            missing=self.missing,
            absent_files=self.absent_files,
            environment=self.environment,
            import_roots=self.import_roots,
            broken_plugins=plugins.broken,
        )

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self._users = [collector.nodeid]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._note_missing(report.nodeid, str(report.longrepr))

    def pytest_collection_finish(self) -> None:
        self.note_set_up()

    def note_set_up(self) -> None:
        self.import_roots = [path for folder in sys.path if (path := codebase.relative(os.path.abspath(folder)))]
        changed = {name: value for name, value in os.environ.items() if self._variables.get(name) != value}
        self.environment = {
            name: value
            for name, value in changed.items()
            if not _OWN_VARIABLES.fullmatch(name) and codebase.stable(value) == value
        } | django_app.settings_in_use()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._users = [nodeid]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, object, object]:
        users = self._users
        if fixturedef.scope != "function":
            self._users = [*users, f"fixture {fixturedef.argname}"]
        try:
            return (yield)
        finally:
            self._users = users

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[Any]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        fixtures = [f"fixture {name}" for name in getattr(item, "fixturenames", ())]
        for tests in (self.denied, self.sockets):
            if not tests.isdisjoint(fixtures):
                tests.add(item.nodeid)
        for error in _chain(call.excinfo.value if call.excinfo else None):
            if isinstance(error, pytest.FixtureLookupError):
                self.missing[item.nodeid] = f"fixture {error.argname}"
            elif _is_denial(error):
                self.denied.add(item.nodeid)
            elif isinstance(error, FileNotFoundError) and error.filename:
                self.absent_files[item.nodeid] = codebase.stable(str(error.filename))
            elif isinstance(error, ImportError | pytest.skip.Exception):
                self._note_missing(item.nodeid, str(error))
            elif isinstance(error, pytest.fail.Exception) and "async def functions are not natively" in str(error):
                self.missing[item.nodeid] = "package pytest-asyncio"
        return report

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if any(_is_denial(each) for each in _chain(call.excinfo.value if call.excinfo else None)):
            self.denied.add(node.nodeid)

    def _note_missing(self, test: str, message: str) -> None:
        if found := _MISSING.search(message):
            self.missing[test] = f"module {found[1]}"

    def _notice(self, event: str, given: tuple[Any, ...]) -> None:
        if event in PROCESS_EVENTS:
            if not codebase.is_session or (event == "subprocess.Popen" and not shutil.which(given[0])):
                self.denied.update(self._users)
        elif _uses_socket(event, given):
            self.sockets.update(self._users)
            if not codebase.has_sockets or _is_elsewhere(event, given):
                self.denied.update(self._users)


def _is_denial(error: BaseException) -> bool:
    if isinstance(error, FileNotFoundError):  # This is how some hosts hide a file.
        path = str(error.filename)
        return os.path.isabs(path) and not path.startswith((codebase.root, codebase.scratch))
    is_read_only = isinstance(error, OSError) and error.errno == errno.EROFS
    return is_read_only or isinstance(error, PermissionError | socket.gaierror)


def _uses_socket(event: str, given: tuple[Any, ...]) -> bool:
    if event == "socket.__new__":
        return bool(given[1] != getattr(socket, "AF_UNIX", None))  # Each asyncio loop has such a pair.
    return event in ("socket.bind", "socket.connect", "socket.getaddrinfo")


def _is_elsewhere(event: str, given: tuple[Any, ...]) -> bool:
    address = given[1] if event == "socket.connect" else given if event == "socket.getaddrinfo" else None
    if not isinstance(address, tuple) or not address[0]:
        return False
    host = address[0].decode() if isinstance(address[0], bytes) else address[0]
    with contextlib.suppress(ValueError):
        return not ((number := ipaddress.ip_address(host)).is_loopback or number.is_unspecified)
    return bool(host != "localhost")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
