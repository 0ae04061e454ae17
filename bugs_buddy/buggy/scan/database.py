"""Keeps the results of earlier scans, and each finding's history, in `.debugger/scans.db`."""

from __future__ import annotations

import hashlib
import shlex
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from pydantic import BaseModel

from bugs_buddy.buggy.project.database import Database
from bugs_buddy.buggy.scan.plan import Function, Plan
from bugs_buddy.buggy.scan.report import FileTrend, Finding, Moment, Trends
from bugs_buddy.proof.report import Proof
from bugs_buddy.sandbox.guest.footprint import Footprint

VERSION = 1
_SCHEMA = """
CREATE TABLE plans (file TEXT PRIMARY KEY, state TEXT NOT NULL, plan TEXT NOT NULL);
CREATE TABLE outcomes (file TEXT NOT NULL, function TEXT NOT NULL, outcome TEXT NOT NULL, PRIMARY KEY (file, function));
CREATE TABLE findings (id TEXT NOT NULL, file TEXT NOT NULL, is_open INTEGER NOT NULL, finding TEXT NOT NULL);
CREATE TABLE moments (at TEXT NOT NULL, open INTEGER NOT NULL, new INTEGER NOT NULL, fixed INTEGER NOT NULL)
"""
_MOST_MOMENTS, _MOST_FILES = 30, 50
Key = tuple[str, str]
"""A file, and a function in it."""


class Stamp(BaseModel):
    """Hashes of what a result depends on. It holds while the first two stay the same, and its file still imports."""

    outside: str = ""
    """Buggy, the settings, the interpreter and the installed packages."""
    inside: str = ""
    """The parts of the project that the function depends on."""
    modules: str = ""
    """The whole text of each file that is imported with the function's."""
    project: str = ""


class FunctionResult(BaseModel):
    """The result of searching one function for a bug."""

    stamp: Stamp = Stamp()
    footprint: Footprint | None = None
    is_deep: bool = False
    proof: Proof | None = None
    skipped: str | None = None
    error: str | None = None
    doubt: str | None = None
    may_vary: bool = False
    """A busy machine may have caused it, so the next scan tries again."""


class ScanDatabase(Database):
    def __init__(self, file: Path) -> None:
        super().__init__(file, _SCHEMA, VERSION)

    def plans(self, states: Mapping[str, str]) -> dict[str, Plan]:
        """Returns the stored plans of those files whose state is still the one in `states`."""
        with self._transaction() as db:
            rows = db.execute("SELECT file, state, plan FROM plans")
            return {file: Plan.model_validate_json(plan) for file, state, plan in rows if states.get(file) == state}

    def save_plans(self, plans: Mapping[str, Plan], states: Mapping[str, str]) -> None:
        with self._transaction("IMMEDIATE") as db:
            rows = [(file, states[file], plan.model_dump_json()) for file, plan in plans.items()]
            db.executemany("INSERT OR REPLACE INTO plans VALUES (?, ?, ?)", rows)

    def outcomes(self, files: Collection[str]) -> dict[Key, FunctionResult]:
        with self._transaction() as db:
            rows = db.execute("SELECT file, function, outcome FROM outcomes")
            return {
                (file, name): FunctionResult.model_validate_json(text) for file, name, text in rows if file in files
            }

    def save_outcomes(self, outcomes: Mapping[Key, FunctionResult]) -> None:
        with self._transaction("IMMEDIATE") as db:
            rows = [(*key, each.model_dump_json(exclude_defaults=True)) for key, each in outcomes.items()]
            db.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", rows)

    def record_scan(
        self, proofs: Mapping[Function, Proof], is_gone: Callable[[Finding], bool], files: Collection[str]
    ) -> tuple[list[Finding], list[Finding]]:
        """Records a scan, and returns all of the project's open findings and those that are now fixed.

        `files` are all the files that exist. What is stored about any other is deleted.
        """
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        with self._transaction("IMMEDIATE") as db:
            rows = db.execute("SELECT finding FROM findings WHERE is_open").fetchall()
            earlier = {(each.file, each.function): each for each in (Finding.model_validate_json(r[0]) for r in rows)}
            found = []
            for function, proof in proofs.items():
                moved = (key for key in earlier if key[1] == function.name and key[0] not in files)
                previous = earlier.pop((function.file, function.name), None) or earlier.pop(next(moved, ("", "")), None)
                found.append(_finding(function, proof, previous, now))
            gone = [each for each in earlier.values() if is_gone(each)]
            found += [each.model_copy(update={"status": "open"}) for each in earlier.values() if each not in gone]
            fixed = [each.model_copy(update={"status": "fixed", "fixed_at": now}) for each in gone]
            db.execute("DELETE FROM findings WHERE is_open")
            db.executemany(
                "INSERT INTO findings VALUES (?, ?, ?, ?)",
                [(each.id, each.file, each.status != "fixed", each.model_dump_json()) for each in found + fixed],
            )
            if (new := sum(each.status == "new" for each in found)) or fixed:
                db.execute("INSERT INTO moments VALUES (?, ?, ?, ?)", (now, len(found), new, len(fixed)))
            _forget_all_but(db, files)
        return sorted(found, key=lambda each: (each.file, each.line)), fixed

    def trends(self) -> Trends:
        with self._transaction() as db:
            query = (
                "SELECT file, sum(is_open) AS open, sum(NOT is_open) AS fixed FROM findings "
                "GROUP BY file ORDER BY open DESC, fixed DESC, file LIMIT ?"
            )
            files = [FileTrend(**row) for row in db.execute(query, (_MOST_FILES,))]
            moments = db.execute("SELECT * FROM moments ORDER BY rowid DESC LIMIT ?", (_MOST_MOMENTS,)).fetchall()
            return Trends(by_file=files, over_time=[Moment(**row) for row in reversed(moments)])


def _finding(function: Function, proof: Proof, earlier: Finding | None, now: str) -> Finding:
    own_id = hashlib.sha256(f"{function.file}::{function.name}".encode()).hexdigest()[:16]
    return Finding(
        id=earlier.id if earlier else own_id,
        status="open" if earlier else "new",
        first_seen=earlier.first_seen if earlier else now,
        function=function.name,
        file=function.file,
        line=function.line,
        command=shlex.join(["buggy", "investigate", function.name, "--file", function.file]),
        **proof.model_dump(include={"oracle", "violated", "inputs", "call", "observed"}),
    )


def _forget_all_but(db: sqlite3.Connection, files: Collection[str]) -> None:
    gone = [(file,) for (file,) in db.execute("SELECT file FROM plans").fetchall() if file not in files]
    db.executemany("DELETE FROM plans WHERE file = ?", gone)
    db.executemany("DELETE FROM outcomes WHERE file = ?", gone)
