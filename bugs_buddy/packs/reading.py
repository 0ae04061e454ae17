"""Reads packs: each index at once, and a task when it is first used."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import random
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel, ValidationError

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, PackError, did_you_mean, explain, other_format, quoted
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.core.workspace import File, Workspace, is_large
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.task import Codebase, Task

R = TypeVar("R", bound=BaseModel)
_HINT = "Restore it from a copy, or build the pack again."


def bundled_pack() -> Path:
    package = Path(__file__).resolve().parents[1]
    return package / "_tasks" if (package / "_tasks").is_dir() else package.parent / "tasks"


class _StoredFile(File):
    """A file that is read, and checked against its hash, when its content is first needed."""

    def __init__(self, place: Path, digest: str, subject: str) -> None:
        self._place, self.digest, self._subject = str(place), digest, subject

    @cached_property
    def data(self) -> bytes:  # type: ignore[override]
        return _checked(Path(self._place), self.digest, self._subject)


class _Listing(BaseModel):
    files: list[str]


class Pack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        file = fmt.index_file(folder)
        if not file.is_file():
            raise PackError(f"{folder} is not a task pack: it has no {file.name}. `bugs-buddy tasks build` makes one.")
        data = _read(file, f"The pack {folder}")
        try:
            self.index = fmt.Index.model_validate_json(data)
        except ValidationError as error:
            if any(each["loc"] == ("format",) and each["type"] != "missing" for each in error.errors()):
                raise PackError(other_format(f"The pack {folder}", json.loads(data)["format"], fmt.FORMAT)) from None
            raise PackError(f"The index {file} is damaged. {explain(error, 'field')} {_HINT}") from None
        self._recent = SharedCache[str, Codebase](lambda codebase: codebase.size)
        self._in_use: WeakValueDictionary[str, Codebase] = WeakValueDictionary()
        self._stored: WeakValueDictionary[str, File] = WeakValueDictionary()
        """Files by hash, so that two commits of a project share those that did not change."""
        self._lock = threading.Lock()

    def record(self, entry: fmt.Entry) -> fmt.TaskRecord:
        return _record(fmt.task_file(self.folder, entry.id), entry.sha256, fmt.TaskRecord, self._subject(entry))

    def _subject(self, entry: fmt.Entry) -> str:
        return f"The task {entry.id!r} in the pack {self.folder}"

    def load(self, entry: fmt.Entry) -> Task:
        subject, record = self._subject(entry), self.record(entry)
        checks = _record(fmt.checks_file(self.folder, record.checks), record.checks, fmt.HiddenChecks, subject)
        try:
            return Task(entry, record, self.codebase(entry.codebase, subject), checks)
        except (BadInputError, LookupError) as error:
            raise PackError(f"{subject} is damaged: its bug does not fit its codebase. {_HINT}") from error

    def codebase(self, name: str, subject: str) -> Codebase:
        with self._lock:
            if not (codebase := self._in_use.get(name)):
                digest = self.index.codebases.get(name, "")
                manifest = _record(fmt.manifest_file(self.folder, name), digest, fmt.Manifest, subject)
                healthy = Workspace(dict(self._files(name, manifest, subject)), manifest.layout)
                if healthy.digest != manifest.files_sha256:
                    raise PackError(f"{subject} is damaged: a file in codebases/{name} has been changed. {_HINT}")
                codebase = Codebase(name, healthy, manifest.scripts, manifest.editions, manifest.source)
            self._in_use[name] = self._recent[name] = codebase
            return codebase

    @cached_property
    def has_large_codebase(self) -> bool:
        for name in self.index.codebases:
            with contextlib.suppress(OSError, ValidationError):  # A reset says what is wrong with it.
                if is_large(len(_Listing.model_validate_json(fmt.manifest_file(self.folder, name).read_bytes()).files)):
                    return True
        return False

    def _files(self, name: str, manifest: fmt.Manifest, subject: str) -> Iterator[tuple[str, File]]:
        """Yields a codebase's files. A large codebase's content is not kept in memory until it is needed."""
        folder, pack_name = fmt.files_folder(self.folder, name), f"The pack {self.folder}"
        for path, blob in zip(manifest.files, manifest.blobs or itertools.repeat(""), strict=False):
            place = fmt.blob_file(self.folder, blob) if blob else folder / path
            if is_large(len(manifest.files)):
                digest = blob or File(_read(place, subject)).digest
                yield path, self._stored.setdefault(digest, _StoredFile(place, digest, pack_name))
            else:
                yield path, File(_read(place, subject))


def _read(file: Path, subject: str) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise PackError(f"{subject} is damaged: {file.name} cannot be read ({error.strerror}). {_HINT}") from None


def _checked(file: Path, sha256: str, subject: str) -> bytes:
    data = _read(file, subject)
    if not sha256 or not hashlib.sha256(data).hexdigest().startswith(sha256):
        raise PackError(f"{subject} is damaged: {file.name} does not match its hash. {_HINT}")
    return data


def _record(file: Path, sha256: str, kind: type[R], subject: str) -> R:
    try:
        return kind.model_validate_json(_checked(file, sha256, subject))
    except ValidationError as error:
        raise PackError(f"{subject} is damaged: {file.name} is not valid. {explain(error, 'field')} {_HINT}") from None


def _is_same_task(first: tuple[fmt.Entry, Pack], second: tuple[fmt.Entry, Pack]) -> bool:
    """A task's label, its report and the tests that it shows may be revised. Its code, bug and split may not."""
    try:
        records = [(entry, pack.record(entry)) for entry, pack in (first, second)]
    except PackError:
        return False
    one, other = [(entry.codebase, entry.split, record.bug, record.places) for entry, record in records]
    return one == other


def picked(entries: Sequence[fmt.Entry], seed: int | None) -> fmt.Entry:
    # `random()` is the one method whose sequence Python promises to keep.
    return entries[int(random.Random(seed).random() * len(entries))]


class Library:
    """The tasks of several packs, in the order of their ids.

    If two packs have revisions of one task, the bundled pack's is served, and otherwise that of the earlier pack.
    """

    def __init__(self, folders: Iterable[Path]) -> None:
        self._packs: dict[str, tuple[fmt.Entry, Pack]] = {}
        resolved = dict.fromkeys(folder.resolve() for folder in folders)
        bundled = bundled_pack().resolve()
        self.has_own_packs = any(folder != bundled for folder in resolved)
        """Whether it has any pack besides the bundled one, which is public."""
        for pack in map(Pack, sorted(resolved, key=lambda folder: folder != bundled)):
            for entry in pack.index.tasks:
                first, owner = self._packs.setdefault(entry.id, (entry, pack))
                if first != entry and not _is_same_task((first, owner), (entry, pack)):
                    raise PackError(
                        f"The packs {owner.folder} and {pack.folder} have different tasks named {entry.id!r}. "
                        "Serve one of them, or add the task again under another --id."
                    )
        self.entries = [entry for _, (entry, _) in sorted(self._packs.items())]
        self._selections: dict[tuple[Split | None, Difficulty | None], list[fmt.Entry]] = {}

    @property
    def digest(self) -> str:
        """A hash of every task and its codebase, however they are divided among packs."""
        tasks = [(entry, pack.index.codebases.get(entry.codebase)) for _, (entry, pack) in sorted(self._packs.items())]
        return hashlib.sha256(json.dumps([(entry.model_dump(), each) for entry, each in tasks]).encode()).hexdigest()

    @cached_property
    def has_large_codebase(self) -> bool:
        """Whether `available_files` can be partial. The first use reads every manifest."""
        return any(pack.has_large_codebase for pack in {pack for _, pack in self._packs.values()})

    def select(self, split: Split | None = None, difficulty: Difficulty | None = None) -> list[fmt.Entry]:
        """Returns the matching tasks. The list is shared, so don't change it."""
        if (split, difficulty) not in self._selections:
            self._selections[split, difficulty] = [
                each for each in self.entries if split in (None, each.split) and difficulty in (None, each.difficulty)
            ]
        return self._selections[split, difficulty]

    def pick(self, seed: int | None, split: Split | None, difficulty: Difficulty | None, faults: int = 1) -> fmt.Entry:
        """Picks a task by the seed. A hunt's is from a codebase with enough tasks, or else from the largest."""
        entries = self.select(split, difficulty)
        if entries and faults > 1:
            least = min(faults, max(self._proved_tasks[each.codebase] for each in entries))
            entries = [each for each in entries if self._proved_tasks[each.codebase] >= least]
        if not entries:
            offered = ", ".join(sorted({f"{each.split}/{each.difficulty}" for each in self.entries})) or "none"
            wanted = f"split {split or 'any'} and difficulty {difficulty or 'any'}"
            raise BadInputError(f"No task has {wanted}. There are: {offered}.")
        return picked(entries, seed)

    @cached_property
    def _proved_tasks(self) -> Counter[str]:
        return Counter(each.codebase for each in self.entries if not each.is_location_only)

    def entry(self, task_id: str) -> fmt.Entry:
        self.pack_of(task_id)
        return self._packs[task_id][0]

    def codebase_of(self, entry: fmt.Entry) -> Codebase:
        pack = self.pack_of(entry.id)
        return pack.codebase(entry.codebase, f"The pack {pack.folder}")

    def pack_of(self, task_id: str) -> Pack:
        if task_id not in self._packs:
            hint = did_you_mean(task_id, self._packs, "`bugs-buddy tasks list` shows them.")
            raise BadInputError(f"No task {quoted(task_id)}. {hint}")
        return self._packs[task_id][1]

    def load(self, task_id: str) -> Task:
        return self.pack_of(task_id).load(self.entry(task_id))


def open_library(settings: Settings, packs: Sequence[Path] = ()) -> Library:
    """Opens the given packs, or else the bundled one and those in the settings."""
    return Library(packs or [bundled_pack(), *settings.pack_folders])
