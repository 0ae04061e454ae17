"""Implements the `Language` interface for TypeScript and JavaScript."""

from __future__ import annotations

import re

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.parsing import parse
from bugs_buddy.languages.typescript.declarations import declared_in
from bugs_buddy.languages.typescript.links import links_of
from bugs_buddy.languages.typescript.mutations import Mutator
from bugs_buddy.languages.typescript.nodes import ORDERINGS, function_around, operator_of
from bugs_buddy.languages.typescript.syntax import field, grammar_for, walk
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.typescript import runnable, shape

_PRIVATE = re.compile(r"(^|\.)[_#]")


class TypeScript:
    has_engines = runs_tests = False
    compile_error = staticmethod(runnable.compile_error)
    shape_of = staticmethod(shape.shape_of)
    redefined = staticmethod(shape.redefined)
    names_read = staticmethod(shape.names_read)

    def check(self, specification: Specification) -> None:
        for condition in (*specification.preconditions, *specification.postconditions):
            root = parse(f"({condition}\n)", grammar_for(".js"))
            for node in () if root.has_error else walk(root):
                if node.type == "assignment_expression" and not function_around(node):
                    raise BadInputError(f"The condition `{condition}` assigns with =. Compare with ===.")
                if all(operator_of(each) in ORDERINGS for each in (node, field(node, "left"))):
                    raise BadInputError(
                        f"The condition `{condition}` chains comparisons, which in JavaScript compares a boolean. "
                        "Join them with &&, as in `0 <= n && n <= 9`."
                    )

    def is_internal(self, workspace: Workspace, function: Symbol) -> bool:
        path, file = function.path, workspace.files[function.path]
        own = declared_in(path, file)[function.name]
        if _PRIVATE.search(function.name) or re.search(r"@(private|internal)\b", own.comment):
            return True
        if any(each.type == "accessibility_modifier" and each.text != b"public" for each in own.whole.children):
            return True
        outermost, exports = function.name.partition(".")[0], links_of(path, file).exports
        if outermost in exports or any(link.name == outermost for link in exports.values()):
            return False
        data = workspace.text(path).encode()
        elsewhere = (data[: own.whole.start_byte] + data[own.whole.end_byte :]).decode()
        name = re.escape(outermost)
        is_used = re.search(rf"(?<![\w$.]){name}\s*[(<)]|[:\[]\s*{name}\s*[,}}\]]", elsewhere)  # Or is in a table.
        return "." not in function.name and bool(is_used)

    def call_sites(self, workspace: Workspace, function: Symbol) -> list[str]:
        """Returns none, since the type reader has already used the calls to guess the signature."""
        return []

    def mutator(self, path: str, text: str) -> Mutator:
        return Mutator(path, text)
