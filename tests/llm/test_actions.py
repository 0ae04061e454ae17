import pytest

from bugs_buddy.llm.actions import action_in

READ = {"tool": "read_file", "args": {"filename": "a.py"}}


@pytest.mark.parametrize(
    "text",
    [
        '{"tool": "read_file", "args": {"filename": "a.py"}}',
        'It gave {"pages": 5} {oops}, so:\n```json\n{\n  "tool": "read_file", "args": {"filename": "a.py"}}\n```',
        '<tool_call>{"name": "read_file", "arguments": {"filename": "a.py"}}</tool_call>',
        '{"function": {"name": "read_file", "arguments": "{\\"filename\\": \\"a.py\\"}"}}',
        '{"name": "read_file", "parameters": {"filename": "a.py"}} {"tool": "run_tests"}',
    ],
)
def test_action_is_found_however_a_model_spells_it(text):
    assert action_in(text) == READ


def test_raw_line_break_in_a_string_is_kept():
    assert action_in('{"tool": "run_python", "args": {"code": "a\nb"}}')["args"] == {"code": "a\nb"}


@pytest.mark.parametrize("text", ["", "No idea.", '{"tool": 3}', '{"tool": "read_', '{"a":' * 5000], ids=len)
def test_text_with_no_action_gives_an_empty_one(text):
    assert action_in(text) == {}
