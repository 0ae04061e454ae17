"""A report shows the small part of a result that is wrong."""

from collections import OrderedDict

import httpx
import numpy as np
import pytest

from bugs_buddy.checks.guest.snapshot.take import snapshot
from bugs_buddy.factory.guest.symptom import path_to_difference
from bugs_buddy.sandbox.guest import codebase

GRID = np.arange(100).reshape(10, 10)


@pytest.mark.parametrize(
    ("expected", "actual", "path"),
    [
        (np.array([1, 3]), np.array([3]), "x.tolist()"),
        (GRID, GRID.clip(0, 98), "x.ravel().tolist()[99]"),
        (GRID, GRID[1:], "x.shape"),
        (OrderedDict(b=1, a=2), OrderedDict(a=2, b=1), "list(x)"),
        (httpx.Response(200, json={"a": 1}), httpx.Response(200, json={"a": 2}), "x.json()"),
    ],
)
def test_the_path_leads_to_what_differs(expected, actual, path, monkeypatch, tmp_path):
    monkeypatch.setattr(codebase, "root", str(tmp_path))  # With none, every class counts as the codebase's.
    monkeypatch.setattr(codebase, "scratch", str(tmp_path / "scratch"))
    assert path_to_difference("x", snapshot(expected), snapshot(actual)) == path


def frame(**columns):
    """Returns the snapshot of a data frame with two rows, in the form that pandas gives."""
    parts = {
        "shape": (2, len(columns)),
        "(labels)": [([None], [0, 1]), ([None], list(columns))],
        "(columns)": [("int64", items) for items in columns.values()],
    }
    return ["object", "DataFrame", {name: snapshot(part) for name, part in parts.items()}]


def test_the_path_in_a_data_frame_leads_to_a_column():
    expected = frame(a=[1, 2], b=[3, 4])
    assert path_to_difference("x", expected, frame(a=[1, 2], b=[3, 5])) == "x['b'].tolist()"
    assert path_to_difference("x", expected, frame(a=[1, 2], c=[3, 4])) == "list(x.columns)"
