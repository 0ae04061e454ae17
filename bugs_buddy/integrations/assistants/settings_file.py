"""Adds to another program's JSON settings. Additions are spliced into the text, so every existing byte stays."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bugs_buddy.core.errors import BadInputError

_MOST_BYTES = 1 << 20
_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.S)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[{{\[]\s*,|(,)(?=\s*[}}\]])")
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class SettingsFile:
    def __init__(self, root: Path, name: str, *, has_comments: bool = False) -> None:
        """Reads the file, which need not exist. `has_comments` also allows trailing commas."""
        self.name, self._has_comments = name, has_comments
        file = root / name
        try:
            if file.exists() and (not file.is_file() or file.stat().st_size > _MOST_BYTES):
                raise self._refusal(f"is not a file of at most {_MOST_BYTES >> 20} MB", "Move it away")
            data = file.read_bytes() if file.exists() else b""
            self._encoding = json.detect_encoding(data)
            self._text = data.decode(self._encoding)
            if not self._strict().strip():  # It is empty, or holds only comments.
                self._text += "\n{}\n" if self._text.strip() else "{}\n"
            json.loads(self._strict())
        except OSError as error:
            raise self._refusal(f"cannot be read: {error.strerror}", "Make it readable") from None
        except UnicodeError:
            raise self._refusal("is not UTF-8 text", "Save it as UTF-8") from None
        except json.JSONDecodeError as error:
            is_lax = not has_comments and _without_extras(self._text) != self._text
            cure = "Remove its comments and trailing commas" if is_lax else "Mend it"
            where = f"line {error.lineno}, column {error.colno}"
            raise self._refusal(f"is not valid JSON at {where}: {error.msg}", cure) from None
        except (ValueError, RecursionError):
            raise self._refusal("is nested too deeply, or has too long a number", "Mend it") from None

    @property
    def data(self) -> bytes:
        return self._text.encode(self._encoding)

    def get(self, keys: Sequence[str], kind: type) -> Any:
        """The object or list under these keys, which is empty if it is not there."""
        value = json.loads(self._strict())
        kinds: list[Any] = [*[dict] * len(keys), kind]
        for depth, wanted in enumerate(kinds):
            if not isinstance(value, wanted):
                what = f"`{'.'.join(keys[:depth])}`" if depth else "its top level"
                raise self._refusal(f"needs {'a list' if wanted is list else 'an object'} as {what}", "Mend it")
            if depth < len(keys):
                if keys[depth] not in value:
                    return kind()
                value = value[keys[depth]]
        return value

    def add(self, keys: Sequence[str], more: dict[str, Any] | list[Any]) -> None:
        """Adds members at the end of what `get` finds there."""
        strict = self._strict()
        start, missing = len(strict) - len(strict.lstrip()), list(keys)
        while missing and (inner := _members(strict, start).get(missing[0])):
            start, missing = inner, missing[1:]
        for key in reversed(missing):
            more = {key: more}
        close = _DECODER.raw_decode(strict, start)[1] - 1
        last, end = (len(text[:close].rstrip()) for text in (strict, self._text))
        has_comma = "," in _blanked(_COMMENT, self._text)[last:close]
        comma = "," if last > start + 1 and not has_comma else ""
        newline = "\r\n" if "\r\n" in self._text else "\n"
        indent = re.search(r'^[ \t]+(?=")', strict, re.M)
        step = indent[0] if indent else "  "
        margin = newline + step * (len(keys) - len(missing))
        lines = json.dumps(more, indent=step).split("\n")[1:-1]
        gap = self._text[end:close] if "\n" in self._text[end:close] else margin
        added = "".join(margin + line for line in lines) + gap
        self._text = self._text[:last] + comma + self._text[last:end] + added + self._text[close:]

    def _strict(self) -> str:
        return _without_extras(self._text) if self._has_comments else self._text

    def _refusal(self, problem: str, cure: str) -> BadInputError:
        return BadInputError(f"{self.name} {problem}. {cure}, and run this again. Nothing was written.")


def _without_extras(text: str) -> str:
    """Blanks out comments and trailing commas, which leaves strict JSON with every offset unchanged."""
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)


def _members(strict: str, start: int) -> dict[str, int]:
    """Where each value of the object at `start` begins."""

    def next_from(at: int) -> int:
        gap = _BETWEEN.match(strict, at)
        return gap.end() if gap else at

    members, at = {}, next_from(start + 1)
    while strict[at] != "}":
        key, at = _DECODER.raw_decode(strict, at)
        members[key] = next_from(at)
        at = next_from(_DECODER.raw_decode(strict, members[key])[1])
    return members
