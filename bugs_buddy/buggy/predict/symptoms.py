"""Decides whether a proved failure is the one that a finding predicted."""

from __future__ import annotations

import re

from bugs_buddy.buggy.predict.patterns import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile

SYMPTOMS = {
    "null_reference": r"NoneType|\b(undefined|null)\b",
    "off_by_one": r"IndexError|RangeError|\b(undefined|NaN)\b",
    "type_mismatch": r"TypeError|AttributeError",
    "undefined_name": r"NameError|UnboundLocalError|ReferenceError",
    "mutable_default": r"^determinism",
}
"""For each pattern, what the text of a failure that confirms it looks like."""
_SHOWN_IN_THE_RESULT = ("off_by_one", "mutable_default")
_HOLDS_STATEMENTS = re.compile("module|program|block|body|statement|clause|definition|declaration")
_EMPTY_WORDS = frozenset({"error", "bug", "raised", "threw", "returned", "the", "and", "not", "for", "has", "out"})


def confirms(finding: Finding, symptom: str, source: ParsedFile, raised_on: int | None) -> bool:
    """Whether a failure in the finding's function confirms it. `raised_on` is None if nothing was raised."""
    if finding.pattern in SYMPTOMS:
        is_alike = bool(re.search(SYMPTOMS[finding.pattern], symptom))
    else:
        is_alike = finding.source == "model" and share_a_word(symptom, f"{finding.pattern} {finding.description}")
    if not is_alike or raised_on is None:
        return is_alike and finding.pattern in _SHOWN_IN_THE_RESULT
    if finding.pattern != "off_by_one":
        return _is_one_statement(source, finding.line, raised_on)
    # A loop's bound is at fault, and the index fails in its body. A script reads `undefined` there, and fails later.
    index = int(named[1]) if (named := re.search(r"\bon line (\d{1,9})", finding.description)) else finding.line
    return _is_one_statement(source, index, raised_on) or (source.is_script and raised_on > index)


def share_a_word(one: str, other: str) -> bool:
    """Whether two texts have a meaningful word in common. A model words its findings freely, so no more is asked."""
    first, second = ({word.lower() for word in re.findall(r"[A-Za-z][a-z]{2,}", each)} for each in (one, other))
    return bool(first & second - _EMPTY_WORDS)


def _is_one_statement(source: ParsedFile, one: int, other: int) -> bool:
    if one == other:
        return True
    between = source.root.descendant_for_point_range((min(one, other) - 1, len(source.text)), (max(one, other) - 1, 0))
    return between is not None and not _HOLDS_STATEMENTS.search(between.type)
