import json
import sys

import pytest

from bugs_buddy.sandbox.guest import codebase, tracer
from bugs_buddy.sandbox.guest.tracer import LineMeter, OverBudget, Tracer

SOURCE = """def add_up(count, each=int):
    total = 0
    for number in range(count):
        total += each(number)
    return total
"""


@pytest.fixture
def add_up(monkeypatch):
    monkeypatch.setattr(codebase, "root", "/project")
    tracer._traced_path.cache_clear()
    exec(compile(SOURCE, "/project/sums.py", "exec"), names := {})
    before = sys.gettrace()
    yield names["add_up"]
    sys.settrace(before)
    tracer._traced_path.cache_clear()


def test_the_codebases_events_are_counted_and_so_are_the_calls_that_leave_it(add_up):
    with Tracer() as counted:
        add_up(3, lambda number: number)
    assert (counted.count, counted.outside_calls) == (10, 3)


@pytest.mark.parametrize("kind", [Tracer, LineMeter])
def test_code_is_stopped_at_its_budget(add_up, kind):
    with pytest.raises(OverBudget), kind(50) as counted:
        add_up(1000)
    assert counted.is_spent and counted.count == 51 and sys.gettrace() is None


def test_a_meter_notes_which_line_followed_which(add_up):
    with LineMeter(50) as meter:
        add_up(0)
    assert meter.arcs == {("sums.py", 0, 2), ("sums.py", 2, 3), ("sums.py", 3, 5)} and meter.count == 3


def test_a_hook_gets_the_codebases_calls_with_their_paths(add_up):
    seen = []
    with Tracer(on_call=lambda frame, path: seen.append((path, frame.f_code.co_name))):
        json.dumps(add_up(1))
    assert seen == [("sums.py", "add_up")]
