"""Opens a versioned SQLite file that several processes can use at once."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bugs_buddy.core.errors import BadInputError, other_format

_APPLICATION = 0x42554759  # "BUGY", so that another program's database is left alone.
_SECONDS_FOR_A_LOCK = 30


class Database:
    """Each method blocks, and is one transaction, so a killed process leaves all of a change or none."""

    def __init__(self, file: Path, schema: str, version: int) -> None:
        self.file = file
        with self._transaction("IMMEDIATE") as db:
            (found,) = db.execute("PRAGMA user_version").fetchone()
            (application,) = db.execute("PRAGMA application_id").fetchone()
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in schema.split(";"):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {version}")
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
            elif application != _APPLICATION:
                raise BadInputError(f"{file} is another program's database. Move it away, or choose another db_path.")
            elif found != version:
                raise BadInputError(other_format(f"The database {file}", found, version))
        with self._connection() as db:
            db.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.file, timeout=_SECONDS_FOR_A_LOCK, isolation_level=None)) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("PRAGMA synchronous = NORMAL")
                yield db
        except sqlite3.DatabaseError as error:
            cure = "Make its folder writable, or if it is damaged, move it away to begin a new one."
            raise BadInputError(f"The database {self.file} cannot be used: {error}. {cure}") from error

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            db.execute(f"BEGIN {kind}")
            yield db
            db.execute("COMMIT")
