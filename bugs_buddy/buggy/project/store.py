"""Stores a project's call graph and its investigations in SQLite. Several processes can use the file at once."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.buggy.project.database import Database
from bugs_buddy.proof.report import Patch, Proof, Report
from bugs_buddy.proof.syntax import FileGraph, GraphEdge, GraphNode, ParseError

VERSION = 1
_SCHEMA = """
CREATE TABLE files (path TEXT PRIMARY KEY, sha256 TEXT NOT NULL, project_sha256 TEXT NOT NULL);
CREATE TABLE nodes (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL, file TEXT NOT NULL REFERENCES files ON DELETE CASCADE,
    line INTEGER NOT NULL, end_line INTEGER NOT NULL);
CREATE TABLE edges (
    caller TEXT NOT NULL REFERENCES nodes ON DELETE CASCADE, callee TEXT NOT NULL, line INTEGER NOT NULL,
    certain INTEGER NOT NULL);
CREATE TABLE resolutions (
    file TEXT NOT NULL REFERENCES files ON DELETE CASCADE, line INTEGER NOT NULL, symbol TEXT NOT NULL, node TEXT);
CREATE TABLE faults (
    file TEXT NOT NULL REFERENCES files ON DELETE CASCADE, line INTEGER NOT NULL, "column" INTEGER NOT NULL,
    message TEXT NOT NULL);
CREATE TABLE investigations (id TEXT PRIMARY KEY, halt_asked INTEGER NOT NULL DEFAULT 0, report TEXT NOT NULL);
CREATE TABLE proofs (investigation TEXT PRIMARY KEY REFERENCES investigations, proof TEXT NOT NULL);
CREATE TABLE patches (
    investigation TEXT NOT NULL REFERENCES investigations, approved INTEGER NOT NULL, patch TEXT NOT NULL);
CREATE INDEX nodes_by_file ON nodes (file);
CREATE INDEX edges_by_caller ON edges (caller);
CREATE INDEX resolutions_by_file ON resolutions (file);
CREATE INDEX patches_by_investigation ON patches (investigation)
"""
Resolution = tuple[int, str, str | None]
"""A line, a name that is called there, and the node that it means."""
FindAffected = Callable[[list[str]], tuple[set[str], set[str]]]
"""Takes the changed files. Returns those files with their importers, and the nodes that they now define."""


@dataclass(frozen=True)
class FileIndex:
    graph: FileGraph
    errors: list[ParseError]


class Store(Database):
    """`files` lists every source file. Its `project_sha256` hashes the settings of its graph, or is empty."""

    def __init__(self, file: Path) -> None:
        super().__init__(file, _SCHEMA, VERSION)

    def catch_up(self, digests: Mapping[str, str], find_affected: FindAffected) -> None:
        """Deletes each file's graph that may not hold for the files as they are now."""
        with self._transaction("IMMEDIATE") as db:
            known = _digests(db)
            stale = {path for path in digests if known.get(path) != digests[path]}
            if known.keys() - digests.keys():  # There is no telling what was imported through a file that is gone.
                stale = {*known, *digests}
            elif stale and db.execute("SELECT 1 FROM nodes").fetchone():
                stale = _affected_files(db, stale, *find_affected(sorted(stale)))
            db.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in stale])
            db.executemany("INSERT INTO files VALUES (?, ?, '')", [(e, digests[e]) for e in stale if e in digests])

    def indexed(self, digests: Mapping[str, str], basis: str) -> dict[str, FileIndex]:
        """Returns the stored graphs of those files that have the same content and settings as when they were saved."""
        with self._transaction() as db:
            rows = db.execute("SELECT path, sha256 FROM files WHERE project_sha256 = ?", (basis,)).fetchall()
            return {path: _read_file_index(db, path) for path, sha256 in rows if digests.get(path) == sha256}

    def save_graphs(
        self, made: Mapping[str, tuple[FileIndex, list[Resolution]]], digests: Mapping[str, str], basis: str
    ) -> None:
        with self._transaction("IMMEDIATE") as db:
            if _digests(db) != digests:  # Another process has seen the project change meanwhile.
                return
            for path, (indexed, resolutions) in made.items():
                db.execute("DELETE FROM files WHERE path = ?", (path,))
                db.execute("INSERT INTO files VALUES (?, ?, ?)", (path, digests[path], basis))
                nodes, edges = map(vars, indexed.graph.nodes), map(vars, indexed.graph.edges)
                db.executemany("INSERT INTO nodes VALUES (:id, :name, :kind, :file, :line, :end_line)", nodes)
                db.executemany("INSERT INTO edges VALUES (:caller, :callee, :line, :certain)", edges)
                db.executemany("INSERT INTO resolutions VALUES (?, ?, ?, ?)", [(path, *each) for each in resolutions])
                faults = [(path, each.line, each.column, each.message) for each in indexed.errors]
                db.executemany("INSERT INTO faults VALUES (?, ?, ?, ?)", faults)

    def save(self, report: Report) -> None:
        rest = report.model_dump_json(exclude={"proof", "approved_patches", "rejected_patches"})
        with self._transaction("IMMEDIATE") as db:
            query = "INSERT INTO investigations (id, report) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET report = ?"
            db.execute(query, (report.id, rest, rest))
            if report.proof:
                db.execute("INSERT OR REPLACE INTO proofs VALUES (?, ?)", (report.id, report.proof.model_dump_json()))
            db.execute("DELETE FROM patches WHERE investigation = ?", (report.id,))
            for approved, patches in ((True, report.approved_patches), (False, report.rejected_patches)):
                rows = [(report.id, approved, each.model_dump_json()) for each in patches]
                db.executemany("INSERT INTO patches VALUES (?, ?, ?)", rows)

    def report(self, id: str) -> Report | None:
        with self._transaction() as db:
            query = "SELECT report, proof FROM investigations LEFT JOIN proofs ON investigation = id WHERE id = ?"
            row = db.execute(query, (id,)).fetchone()
            patches = db.execute("SELECT * FROM patches WHERE investigation = ? ORDER BY rowid", (id,)).fetchall()
        if row is None:
            return None
        report = Report.model_validate_json(row["report"])
        report.proof = Proof.model_validate_json(row["proof"]) if row["proof"] else None
        for each in patches:
            kept = report.approved_patches if each["approved"] else report.rejected_patches
            kept.append(Patch.model_validate_json(each["patch"]))
        return report

    def recent_ids(self, most: int) -> list[str]:
        with self._transaction() as db:
            return [id for (id,) in db.execute("SELECT id FROM investigations ORDER BY rowid DESC LIMIT ?", (most,))]

    def ask_to_halt(self, id: str) -> None:
        with self._transaction("IMMEDIATE") as db:
            db.execute("UPDATE investigations SET halt_asked = 1 WHERE id = ?", (id,))

    def is_halt_asked(self, id: str) -> bool:
        with self._transaction() as db:
            return bool(db.execute("SELECT 1 FROM investigations WHERE id = ? AND halt_asked", (id,)).fetchone())


def _digests(db: sqlite3.Connection) -> dict[str, str]:
    return dict(map(tuple, db.execute("SELECT path, sha256 FROM files")))


def _read_file_index(db: sqlite3.Connection, path: str) -> FileIndex:
    nodes = db.execute("SELECT * FROM nodes WHERE file = ? ORDER BY rowid", (path,))
    edges = db.execute(
        "SELECT edges.* FROM edges JOIN nodes ON caller = id WHERE file = ? ORDER BY edges.rowid", (path,)
    )
    faults = db.execute('SELECT line, "column", message FROM faults WHERE file = ? ORDER BY rowid', (path,))
    graph = FileGraph(nodes=[GraphNode(**row) for row in nodes], edges=[GraphEdge(**row) for row in edges])
    return FileIndex(graph, [ParseError(**row) for row in faults])


def _affected_files(db: sqlite3.Connection, changed: set[str], importers: set[str], defined: set[str]) -> set[str]:
    """Adds to the importers the files that call into a changed one, or that call a name that came or went there."""
    before = {id for id, file in db.execute("SELECT id, file FROM nodes WHERE kind != 'module'") if file in changed}
    names = {id.rpartition("::")[2].rpartition(".")[2] for id in before ^ defined}
    calls = db.execute("SELECT file, callee FROM edges JOIN nodes ON caller = id")
    unresolved = db.execute("SELECT file, symbol FROM resolutions WHERE node IS NULL")
    return {
        *importers,
        *(file for file, callee in calls if callee.rpartition("::")[0] in changed),
        *(file for file, symbol in unresolved if symbol.rpartition(".")[2] in names),
    }
