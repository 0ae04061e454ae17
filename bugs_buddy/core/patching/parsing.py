"""Reads a unified diff as git, diff, people and models write one.

The libraries for this trust each hunk's counts, which models get wrong. Here counts only settle what the lines don't.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bugs_buddy.core.errors import BadInputError, quoted

_HUNK = re.compile(r"@@ ?(?:-(\d{1,9})(?:,(\d{1,9}))? +\+\d{1,9}(?:,(\d{1,9}))?)?")
_FENCE = re.compile(r"```|~~~")
_COMMIT = re.compile(r"(From|commit) [0-9a-f]{40}")
_BETWEEN_FILES = re.compile(r"diff -|Only in .*: |Binary files .* differ$|Index: ")
_GIT_FIELD = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index"
    r"|Binary files|GIT binary patch)(?: (.*))?$"
)
_PROSE_WITH_A_DASH = re.compile(r"- \S|-{3,}\s*$")
_FIRST_HEADER = re.compile(r"^([ \t]*)(?:diff --git |--- .*\n\1\+\+\+ )", re.MULTILINE)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_TIME = re.compile(r"\t| \d{4}-\d\d-\d\d \d\d:")
_EPOCH = re.compile(r"\s(1970-01-01|1969-12-31) \d\d:\d\d:00")  # What `diff -N` gives a missing file, in local time.
_PREFIX = re.compile(r"[abciow12]/")  # With `diff.mnemonicPrefix`, git writes more than a/ and b/.
_LINK, _SUBMODULE = "120000", "160000"


class Line(NamedTuple):
    mark: str
    """`+`, `-`, a space, or nothing for a line of context that has lost its space."""
    text: str


@dataclass
class Hunk:
    start: int | None
    """The old line that its header names. A hunk with a count of 0 comes after that line."""
    old_count: int | None = None
    new_count: int | None = None
    heading: str = ""
    lines: list[Line] = field(default_factory=list)
    unended: set[str] = field(default_factory=set)
    """The marks of the lines that are said to have no newline."""

    @property
    def old(self) -> list[str]:
        return [line.text for line in self.lines if line.mark != "+"]

    @property
    def new(self) -> list[str]:
        return [line.text for line in self.lines if line.mark != "-"]


@dataclass
class FileDiff:
    """One file's part of a diff. The names are as written, less git's `a/` and `b/`, and may lead anywhere."""

    old_name: str
    new_name: str
    action: Literal["change", "add", "delete", "rename", "copy"] = "change"
    kind: Literal["text", "binary", "link", "submodule", "only named"] = "text"
    hunks: list[Hunk] = field(default_factory=list)
    had_prefixes: bool = False
    commit: int = 0
    """Its place in a series, such as `git format-patch` writes."""


def parse_diff(diff: str, role: str, cure: str) -> list[FileDiff]:
    """Splits a diff by file. In an error, `role` is what the diff is called, and `cure` how to make a good one."""
    try:
        diff.encode()
    except UnicodeError:
        raise BadInputError(f"The {role} holds half of a surrogate pair. {cure}") from None
    files = _Parser(_lines_of(diff), role, cure).files()
    if not files:
        raise BadInputError(f"The {role} holds no change in the form of a unified diff. {cure}")
    return files


def _lines_of(diff: str) -> list[str]:
    """Splits a diff into lines. One of files with CRLF, itself saved with CRLF, has two carriage returns a line."""
    lines = [line.rstrip("\r") for line in diff.removeprefix("\ufeff").split("\n" if "\n" in diff else "\r")]
    if (header := _FIRST_HEADER.search("\n".join(lines))) and header[1] and not _has_hunk_at_margin(lines):
        lines = [line.removeprefix(header[1]) for line in lines]
    if lines[0].lstrip().startswith(("--- ", "diff ")):
        lines[0] = lines[0].lstrip()
    return lines


def _has_hunk_at_margin(lines: list[str]) -> bool:
    return any(line.startswith("@@") for line in lines)


class _Parser:
    def __init__(self, lines: list[str], role: str, cure: str) -> None:
        self._lines, self._role, self._cure = lines, role, cure
        self._at = self._commit = 0
        self._is_fenced = False

    def files(self) -> list[FileDiff]:
        files: list[FileDiff] = []
        while self._at < len(self._lines):
            line = self._line(self._at)
            if line.startswith("diff --git ") or self._is_header(self._at):
                files.append(self._file())
            elif line.startswith("@@"):
                if not files or files[-1].kind == "only named":
                    raise self._error("begins a hunk, but no `--- a/PATH` and `+++ b/PATH` lines name its file")
                files[-1].hunks.append(self._hunk())
            else:
                files += self._aside(line)
        for file in files:
            file.hunks = [hunk for hunk in file.hunks if any(line.mark in ("+", "-") for line in hunk.lines)]
        return files

    def _line(self, at: int) -> str:
        return self._lines[at] if at < len(self._lines) else ""

    def _error(self, problem: str) -> BadInputError:
        line = quoted(self._line(self._at))
        return BadInputError(f"Line {self._at + 1} of the {self._role}, {line}, {problem}. {self._cure}")

    def _is_header(self, at: int) -> bool:
        return self._line(at).startswith("--- ") and self._line(at + 1).startswith("+++ ")

    def _is_body(self, at: int) -> bool:
        return self._line(at).startswith(("+", "-", " ")) and not self._is_header(at)

    def _aside(self, line: str) -> list[FileDiff]:
        """Passes over a line that is no part of a file's diff. `diff -r` names some files in such a line."""
        if line.startswith("+++ ") and self._line(self._at + 1).startswith("@@"):
            raise self._error("has no `--- a/PATH` line before it")
        if line.startswith("--- ") and self._line(self._at + 1).startswith("@@"):
            raise self._error("has no `+++ b/PATH` line after it")
        self._at += 1
        if _FENCE.match(line):
            self._is_fenced = not self._is_fenced
            if line.strip("`~ ") in ("diff", "patch") and self._is_body(self._at):
                raise self._error("is in no hunk. Begin each block with `--- a/PATH`, `+++ b/PATH` and `@@` lines")
        elif _COMMIT.match(line):
            self._commit += 1
        elif line.startswith("Only in ") and ": " in line:
            name = line.removeprefix("Only in ").replace(": ", "/", 1)
            return [FileDiff(name, name, kind="only named")]
        elif line.startswith("Binary files ") and line.endswith(" differ"):
            old, _, new = line.removeprefix("Binary files ").removesuffix(" differ").partition(" and ")
            return [FileDiff(old, new, kind="binary")]
        return []

    def _file(self) -> FileDiff:
        file, git_names, fields = FileDiff("", "", commit=self._commit), None, {}
        if self._line(self._at).startswith("diff --git "):
            git_names = _git_names(self._line(self._at).removeprefix("diff --git ").strip())
            self._at += 1
            while found := _GIT_FIELD.match(self._line(self._at).rstrip()):
                fields[found[1]] = found[2] or ""
                self._at += 1
        headers = ["", ""]
        if self._is_header(self._at) and not (git_names and self._is_another_file(git_names, fields)):
            headers = [self._line(self._at)[4:], self._line(self._at + 1)[4:]]
            self._at += 2
        if self._is_body(self._at) and self._line(self._at).strip() and not self._is_signature(self._at):
            file.hunks.append(self._body(Hunk(None)))  # Its `@@` line is missing.
        _set_names(file, git_names, headers)
        _set_fields(file, fields)
        if file.action == "change" and (counts := _HUNK.match(self._line(self._at))):
            if _EPOCH.search(headers[0]) and counts.group(1, 2) == ("0", "0"):
                file.action = "add"
            elif _EPOCH.search(headers[1]) and counts[0].endswith("+0,0"):
                file.action = "delete"
        return file

    def _is_another_file(self, git_names: tuple[str, str], fields: dict[str, str]) -> bool:
        """A rename or an empty file has no `---` line of its own, and a plain diff of another file may follow it."""
        named = {_name(self._line(at)[4:]).rpartition("/")[2] for at in (self._at, self._at + 1)}
        return bool(fields) and named.isdisjoint(name.rpartition("/")[2] for name in git_names)

    def _hunk(self) -> Hunk:
        line = self._line(self._at)
        if line.startswith("@@@"):
            raise self._error("is from the diff of a merge, which cannot be applied")
        header = _HUNK.match(line)
        assert header
        self._at += 1
        heading = line[2:].partition("@@")[2] if "@@" in line[2:] or header[1] else line[2:]
        if not header[1]:
            return self._body(Hunk(None, heading=heading.strip()))
        return self._body(Hunk(int(header[1]), int(header[2] or 1), int(header[3] or 1), heading.strip()))

    def _body(self, hunk: Hunk) -> Hunk:
        end = self._counted_end(hunk) or self._apparent_end()
        for line in self._lines[self._at : end]:
            if line.startswith("\\"):
                hunk.unended.update(each.mark or " " for each in hunk.lines[-1:])
                continue
            mark = line[0] if line.startswith(("+", "-", " ")) else ""
            # To git a lone carriage return is part of a line, and to Python it ends one.
            hunk.lines += [Line(mark, text) for text in line[len(mark) :].removeprefix("\ufeff").split("\r")]
        self._at = end
        return hunk

    def _counted_end(self, hunk: Hunk) -> int | None:
        """Returns where the hunk's counts say that it ends, if its lines bear that out."""
        if hunk.old_count is None or hunk.new_count is None:
            return None
        at, old, new = self._at, hunk.old_count, hunk.new_count
        while old > 0 or new > 0 or self._line(at).startswith("\\"):
            mark = self._line(at)[:1] or " "
            is_next_file = self._is_header(at) and self._line(at + 2).startswith("@@")
            if at >= len(self._lines) or mark not in "+- \\" or is_next_file:
                return None
            old, new, at = old - (mark in "- "), new - (mark in "+ "), at + 1
        # An empty last line may only part the hunk from what follows, so it is context only if there is no other.
        has_context = any(line.startswith(("-", " ")) for line in self._lines[self._at : at])
        if old or new or (has_context and not self._line(at - 1)):
            return None
        return at if self._is_signature(at, is_expected=True) or self._apparent_end(at) == at else None

    def _apparent_end(self, start: int | None = None) -> int:
        """Finds a hunk's end: after the last change before the next hunk, file or fence, and that change's context.

        A line with no mark therefore counts as context if a change comes after it, so that no change is ever dropped.
        A bullet in the prose after a diff is no change. `start` is where the hunk ends by its counts.
        """
        at = end = self._at if start is None else start
        is_counted, is_broken, is_prose = start is not None, False, False
        while at < len(self._lines) and not self._is_boundary(at):
            line = self._lines[at]
            if line.startswith(("+", "-")) and not (is_prose and _PROSE_WITH_A_DASH.match(line)):
                end, is_broken, is_prose = at + 1, False, False
            elif line.startswith((" ", "\\")):
                if not is_broken and line.strip():
                    end = at + 1
            elif line:
                is_broken = True
                is_set_apart = is_counted or not self._lines[at - 1].strip()
                is_prose = is_prose or (is_set_apart and not self._is_fenced)
            at += 1
        return end

    def _is_boundary(self, at: int) -> bool:
        line = self._lines[at]
        return (
            line.startswith("@@")
            or any(each.match(line) for each in (_FENCE, _COMMIT, _BETWEEN_FILES))
            or self._is_header(at)
            or self._is_signature(at)
            or (line.startswith(("--- ", "+++ ")) and self._line(at + 1).startswith("@@") and "/" in line)
        )

    def _is_signature(self, at: int, *, is_expected: bool = False) -> bool:
        """`git format-patch` ends with `-- ` and, by default, its version. It looks like a removed line."""
        following = r"[^-+ @]" if is_expected else r"\d+\.\d"
        return self._line(at).rstrip() == "--" and bool(re.match(following, self._line(at + 1)))


def _git_names(text: str) -> tuple[str, str]:
    """Reads the two names in a `diff --git` line. With a space they are the same, or else later lines give them."""
    if found := re.fullmatch(rf"({_QUOTED}) (.*)", text):
        return _name(found[1]), _name(found[2])
    middle = len(text) // 2
    if text[middle : middle + 1] == " " and text[2:middle] == text[middle + 3 :]:
        return _name(text[:middle]), _name(text[middle + 1 :])
    space = next((at for mark in (' "', " b/", " ") if (at := text.find(mark)) >= 0), len(text))
    return _name(text[:space]), _name(text[space:])


def _name(text: str) -> str:
    """Reads a file's name. Git writes an unusual one as a C string, and diff puts a time after it."""

    def unescaped(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) if len(escape[1]) == 3 else _ESCAPES.get(escape[1][0], escape[1][0])])

    if found := re.match(_QUOTED, text.strip()):
        name = re.sub(rb"\\([0-3][0-7]{2}|.)", unescaped, found[0][1:-1].encode()).decode(errors="replace")
    else:
        name = _TIME.split(text.strip(), maxsplit=1)[0].strip()
    return name.replace("\\", "/")


def _set_names(file: FileDiff, git_names: tuple[str, str] | None, headers: list[str]) -> None:
    old, new = map(_name, headers) if any(headers) or not git_names else git_names
    is_added, is_deleted = (re.fullmatch(r"([ab]?/)?dev/null", name) for name in (old, new))
    if is_added or is_deleted:
        file.action = "add" if is_added else "delete"
        old = new = new if is_added else old
        has_prefix = git_names[0] != git_names[1] and _PREFIX.match(old) if git_names else old.startswith(("a/", "b/"))
    else:
        has_prefix = _PREFIX.match(old) and _PREFIX.match(new) and old[0] != new[0]
    file.had_prefixes = bool(has_prefix)
    file.old_name, file.new_name = (old[2:], new[2:]) if has_prefix else (old, new)


def _set_fields(file: FileDiff, fields: dict[str, str]) -> None:
    """Takes in git's extended header lines."""
    if "new file mode" in fields:
        file.action = "add"
    elif "deleted file mode" in fields:
        file.action = "delete"
    for action in ("rename", "copy"):
        if f"{action} from" in fields and f"{action} to" in fields:
            file.action = action
            file.old_name, file.new_name = _name(fields[f"{action} from"]), _name(fields[f"{action} to"])
    modes = {fields.get("new file mode"), fields.get("new mode"), fields.get("index", "").partition(" ")[2]}
    if _LINK in modes:
        file.kind = "link"
    elif _SUBMODULE in modes:
        file.kind = "submodule"
    elif "Binary files" in fields or "GIT binary patch" in fields:
        file.kind = "binary"
