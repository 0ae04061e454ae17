import json
from html.parser import HTMLParser

import pytest

from tests.buggy.predict.projects import CALM, RISKY, written
from tests.cli.running import assert_is_sarif, buggy

MARKUP = "</pre><script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    marked = RISKY.replace("eval(text)", f"eval(text + '{MARKUP}\x1b[2J')")
    files = {'src/"><img src=x>.py': marked, "src/deep/b.py": CALM * 15, ".git/HEAD": ""}
    folder = written(tmp_path_factory.mktemp("shop"), files | {".debugger.yaml": "bug_predict: {risk_threshold: 20}"})
    return folder, *buggy(folder, "predict", "src", "--depth", "quick", "--sarif", "a.sarif", "--html", "a.html")


def test_the_terminal_gives_each_section_and_the_threshold_sets_the_status(run):
    folder, code, text = run
    assert code == 1 and "above `bug_predict.risk_threshold`, which is 20" in text and "\x1b" not in text
    places = [text.index(each) for each in ("Summary", "\nBugs", "\nHIGH", "\nMEDIUM", "\nLOW", "\nSuggestions")]
    assert places == sorted(places)
    assert buggy(folder, "predict", "src/deep", "--depth", "quick")[0] == 0


def test_sarif_counts_from_the_top_of_the_repository(run):
    document = json.loads((run[0] / "a.sarif").read_text())
    assert_is_sarif(document)
    (result,) = (each for each in document["runs"][0]["results"] if each["ruleId"] == "eval_exec")
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"].startswith("src/%22") and place["region"] == {"startLine": 10}


def test_the_page_keeps_source_as_text_and_maps_files_by_length(run):
    page = Page((run[0] / "a.html").read_text(encoding="utf-8"))
    assert MARKUP in page.text and not {"script", "img"} & {tag for tag, _ in page.tags}
    styles = [attributes["style"] for tag, attributes in page.tags if tag == "a"]
    assert "left:0.00%;width:75.00%" in styles[0] and "left:75.00%;width:25.00%" in styles[1]


def test_bad_input_exits_with_2_and_overwrites_nothing(run):
    code, text = buggy(run[0], "predict", "scr", "--json")
    assert code == 2 and '"success": false' in text and "Did you mean 'src'?" in text
    code, text = buggy(run[0], "predict", "src", "--html", "src/deep/b.py")
    assert code == 2 and "Buggy did not write it" in text and (run[0] / "src/deep/b.py").read_text() == CALM * 15
