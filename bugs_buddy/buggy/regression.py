"""Turns a proof into a test file that fails for as long as the bug is there."""

from __future__ import annotations

import ast
import json
import os
import re
import textwrap
from pathlib import Path

from bugs_buddy.checks.pytest_modules import tests_in
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.statements import parse_python
from bugs_buddy.proof.report import Report

TEST_HEADER = "A regression test written by `buggy investigate`."


def regression_test(report: Report, root: Path, workspace: Workspace, destination: Path) -> str:
    assert report.proof
    marker, body = ("// ", _for_a_script) if is_script(report.file) else ("# ", _for_python)
    proof = " ".join(f"{report.proof.call} {report.proof.observed}".split())
    comment = textwrap.wrap(proof, 116, initial_indent=marker, subsequent_indent=marker, max_lines=4)
    return "\n".join([marker + TEST_HEADER, *comment, *body(report, root, workspace, destination.resolve()), ""])


def _for_python(report: Report, root: Path, workspace: Workspace, destination: Path) -> list[str]:
    assert report.proof
    folders = [_relative(root / each, destination) for each in workspace.layout.import_roots]
    name = re.sub(r"\W+", "_", report.function).strip("_") or "witness"
    if report.proof.engine == "witness":
        return [path_setup(folders), "", *_as_module("\n".join(report.proof.test), f"test_{name}_regression")]
    return [
        path_setup(folders),
        "",
        "",
        f"def test_{name}_regression():",
        *(textwrap.indent(each, "    ") for each in report.proof.test),
    ]


def _as_module(witness: str, name: str) -> list[str]:
    """Puts a script's statements in a test, but for any `import *`. One that defines tests stays as it is."""
    tree = parse_python(witness)
    assert tree
    statements = [each for each in tree.body if not _is_import_from(each, "__future__")]
    if tests_in(tree):
        return [ast.unparse(ast.Module(statements, []))]
    imports = [each for each in statements if isinstance(each, ast.ImportFrom) and each.names[0].name == "*"]
    test = ast.parse(f"def {name}():\n    __name__ = '__main__'").body[0]
    assert isinstance(test, ast.FunctionDef)
    test.body = test.body * ("__name__" in witness) + [each for each in statements if each not in imports]
    return [*map(ast.unparse, imports), "", ast.unparse(test)]


def _is_import_from(statement: ast.stmt, module: str) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == module


def path_setup(folders: list[str]) -> str:
    """Returns Python code that puts these folders, given from the test's own, first on `sys.path`."""
    added = f"[str((Path(__file__).resolve().parent / each).resolve()) for each in {folders}]"
    return f"import sys\nfrom pathlib import Path\n\nsys.path[:0] = {added}"


def _for_a_script(report: Report, root: Path, workspace: Workspace, destination: Path) -> list[str]:
    from bugs_buddy.languages.typescript.links import links_of
    from bugs_buddy.languages.typescript.needed_imports import imports_for

    assert report.proof
    code = "\n".join(report.proof.test)
    runner = runner_of(workspace)
    wanted = [("assert", "node:assert/strict", "*")]
    if runner != "jest":
        wanted.append(("test", runner, "test"))
    if "deepEqual(" in code.replace("assert.deepEqual", ""):
        wanted.append(("deepEqual", "node:util", "isDeepStrictEqual"))
    for local, (path, name) in imports_for(workspace, report.file, report.function, code).items():
        if name is None:
            raise BadInputError(f"No test was written, since {path} does not export `{local}`. Export it first.")
        specifier = re.sub(r"^(?!\.\.?/)", "./", _relative(root / path, destination))
        is_bundled = runner != "node:test" and path.endswith((".ts", ".tsx"))
        wanted.append((local, specifier.rpartition(".")[0] if is_bundled else specifier, name))
    is_esm = destination.suffix not in (".js", ".cjs") or links_of(report.file, workspace.files[report.file]).is_esm
    is_esm |= runner == "vitest"  # It can't be required.
    return [
        *(import_line(*each, is_esm=is_esm and destination.suffix != ".cjs") for each in wanted),
        "",
        f"test({json.dumps(f'{report.function} regression')}, async () => {{",
        textwrap.indent(code, "  "),
        "});",
    ]


def runner_of(workspace: Workspace) -> str:
    """Returns the project's test runner: Vitest, Jest, or else `node:test`, which all three runtimes have."""
    package = workspace.files["package.json"].text or "" if "package.json" in workspace.files else ""
    return next((each for each in ("vitest", "jest") if f'"{each}"' in package), "node:test")


def import_line(local: str, specifier: str, name: str, *, is_esm: bool) -> str:
    source = json.dumps(specifier)
    if is_esm:
        item = name if name == local else f"{name} as {local}"
        clause = local if name in ("*", "default") else f"{{ {item} }}"
        return f"import {clause} from {source};"
    item = name if name == local else f"{name}: {local}"
    pattern = local if name == "*" else f"{{ {item} }}"
    return f"const {pattern} = require({source});"


def _relative(path: Path, destination: Path) -> str:
    return Path(os.path.relpath(path, destination.parent)).as_posix()
