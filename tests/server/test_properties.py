"""Seeded searches over frames and over sequences of actions."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.core.models import ResetOptions
from bugs_buddy.env.toolbox import TOOLS
from tests.server.wire import READ, SUBMIT, ask, reply, socket_to

SEEDED = settings(derandomize=True, database=None, deadline=None)
TEXT = st.text(st.characters(), max_size=12)
NAMES = sorted(
    {*ResetOptions.model_fields, "tool", "args", *(name for tool in TOOLS.values() for name in tool.model_fields)}
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.sampled_from([*map(str, TOOLS), "pricing.py"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES) | TEXT, inner, max_size=3),
    max_leaves=8,
)
ANY_ACTION = st.fixed_dictionaries(
    {
        "tool": st.sampled_from(sorted(map(str, TOOLS))),
        "args": st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=3),
    }
)
REQUESTS = st.fixed_dictionaries(
    {"type": st.sampled_from(["reset", "step", "state"]) | VALUES, "data": VALUES | ANY_ACTION}
)
FRAMES = st.text(max_size=20) | st.binary(max_size=20) | (VALUES | REQUESTS).map(json.dumps)
ACTIONS = ANY_ACTION | st.sampled_from(
    [
        READ,
        SUBMIT,
        {"tool": "run_tests"},
        {"tool": "search_code", "args": {"query": "price"}},
        {"tool": "inspect_function", "args": {"function_name": "get_final_price"}},
        {
            "tool": "edit_file",
            "args": {"filename": "pricing.py", "old": "FLAT_SHIPPING =", "new": "FLAT_SHIPPING = 1 +"},
        },
    ]
)


@pytest.mark.filterwarnings("ignore:Do not use the `random` module")  # The server's thread does, for its pings.
def test_any_frame_gets_one_reply_and_a_refused_one_changes_nothing(socket):
    @settings(SEEDED, max_examples=120)
    @given(FRAMES)
    def check(frame):
        ask(socket, "reset", {"task_id": "task_easy"})
        before = ask(socket, "state")
        socket.send(frame)
        answer, after = reply(socket), ask(socket, "state")
        assert after["type"] == "state"
        if answer["type"] == "error":
            assert answer["data"]["code"] in ("INVALID_JSON", "UNKNOWN_TYPE", "VALIDATION_ERROR") and after == before

    check()


def test_any_episode_can_be_taken_up_at_any_step_by_replay(server_url, socket):
    options = {"task_id": "task_easy", "reward": "shaped", "tools": sorted(map(str, TOOLS)), "max_steps": 6}

    @settings(SEEDED, max_examples=60)
    @given(st.lists(ACTIONS, max_size=8), st.integers(0, 8))
    def check(actions, cut):
        results = [ask(socket, "reset", options)]
        for action in actions:
            if not results[-1]["data"]["done"]:
                results.append(ask(socket, "step", action))
        left = [each["data"]["observation"]["steps_remaining"] for each in results]
        assert left == sorted(set(left), reverse=True) and left[-1] >= 0
        cut = min(cut, len(results) - 1)
        resumed = [ask(other, "reset", {**options, "replay": actions[:cut]})]
        assert resumed + [ask(other, "step", each) for each in actions[cut : len(results) - 1]] == results[cut:]

    with socket_to(server_url) as other:
        check()
