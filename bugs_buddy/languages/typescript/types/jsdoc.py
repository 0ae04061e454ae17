"""Parses JSDoc comments, and rewrites their types in TypeScript's syntax."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as with_default
from functools import lru_cache

from tree_sitter import Node

from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.typescript.nodes import kind_of
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, grammar_for, parts

_LONGEST_TYPE = 10_000
_MOST_DOTS = 8
_AROUND = frozenset(
    {
        *("export_statement", "lexical_declaration", "variable_declaration", "variable_declarator", "pair"),
        *("expression_statement", "assignment_expression", "public_field_definition", "parenthesized_expression"),
    }
)
_TAG = re.compile(r"(?:^|(?<=\s))@(\w+)")
_NAME = re.compile(
    r"\s*(?:\[\s*(?P<optional>[\w$.]+(?:\[\][\w$.]*)*)\s*(?:=[^\n]*?)?\]|(?:\.\.\.)?(?P<plain>[\w$.\[\]]+))"
)
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|[\w$]+|\.\.\.|=>|\.<|\S""")
_OPENERS = {"(": ")", "<": ">", ".<": ">", "[": "]", "{": "}"}


@dataclass
class Entry:
    """A `@param` or a `@property`."""

    name: str
    written: str = ""
    is_optional: bool = False
    is_rest: bool = False
    fields: list[Entry] = with_default(default_factory=list)

    @property
    def type(self) -> str:
        """Its type, or an empty string if none is given. For a rest parameter, this is the type of one item."""
        if not self.fields:
            return self.written
        shape = "{" + "; ".join(each.declaration(json.dumps(each.name)) for each in self.fields) + "}"
        return f"{shape}[]" if re.search(r"\[ ?\]$|^Array\b", self.written) else shape

    def declaration(self, name: str) -> str:
        return f"{name}{'?' if self.is_optional else ''}: {self.type or 'any'}"


@dataclass
class DocComment:
    """What a JSDoc comment says about types. Each type is TypeScript source, and is empty if not given."""

    parameters: list[Entry] = with_default(default_factory=list)
    returns: str = ""
    type: str = ""
    this: str = ""
    templates: dict[str, str] = with_default(default_factory=dict)
    """The constraint of each `@template` parameter."""


def comment_above(node: Node) -> str:
    """Returns the JSDoc comment of a function, class or variable, or an empty string."""
    while True:
        before = node.prev_named_sibling
        while before is not None and (before.type == "decorator" or re.match(rb"//|/\*[^*]", _start(before))):
            before = before.prev_named_sibling
        if before is not None and _start(before) == b"/**":
            return text_of(before)
        is_later_variable = kind_of(before) == node.type == "variable_declarator"
        if node.parent is None or node.parent.type not in _AROUND or is_later_variable:
            return ""
        node = node.parent


def _start(node: Node) -> bytes:
    return (node.text or b"")[:3] if node.type == "comment" else b""


def jsdoc_of(node: Node) -> DocComment:
    return _parsed(comment_above(node))


def template_tags(node: Node) -> dict[str, str]:
    return jsdoc_of(node).templates if node.type in CLASSES | FUNCTIONS else {}


@lru_cache(1024)
def _parsed(comment: str) -> DocComment:
    found = DocComment()
    for tag, written, rest in _tags(comment):
        if tag in ("typedef", "callback", "overload"):  # What follows is not about the code below.
            break
        if tag in ("param", "arg", "argument"):
            _add(found.parameters, written, rest)
        elif tag in ("returns", "return"):
            found.returns = as_typescript(written)
        elif tag in ("type", "this"):
            setattr(found, tag, as_typescript(written))
        elif tag == "template":
            found.templates |= dict.fromkeys(_template_names(rest), as_typescript(written))
    return found


def typedefs(comment: str) -> Iterator[Node]:
    """Yields each `@typedef` and `@callback` in a comment, parsed as a type alias."""
    if not comment.startswith("/**") or not re.search(r"@(typedef|callback)\b", comment):
        return
    entries: list[tuple[Entry, DocComment | None]] = []
    templates: list[str] = []
    for tag, written, rest in _tags(comment):
        entry, callback = entries[-1] if entries else (None, None)
        if tag in ("typedef", "callback") and (name := re.match(r"\s*([\w$]+)(?![\w$.~#])", rest)):
            entries.append((Entry(name[1], as_typescript(written)), DocComment() if tag == "callback" else None))
        elif tag == "template":
            templates += _template_names(rest)
        elif tag in ("property", "prop") and entry:
            _add(entry.fields, written, rest)
        elif tag == "type" and entry:
            entry.written = as_typescript(written)
        elif tag == "param" and callback:
            _add(callback.parameters, written, rest)
        elif tag in ("returns", "return") and callback:
            callback.returns = as_typescript(written)
    for entry, callback in entries:
        value = entry.type
        if callback:
            listed = (each.declaration(each.name) for each in callback.parameters)
            value = f"({', '.join(listed)}) => {callback.returns or 'any'}"
        if alias := _alias(f"{entry.name}<{', '.join(templates)}>" if templates else entry.name, value):
            yield alias


def parsed_type(text: str) -> Node | None:
    """Parses text as a type. Returns None unless it is exactly one TypeScript type."""
    return field(_alias("T", text), "value")


def as_typescript(written: str) -> str:
    """Rewrites the Closure Compiler's type syntax as TypeScript, and leaves TypeScript as it is."""
    tokens = _TOKEN.findall(written[:_LONGEST_TYPE])
    if not {"*", "?", "!", ".<", "function", "="} & set(tokens):
        return written.strip()
    pieces: list[str] = []
    open_: list[tuple[str, bool]] = []  # Each open bracket's closer, and whether it began with `function`.
    skip = False
    for at, token in enumerate(tokens):
        before, after = tokens[at - 1] if at else "", tokens[at + 1] if at + 1 < len(tokens) else ""
        if skip:
            skip = False
        elif token in _OPENERS:
            open_.append((_OPENERS[token], before == "function" and token == "("))
            pieces.append("( ...all : [" if open_[-1][1] else token[-1])
        elif open_ and token == open_[-1][0]:
            is_function = open_.pop()[1]
            pieces.append(token if not is_function else "] ) =>" if after == ":" else "] ) => any")
            skip = is_function and after == ":"
        elif token == "function":
            pieces.append("" if after == "(" else "Function")
        elif token == "?" and after in ("", ",", ")", ">", "|", "="):
            pieces.append("any" if before in ("", ",", "(", "<", ".<", "|", ":") else "| null")
        elif token == "?" and before in ("", ",", "(", "<", ".<", "|", ":"):
            pieces.append("null |")
        elif token != "!":
            pieces.append({"*": "any", "=": "| undefined"}.get(token, token))
    return re.sub(r" (?=[.<>,()\[\]])|(?<=[.<(\[]) ", "", " ".join(filter(None, pieces)))


@lru_cache(1024)
def _alias(head: str, value: str) -> Node | None:
    if len(value) > _LONGEST_TYPE or (not value.isprintable() and re.search(r"[\0\ud800-\udfff]", value)):
        return None
    value = re.sub(r"(import\([^()]*\)[\w$.]+)\[\]", r"Array<\1>", value)  # The grammar can't read the first.
    root = parse(f"type {head} = {value}\n;", grammar_for(".ts"))
    statements = [each for each in parts(root) if each.type != "empty_statement"]
    return statements[0] if len(statements) == 1 and not root.has_error else None


def _tags(comment: str) -> Iterator[tuple[str, str, str]]:
    """Yields each tag's name, the type in its braces, and the text that follows."""
    text = re.sub(r"^[ \t]*\*(?!/)", " ", " " + comment[3:].removesuffix("*/"), flags=re.MULTILINE)
    pieces = _TAG.split(text)
    for tag, body in zip(pieces[1::2], pieces[2::2], strict=True):
        match = re.match(r"\s*(\[?[\w$.]+\]?[ \t]+)?\{(?!@)", body)  # Some put the name first.
        depth, end = 0, 0
        for brace in re.finditer(r"[{}]", body) if match else ():
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                end = brace.start()
                break
        if match and end and (not match[1] or tag in ("param", "typedef", "property")):
            yield tag, body[match.end() : end].strip(), match[1] or body[end + 1 :]
        else:
            yield tag, "", body


def _add(entries: list[Entry], written: str, rest: str) -> None:
    match = _NAME.match(rest)
    *owners, name = (match["optional"] or match["plain"] if match else "").replace("[]", "").rstrip(".").split(".")
    for owner in owners[:_MOST_DOTS]:
        if not any(each.name == owner for each in entries):
            entries.append(Entry(owner))
        entries = next(each for each in entries if each.name == owner).fields
    is_optional = bool(match and match["optional"]) or written.endswith("=")
    bare = written.removeprefix("...").removesuffix("=")
    entries.append(Entry(name, as_typescript(bare), is_optional, written.startswith("...")))


def _template_names(rest: str) -> list[str]:
    match = re.match(r"\s*\[?([\w$]+(?:\s*,\s*[\w$]+)*)", rest)
    return re.findall(r"[\w$]+", match[1]) if match else []
