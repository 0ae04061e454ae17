"""Applies a unified diff as git, diff, people and models write one."""

from bugs_buddy.core.patching.applying import MAX_PATCH_CHARS, Patched, apply_diff, apply_patch, changed_file
from bugs_buddy.core.patching.parsing import parse_diff

__all__ = ["MAX_PATCH_CHARS", "Patched", "apply_diff", "apply_patch", "changed_file", "parse_diff"]
