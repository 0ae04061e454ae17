"""Operators that put one keyword in the place of another: `break` and `continue`, or `if`, `elif` and `while`."""

import ast

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    bug_operator,
    in_body,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.syntax import always_jumps


@bug_operator("wrong control flow", when=in_body)
def confuse_keywords(site: MutationSite, node: ast.Break | ast.Continue | ast.While | ast.If) -> Edits:
    parent = site.parents[node]
    match node:
        case ast.Continue():
            yield site.replace(node, "break", cost=1.3)
        # At the end of its loop, a `continue` would plainly do nothing.
        case ast.Break() if site.loops and node.end_lineno != site.loops[0].end_lineno:
            yield site.replace(node, "continue", cost=1.3)
        case ast.While(test, body, []) if not isinstance(test, ast.Constant) and len(body) < 4:
            if not any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(node)):
                yield site.replace_start("while", "if", cost=1.3)
        case ast.If() if site.is_elif(node):
            if isinstance(parent, ast.If) and not always_jumps(parent.body):
                yield site.replace_start("elif", "if", cost=1.3)
        case ast.If() if at := site.block.index(node):
            above = site.block[at - 1]
            is_adjacent = above.end_lineno == node.lineno - 1
            if isinstance(above, ast.If) and is_adjacent and not above.orelse and not always_jumps(above.body):
                yield site.replace_start("if", "elif", cost=1.1)


@repair_operator("jump", when=in_body)
def change_jump(site: MutationSite, node: ast.Break | ast.Continue | ast.Return | ast.Pass) -> Edits:
    if site.loops:
        yield from (site.replace(node, word, cost=1.3) for word in ("break", "continue"))


@repair_operator("branch", when=in_body)
def change_if(site: MutationSite, node: ast.If) -> Edits:
    if site.is_elif(node):
        yield site.replace_start("elif", "if", cost=1.8)
    else:
        yield site.replace_start("if", "elif", cost=1.8)
        if not node.orelse:
            yield site.replace_start("if", "while", cost=1.8)


@wide_repair_operator("branch")
def run_loop_once(site: MutationSite, node: ast.While) -> Edits:
    if not node.orelse:
        yield site.replace_start("while", "if", cost=2)
