"""The errors that Bugs Buddy raises on purpose. Each message names the cause and the cure."""

from __future__ import annotations

import bisect
import difflib
import heapq
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_MOST_FAULTS_LISTED, _MOST_CHOICES_LISTED = 5, 10
_LONGEST_QUOTE, _MOST_FAULTS_READ = 80, 2000
_MOST_NAMES_COMPARED, _NEIGHBOURS = 1000, 20
_MOST_TEXTS_ALIGNED, _LONGEST_TEXT_ALIGNED = 40, 200


class BugsBuddyError(Exception):
    """The base of every deliberate error."""


class BadInputError(BugsBuddyError):
    """The caller gave a wrong name, argument, option, setting or file."""


class UnknownPathError(BadInputError):
    """No file has this path. The arguments are the start of the message, and the name of what lists the paths."""

    def __str__(self) -> str:
        return self.pointing_to(self.args[1])

    def pointing_to(self, listing: str) -> str:
        return f"{self.args[0]} from {listing}."


class PackError(BugsBuddyError):
    """A task pack is missing, damaged or in a format that this version cannot read."""


class SandboxError(BugsBuddyError):
    """The sandbox itself failed. This says nothing about the code that it was asked to run."""


class EpisodeError(BugsBuddyError):
    """There is no episode to act on: it has not begun, has ended or has expired."""


class CapacityError(BugsBuddyError):
    """The server can take no more: it is at a limit, or is stopping."""


class ServerError(BugsBuddyError):
    """The server refused a request, or could not be reached. `code` is OpenEnv's, or `CONNECTION_ERROR`."""

    def __init__(self, message: str, code: str = "CONNECTION_ERROR") -> None:
        super().__init__(message)
        self.code = code


class ModelError(BugsBuddyError):
    """A model's service kept failing."""


def other_format(subject: str, found: object, known: object) -> str:
    """Words the refusal of a file in a newer format. It never advises changing the file."""
    return f"{subject} has format {found!r}, and this version of Bugs Buddy reads format {known!r}. Upgrade Bugs Buddy."


def missing_extra(extra: str, purpose: str) -> BadInputError:
    command = f'pip install ".[{extra}]"'
    return BadInputError(f"{purpose} needs the `{extra}` extra. In a clone of Bugs Buddy, run: {command}")


def needs_older_python(package: str, purpose: str) -> BadInputError:
    """For a package that its extra leaves out on Python 3.15."""
    return BadInputError(
        f"{purpose} needs {package}, which Bugs Buddy does not install on Python 3.15, as it had no wheels for it. "
        "Install Bugs Buddy on an older Python, as with uv's `--python 3.14`."
    )


def shortened(text: str, limit: int = _LONGEST_QUOTE) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def quoted(text: str) -> str:
    """Quotes a caller's text so that it is safe to put in a message, however long or odd it is."""
    return repr(shortened(text))


def first_few(choices: Sequence[str]) -> str:
    rest = len(choices) - _MOST_CHOICES_LISTED
    listed = ", ".join(choices[:_MOST_CHOICES_LISTED])
    return f"{listed}, and {rest} more" if rest > 0 else listed


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    name, names = shortened(name, 200), sorted(dict.fromkeys(known))
    if len(names) > _MOST_NAMES_COMPARED:  # Comparing is slow, and a typo leaves the start or the end as it was.
        same_end = _around(name[::-1], sorted(each[::-1] for each in names))
        names = [*_around(name, names), *(each[::-1] for each in same_end)]
    close = closest(name, names)
    return otherwise if close is None else f"Did you mean {close!r}?"


def closest(wanted: str, texts: Iterable[str]) -> str | None:
    """Returns the text that is most like this one, if any is close.

    Aligning two texts can take cubic time, so that is done only for the starts of the few with the likest letters.
    """
    wanted = shortened(wanted, _LONGEST_TEXT_ALIGNED)
    by_start = {shortened(text, _LONGEST_TEXT_ALIGNED): text for text in texts}
    matcher = difflib.SequenceMatcher(b=wanted)

    def shared_letters(text: str) -> float:
        matcher.set_seq1(text)
        return matcher.quick_ratio()

    close = difflib.get_close_matches(wanted, heapq.nlargest(_MOST_TEXTS_ALIGNED, by_start, key=shared_letters), n=1)
    return by_start[close[0]] if close else None


def _around(name: str, in_order: list[str]) -> list[str]:
    at = bisect.bisect(in_order, name)
    return in_order[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]


def explain(error: ValidationError, noun: str) -> str:
    """Words pydantic's errors as sentences. `noun` says what a field is called here, such as "option"."""
    if error.error_count() > _MOST_FAULTS_READ:  # pydantic lists them all or none, at a kilobyte or two each.
        return f"There are {error.error_count():,} wrong or unknown {noun}s. Check their names and types."
    sentences = []
    for fault in error.errors(include_url=False)[:_MOST_FAULTS_LISTED]:
        name = quoted(".".join(str(part) for part in fault["loc"]))
        if fault["type"] == "missing":
            sentences.append(f"Missing {noun} {name}.")
        elif fault["type"] == "extra_forbidden":
            sentences.append(f"Unknown {noun} {name}.")
        else:
            message = fault["msg"].removeprefix("Value error, ").rstrip(".")
            sentences.append(f"Bad {noun} {name}: {message}." if fault["loc"] else f"{message}.")
    return " ".join(sentences)


def obstacle_to_writing(folder: Path) -> Path | None:
    """Returns the path that would keep files from being written in a folder, which need not exist yet."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    return None if nearest.is_dir() and os.access(nearest, os.W_OK) else nearest


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
