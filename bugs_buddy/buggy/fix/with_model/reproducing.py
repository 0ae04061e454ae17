"""Turns a model's reproduction script into a regression test, and runs that test in the sandbox."""

from __future__ import annotations

import ast
import itertools
import json
import posixpath
import re

from bugs_buddy.buggy.fix.with_model.restricted_project import RestrictedProject
from bugs_buddy.buggy.project.privacy import PrivatePaths
from bugs_buddy.buggy.regression import import_line, path_setup, runner_of
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.python.statements import parse_python, syntax_error
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.languages.typescript.links import links_of
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.languages.typescript.syntax import grammar_for, parts

_Definition = ast.FunctionDef | ast.ClassDef
_HEADER = "A regression test written by `buggy fix`."
_AS_A_RUNNER = "let body; globalThis.test = (_, given) => {{ body = given; }}; await import({}); await body();"
_USES_A_RUNNER = re.compile(
    r"""['"](node:test|bun:test|vitest|@jest/globals)['"]|^\s*(test|it|describe)\(['"`]""", re.M
)
_READS_SOURCE = re.compile(r"getsource|__code__|(open|Path|readFile\w*)\([^)]*(__file__|\.(py|[cm]?[jt]sx?)['\"])")
_RELATIVE_SPECIFIER = re.compile(r"""((?:\bfrom|\bimport|\brequire)\s*\(?\s*['"])(\.[^'"]*)""")


class Reproduction:
    def __init__(self, project: RestrictedProject, witness: str, faulty: str, taken: Workspace) -> None:
        """Writes the test in the language of the `faulty` file, under a name that no file in `taken` has."""
        if _READS_SOURCE.search(witness):
            raise BadInputError("The witness reads source code. It must call the code, and assert what that does.")
        self._project, self._is_script = project, is_script(faulty)
        folder = next((each for each in ("tests", "test") if any(p.startswith(f"{each}/") for p in taken.files)), "")
        stem = re.sub(r"\W+", "_", posixpath.basename(faulty).partition(".")[0]).strip("_")
        if self._is_script:
            suffix, self._runner_import, text = _for_a_script(witness, folder, project.start, faulty)
            names = (f"{stem}.regression{number}.test.{suffix}" for number in _name_suffixes())
        else:
            text = _for_python(witness, folder, project.start)
            names = (f"test_{stem}_regression{number}.py" for number in _name_suffixes())
        paths = (posixpath.join(folder, name) for name in names)
        self.path = next(path for path in paths if path not in taken.files and not (project.root / path).exists())
        self.file = File(text.encode())
        if self.path in PrivatePaths(project.root):
            raise BadInputError(f"The regression test cannot be written, since git would ignore {self.path}.")

    async def failure(self, workspace: Workspace) -> str | None:
        """Runs the very file that the user is offered, and returns its output if it fails."""
        runner = await self._project.runner(self.path)
        if self._is_script:  # It gets a plain `test`, as the sandbox has no runner.
            file = File(self.file.data.replace(self._runner_import.encode(), b"\n", 1))
            code = _AS_A_RUNNER.format(json.dumps(f"./{self.path}"))
            script = await runner.run(workspace.with_files({self.path: file}), RunSnippet(code))
            ending = f"It {script.complaint}." if script.value is None else ""
            return None if script.value else script.output + ending
        with_test = workspace.with_files({self.path: self.file})
        run = await run_suite(runner, with_test, [f"./{self.path}"], limits=runner.suite_limits)
        if run.value is None:
            return f"It {run.complaint}."
        return run.output if run.value.having("failed", "error") or not run.value.having("passed") else None


def _name_suffixes() -> itertools.chain[str]:
    return itertools.chain([""], (f"_{number}" for number in itertools.count(2)))


def _for_python(witness: str, folder: str, workspace: Workspace) -> str:
    if (tree := parse_python(witness)) is None:
        raise BadInputError(f"The witness is not valid Python: {syntax_error(witness)}.")
    body = [inner for each in tree.body for inner in _run_as_main(each) or [each]]
    futures = [each for each in body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    defined = [each.name for each in body if isinstance(each, _Definition)]
    is_a_test = any(name.lower().startswith("test") for name in defined) or "TestCase" in witness
    if is_a_test:  # pytest does the calling.
        calls = (*(f"{name}()" for name in defined), "unittest.main()")
        body = [each for each in tree.body if not _run_as_main(each) and ast.unparse(each) not in calls]
    body = [each for each in body if each not in futures]
    if not is_a_test:
        imports = list(itertools.takewhile(lambda each: isinstance(each, ast.Import | ast.ImportFrom), body))
        (test,) = ast.parse("def test_regression(): pass").body
        assert isinstance(test, ast.FunctionDef)
        test.body = body[len(imports) :] or test.body
        body = [*imports, test]
    roots = [posixpath.relpath(root, folder or ".") for root in workspace.layout.import_roots]
    spaced = (("\n\n" if isinstance(each, _Definition) else "") + ast.unparse(each) for each in body)
    return "\n".join([f"# {_HEADER}", *map(ast.unparse, futures), path_setup(roots), "", *spaced, ""])


def _run_as_main(node: ast.stmt) -> list[ast.stmt]:
    return node.body if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" else []


def _for_a_script(witness: str, folder: str, workspace: Workspace, faulty: str) -> tuple[str, str, str]:
    """Returns the test file's suffix, the line that imports its test runner, and its text."""
    runner, is_typed = runner_of(workspace), "ts" in faulty.rpartition(".")[2]

    def moved(found: re.Match[str]) -> str:
        """Without a bundler, a module is imported by its whole name."""
        whole = resolver_for(workspace).file("witness.ts", found[2]) if runner == "node:test" else None
        return found[1] + re.sub(r"^(?!\.\.?(/|$))", "./", posixpath.relpath(whole or found[2], folder or "."))

    if _USES_A_RUNNER.search(witness):
        raise BadInputError("The witness uses a test runner. Write plain statements: they are put in a test for you.")
    text = _RELATIVE_SPECIFIER.sub(moved, witness)
    statements = parts(parse(text, grammar_for(".ts")))
    imports = [text_of(each) for each in statements if each.type == "import_statement"]
    rest = [text_of(each) for each in statements if each.type != "import_statement"]
    # The sandbox allows any mixture, and the user's runner would not.
    if runner == "node:test" and "require(" in text and (imports or is_typed):
        raise BadInputError("The witness has `require`, which a module lacks. Use only `import`.")
    takes_modules = is_typed or faulty not in workspace.files or links_of(faulty, workspace.files[faulty]).is_esm
    if runner == "jest" and imports and not takes_modules:
        raise BadInputError("The witness has `import`, and this project's tests are CommonJS. Use only `require`.")
    is_esm = bool(imports) or "require(" not in text or runner == "vitest"
    # Indenting the lines of a template would change it.
    body = ["  " + (each if "`" in each else each.replace("\n", "\n  ")) for each in rest]
    head = "" if runner == "jest" else import_line("test", runner, "test", is_esm=is_esm) + "\n"
    lines = [*imports, "", 'test("regression", async () => {', *body, "});", ""]
    suffix = "js"
    if runner == "node:test":
        suffix = "mjs" if is_esm else "cjs"
    return "ts" if is_typed else suffix, head, f"// {_HEADER}\n{head}" + "\n".join(lines)
