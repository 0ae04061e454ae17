"""Lets a fix restore a deleted `raise` anywhere among a function's other checks, since its place cannot be known."""

from __future__ import annotations

import re

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import changed_code

_RAISE = re.compile(r"raise (?:\w+\.)*(\w+)")


def restored_guards(fault: FaultDiff, fixed: Workspace) -> list[str]:
    """Returns the exceptions that this fix may raise on a call that the reference refuses for another reason.

    There are none if the fix could be turning one of the library's other errors into such an exception.
    """
    added = (change.new.text for change in fault.changes if change.new and not change.old)
    if not (names := sorted({found[1] for text in added if (found := _RAISE.match(text))})):
        return []
    faulty = {function.name for function in fault.functions}
    removed = [each for _, each in changed_code(fault.served, fixed).statements]
    new = [each for _, each in changed_code(fixed, fault.served).statements]
    kept = {each.text for each in new}
    drops_a_raise = any(each.text.startswith("raise") and each.text not in kept for each in removed)
    converts = any(each.text.startswith("except") for each in new)
    raises_elsewhere = any(each.text.startswith("raise") and each.scope.name not in faulty for each in new)
    return [] if drops_a_raise or converts or raises_elsewhere else names
