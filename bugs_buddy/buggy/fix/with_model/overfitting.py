"""Whether a fix that passes the reproduction only fits it."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

from bugs_buddy.buggy.project.opened import OpenProject
from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError, counted, quoted, shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.languages.readable import code_paths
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
_LEAVING = re.compile(
    r"\b(_?exit|quit|SystemExit)\(\s*0?\s*\)|raise SystemExit$|pytest\.(skip|xfail|exit)|SkipTest", re.M
)
_PROGRAM = re.compile(r"__main__|\bargv\b|argparse|\bexit\(|\b(click|typer|commander|yargs)\b")
_MOST_VALUES = 2000


@dataclass(frozen=True)
class Doubt:
    reason: str
    is_grave: bool
    """Then the fix is not called verified, whatever the model answers."""


def doubts_of_shape(before: Workspace, after: Workspace, reproduction: str) -> Iterator[Doubt]:
    """`reproduction` is any text that holds the failing inputs: tests, commands and the report. It blocks."""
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
                # As `month == 12` may be right beside a `% 12`.
                is_own = not has_answer and all(_values_tested(each) <= {*_values_in(old)} for each in singles_out)
                yield Doubt(f"It looks overfitted: {where}, so other inputs may still fail.", is_grave=not is_own)
        if len(_LEAVING.findall(new)) > len(_LEAVING.findall(old)):
            reason = f"In {path} it ends the process or skips the test, which passes without checking anything."
            yield Doubt(reason, is_grave=not _PROGRAM.search(old))
        if shape.handlers_added or shape.dead_ends:
            what = "catches an error" if shape.handlers_added else "switches code off"
            yield Doubt(f"In {path} it {what}, which may hide the bug and leave its cause.", is_grave=False)


async def doubt_of_tests(project: OpenProject, before: Workspace, after: Workspace, alone: Workspace) -> Doubt | None:
    """The test step may run only one of the project's tests. `alone` is `after` with the tests as they were."""
    if not test_files(before):
        return None
    if broken := await _broken_tests(project, before, after):
        return Doubt(f"It breaks {broken}.", is_grave=True)
    rewrites_tests = any(path in before.files for path in after.changed_since(alone))
    if rewrites_tests and (broken := await _broken_tests(project, before, alone)):
        return Doubt(f"It rewrites or removes what it would break: {broken}.", is_grave=False)
    return None


async def _broken_tests(project: OpenProject, before: Workspace, after: Workspace) -> str | None:
    """Those that the sandbox cannot run say nothing."""
    runner = await project.runner("")
    now = (await run_suite(runner, after, limits=runner.suite_limits)).value
    failing = now.having("failed", "error") if now else set()
    then = (await run_suite(runner, before, limits=runner.suite_limits)).value if failing else None
    passed = then.having("passed") if then else set()
    # A file that no longer imports fails as a whole.
    broken = sorted(test for test in passed if {test, test.partition("::")[0]} & failing)
    return f"{counted(len(broken), 'test')}, such as {shortened(broken[0], 120)}" if broken else None


async def doubt_of_proofs(
    project: OpenProject, before: Workspace, after: Workspace, proved: Mapping[Symbol, Specification]
) -> Doubt | None:
    """Classify's judgement, where the model proved a bug in a function that the fix reaches. It takes one file."""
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
                    is_grave = bool(stated.postconditions) and judgement.reason.startswith("Overfitted")
                    return Doubt(f"Searching {function.name} again: {judgement.reason}", is_grave)
    return None


def _edited_code(before: Workspace, after: Workspace) -> list[str]:
    kept = [path for path in after.changed_since(before) if path in before.files and path in after.files]
    return code_paths(Workspace({path: after.files[path] for path in kept if before.files[path].text is not None}))


def _added_lines(old: str, new: str) -> list[str]:
    lines = new.split("\n")
    changes = line_changes([*map(str.strip, old.split("\n"))], [*map(str.strip, lines)])
    return [line for tag, _, _, start, end in changes if tag != "equal" for line in lines[start:end]]


def _values_tested(line: str) -> set[str]:
    """A status such as 404 names a kind of case, and no one input."""
    line = _HTTP_STATUS.sub("", line)
    return {*_values_in(line)} if _EQUALITY.search(line) else set()


def _values_in(text: str) -> list[str]:
    """As literals of either language. In a URL, a number is also a string."""
    strings: Iterable[str] = [*map("".join, _STRING.findall(text)), *_PART_OF_URL.findall(text)]
    return list(dict.fromkeys([*_NUMBER.findall(text), *(json.dumps(each, ensure_ascii=False) for each in strings)]))


def _quoted(literal: str) -> str:
    return f"['\"]{re.escape(json.loads(literal))}['\"]"
