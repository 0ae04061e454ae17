"""Writes results as SARIF 2.1.0, in the form that GitHub code scanning reads."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from bugs_buddy.buggy.project.gitignore import repository_of
from bugs_buddy.core.atomic import write_atomically
from bugs_buddy.core.errors import shortened

Level = Literal["error", "warning", "note"]
SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_MESSAGE = 2000
_HASHED_LENGTH, _HASH_BASE = 100, 37  # As in src/fingerprints.ts of github/codeql-action.


@dataclass(frozen=True)
class Rule:
    id: str
    summary: str
    description: str
    help: str
    level: Level = "error"
    precision: Literal["very-high", "high", "medium", "low"] = "very-high"


@dataclass(frozen=True)
class Location:
    file: str
    """The path from the project's root."""
    line: int | None = None
    column: int | None = None
    function: str | None = None


@dataclass(frozen=True)
class Alert:
    rule: Rule
    message: str
    place: Location
    fingerprint: str
    """Identifies the alert from one run to the next, so it must not depend on the line."""
    level: Level | None = None
    """Overrides the rule's level."""
    is_new: bool | None = None
    properties: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Notice:
    """A message about the run itself, such as that a file could not be read."""

    level: Level
    message: str
    place: Location | None = None


def write_sarif(
    file: Path, root: Path, alerts: Sequence[Alert], notices: Sequence[Notice] = (), *, succeeded: bool = True
) -> None:
    """Writes the file. Its paths are from the top of the repository, which is where a code host looks for them."""
    top = repository_of(root)
    folder = root.relative_to(top)
    rules = list(dict.fromkeys(each.rule for each in alerts))
    notifications = [
        {"level": each.level, "message": _message(each.message)}
        | ({"locations": [_location(each.place, folder)]} if each.place else {})
        for each in notices
    ]
    run = {
        "tool": {"driver": {"name": "Buggy", "version": version("bugs-buddy"), "rules": list(map(_rule, rules))}},
        "originalUriBaseIds": {"%SRCROOT%": {"uri": top.as_uri().rstrip("/") + "/"}},
        "invocations": [{"executionSuccessful": succeeded, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, rules.index(each.rule), root, folder) for each in alerts],
    }
    write_atomically(
        file, json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2).encode() + b"\n"
    )


def line_hash(data: bytes, line: int) -> str:
    """Returns the only fingerprint that GitHub matches alerts by. Its upload action warns of any other value.

    It hashes the 100 UTF-16 code units from the start of the line, without spaces and tabs. After the colon comes how
    many lines have had that hash so far.
    """
    text = re.sub(r"\r\n?", "\n", data.decode(errors="replace")).replace(" ", "").replace("\t", "")
    padded = text + "\uffff" + "\0" * _HASHED_LENGTH
    starts = [0, *(each.end() for each in re.finditer("\n", text))]
    windows = [padded[at : at + _HASHED_LENGTH].encode("utf-16-le")[: 2 * _HASHED_LENGTH] for at in starts[:line]]
    value = 0
    for unit in struct.unpack(f"<{_HASHED_LENGTH}H", windows[line - 1]):
        value = (value * _HASH_BASE + unit) % 2**64
    return f"{value:x}:{windows.count(windows[line - 1])}"


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.description},
        "help": {"text": rule.help},
        "defaultConfiguration": {"level": rule.level},
        "properties": {"tags": ["correctness"], "precision": rule.precision},
    }


def _result(alert: Alert, rule_index: int, root: Path, folder: Path) -> dict[str, Any]:
    fingerprints = {"buggyFinding/v1": alert.fingerprint}
    with suppress(OSError, IndexError):  # The file may have changed since it was read.
        data = (root / alert.place.file).read_bytes()
        fingerprints["primaryLocationLineHash"] = line_hash(data, alert.place.line or 1)
    return {
        "ruleId": alert.rule.id,
        "ruleIndex": rule_index,
        "level": alert.level or alert.rule.level,
        "message": _message(alert.message),
        "locations": [_location(alert.place, folder)],
        "partialFingerprints": fingerprints,
        **({} if alert.is_new is None else {"baselineState": "new" if alert.is_new else "unchanged"}),
        "properties": dict(alert.properties),
    }


def _location(place: Location, folder: Path) -> dict[str, Any]:
    artifact = {"uri": quote((folder / place.file).as_posix()), "uriBaseId": "%SRCROOT%"}
    region = {"startLine": place.line or 1, **({"startColumn": place.column} if place.column else {})}
    named = {"logicalLocations": [{"fullyQualifiedName": place.function, "kind": "function"}]} if place.function else {}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}, **named}


def _message(text: str) -> dict[str, str]:
    """Breaks up `[text](target)`, which a SARIF message would show as a link."""
    return {"text": shortened(text, _LONGEST_MESSAGE).replace("](", "] (")}
