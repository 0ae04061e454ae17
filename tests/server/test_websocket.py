import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, ConnectionClosedOK

from bugs_buddy.core.models import MAX_FRAME_BYTES, ResetOptions
from bugs_buddy.env.grading.grader import answer_to
from tests.server.wire import READ, SUBMIT, ask, reply, socket_to

BAD_FRAMES = {
    "empty": ("", "INVALID_JSON"),
    "prose": ("hello", "INVALID_JSON"),
    "cut short": ('{"type": "sta', "INVALID_JSON"),
    "binary": (b"\xff\x00\xfe", "INVALID_JSON"),
    "empty binary": (b"", "INVALID_JSON"),
    "binary JSON": (b'{"type": "state"}', "INVALID_JSON"),
    "deep": ("[" * 200_000, "INVALID_JSON"),
    "huge integer": ('{"type": "reset", "data": {"seed": ' + "9" * 100_000 + "}}", "INVALID_JSON"),
    "large integer": ('{"type": "reset", "data": {"seed": ' + "9" * 4000 + "}}", "VALIDATION_ERROR"),
    "NaN": ("NaN", "VALIDATION_ERROR"),
    "NaN option": ('{"type": "reset", "data": {"max_steps": NaN}}', "VALIDATION_ERROR"),
    "infinite option": ('{"type": "reset", "data": {"seed": 1e999}}', "VALIDATION_ERROR"),
    "list": ("[]", "VALIDATION_ERROR"),
    "no type": ("{}", "UNKNOWN_TYPE"),
    "unknown type": ('{"type": "restart"}', "UNKNOWN_TYPE"),
    "type is an object": ('{"type": {}}', "UNKNOWN_TYPE"),
    "surrogate type": ('{"type": "\\ud800"}', "UNKNOWN_TYPE"),
    "surrogate option": ('{"type": "reset", "data": {"\\ud800": 1}}', "VALIDATION_ERROR"),
    "surrogate task": ('{"type": "reset", "data": {"task_id": "\\ud800"}}', "VALIDATION_ERROR"),
    "surrogate episode": ('{"type": "reset", "data": {"episode_id": "\\ud800"}}', "VALIDATION_ERROR"),
    "option named self": ('{"type": "reset", "data": {"self": 1}}', "VALIDATION_ERROR"),
    "data is a list": ('{"type": "reset", "data": []}', "VALIDATION_ERROR"),
    "step with no data": ('{"type": "step"}', "VALIDATION_ERROR"),
}
ODD_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def test_right_answer_scores_full_marks_and_ends_the_episode(socket, library):
    opening = ask(socket, "reset", {"task_id": "task_easy", "episode_id": "mine"})
    assert (opening["type"], list(opening["data"])) == ("observation", ["observation", "reward", "done"])
    last = ask(socket, "step", {"tool": "submit_root_cause", "args": answer_to(library.load("task_easy"))})["data"]
    assert (last["reward"], last["done"]) == (1.0, True)
    assert ask(socket, "step", READ)["data"]["code"] == "SESSION_ERROR"
    assert ask(socket, "state")["data"]["episode_id"] == "mine"


@pytest.mark.parametrize(("frame", "code"), BAD_FRAMES.values(), ids=BAD_FRAMES)
def test_bad_frame_gets_an_error_and_the_episode_goes_on(socket, frame, code):
    ask(socket, "reset", {"task_id": "task_easy"})
    socket.send(frame)
    error = reply(socket)
    assert (error["type"], error["data"]["code"]) == ("error", code)
    observation = ask(socket, "step", READ)["data"]["observation"]
    assert (observation["tool_success"], observation["steps_remaining"]) == (True, 19)


@pytest.mark.parametrize(
    "action",
    [
        "{}",
        '{"tool": 3}',
        '{"tool": "\\ud800", "args": {"\\ud800": "\\ud800"}}',
        '{"tool": "search_code", "args": {"query": "\\ud800"}}',
        '{"tool": "read_file", "args": {"filename": "pricing.py", "start_line": NaN}}',
        '{"tool": "read_file", "args": {"filename": "pricing.py", "start_line": ' + "9" * 4000 + "}}",
        '{"tool": "read_file", "args": {"filename": ' + "[" * 800 + "]" * 800 + "}}",
    ],
    ids=lambda action: action[:70],
)
def test_bad_action_in_a_good_frame_is_an_observation(socket, action):
    ask(socket, "reset", {"task_id": "task_easy"})
    socket.send(f'{{"type": "step", "data": {action}}}')
    observation = reply(socket)["data"]["observation"]
    assert (observation["tool_success"], observation["steps_remaining"]) == (False, 19)


def test_unknown_option_is_named(socket):
    assert "'max_step'" in ask(socket, "reset", {"max_step": 3})["data"]["message"]


def test_step_before_reset_says_to_reset(socket):
    error = ask(socket, "step", SUBMIT)["data"]
    assert error["code"] == "SESSION_ERROR" and "Reset" in error["message"]


def test_no_option_or_argument_makes_the_server_fail(socket):
    @settings(max_examples=80, derandomize=True, deadline=None, database=None)
    @given(
        st.sampled_from(list(ResetOptions.model_fields)),
        st.sampled_from(["filename", "start_line", "end_line"]),
        ODD_JSON,
    )
    def check(option, argument, value):
        answer = ask(socket, "reset", {option: value})
        assert answer["type"] == "observation" or answer["data"]["code"] == "VALIDATION_ERROR"
        ask(socket, "reset", {"task_id": "task_easy"})
        assert ask(socket, "step", {**READ, "args": {**READ["args"], argument: value}})["type"] == "observation"

    check()


def test_only_a_frame_over_the_limit_closes_the_connection(server_url):
    with socket_to(server_url, compression=None) as socket:
        largest = json.dumps({"type": "state"}).ljust(MAX_FRAME_BYTES)
        socket.send(largest)
        assert reply(socket)["type"] == "state"
        with pytest.raises(ConnectionClosed):
            socket.send(largest + " ")
            reply(socket)


def test_close_frame_closes_cleanly(socket):
    with pytest.raises(ConnectionClosedOK):
        ask(socket, "close")
