"""Adds tasks to a pack. The index is replaced last, so an interrupted write leaves the pack as it was."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from pydantic import BaseModel

from bugs_buddy.core.errors import BadInputError, obstacle_to_writing
from bugs_buddy.core.models import Difficulty
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.task import Codebase

_LOCK = ".pack.lock"
_OWN_NAMES = {_LOCK, "tasks", "checks", "codebases", "blobs", "drafts", ".gitattributes"}
_DIGITS_IN_A_NAME = 20
# These are left out when empty, so that a record that lacks them keeps its hash.
_OPTIONAL = {"blobs", "places", "row", "cuts", "writer", "pass_rate"}


class NewTask(NamedTuple):
    summary: fmt.Summary
    record: fmt.TaskRecord
    checks: fmt.HiddenChecks
    codebase: Codebase


def existing_pack(folder: Path) -> Pack | None:
    """Opens the pack in a folder. Returns None if there is none, and a new one can be started there."""
    if fmt.index_file(folder).exists():
        return Pack(folder)
    if folder.exists() and (not folder.is_dir() or {each.name for each in folder.iterdir()} - _OWN_NAMES):
        raise BadInputError(f"{folder} is neither a task pack nor an empty folder. Choose another place for the pack.")
    if nearest := obstacle_to_writing(folder):
        raise BadInputError(f"{nearest} is not a folder that can be written. Choose another place for the pack.")
    return None


def refuse_taken_ids(pack: Pack | None, ids: Sequence[str]) -> None:
    taken = {entry.id.lower() for entry in pack.index.tasks} if pack else set()
    for task_id in ids:
        if pack and task_id.lower() in taken:
            raise BadInputError(
                f"The pack {pack.folder} already has a task {task_id!r}. Give another --id, or if two builds are "
                "running, let one finish."
            )


def add_to_pack(
    folder: Path, tasks: Sequence[NewTask], public_key: str, builds: Mapping[str, fmt.Progress] | None = None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        pack = existing_pack(folder)
        refuse_taken_ids(pack, [each.summary.id for each in tasks])
        index = pack.index if pack else fmt.Index(format=fmt.FORMAT)
        codebases = dict(index.codebases)
        for name, task in {each.codebase.name: each for each in tasks}.items():
            by_content = task.summary.is_location_only  # Each is another commit of a repository that may be large.
            if name not in codebases:
                manifest = _encoded(_manifest(task.codebase, by_content))
                (_write_blobs if by_content else _write_files)(folder, task.codebase)
                codebases[name] = _write(fmt.manifest_file(folder, name), manifest)
            elif pack and not _is_same(pack.codebase(name, f"The pack {folder}"), task.codebase):
                raise BadInputError("Another process added this codebase to the pack meanwhile. Run this again.")
        entries = [*index.tasks, *(_write_task(folder, each) for each in tasks)]
        (folder / ".gitattributes").write_bytes(b"# Files here are checked by hash.\n* -text\n")
        updated = fmt.Index(
            format=fmt.FORMAT,
            public_keys=list(dict.fromkeys([*index.public_keys, *filter(None, [public_key])])),
            codebases=dict(sorted(codebases.items())),
            builds={**index.builds, **(builds or {})},
            tasks=sorted(entries, key=lambda each: each.id),
        )
        _write(fmt.index_file(folder), _encoded(updated))


def set_difficulties(folder: Path, labels: Mapping[str, Difficulty]) -> None:
    """Changes the labels of the tasks with these ids. No hash or certificate covers a label."""
    with FileLock(folder / _LOCK):
        index = Pack(folder).index
        entries = [each.model_copy(update={"difficulty": labels.get(each.id, each.difficulty)}) for each in index.tasks]
        _write(fmt.index_file(folder), _encoded(index.model_copy(update={"tasks": entries})))


def _is_same(stored: Codebase, new: Codebase) -> bool:
    """The stored one may have older hashes of its dependencies' files, or none, and it keeps those."""
    layout = replace(new.healthy.layout, hashes=stored.healthy.layout.hashes)
    manifest = _manifest(new, by_content=False).model_copy(update={"layout": layout})
    return _encoded(manifest) == _encoded(_manifest(stored, by_content=False))


def replace_reports(folder: Path, reports: Mapping[str, fmt.Report]) -> None:
    """Gives the tasks with these ids other reports. If it is interrupted, those tasks no longer match the index."""
    with FileLock(folder / _LOCK):
        index, entries = Pack(folder).index, []
        for entry in index.tasks:
            if report := reports.get(entry.id):
                file = fmt.task_file(folder, entry.id)
                record = fmt.TaskRecord.model_validate_json(file.read_bytes()).model_copy(update={"report": report})
                entry = entry.model_copy(update={"sha256": _write(file, _encoded(record))})
            entries.append(entry)
        _write(fmt.index_file(folder), _encoded(index.model_copy(update={"tasks": entries})))


def _write_files(folder: Path, codebase: Codebase) -> None:
    shutil.rmtree(fmt.files_folder(folder, codebase.name), ignore_errors=True)
    codebase.healthy.write_to(fmt.files_folder(folder, codebase.name))


def _write_blobs(folder: Path, codebase: Codebase) -> None:
    for file in codebase.healthy.files.values():
        if not (place := fmt.blob_file(folder, file.digest)).exists():
            _write(place, file.data)


def _manifest(codebase: Codebase, by_content: bool) -> fmt.Manifest:
    return fmt.Manifest(
        source=codebase.source,
        layout=codebase.healthy.layout,
        files=list(codebase.healthy.files),
        files_sha256=codebase.healthy.digest,
        scripts=codebase.scripts,
        editions=codebase.test_subsets,
        blobs=[file.digest for file in codebase.healthy.files.values()] if by_content else [],
    )


def _write_task(folder: Path, task: NewTask) -> fmt.Entry:
    checks = _encoded(task.checks)
    name = _hash(checks)[:_DIGITS_IN_A_NAME]
    _write(fmt.checks_file(folder, name), checks)
    record = _encoded(task.record.model_copy(update={"checks": name}))
    return fmt.Entry(**task.summary.model_dump(), sha256=_write(fmt.task_file(folder, task.summary.id), record))


def _write(file: Path, data: bytes) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    draft.write_bytes(data)
    draft.replace(file)
    return _hash(data)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _encoded(record: BaseModel) -> bytes:
    fields = {name: each for name, each in record.model_dump(mode="json").items() if each or name not in _OPTIONAL}
    return (_laid_out(fields, depth=2) + "\n").encode()


def _laid_out(value: Any, depth: int, indent: str = "") -> str:
    """Writes JSON with a line for each item down to `depth`, which keeps it both small and readable in a diff."""
    if not depth or not value or not isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":"))
    pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    inner = indent + " "
    lines = [
        f"{inner}{json.dumps(key) + ': ' if key else ''}{_laid_out(item, depth - 1, inner)}" for key, item in pairs
    ]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + "\n" + ",\n".join(lines) + "\n" + indent + closing
