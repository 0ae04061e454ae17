"""Decides from its message whether a commit fixes a bug."""

from __future__ import annotations

import re

# What projects put before a subject: `[3.12]`, `ABC-123:`, `#12`, an emoji, or the name of one.
_TAGS = re.compile(r"(\[[^\]]*\]|[A-Z]{2,}-\d+|#\d+|:\w+:|\W)*")
_TYPE = re.compile(r"([\w./-]+)(\([^)]*\))?!?: *")  # As in `fix(parser): ...`. It may also be the name of a module.
_FIX_TYPE = re.compile(r"fix(e[sd])?|bug(fix)?|hotfix|security", re.I)
_OTHER_TYPE = re.compile(r"feat(ure)?|enh|new|chore|refactor|perf|style|build|ci|tests?|tst|maint|deps|revert", re.I)
_OTHER_WORK = re.compile(
    r"(add|implement|support|introduc|allow|enabl|creat|expos|provid|refactor|renam|mov|deprecat|bump|releas|revert)"
    r"(e|es|s|ed|ing)?\b|(new|feat|feature|initial)\b",
    re.I,
)
_FIX = re.compile(r"\b(fix(e[sd]|ing|up)?|bug(s|fix(es)?)?|hotfix)\b|^correct(s|ed)?\b", re.I)
_FAULT = re.compile(r"\b(crash(es|ing)?|regression|incorrect(ly)?|wrong|broken|deadlock|leak|off[ -]by[ -]one)\b", re.I)
_ADDS_A_FIX = re.compile(r"\b(to fix|fix for|missing|workaround|to (avoid|prevent))\b", re.I)
_IN_THE_BODY = re.compile(r"^(?! *[-*] ).*\b(fix(e[sd])?|bug)\b", re.I | re.M)  # A bullet is a squashed commit.
_OTHER_MEANINGS = re.compile(
    r"--fix|\bfixed[ -](width|size|point|length|rate|height|number|set|list)|\ba fixed\b"
    r"|\b(bug|crash)[ -](report|track|bount|templat)\w*|regression test|(linear|logistic) regression",
    re.I,
)
_COSMETIC = re.compile(
    r"\b(typos?|spelling|docs?|docstrings?|documentation|lint\w*|flake8|ruff|pre-commit|typing|mypy|pyright|pep ?8"
    r"|type[ -]?(hints?|annotations?|errors?)|annotations?|readme|changelog)\b"
    r"|\bfix\w* (the |some |failing |flaky )*(tests?|ci|style|comments?|formatting|whitespace|coverage)\W*\d*\W*$"
    r"|\b(tests?|style|comment|formatting) fix(es)?\b",
    re.I,
)


def is_fix(message: str) -> bool:
    """The subject decides where it can. `Add CSV export` is a feature, even if its body says `Fixes #12`."""
    subject, _, body = _OTHER_MEANINGS.sub("", message.strip()).partition("\n")
    if _COSMETIC.search(subject):
        return False
    title = _TAGS.sub("", subject, count=1)
    kinds = re.findall(r"\[(\w+)\]", subject.removesuffix(title))
    if typed := _TYPE.match(title):
        kinds, title = [*kinds, typed[1]], title[typed.end() :]
    if any(map(_FIX_TYPE.fullmatch, kinds)):
        return True
    if any(map(_OTHER_TYPE.fullmatch, kinds)):
        return False
    says_so = bool(_FIX.search(title) or _FAULT.search(title) or _IN_THE_BODY.search(body))
    # `Fixes #12: add CSV export` closes a request.
    if _OTHER_WORK.match(re.sub(r"(?i)^fix\w* #\d+\W*", "", title)):
        return says_so and bool(_ADDS_A_FIX.search(title))
    return says_so
