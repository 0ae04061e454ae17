"""Looks for signs that a fix only fits the reproduction, in its diff, the other tests and any proved bugs."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError, counted, quoted, shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.languages.source_files import code_paths
from bugs_buddy.proof.classify.classifier import Classifier
from bugs_buddy.proof.language import language_of
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.prove.specify import test_files
from bugs_buddy.proof.specification import Specification

_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\w)")
_STRING = re.compile(r"""(?<!\w)[rbf]?"([^"\n]{1,100})"|(?<!\w)[rbf]?'([^'\n]{1,100})'""")
_PART_OF_URL = re.compile(r"(?<=[/=])[\w.@-]+")
_EQUALITY = re.compile(r"[=!]=|\bin [(\[{]|\bcase\b|\.(includes|has)\(")
_HTTP_STATUS = re.compile(
    r"(?i)(status|code)\w*['\"\])]* *([=!]==? *[1-5]\d\d\b|(not )?in [(\[{]([1-5]\d\d,? *)+[)\]}])"
)
_EXIT_OR_SKIP = re.compile(
    r"\b(_?exit|quit|SystemExit)\(\s*0?\s*\)|raise SystemExit$|pytest\.(skip|xfail|exit)|SkipTest", re.M
)
_PROGRAM = re.compile(r"__main__|\bargv\b|argparse|\bexit\(|\b(click|typer|commander|yargs)\b")
_MOST_VALUES = 2000


@dataclass(frozen=True)
class Concern:
    reason: str
    is_blocking: bool
    """If so, the fix is not called verified, whatever the model answers."""


def concerns_from_diff(before: Workspace, after: Workspace, reproduction: str) -> Iterator[Concern]:
    """Looks for special cases and hidden errors. `reproduction` is any text with the failing inputs. This blocks."""
    values = _values_in(reproduction)[:_MOST_VALUES]
    source = "\n".join(before.text(path) for path in code_paths(before) if not before.layout.is_test(path))
    # A fix may well test for a word that the project already has, such as a status.
    own_words = [each for each in values if each.startswith('"') and re.search(_quoted(each), source)]
    for path in _edited_code(before, after):
        language, old, new = language_of(path), before.text(path), after.text(path)
        shape, added = language.shape_of(path, old, new, values, ()), _added_lines(old, new)
        singles_out = [line.strip() for line in added if _values_tested(line) & {*values}]
        if shape.inputs_tested and shape.branches_added and singles_out:
            has_answer = ({*_values_in("\n".join(added))} & {*values}) - {*own_words, *_values_in(old), "0", "1"}
            if has_answer or language.shape_of(path, old, new, values, own_words).inputs_tested:
                where = f"in {path}, {quoted(singles_out[0])} tests for a value from the reproduction"
                # A value that the file already had may be right, as `month == 12` is beside a `% 12`.
                is_own = not has_answer and all(_values_tested(each) <= {*_values_in(old)} for each in singles_out)
                yield Concern(f"It looks overfitted: {where}, so other inputs may still fail.", is_blocking=not is_own)
        if len(_EXIT_OR_SKIP.findall(new)) > len(_EXIT_OR_SKIP.findall(old)):
            reason = f"In {path} it ends the process or skips the test, which passes without checking anything."
            yield Concern(reason, is_blocking=not _PROGRAM.search(old))
        if shape.handlers_added or shape.dead_ends:
            what = "catches an error" if shape.handlers_added else "switches code off"
            yield Concern(f"In {path} it {what}, which may hide the bug and leave its cause.", is_blocking=False)


async def concern_from_tests(
    project: OpenProject, before: Workspace, after: Workspace, alone: Workspace
) -> Concern | None:
    """Runs all the tests, since the test step may run only one. `alone` is `after` with the original tests."""
    if not test_files(before):
        return None
    if broken := await _broken_tests(project, before, after):
        return Concern(f"It breaks {broken}.", is_blocking=True)
    rewrites_tests = any(path in before.files for path in after.changed_since(alone))
    if rewrites_tests and (broken := await _broken_tests(project, before, alone)):
        return Concern(f"It rewrites or removes what it would break: {broken}.", is_blocking=False)
    return None


async def _broken_tests(project: OpenProject, before: Workspace, after: Workspace) -> str | None:
    """Describes the tests that pass before and fail after. Tests that the sandbox cannot run do not count."""
    runner = await project.runner("")
    now = (await run_suite(runner, after, limits=runner.suite_limits)).value
    failing = now.having("failed", "error") if now else set()
    then = (await run_suite(runner, before, limits=runner.suite_limits)).value if failing else None
    passed = then.having("passed") if then else set()
    # A file that no longer imports fails as a whole.
    broken = sorted(test for test in passed if {test, test.partition("::")[0]} & failing)
    return f"{counted(len(broken), 'test')}, such as {shortened(broken[0], 120)}" if broken else None


async def concern_from_proofs(
    project: OpenProject, before: Workspace, after: Workspace, proved: Mapping[Symbol, Specification]
) -> Concern | None:
    """Asks the patch classifier, if the model proved a bug in a function that a one-file fix reaches."""
    paths = after.changed_since(before)
    if not proved or len(paths) != 1 or paths != _edited_code(before, after):
        return None
    redefined = language_of(paths[0]).redefined(paths[0], before.text(paths[0]), after.text(paths[0]))
    changed, graph = {name.lstrip(".") for name in redefined}, await asyncio.to_thread(call_graph, before)
    for function, stated in proved.items():
        with suppress(BadInputError):  # The model added the function itself.
            graph.find_one(function.name, function.path)
            reached = [function, *(edge.callee for edge in graph.callees(function))]
            if not any(each.path in paths and each.name.rpartition(".")[2] in changed for each in reached):
                continue
            runner = await project.runner(function.path)
            if proof := await Investigation(runner, before, function, stated).prove():
                with closing(Classifier(runner, proof.specified, proof.outcome)) as classifier:
                    judgement = await classifier.judge(after)
                if not judgement.approved:
                    # With no conditions, what fails may be a misuse that the fix was never meant to cure.
                    is_blocking = bool(stated.postconditions) and judgement.reason.startswith("Overfitted")
                    return Concern(f"Searching {function.name} again: {judgement.reason}", is_blocking)
    return None


def _edited_code(before: Workspace, after: Workspace) -> list[str]:
    kept = [path for path in after.changed_since(before) if path in before.files and path in after.files]
    return code_paths(Workspace({path: after.files[path] for path in kept if before.files[path].text is not None}))


def _added_lines(old: str, new: str) -> list[str]:
    lines = new.split("\n")
    changes = line_changes([*map(str.strip, old.split("\n"))], [*map(str.strip, lines)])
    return [line for tag, _, _, start, end in changes if tag != "equal" for line in lines[start:end]]


def _values_tested(line: str) -> set[str]:
    """Returns the literals that a line compares with. An HTTP status names a kind of case, so it is left out."""
    line = _HTTP_STATUS.sub("", line)
    return {*_values_in(line)} if _EQUALITY.search(line) else set()


def _values_in(text: str) -> list[str]:
    """Returns the numbers and strings in a text, as literals. A number in a URL also counts as a string."""
    strings: Iterable[str] = [*map("".join, _STRING.findall(text)), *_PART_OF_URL.findall(text)]
    return list(dict.fromkeys([*_NUMBER.findall(text), *(json.dumps(each, ensure_ascii=False) for each in strings)]))


def _quoted(literal: str) -> str:
    return f"['\"]{re.escape(json.loads(literal))}['\"]"
