"""Finds state that Python threads share, and change without holding a lock."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.sharing import changes, earlier_check, earlier_read, is_locked
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, FUNCTIONS, callee, last_name
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.syntax import field

_STARTERS = re.compile(r"([\w.]+\.)?(Thread|Timer|start_new_thread|to_thread)|.*\.(submit|map|run_in_executor)")
_OWN_LOCK = re.compile(r"(self\.\w+)(?:: [\w.]+)? = (?:threading\.)?R?Lock\(\)")
_UNSHARED = ("__init__", "__del__", "__setstate__")


def threads(source: ParsedFile) -> Iterator[Finding]:
    if not any(sign in source.text for sign in ("threading", "ThreadPool", "_thread")):
        return
    started, reached = _run_on_threads(source)
    if not started and not any("threading" in text_of(each) for each in source.nodes(syntax.IMPORTS)):
        return
    made = {function: changes(source, function) for function in source.nodes(FUNCTIONS)}
    locked = {each for found in made.values() for each in found if is_locked(source, each.node)}
    guarded = {each.state for each in locked}
    for function, found in made.items():
        name = syntax.name_of(function)
        for change in found if name not in _UNSHARED else ():
            read, check = earlier_read(source, function, change), earlier_check(source, function, change)
            if not (read or check) or change in locked or _is_called_locked(source, name):
                continue
            severity: Severity = "MEDIUM"
            is_field = change.state.startswith("self.")
            definition = text_of(syntax.enclosing(function, syntax.CLASSES))
            lock = _OWN_LOCK.search(definition)
            # A Thread's own fields, and what a helper is handed, are seldom shared.
            if name in reached and not (is_field and name == "run") and (name in started or not change.is_given):
                is_sure = read and started.get(name) and not change.is_given
                severity, why = "HIGH" if is_sure else "MEDIUM", f"threads run `{name}`"
            elif change.is_given:
                continue
            elif change.state in guarded and (lock or not is_field):
                why = "one is held elsewhere"
            elif read and is_field and lock and definition.count(lock[1]) == 1:
                why = f"its class has `{lock[1]}`"
            elif read and not (started or locked) and not (is_field and source.has(r"threading(\.| import)")):
                severity, why = "LOW", "the module imports `threading`"
            else:
                continue
            first = "read" if read else f"checked on line {first_line(check or function)}"
            description = f"`{change.state}` is {first} and then changed with no lock held, though {why}."
            advice = f"Hold one threading.Lock round every read and change of `{change.state}`."
            yield source.finding(change.node, "race_condition", severity, description, advice)


def _run_on_threads(source: ParsedFile) -> tuple[dict[str, bool], set[str]]:
    """Returns the functions that threads start in, each with whether several do, and then those plus their callees."""
    started = {"run": False} if source.has(r"class \w+\([\w.]*Thread\)") else {}
    for name, call in source.calls:
        if not _STARTERS.fullmatch(name) or (name.endswith((".submit", ".map")) and "ThreadPool" not in source.text):
            continue
        is_looped = any(each.type in syntax.LOOPS or "compreh" in each.type for each in syntax.surroundings(call))
        for given in syntax.arguments(call):
            given = field(given, "value") or given  # Such as `target=work`.
            for start in _called_by(source, given) if given.type == "lambda" else [last_name(given)]:
                started[start] = start in started or is_looped or name.endswith(".map")
    functions = [(syntax.name_of(each), each) for each in source.nodes(FUNCTIONS)]
    started = {name: started[name] for name, _ in functions if name and name in started}
    # Calls are matched by name alone, which goes astray if it is followed far.
    called = {each for name, function in functions if name in started for each in _called_by(source, function)}
    return started, {*started, *called} - {""}


def _called_by(source: ParsedFile, function: Node) -> list[str]:
    return [last_name(callee(call)) for call in source.nodes(CALLS, function)]


def _is_called_locked(source: ParsedFile, name: str) -> bool:
    calls = [call for called, call in source.calls if called.rpartition(".")[2] == name]
    return "locked" in name or (bool(calls) and all(is_locked(source, call) for call in calls))
