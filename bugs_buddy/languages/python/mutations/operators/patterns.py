"""Operators on regular expressions."""

import ast
import re
import warnings

from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator

_REGEX_CALLS = frozenset({"compile", "match", "fullmatch", "search", "sub", "subn", "split", "findall", "finditer"})
# What to find in a pattern's source, and what is written there by mistake.
_MISTAKES = (
    *((r"(?<=[\])dws.])\+(?![?+])", "*"), (r"(?<=[\])dws.])\*(?![?+])", "+"), (r"(?<=[\]dws])\+(?![?+])", "")),
    *((r"(?<=[\])\w*+])\?", ""), (r"(?<!\\)\$(?=['\"]+$)", ""), (r"(?<=['\"])\^", ""), (r"\\b", "")),
    *((r"(?<=a-z)A-Z|A-Z(?=a-z)|(?<=a-f)A-F", ""), (r"(?<=[zZ])(0-9|\\d)", ""), (r"(?<=\[)0(?=-9\])", "1")),
    *((r"(?<=\[)1(?=-9\])", "0"), (r"(?<=-[9zZ])[_.-](?=[_.-]*\])", ""), (r"(?<=\{\d),\d*(?=\})", "")),
)


def _is_pattern(site: MutationSite, node: ast.Constant) -> bool:
    match site.parents[node]:
        case ast.Call(ast.Attribute(ast.Name("re" | "regex"), name), [first, *_]):
            return first is node and name in _REGEX_CALLS and isinstance(node.value, str | bytes)
    return False


@bug_operator("wrong pattern", when=_is_pattern)
def break_pattern(site: MutationSite, node: ast.Constant) -> Edits:
    written, start = site.text(node), site.span(node)[0]
    without_comments = re.sub(r"\s#.*", lambda comment: " " * len(comment[0]), written)
    for original, mistake in _MISTAKES:
        for found in list(re.finditer(original, without_comments))[:3]:
            if _compiles(written[: found.start()] + mistake + written[found.end() :]):
                yield Edit(start + found.start(), start + found.end(), mistake, cost=1.3)


def _compiles(literal: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(ast.literal_eval(f"({literal})"))
    except (re.error, SyntaxError, ValueError):
        return False
    return True
