"""Mutates literals: numbers, strings, booleans and regular expressions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.inference import NUMBER, RoughType
from bugs_buddy.languages.typescript.mutations.precedence import ATOM, UNARY
from bugs_buddy.languages.typescript.mutations.site import Site
from bugs_buddy.languages.typescript.nodes import call_parts, operator_of
from bugs_buddy.languages.typescript.syntax import field

_OPPOSITES = {"true": "false", "false": "true", "null": "undefined", "undefined": "null"}
_TOKEN = re.compile(r"\\[pPu]\{[^}]*\}|\\k<\w+>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?(?:<\w+>|<?.)|(?:[*+?]|\{\d+,?\d*\})\??|.")
_QUANTIFIER = re.compile(r"(?:[*+?]|\{\d+,?\d*\})\??")
_SIMILAR = {"*": ["+", "*?"], "+": ["*", "+?", ""], "?": ["", "*"], "*?": ["*", "+?"], "+?": ["+", "*?"]}
_SIMILAR |= {".": [r"\."], " ": [r"\s", r"\s+"], r"\w": [r"\d", r"\S", r"[\w-]"], r"\d": [r"\w", r"[\d.]"]}
_SIMILAR |= {"^": [""], "$": [""], r"\s": [r"\S"], r"\S": [r"\s"], r"\W": [r"\w"], r"\D": [r"\d"], r"\n": [r"\r?\n"]}
_OTHER_RANGES = [("a-z", "a-zA-Z"), ("A-Z", "A-Za-z"), ("a-z", "a-z0-9"), ("A-z", "A-Za-z")]
_OTHER_RANGES += [("1-9", "0-9"), ("0-9", "1-9"), ("a-f", "a-fA-F")]
_REPEATABLE = (r"\d", r"\w", r"\s", r"\S", r"\W", r"\D", ".", " ", "-", "_", r"\/")
_MOST_TOKENS = 40


def constant_mutations(site: Site, node: Node) -> Iterator[Mutation]:
    if node.type in _OPPOSITES:
        yield site.replace(node, _OPPOSITES[node.type], "constant", 1.2 if node.type in ("true", "false") else 2.5)
    elif node.type == "number":
        yield from _number(site, node)
    elif node.type == "string" and call_parts(node.parent and node.parent.parent)[1] not in ("require", "import"):
        if site.statement.type != "expression_statement" or node.parent != site.statement:
            others = site.file.alternatives.get(text_of(node)[1:-1], [])[:8] or [site.quoted("''")]
            others += site.literals("string")[:8]
            yield from (site.replace(node, each, "constant", 1.6) for each in others)
    elif node.type == "regex":
        pattern, flags = text_of(field(node, "pattern")), text_of(field(node, "flags"))
        for flag, cost in (("g", 1), ("i", 1.5), ("m", 2), ("s", 2.5)):
            changed = flags.replace(flag, "") if flag in flags else "".join(sorted(flags + flag))
            yield site.rewrite(node, f"/{pattern}/{changed}", "pattern", cost)
        for other, cost in _patterns(pattern):
            if other:
                yield site.rewrite(node, f"/{other}/{flags}", "pattern", cost)


def _number(site: Site, node: Node) -> Iterator[Mutation]:
    text = text_of(node).replace("_", "")
    suffix = "n" if text.endswith("n") else ""
    is_negated = operator_of(node.parent) == "-" and not field(node.parent, "left")
    text = text.removesuffix("n")
    value = Decimal(int(text, 0) if text[1:2].lower() in ("x", "o", "b") else text)
    if abs(value.adjusted()) > 20:
        return
    whole, value = (node.parent, -value) if is_negated and node.parent else (node, value)
    choices = [(value + 1, 1.2), (value - 1, 1.2), (Decimal(0), 2), (Decimal(1), 2), (value * 10, 2)]
    if not suffix and (value % 10 == 0 or value % 1 != 0):
        choices.append((value / 10, 2))
    for other, cost in choices:
        level = UNARY if other < 0 else UNARY + 1
        yield site.replace(whole, f"{other.normalize() + 0:f}{suffix}", "constant", cost, level)
    for each in site.literals("number")[:8]:
        if each.endswith("n") == bool(suffix):
            yield site.replace(node, each, "constant", 1.6, UNARY + 1)
    if site.function:
        yield from (site.replace(whole, each.name, "variable", 3) for each in site.variables(node, NUMBER))
    is_start = whole == field(whole.parent, "value") or call_parts(whole.parent and whole.parent.parent)[1] == "reduce"
    if is_start and value in (0, -1) and site.function:  # Where a search for the least or the greatest starts.
        yield from (site.replace(whole, each, "constant", 1.8, UNARY) for each in ("-Infinity", "Infinity"))
        for array in site.variables(node, RoughType("Array", NUMBER)):
            yield site.replace(whole, f"{array.name}[0]", "constant", 2, ATOM)


def _patterns(pattern: str) -> Iterator[tuple[str, float]]:
    tokens = _TOKEN.findall(pattern)
    start, end = "^" if tokens[0] == "^" else "", "$" if tokens[-1] == "$" else ""
    core = pattern.removeprefix(start).removesuffix(end)
    if "|" in tokens and not (core.startswith("(") and tokens.count(")") == 1 and core.endswith(")")):
        yield f"^(?:{core})$", 1.3
    yield f"^{core}$", 1.3
    yield f"^{core}{end}", 1.2
    yield f"{start}{core}$", 1.2
    yield rf"\b{pattern}\b", 2.5
    for at, token in enumerate(tokens[:_MOST_TOKENS]):
        before, after = "".join(tokens[:at]), "".join(tokens[at + 1 :])
        is_repeated = bool(_QUANTIFIER.match(after))
        others = [each for each in _SIMILAR.get(token, ()) if not (is_repeated and each.endswith("+"))]
        if counts := re.fullmatch(r"\{(\d+)(,?)(\d*)\}", token):
            least, most = int(counts[1]), int(counts[3] or counts[1])
            ranges = [(least - 1, most), (least + 1, most), (least, most - 1), (least, most + 1)]
            ranges += [(least - 1, most - 1), (least + 1, most + 1)]
            open_end = bool(counts[2]) and not counts[3]
            others = [
                f"{{{a},}}" if open_end else f"{{{a}}}" if a == b else f"{{{a},{b}}}" for a, b in ranges if 0 <= a <= b
            ]
            others += [f"{{{least}}}" if open_end else f"{{{least},}}"]
        elif token[0] == "[" and len(token) > 2:
            others = [f"[{token[2:]}" if token[1] == "^" else f"[^{token[1:]}"]
            others += [token.replace(old, new) for old, new in _OTHER_RANGES if old in token]
            if is_repeated and re.fullmatch(r"\[[\w :=]+\]", token):  # A class of letters, where a word was meant.
                yield before + token[1:-1] + _QUANTIFIER.sub("", after, count=1), 1.5
        if not is_repeated and (token[0] == "[" or token in _REPEATABLE):
            others += [token + each for each in "+*?"]
        yield from ((before + each + after, 1.6) for each in others)
