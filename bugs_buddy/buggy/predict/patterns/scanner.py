"""Runs Ruff, ty and our own rules over the files, and merges their findings."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from bugs_buddy.buggy.predict.patterns import lints, typechecks
from bugs_buddy.buggy.predict.patterns.bounds import bounds
from bugs_buddy.buggy.predict.patterns.evals import evals
from bugs_buddy.buggy.predict.patterns.findings import Finding, ScanResult
from bugs_buddy.buggy.predict.patterns.handlers import handlers
from bugs_buddy.buggy.predict.patterns.leaks import leaks
from bugs_buddy.buggy.predict.patterns.mismatches import mismatches
from bugs_buddy.buggy.predict.patterns.nulls import nulls
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.races import races
from bugs_buddy.buggy.predict.patterns.tools import Diagnostic, ProjectCopy, ToolError, script_fault
from bugs_buddy.buggy.predict.report import SEVERITIES, Severity
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.parsing import syntax_faults
from bugs_buddy.sandbox.interpreter import Interpreter
from bugs_buddy.sandbox.temporary import TemporaryFolder

_SILENCER = re.compile(r"\bbuggy:\s*ignore\b", re.IGNORECASE)


def find_patterns(
    root: Path,
    workspace: Workspace,
    paths: Sequence[str],
    *,
    python: str | None,
    acceptable_contexts: Sequence[str],
    check_types: bool,
) -> ScanResult:
    """Scans `paths`, which must be readable source files, and blocks. `python` is the setting `sandbox.python`."""
    notes: list[str] = []
    texts = {path: _text(file) for path, file in workspace.files.items() if is_code(path) or path.endswith(".pyi")}
    modules = [path for path in paths if not is_script(path)]
    findings: list[Finding] = []
    with TemporaryFolder() as folder, ThreadPoolExecutor() as pool:
        linting = checking = None
        if modules:
            copy = ProjectCopy(folder, {path: text for path, text in texts.items() if not is_script(path)}, modules)
            linting = pool.submit(copy.ruff, lints.RULES)
            if check_types:
                interpreter, roots = _interpreter(root, python, notes), workspace.layout.import_roots
                checking = pool.submit(copy.ty, typechecks.RULES, interpreter, roots)
        # Ruff takes a moment and ty far longer, so only what ty reports on is parsed a second time.
        linted = _diagnostics_by_file(linting, "Ruff {}, so only the commonest of its patterns were looked for.", notes)
        for path in paths:
            source = ParsedFile(path, texts[path])
            diagnostics = None if linted is None or source.is_script else linted[path]
            by_rules = [rule(source) for rule in (leaks, bounds, races, nulls, mismatches)]
            for found in (*by_rules, _by_lints(source, diagnostics, acceptable_contexts)):
                findings += _unsilenced(source, found, notes)
        checked = _diagnostics_by_file(checking, "ty {}, so Python's types were not checked.", notes) or {}
    for path in set(modules) & set(checked):
        source = ParsedFile(path, texts[path])
        for error in checked[path]:
            findings += _unsilenced(source, _credited(error, typechecks.judge_type_error(source, error)), notes)
    return ScanResult(_distinct(findings), sorted(set(notes)))


def _text(file: File) -> str:
    """A stray byte in a comment should not hide a file's bugs."""
    return file.text or io.TextIOWrapper(io.BytesIO(file.data), "utf-8-sig", "replace").read()


def _interpreter(root: Path, configured: str | None, notes: list[str]) -> str | None:
    try:
        return Interpreter.of_project(root, configured).executable
    except BadInputError as error:
        notes.append(f"Types were checked without the project's packages. {error}")
        return None


def _diagnostics_by_file(
    run: Future[list[Diagnostic]] | None, failure: str, notes: list[str]
) -> dict[str, list[Diagnostic]] | None:
    by_file = defaultdict(list)
    try:
        for diagnostic in run.result() if run else ():
            by_file[diagnostic.file].append(diagnostic)
    except ToolError as error:
        notes.append(failure.format(error))
        return None
    return by_file


def _by_lints(source: ParsedFile, diagnostics: list[Diagnostic] | None, contexts: Sequence[str]) -> Iterator[Finding]:
    """`diagnostics` is None for a file that Ruff has not checked."""
    fault = next((each for each in diagnostics or () if each.rule == lints.INVALID_SYNTAX), None)
    if fault:
        yield from _credited(fault, [_syntax_error(source, fault.line, fault.message, "HIGH")])
    elif diagnostics is None:
        yield from _parser_fault(source)
    if fault or diagnostics is None:  # Ruff checks nothing else in a broken file, so the rules for scripts stand in.
        yield from evals(source)
        yield from handlers(source, contexts)
    for lint in diagnostics or ():
        yield from _credited(lint, lints.judge_lint(source, lint, contexts))


def _credited(diagnostic: Diagnostic, findings: Iterable[Finding]) -> Iterator[Finding]:
    return (replace(each, source=f"{diagnostic.tool}:{diagnostic.rule}") for each in findings)


def _parser_fault(source: ParsedFile) -> Iterator[Finding]:
    """Reports the first syntax error, since the rest often follow from it. It is HIGH only if Deno agrees."""
    if (fault := next(syntax_faults(source.root, source.text), None)) is None:
        return
    if source.is_script:
        with suppress(ToolError):
            if "@flow" not in source.text and (confirmed := script_fault(source.path, source.text)):
                yield from _credited(confirmed, [_syntax_error(source, confirmed.line, confirmed.message, "HIGH")])
            return
    yield _syntax_error(source, fault.line, fault.message, "MEDIUM")


def _syntax_error(source: ParsedFile, line: int, message: str, severity: Severity) -> Finding:
    line = min(line, source.text.rstrip("\n").count("\n") + 1)
    description = f"The file does not parse: {message.rstrip('.')}."
    return Finding(source.path, line, "syntax_error", severity, description, f"Mend the syntax at line {line}.")


def _unsilenced(source: ParsedFile, findings: Iterable[Finding], notes: list[str]) -> Iterator[Finding]:
    with suppress(RecursionError):
        for finding in findings:
            if not any(map(_SILENCER.search, source.comments(finding.line, finding.line))):
                yield finding
        return
    notes.append(f"{source.path} is nested too deeply to be scanned for every pattern.")


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Keeps the most severe finding for each line and pattern."""
    best: dict[tuple[str, int, str], Finding] = {}
    for each in sorted(findings, key=_rank):
        best.setdefault((each.file, each.line, each.pattern), each)
    return [best[key] for key in sorted(best)]


def _rank(finding: Finding) -> tuple[object, ...]:
    """A tool's finding comes before ours, since it rests on more."""
    return finding.needs_proof, SEVERITIES.index(finding.severity), finding.source == "buggy", astuple(finding)
