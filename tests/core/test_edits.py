import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.core.edits import Edit, apply_edits, edits_between, line_changes, original_line
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import File, Workspace

FILES = Workspace.of_texts({"a.py": "x = 1\ny = 1\nx = 1\n"})
TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "ab\n", "\n", "a"]), min_size=1, max_size=8).map("".join)


def edited(*edits):
    return apply_edits(FILES, [Edit(filename="a.py", old=old, new=new, line=line) for old, new, line in edits]).text(
        "a.py"
    )


def test_line_numbers_all_count_in_the_file_before_any_edit():
    assert edited(("x = 1", "w = 0\nw = 0\nx = 1", 1), ("x = 1", "x = 2", 3)) == "w = 0\nw = 0\nx = 1\ny = 1\nx = 2\n"


def test_an_edit_can_build_on_an_earlier_one():
    assert edited(("y = 1", "y = 2", None), ("y = 2", "y = 3", None)) == "x = 1\ny = 3\nx = 1\n"


@pytest.mark.parametrize(
    ("edit", "message"),
    [(("x = 1", "", None), "2 times in a.py, on lines 1, 3"), (("y  = 1", "", None), "Line 2 is: 'y = 1'")],
)
def test_an_edit_that_does_not_match_once_says_what_is_there(edit, message):
    with pytest.raises(BadInputError, match=message):
        edited(edit)


def test_an_edit_keeps_the_files_form():
    data = "# coding: latin-1\r\nname = 'é'\r\nx = 1\r\n".encode("latin-1")
    after = apply_edits(Workspace({"a.py": File(data)}), [Edit(filename="a.py", old="'é'\nx = 1", new="'è'\nx = 2")])
    assert after.files["a.py"].data == data.replace(b"\xe9", b"\xe8").replace(b"x = 1", b"x = 2")


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(TEXTS, TEXTS)
def test_the_edits_between_two_versions_turn_one_into_the_other(before, after):
    start, end = (Workspace.of_texts({"a.py": text}) for text in (before, after))
    assert apply_edits(start, edits_between(start, end)).text("a.py") == after


def test_a_line_is_traced_back_through_additions_and_changes():
    before, after = ["a = 1", "total = a + b", "c = 3"], ["new", "a = 1", "print(a)", "total = a - b", "c = 3"]
    assert [original_line(before, after, line) for line in (2, 4, 5)] == [1, 2, 3]


class Line:
    """Counts how often any line is looked up, which is how often difflib goes through one."""

    looks = 0

    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return self.text == other.text

    def __hash__(self):
        Line.looks += 1
        return hash(self.text)


@pytest.mark.parametrize("kinds", [1, 2, 150])
def test_changes_among_repeated_lines_take_bounded_work_and_are_still_true(kinds):
    before = [Line(at % kinds) for at in range(1900)]
    after = [each if at % 2 else Line("new") for at, each in enumerate(before)]
    Line.looks, rebuilt = 0, []
    for tag, a, b, c, d in line_changes(before, after):
        rebuilt += before[a:b] if tag == "equal" else after[c:d]
    assert rebuilt == after and Line.looks < 500_000


def test_a_long_text_that_repeats_is_found_by_its_line_and_not_counted_to_the_end():
    files, old = Workspace.of_texts({"a.py": "#\n" * 300_000}), "#\n" * 25_000
    assert apply_edits(files, [Edit(filename="a.py", old=old, new="x\n", line=7)]).lines("a.py")[5:8] == ["#", "x", "#"]
    with pytest.raises(BadInputError, match=r"occurs over 100 times in a\.py, on lines 1, 2, 3"):
        apply_edits(files, [Edit(filename="a.py", old=old, new="")])


def test_the_nearest_line_is_found_without_aligning_every_line(monkeypatch):
    aligned, ratio = [], difflib.SequenceMatcher.ratio
    monkeypatch.setattr(difflib.SequenceMatcher, "ratio", lambda matcher: aligned.append(1) or ratio(matcher))
    files = Workspace.of_texts({"a.py": "".join(f"total = price * {at} + tax\n" for at in range(1000))})
    with pytest.raises(BadInputError, match="Line 778 is"):
        apply_edits(files, [Edit(filename="a.py", old="total = price*777 + tax", new="")])
    assert 0 < len(aligned) < 100
