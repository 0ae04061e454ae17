import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.factory.bug_sources.diff import apply_bug, parse_report, read_text
from tests.support import diff_of, workspace

PROJECT = workspace({"pkg/a.py": "x = 1\n\ny = 2\nz = 3\n"})
DIFF = diff_of(PROJECT, "pkg/a.py", "y = 2", "y = 4")


@pytest.mark.parametrize(
    "saved",
    [
        DIFF.replace("\n", "\r\n"),
        "\ufeff" + DIFF,
        DIFF.rstrip("\n"),
        DIFF.replace("\n", "  \n"),
        DIFF.replace("\n \n", "\n\n"),
        DIFF.replace("@@ -1,4 +1,4", "@@ -7,4 +7,4"),
        DIFF.replace("a/pkg/a.py", "/home/me/healthy/pkg/a.py\t2024-01-01 10:00").replace("b/pkg/a.py", "/tmp/x.py"),
        "Subject: a bug\n\ndiff --git a/pkg/a.py b/pkg/a.py\nindex 1..2 100644\n" + DIFF,
    ],
)
def test_a_diff_as_people_save_it_gives_the_same_bug(tmp_path, saved):
    (tmp_path / "bug").write_bytes(saved.encode())
    assert apply_bug(PROJECT, read_text(tmp_path / "bug", "bug")).text("pkg/a.py") == "x = 1\n\ny = 4\nz = 3\n"


def test_a_patched_file_keeps_its_encoding_and_line_endings():
    data = "\ufeffx = 1\r\n\r\ny = 2\r\nz = 3\r\n".encode()
    patched = apply_bug(Workspace({"pkg/a.py": File(data)}), DIFF)
    assert patched.files["pkg/a.py"].data == data.replace(b"y = 2", b"y = 4")


@pytest.mark.parametrize(
    ("diff", "reason"),
    [
        ("just words", "no change in the form of a unified diff"),
        (DIFF.replace("a.py", "b.py"), "not in the project. Did you mean 'pkg/a.py'"),
        (DIFF.replace("-y = 2\n+y = 4", "-y = 4\n+y = 2"), "reversed"),
        (DIFF.replace("a/pkg/a.py", "../../a.py").replace("b/pkg/a.py", "../../a.py"), "not in the project"),
        ("--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+x\n", "adds or deletes"),
    ],
)
def test_a_diff_that_does_not_fit_is_refused_with_the_cause(diff, reason):
    with pytest.raises(BadInputError, match=reason):
        apply_bug(PROJECT, diff)


@pytest.mark.parametrize("heading", ["Title", "# Title", "\n\n## Title ##", "Title\n====="])
def test_a_reports_first_line_is_its_title_and_a_traceback_is_set_apart(heading):
    report = parse_report(f"{heading}\n\nIt broke.\n\n```\nTraceback (most recent call last):\nKeyError: 1\n```\n")
    assert (report.title, report.description) == ("Title", "It broke.")
    assert report.stack_trace == "Traceback (most recent call last):\nKeyError: 1"


def test_a_file_in_another_encoding_is_refused_by_name(tmp_path):
    (tmp_path / "report.md").write_text("Café", encoding="utf-16")
    with pytest.raises(BadInputError, match=r"report\.md is not UTF-8"):
        read_text(tmp_path / "report.md", "report")
