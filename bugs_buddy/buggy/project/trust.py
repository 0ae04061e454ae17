"""Keeps what a project would run outside the sandbox, such as its plugs, from running until the user trusts it."""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
from functools import partial
from pathlib import Path

import platformdirs

from bugs_buddy.buggy.project.own_programs import own_programs
from bugs_buddy.buggy.project.settings import FILE_NAME, LspSettings, PlugSettings, ProjectSettings, read_settings
from bugs_buddy.core.atomic import write_atomically
from bugs_buddy.proof.report import Result


class TrustQuestion(Result):
    root: str
    programs: list[str]
    fingerprint: str
    """It stands for the programs, and for the files that they name, as they are now."""
    changes_results: bool
    """Whether a proof or a scan may come out differently without them. A language server has no part in those."""


class Trust:
    """Reads the project's files and the user's decision, and blocks while it does."""

    def __init__(
        self,
        root: Path,
        settings: ProjectSettings | None = None,
        *,
        is_python_given: bool = False,
        is_given: bool = False,
    ) -> None:
        """`is_python_given` says that the caller has set `sandbox.python`, and `is_given` that it trusts all."""
        self._root, self._settings = root, settings or read_settings(root / FILE_NAME, {})
        self._read_again = partial(Trust, root, self._settings, is_python_given=is_python_given, is_given=is_given)
        self._programs = own_programs(root, self._settings, is_python_given=is_python_given)
        self.programs = [each.description for each in self._programs]
        self.fingerprint = _hash([[each.description, each.contents] for each in self._programs])
        # The project could forge a decision that was kept in it.
        self._folder = platformdirs.user_config_path("bugs-buddy") / "trust" / _hash(str(root))
        self.is_trusted = is_given or not self.programs or (self._folder / self.fingerprint).exists()
        self.has_trusted_server = self.is_trusted and not is_given and any(e.section == "lsp" for e in self._programs)
        self._is_refused = (self._folder / f"{self.fingerprint}.refused").exists()

    @property
    def question(self) -> TrustQuestion | None:
        """What the user has yet to decide, if anything."""
        if self.is_trusted or self._is_refused:
            return None
        changes_results = any(each.section != "lsp" for each in self._programs)
        known = {"root": str(self._root), "programs": self.programs, "fingerprint": self.fingerprint}
        return TrustQuestion(**known, changes_results=changes_results)

    @property
    def was_asked_before(self) -> bool:
        return self._folder.exists()

    @property
    def warning(self) -> str | None:
        if self.is_trusted:
            return None
        why = "has changed since you decided" if self.question and self.was_asked_before else "is not trusted"
        return (
            f"Left out what the project would run outside the sandbox, as it {why}: {'; '.join(self.programs)}. "
            f"To allow it, the user must read it, and run `buggy trust` in {self._root}."
        )

    @property
    def settings(self) -> ProjectSettings:
        """The settings that may be used. Buggy's own parts stand in for whatever is not trusted."""
        settings = self._settings
        stand_ins = {
            "plugs": PlugSettings(),
            "parser": settings.parser.model_copy(update={"grammar_path": None}),
            "sandbox": settings.sandbox.model_copy(update={"python": sys.executable}),
            # Even the default server is looked for among the project's packages.
            "lsp": LspSettings(command="none" if any(each.is_committed for each in self._programs) else None),
        }
        withheld = [] if self.is_trusted else self._programs
        return settings.model_copy(update={each.section: stand_ins[each.section] for each in withheld})

    @property
    def is_current(self) -> bool:
        """Whether the files and the decision are still as they were read."""
        now = self._read_again()
        return (now.fingerprint, now.is_trusted, now.question) == (self.fingerprint, self.is_trusted, self.question)

    def decide(self, *, is_trusted: bool) -> None:
        """Records the decision. Earlier versions stay trusted, as for another branch, until one is refused."""
        if not is_trusted and self._folder.exists():
            shutil.rmtree(self._folder)
        name = self.fingerprint if is_trusted else f"{self.fingerprint}.refused"
        write_atomically(self._folder / name, json.dumps({"root": str(self._root), "programs": self.programs}).encode())


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
