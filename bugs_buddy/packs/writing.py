"""Adds a task to a pack. The index is replaced last, so an interrupted write leaves the pack as it was."""

from __future__ import annotations

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from bugs_buddy.errors import BadInputError
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.task import Task

_LOCK = ".pack.lock"
_OWN_NAMES = {_LOCK, "tasks", "codebases", ".gitattributes"}


def existing_pack(folder: Path) -> Pack | None:
    """None if a pack can be started there."""
    if fmt.index_file(folder).exists():
        return Pack(folder)
    if folder.exists() and (not folder.is_dir() or {each.name for each in folder.iterdir()} - _OWN_NAMES):
        raise BadInputError(f"{folder} is neither a task pack nor an empty folder. Choose another place for the pack.")
    return None


def refuse_taken_id(pack: Pack | None, task_id: str) -> None:
    if pack and any(entry.id.lower() == task_id.lower() for entry in pack.index.tasks):
        raise BadInputError(f"The pack {pack.folder} already has a task {task_id!r}. Give another --id.")


def add_to_pack(folder: Path, task: Task, public_key: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        pack = existing_pack(folder)
        refuse_taken_id(pack, task.summary.id)
        index, codebase = pack.index if pack else fmt.Index(format=fmt.FORMAT), task.codebase
        codebases = dict(index.codebases)
        if pack and codebase.name in codebases:
            if pack.codebase(codebase.name, f"The pack {folder}").scripts != codebase.scripts:
                raise BadInputError("Another process added this codebase to the pack meanwhile. Run this again.")
        else:
            shutil.rmtree(fmt.files_folder(folder, codebase.name), ignore_errors=True)
            healthy = codebase.healthy
            healthy.write_to(fmt.files_folder(folder, codebase.name))
            manifest = fmt.Manifest(
                layout=healthy.layout, files=list(healthy.files), files_sha256=healthy.digest, scripts=codebase.scripts
            )
            codebases[codebase.name] = _write(fmt.manifest_file(folder, codebase.name), manifest, depth=2)
        digest = _write(fmt.task_file(folder, task.summary.id), task.record, depth=3)
        (folder / ".gitattributes").write_bytes(b"# Files here are checked by hash.\n* -text\n")
        updated = fmt.Index(
            format=fmt.FORMAT,
            public_keys=list(dict.fromkeys([*index.public_keys, public_key])),
            codebases=codebases,
            tasks=[*index.tasks, fmt.Entry(**task.summary.model_dump(), sha256=digest)],
        )
        _write(fmt.index_file(folder), updated, depth=2)


def _write(file: Path, record: BaseModel, depth: int) -> str:
    data = (_laid_out(record.model_dump(mode="json"), depth) + "\n").encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    draft.write_bytes(data)
    draft.replace(file)
    return hashlib.sha256(data).hexdigest()


def _laid_out(value: Any, depth: int, indent: str = "") -> str:
    """JSON with a line for each item down to `depth`, which keeps it both small and readable in a diff."""
    if not depth or not value or not isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":"))
    pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    inner = indent + " "
    lines = [
        f"{inner}{json.dumps(key) + ': ' if key else ''}{_laid_out(item, depth - 1, inner)}" for key, item in pairs
    ]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + "\n" + ",\n".join(lines) + "\n" + indent + closing
