"""Locates a fault without running anything: by tracebacks, names and URLs, and by what those functions call."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bugs_buddy.buggy.fix.routes import Endpoints
from bugs_buddy.buggy.fix.routes.matching import matching, path_of
from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.languages.callgraph import CallGraph, Symbol, call_graph
from bugs_buddy.proof.repair.guest.messages import Place
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.wording import stems_of, word_overlap

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)|([^\s"\'(]+\.\w+):(\d+)')
_URL = re.compile(r"""(?:https?://[^/\s]+|(?<![\w./]))(/[\w{$][^\s"'`,)]*(?<!\.))""")
_BEHIND_A_REQUEST, _MOST_URLS = 0.75, 10
_NAME = re.compile(r"[^\W\d][\w$]*")
_MOST_FILES, _MOST_FUNCTIONS, _MOST_CALLS_DEEP, _LINES_BEFORE = 2000, 10, 4, 8
# How suspect a function is, by what points to it.
_IN_A_TRACEBACK, _NAMED, _CALLED_WHERE_IT_FAILED, _CALLED_NEARBY, _IN_THE_CHECK = 0.9, 0.8, 0.85, 0.7, 0.5
_SIMILAR_NAME, _DECAY_PER_CALL, _DECAY_PER_FRAME, _BONUS_FOR_A_FRAMES_LINE = 0.5, 0.9, 0.9, 0.15


def suspects_by_text(command: Command, description: str) -> list[Suspect]:
    """Ranks lines, the most suspect first. It blocks."""
    workspace, graph = command.workspace, call_graph(command.workspace)
    frames = frames_in(command, f"{command.output}\n{description}")
    paths = [path for path in workspace.files if is_code(path)][:_MOST_FILES]
    functions = [
        Symbol(path, name)
        for path in filter(command.may_change, paths)
        for name, each in graph.symbols(path).definitions.items()
        if each.kind == "function"
    ]
    clues = [*_by_frames(graph, frames), *_by_checks(command, graph, functions)]
    stems, names = stems_of(description), set(_NAME.findall(description))
    for function in functions:
        name = function.name.rpartition(".")[2]
        clues.append((function, _NAMED if name in names else _SIMILAR_NAME * word_overlap(function.name, stems)))
    scores = _propagate(graph, clues, set(functions))
    lines = dict.fromkeys(_behind_requests(command, description), _BEHIND_A_REQUEST)
    for function in sorted(scores, key=scores.__getitem__, reverse=True)[:_MOST_FUNCTIONS]:
        own = graph.definition(function)
        for line in range(own.first, own.last + 1):
            lines[function.path, line] = max(scores[function], lines.get((function.path, line), 0))
    for depth, place in enumerate(each for each in frames if command.may_change(each[0])):
        lines[place] = lines.get(place, _IN_A_TRACEBACK * _DECAY_PER_FRAME**depth) + _BONUS_FOR_A_FRAMES_LINE
    texts = {path: workspace.lines(path) for path in {path for path, _ in lines}}
    found = [
        Suspect(file=path, line=line, code=texts[path][line - 1].strip(), score=score)
        for (path, line), score in lines.items()
        if texts[path][line - 1].strip()
    ]
    others = [each for each in found if each.file not in command.files]
    return sorted(others or found, key=lambda each: -each.score)


def frames_in(command: Command, text: str) -> list[Place]:
    """Lists the project's lines that tracebacks in the text pass through, the innermost first."""
    shown = dict.fromkeys((path or other, int(line or at)) for path, line, other, at in _FRAME.findall(text))
    known = [(path, line) for name, line in shown if is_code(name) and (path := command.path_of(name))]
    files = command.workspace.files
    known = [
        (path, line) for path, line in known if files[path].text and 0 < line <= len(command.workspace.lines(path))
    ]
    scripts, others = ([each for each in known if is_script(each[0]) == kind] for kind in (True, False))
    return list(dict.fromkeys(scripts + others[::-1]))


def _by_frames(graph: CallGraph, frames: list[Place]) -> Iterator[tuple[Symbol, float]]:
    for depth, (path, line) in enumerate(frames):
        for name, each in graph.symbols(path).definitions.items():
            if each.first <= line <= each.last:
                yield Symbol(path, name), _IN_A_TRACEBACK * _DECAY_PER_FRAME**depth
        for edge in graph.edges_from(path):
            if edge.callee and 0 <= line - edge.site.line <= _LINES_BEFORE:
                score = _CALLED_WHERE_IT_FAILED if edge.site.line == line else _CALLED_NEARBY
                yield graph.target(edge.callee), score * _DECAY_PER_FRAME**depth


def _by_checks(command: Command, graph: CallGraph, functions: list[Symbol]) -> Iterator[tuple[Symbol, float]]:
    """A check in any language names the functions that it tests, or the program that it runs."""
    names = set(_NAME.findall(command.text_of_checks))
    for function in functions:
        if function.name.rpartition(".")[2] in names:
            yield function, _IN_THE_CHECK
        elif function.path.rpartition("/")[2] in command.text_of_checks:
            yield function, _IN_THE_CHECK * _DECAY_PER_CALL


def _behind_requests(command: Command, description: str) -> Iterator[Place]:
    """Gives the lines that serve the URLs in the description, or else those in the checks."""
    requests = [_URL.findall(text) for text in (description, command.text_of_checks)]
    if not any(requests):
        return
    endpoints = Endpoints(command.workspace)
    for urls in requests:
        routes = [route for url in urls[:_MOST_URLS] for route in matching(endpoints.routes, path_of(url))]
        for each in (each for route in routes for each in endpoints.reached_by(route)):
            if command.may_change(each.path):
                last = min(each.end[0] + 1, len(command.workspace.lines(each.path)))
                yield from ((each.path, line) for line in range(each.line, last + 1))
        if routes:
            return


def _propagate(graph: CallGraph, clues: list[tuple[Symbol, float]], functions: set[Symbol]) -> dict[Symbol, float]:
    """Scores each function by its best clue, with the others to break ties. Its callees score nearly as much."""
    scores: dict[Symbol, float] = {}
    for function, score in sorted(clues, key=lambda pair: -pair[1]):
        if score and function in functions:
            scores[function] = scores[function] + score / 20 if function in scores else score
    for _ in range(_MOST_CALLS_DEEP):
        for caller in sorted(scores, key=scores.__getitem__, reverse=True)[:_MOST_FUNCTIONS]:
            for callee in (graph.target(edge.callee) for edge in graph.callees(caller) if edge.callee):
                if callee in functions:
                    scores[callee] = max(scores.get(callee, 0), _DECAY_PER_CALL * scores[caller])
    return scores
