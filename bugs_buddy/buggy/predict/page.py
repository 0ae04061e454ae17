"""Renders a prediction as one self-contained HTML page, with a map of risk and no script."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

from bugs_buddy.buggy.predict.report import SEVERITIES, Bug, Prediction
from bugs_buddy.buggy.predict.synthesis import band_of
from bugs_buddy.buggy.predict.treemap import Box, tiles

MARK = '<meta name="generator" content="Buggy">'
_FUNCTIONS_SHOWN, _WIDTH_TO_HEIGHT = 20, 2


def page_of(report: Prediction, name: str) -> str:
    title = escape(f"Where bugs may hide in {name}")
    ids = {each.path: f"file-{at}" for at, each in enumerate(report.files)}
    suggestions = (
        f"<li>{_prose(each.description)}<br><small>{escape(f'{each.file}:{each.line}')} · "
        f"{each.kind.replace('_', ' ')} · impact {each.impact:.0f}</small></li>"
        for each in report.suggestions
    )
    functions = (
        _row(each.risk, f"{each.file}:{each.line} {each.name}", each.reasons)
        for each in report.functions[:_FUNCTIONS_SHOWN]
    )
    ranking = (_row(each.risk, each.path, each.reasons, ids[each.path]) for each in report.files)
    left_out = "".join(f"<li>{escape(each.path)}: {escape(each.reason)}</li>" for each in report.left_out)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">{MARK}
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{(files(__package__) / "page.css").read_text(encoding="utf-8")}</style>
<h1>{title}</h1>
<h2>Summary</h2>
<div class="summary"><div class="score {band_of(report.risk_score)}">{report.risk_score}<small>/100</small></div>
<p>{escape(report.summary)}</p></div>
<h2>Map of risk</h2>
<div class="map">{"".join(_map(report, ids))}</div>
<p class="muted">A file's area is its length, and its colour its risk: {" ".join(map(_scale, range(0, 101, 25)))}</p>
<h2>Bugs</h2>{"".join(_bugs(report)) or "<p>None were found.</p>"}
<h2>Suggestions</h2><ol>{"".join(suggestions)}</ol>{"" if report.suggestions else "<p>There are none.</p>"}
<h2>Riskiest functions</h2>{_table("Function", functions)}
<h2>Files</h2>{_table("File", ranking)}
<h2>Notes</h2><ul>{"".join(f"<li>{escape(each)}</li>" for each in report.notes)}</ul>
{f"<details><summary>All that was left out</summary><ul>{left_out}</ul></details>" if left_out else ""}
</html>
"""


def _map(report: Prediction, ids: dict[str, str]) -> Iterator[str]:
    for file, box in tiles([each for each in report.files if each.lines], Box(0, 0, _WIDTH_TO_HEIGHT, 1)):
        across = f"left:{box.left / _WIDTH_TO_HEIGHT:.2%};width:{box.width / _WIDTH_TO_HEIGHT:.2%}"
        folder, _, name = file.path.rpartition("/")
        about = escape(f"{file.path}: risk {file.risk:.0f}. {'; '.join(file.reasons)}")
        yield (
            f'<a href="#{ids[file.path]}" title="{about}" style="{across};top:{box.top:.2%};height:{box.height:.2%};'
            f'--risk:{file.risk:.0f}%"><span>{escape(name)}</span>'
            f"<span><b>{file.risk:.0f}</b> {escape(folder)}</span></a>"
        )


def _bugs(report: Prediction) -> Iterator[str]:
    for severity in SEVERITIES:
        if bugs := [each for each in report.bugs if each.severity == severity]:
            yield f'<h3 class="{severity}">{severity} ({len(bugs)})</h3>'
            yield from map(_bug, bugs)


def _bug(bug: Bug) -> str:
    proof = ""
    if bug.proof:
        proof = (
            f'<p><b class="HIGH">Proved:</b> <code>{escape(bug.proof.call)}</code> {escape(bug.proof.observed)}</p>'
            f"<details><summary>Certificate</summary><pre>{escape(bug.proof.certificate.model_dump_json())}</pre></details>"
        )
    return (
        f"<article><p><b>{escape(f'{bug.file}:{bug.line}')}</b> <small>{escape(f'{bug.pattern} · {bug.source}')}"
        f"</small></p><p>{_prose(bug.description)}</p><pre>{escape(bug.code)}</pre>{proof}</article>\n"
    )


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _table(heading: str, rows: Iterable[str]) -> str:
    return f"<table><tr><th>Risk</th><th>{heading}</th><th>Why</th></tr>{''.join(rows)}</table>"


def _row(risk: float, name: str, reasons: list[str], id: str = "") -> str:
    named = f' id="{id}"' if id else ""
    return f"<tr{named}><td>{_scale(risk)}</td><td>{escape(name)}</td><td>{escape('; '.join(reasons))}</td></tr>\n"


def _scale(risk: float) -> str:
    return f'<span class="scale" style="--risk:{risk:.0f}%">{risk:.0f}</span>'
