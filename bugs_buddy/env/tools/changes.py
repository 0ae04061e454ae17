"""Applies the `edits` and the `patch` that come with a submission."""

from __future__ import annotations

from collections.abc import Sequence

from bugs_buddy.core.edits import Edit, apply_edits, merged
from bugs_buddy.core.patching import apply_patch
from bugs_buddy.core.workspace import Workspace


def with_changes(seen: Workspace, edits: Sequence[Edit], patch: str | None) -> tuple[Workspace, list[str]]:
    """Returns the files after both, with notes on how the patch was read. Each counts its lines in `seen`."""
    edited = apply_edits(seen, edits)
    if not patch:
        return edited, []
    patched, notes = apply_patch(seen, patch)
    return merged(seen, edited, patched), notes
