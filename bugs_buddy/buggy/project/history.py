"""Records investigations so that other processes can read their status and halt them."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bugs_buddy.buggy.project.store import Store
from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.proof.report import Report

FOLDER = ".debugger"
POLL_SECONDS = 0.1
_MOST_RECENT, _MOST_SECONDS_TO_HALT = 20, 10


def state_folder(root: Path) -> Path:
    """Creates `.debugger/` with its own `.gitignore`, so that the project's needn't change."""
    folder = root / FOLDER
    try:
        folder.mkdir(exist_ok=True)
        with suppress(FileExistsError), (folder / ".gitignore").open("x", encoding="utf-8") as file:
            file.write("*\n")
    except OSError as error:
        raise BadInputError(
            f"{folder} cannot be made: {error.strerror}. Work in a copy that you can write to."
        ) from None
    return folder


class History:
    """The investigations of one project. Each method blocks."""

    def __init__(self, root: Path, db_path: Path | None = None) -> None:
        file = root / db_path if db_path else state_folder(root) / "graph.db"
        file.parent.mkdir(parents=True, exist_ok=True)
        self.store = Store(file)

    @contextmanager
    def running(self, report: Report) -> Iterator[None]:
        """Gives the report its id, and saves it however the investigation ends."""
        report.id = f"inv_{time.strftime('%Y%m%d%H%M%S', time.gmtime())}_{secrets.token_hex(4)}"
        with ExitStack() as stack:
            stack.callback(self._forget_lock, report.id)
            stack.enter_context(self._lock(report.id))
            self.store.save(report)
            try:
                yield
            finally:
                report.status = "halted" if report.status == "running" else report.status
                self.store.save(report)

    def status(self, id: str) -> Report:
        report = self.store.report(id)
        if report is None:
            hint = did_you_mean(id, self.store.recent_ids(_MOST_RECENT), "`buggy status` lists the recent ones.")
            raise BadInputError(f"No investigation {quoted(id)} in this project. {hint}")
        if report.status != "running":
            return report
        with suppress(Timeout), self._lock(id).acquire(blocking=False):  # The system frees a dead process's lock.
            report = self.store.report(id) or report
            if report.status == "running":
                report.status = "halted"
                report.notes.append("Its process ended before it finished.")
                self.store.save(report)
            self._forget_lock(id)
        return report

    def recent(self) -> list[Report]:
        return [self.status(id) for id in self.store.recent_ids(_MOST_RECENT)]

    def halt(self, id: str) -> Report:
        """Asks an investigation to stop, and waits for that. One that has finished stays as it is."""
        deadline = time.monotonic() + _MOST_SECONDS_TO_HALT
        while (report := self.status(id)).status == "running" and time.monotonic() < deadline:
            self.store.ask_to_halt(id)
            time.sleep(POLL_SECONDS / 2)
        return report

    def _lock(self, id: str) -> FileLock:
        return FileLock(self.store.file.with_name(f"{id}.lock"))

    def _forget_lock(self, id: str) -> None:
        with suppress(OSError):
            Path(self._lock(id).lock_file).unlink()
