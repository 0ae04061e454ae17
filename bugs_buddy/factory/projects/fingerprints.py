"""Recognises a project's code under any name, by a sample of its lines."""

from __future__ import annotations

import zlib

from bugs_buddy.core.workspace import Workspace

_SAMPLED, _ENOUGH = 24, 8
_SHORTEST_LINE = 30  # Any project might have a shorter one.
_FORMATTING = b" \t'\""


def line_hashes(project: Workspace) -> set[int]:
    """Returns a hash of each long line in the library. Comments and imports are skipped, since projects share them."""
    hashes = set()
    for path, file in project.files.items():
        if project.layout.is_library(path):
            for line in file.data.translate(None, _FORMATTING).splitlines():
                if len(line) >= _SHORTEST_LINE and not line.startswith((b"#", b"from", b"import")):
                    hashes.add(zlib.crc32(line))
    return hashes


def fingerprint_of(project: Workspace) -> str:
    return " ".join(f"{each:x}" for each in sorted(line_hashes(project))[:_SAMPLED])


def holds(hashes: set[int], fingerprint: str) -> bool:
    """Whether code with these `line_hashes` has about a third or more of the fingerprinted project's lines."""
    return sum(int(each, 16) in hashes for each in fingerprint.split()) >= _ENOUGH
