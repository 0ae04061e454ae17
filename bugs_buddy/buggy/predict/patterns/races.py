"""Finds updates that threads or an `await` can make a program lose, and folders that two runs both try to make."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import AWAITS, CALLS, FUNCTIONS, arguments, callee, code, last_name, owner
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.syntax import field, parts

_EXISTS = re.compile(r"l?exists(Sync)?|is_?dir")
_MAKES_A_FOLDER = re.compile(r"(os\.)?makedirs|(?!self\.|this\.).+\.mkdir|(.+\.)?mkdirSync")
_THREAD_CLASS = r"class \w+\([\w.]*Thread\)"
_STARTERS = re.compile(r"([\w.]+\.)?(Thread|Timer|start_new_thread|to_thread)|.*\.(submit|map|run_in_executor)")
_LOCK = re.compile(r"(?i)(?<![bc])lock|mutex|semaphore|\b_?sem\b|cond|_cv\b|exclusive|guard|synchroni[sz]ed|atomic")


@dataclass(frozen=True)
class Update:
    """Adds to or subtracts from state that outlives the call. Other changes seldom have two makers at once."""

    read: Node
    write: Node
    state: str
    """Such as `counter`, `self.total` or, for `counts[key] += 1`, `counts`."""


def races(source: ParsedFile) -> Iterator[Finding]:
    if re.search("mkdir|makedirs", source.text):
        for branch in source.nodes(syntax.BRANCHES):
            yield from _on_disk(source, branch)
    for function in {source.scope(pause) for pause in source.nodes(AWAITS)} - {source.root}:
        yield from _across_awaits(source, function)
    if not source.is_script and re.search("threading|ThreadPool|_thread", source.text):
        yield from _on_threads(source)


def _on_disk(source: ParsedFile, branch: Node) -> Iterator[Finding]:
    check = syntax.bare(syntax.negated(syntax.condition(branch)))
    if check is None or not _EXISTS.fullmatch(last_name(callee(check))):
        return
    path = next(iter(arguments(check)), owner(callee(check)))
    for act in source.nodes(CALLS, field(branch, "consequence") or check):
        paths = map(text_of, (owner(callee(act)), *arguments(act)[:1]))
        if not _MAKES_A_FOLDER.fullmatch(text_of(callee(act))) or text_of(path) not in paths:
            continue
        is_tried = any(each.type == "try_statement" for each in syntax.surroundings(act))
        if not is_tried and not re.search("exist_ok|recursive", text_of(act)):
            description = f"{code(act)} fails if another process makes {code(path)} just after {code(check)}."
            option = "{ recursive: true }" if source.is_script else "exist_ok=True"
            yield source.finding(branch, "race_condition", "LOW", description, f"Drop the check, and use `{option}`.")


def _across_awaits(source: ParsedFile, function: Node) -> Iterator[Finding]:
    for update in _unlocked_updates(source, function):
        pauses = (each for each in source.own(AWAITS, function) if syntax.leads_to(each, update.write))
        if any(update.read.end_byte <= each.start_byte < update.write.end_byte for each in pauses):
            description = f"An `await` follows the read of `{update.state}` on line {first_line(update.read)}, "
            description += "so a change that is made meanwhile is lost."
            advice = f"Hold a lock from the read of `{update.state}` to its change, or leave no `await` between them."
            yield source.finding(update.write, "race_condition", "MEDIUM", description, advice)


def _on_threads(source: ParsedFile) -> Iterator[Finding]:
    started = _run_on_threads(source)
    updates = {function: list(_unlocked_updates(source, function)) for function in source.nodes(FUNCTIONS) if started}
    updaters = Counter(state for found in updates.values() for state in {each.state for each in found})
    for function, found in updates.items():
        name = syntax.name_of(function)
        if name not in started or _is_called_locked(source, name):
            continue
        is_a_thread = re.match(_THREAD_CLASS, text_of(syntax.enclosing(function, syntax.CLASSES)))
        for update in found:
            is_its_own = is_a_thread and update.state.startswith("self.")
            if not is_its_own and (started[name] or updaters[update.state] > 1):
                description = f"Threads run `{name}`, where `{update.state}` is read and then changed with no lock."
                advice = f"Hold one threading.Lock round every read and change of `{update.state}`."
                yield source.finding(
                    update.write, "race_condition", "HIGH" if started[name] else "MEDIUM", description, advice
                )


def _run_on_threads(source: ParsedFile) -> dict[str, bool]:
    """Names the functions that threads start in, and their callees, each with whether several threads run it."""
    started = {"run": True} if source.has(_THREAD_CLASS) else {}
    for name, call in source.calls:
        if not _STARTERS.fullmatch(name) or (name.endswith((".submit", ".map")) and "ThreadPool" not in source.text):
            continue
        is_looped = any(each.type in syntax.LOOPS or "compreh" in each.type for each in syntax.surroundings(call))
        for given in arguments(call):
            given = field(given, "value") or given  # Such as `target=work`.
            for start in _called_by(source, given) if given.type == "lambda" else [last_name(given)]:
                started[start] = start in started or is_looped or name.endswith(".map")
    # Calls are matched by name alone, which goes astray if it is followed far, or if functions share the name.
    names = Counter(map(syntax.name_of, source.nodes(FUNCTIONS)))
    started = {name: is_several for name, is_several in started.items() if name and names[name] == 1}
    reached = dict(started)
    for function in source.nodes(FUNCTIONS):
        for name in _called_by(source, function) if syntax.name_of(function) in started else ():
            if name and names[name] == 1:
                reached[name] = reached.get(name) or started[syntax.name_of(function)]
    return reached


def _called_by(source: ParsedFile, function: Node) -> list[str]:
    return [last_name(callee(call)) for call in source.nodes(CALLS, function)]


def _unlocked_updates(source: ParsedFile, function: Node) -> Iterator[Update]:
    for write in source.own(syntax.WRITES, function):
        state, stored = syntax.target(write), syntax.bare(syntax.value(write)) or write
        if not {syntax.operator(write), syntax.operator(stored)} & {"+", "-", "+=", "-="}:
            continue
        while state is not None and state.type in syntax.SUBSCRIPTS:
            state = owner(state)
        if state is None or not _is_shared(source, function, state, is_rebound=state == syntax.target(write)):
            continue
        # The old value is read in the statement itself, or was put in a variable earlier.
        values = [write] if write.type in syntax.UPDATES else [stored, *map(source.constant, parts(stored))]
        read = next((use for each in values for use in source.mentions(text_of(state), each)), None)
        if read and not _is_locked(source, write):
            yield Update(read, write, text_of(state))


def _is_shared(source: ParsedFile, function: Node, state: Node, *, is_rebound: bool) -> bool:
    """What a function is handed does not count, since its caller seldom shares that."""
    base = state
    while (outer := owner(base)) is not None:
        base = outer
    name = text_of(base)
    if "local" in text_of(state):
        return False
    is_outer = any(source.uses(name, each) for each in source.own(syntax.DECLARED_OUTER, function))
    if is_outer or name in ("self", "this", "cls"):
        return True
    if base.type != "identifier" or (base == state and is_rebound and not source.is_script):
        return False
    declared = source.declaration(base)
    return name[:1].isupper() if declared is None else not syntax.contains(function, declared)


def _is_locked(source: ParsedFile, node: Node) -> bool:
    guards: list[Node | None] = []
    for each in syntax.ancestors(node):
        if each.type == "with_statement":  # A lock with another name is known by how it was made.
            names = re.findall(r"[\w.]+", text_of(parts(each)[0]))
            guards += [parts(each)[0], *(write for name in names for write in source.writes(name))]
        elif each.type == "decorated_definition":
            guards += parts(each)[:-1]
        elif each.type in CALLS:
            guards.append(callee(each))
    is_acquired = re.search(r"\.(acquire|lock)\w*\(", source.before(node))
    return bool(is_acquired) or any(_LOCK.search(text_of(each)) for each in guards)


def _is_called_locked(source: ParsedFile, name: str) -> bool:
    calls = [call for called, call in source.calls if called.rpartition(".")[2] == name]
    return "locked" in name or (bool(calls) and all(_is_locked(source, call) for call in calls))
