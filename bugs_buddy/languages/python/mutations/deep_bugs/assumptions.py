"""Drafts one wrong assumption that was made in several functions, such as that a code is already in upper case."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from keyword import iskeyword

from bugs_buddy.languages.python.mutations.deep_bugs.draft import SHARED_ASSUMPTION, Draft, FunctionCode
from bugs_buddy.languages.python.mutations.mutation import Mutation
from bugs_buddy.languages.python.mutations.syntax import WORD, name_of

_TOKEN = re.compile(r"\w+|[<>=!]=|[-+*/%<>]+")
_NOT_CODE = re.compile(r"#.*|\braise\b.*")
_MOST_OTHER_SITES, _RAREST_SLIP = 4, 2
# Each of these is one idea wherever it is made: that 0 means "not given", or that nobody changes a list.
_SAME_ANYWHERE = {"truthiness", "missing copy"}
_SAYS_NOTHING = {"", "self", "cls", "len", "int", "str", "range", "isinstance", "get", "append"}


def shared_assumptions(function: FunctionCode, others: Sequence[FunctionCode]) -> Iterator[Draft]:
    """Yields each mistake in the function together with the same one in two of the others, and then in one."""
    for assumption in _assumptions(function):
        if not (first := _bug_from(function, assumption)):
            continue
        found = (bug for other in others if (bug := _bug_from(other, assumption)))
        repeats = list(itertools.islice(found, _MOST_OTHER_SITES))
        for count in (2, 1):
            for rest in itertools.combinations(repeats, count):
                yield Draft(SHARED_ASSUMPTION, (first, *rest))


def _bug_from(function: FunctionCode, assumption: object) -> Mutation | None:
    bugs = function.bugs_among(_assumptions(function).get(assumption, ()))
    return next((each for each in bugs if each.in_body), None)


@lru_cache(maxsize=512)
def _assumptions(function: FunctionCode) -> dict[object, list[Mutation]]:
    """Keys the function's edits by what they take for granted, in terms that other functions can share."""
    found: dict[object, list[Mutation]] = {}
    for bug in sorted(function.edits, key=lambda each: each.cost):
        if bug.in_body and bug.cost < _RAREST_SLIP:
            for assumption in _assumed_by(function, bug):
                found.setdefault((bug.kind, assumption), []).append(bug)
    return found


def _assumed_by(function: FunctionCode, bug: Mutation) -> Iterator[object]:
    if bug.kind in _SAME_ANYWHERE:
        yield None
        return
    texts = function.module.text[bug.start : bug.end], bug.text
    old, new = (Counter(_TOKEN.findall(_NOT_CODE.sub("", text))) for text in texts)
    change = frozenset(old - new), frozenset(new - old)
    if bug.kind == "boundary":  # `a < b` and `b > a` leave out the same end.
        yield from (("=" in bug.text, subject) for subject in _subjects(function, bug))
    elif any(WORD.fullmatch(token) and not iskeyword(token) for token in change[0] - _SAYS_NOTHING):
        yield change
    elif any(change):  # To drop `+ 1` twice is one assumption only if it is about the same thing.
        yield from ((change, subject) for subject in _subjects(function, bug))


def _subjects(function: FunctionCode, bug: Mutation) -> list[str]:
    """Returns the names in the smallest operation that holds the change."""
    site = function.sites[bug.line]
    around = [each for each in site.expressions if site.span(each)[0] <= bug.start and bug.end <= site.span(each)[1]]
    if not (operations := [each for each in around if len(WORD.findall(site.text(each))) > 1]):
        return []
    start, end = site.span(operations[-1])
    names = {name_of(each) for each in site.expressions if start <= site.span(each)[0] < end}
    return sorted({name.lstrip("_") for name in names if len(name) > 1} - _SAYS_NOTHING)
