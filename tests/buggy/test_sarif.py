"""The expected hashes are those that `hash` in github/codeql-action's src/fingerprints.ts gives for the same bytes."""

import json

import pytest

from bugs_buddy.buggy.sarif import Alert, Location, Rule, line_hash, write_sarif


@pytest.mark.parametrize(
    ("data", "line", "expected"),
    [
        (b"", 1, "c129715d7a2bc9a3:1"),
        (b"def f():\r\n\treturn 1\r\n", 2, "c640be1c5b5a107a:1"),
        (b"# Moved down.\rdef f():\n    return  1\n", 3, "c640be1c5b5a107a:1"),
        ('\ufeffs = "é😀"\n'.encode(), 1, "a10238e3d0cb2db6:1"),
        (b"# \xe9\nx\n", 1, "ad9494ab5df38e6f:1"),
        (b"total += 1\n" * 30, 3, "554c075f4245a601:3"),
    ],
)
def test_a_lines_hash_is_the_one_that_github_computes(data, line, expected):
    assert line_hash(data, line) == expected


def test_an_alert_carries_the_hash_of_its_line_unless_that_line_is_gone(tmp_path):
    (tmp_path / "a.py").write_text("def f():\n    return 1\n")
    places = [Location("a.py", 2), Location("a.py", 9), Location("gone.py", 1)]
    write_sarif(tmp_path / "out", tmp_path, [Alert(Rule("crash", "", "", ""), "", each, "id") for each in places])
    results = json.loads((tmp_path / "out").read_text())["runs"][0]["results"]
    hashes = [each["partialFingerprints"].get("primaryLocationLineHash") for each in results]
    assert hashes == ["c640be1c5b5a107a:1", None, None]
