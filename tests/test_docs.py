"""The manual's links lead somewhere, and its first examples do what it says."""

import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from tests.llm.service import calls, model_service
from tests.support import examples_in

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def links_in(page):
    """Each link to a file of the repository, as that file and the anchor, which may be empty."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readmes_example_earns_full_marks(server_url, capsys):
    example = examples_in("README.md")[0]
    exec(example.replace("http://localhost:8000", server_url), {})
    assert capsys.readouterr().out.endswith("3 failed, 5 passed\n1.0\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in links_in(page):
        assert target.exists()
        if anchor:
            assert anchor in anchors_in(target)


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    pages = {page.resolve() for page in (ROOT / "docs").rglob("*.md") if page != index}
    assert {target for target, _ in links_in(index)} == pages


def guess_a_line(request):
    """The tutorial's stand-in for a model. It runs the tests, and then blames the last library line that it saw."""
    messages = request["messages"][1:]
    if not any(message["role"] == "tool" for message in messages):
        return calls("run_tests")
    text = "\n".join(message.get("content") or "" for message in messages)
    frames = [(path, int(line)) for path, line in re.findall(r"([\w/]+\.py):(\d+)", text) if "test" not in path]
    first_file = next(path for path in re.findall(r"[\w/]+\.py", text) if "__" not in path)
    filename, line = frames[-1] if frames else (first_file, 1)
    return calls("submit_root_cause", {"filename": filename, "line": line})


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(monkeypatch, tmp_path):
    """Runs each block that is followed by its output. The others install the project and name a real model."""
    tutorial = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(\w+)\n(.*?)```", tutorial, re.S)
    steps = [(*block, shown) for block, (kind, shown) in pairwise(blocks) if kind == "text"]
    assert len(steps) == 5
    interpreters = {"sh": "sh", "python": sys.executable}
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    with model_service(monkeypatch, guess_a_line):
        for language, code, shown in steps:
            printed = subprocess.check_output([interpreters[language], "-c", code], text=True)
            for passage in shown.split("...\n"):
                assert " ".join(passage.split()) in " ".join(printed.split())
    assert (tmp_path / "runs/model.html").exists()
