import json

import pytest

from bugs_buddy.llm.actions import actions_in

READ = {"tool": "read_file", "args": {"filename": "a.py"}}


@pytest.mark.parametrize(
    "text",
    [
        '{"tool": "read_file", "args": {"filename": "a.py"}}',
        'It gave {"pages": 5} {oops}, so:\n```json\n{\n  "tool": "read_file", "args": {"filename": "a.py"}}\n```',
        '<tool_call>{"name": "read_file", "arguments": {"filename": "a.py"}}</tool_call>',
        '{"function": {"name": "read_file", "arguments": "{\\"filename\\": \\"a.py\\"}"}}',
        'For {"name": "Ada"} it fails. {"name": "read_file", "parameters": {"filename": "a.py"}}',
        'Not {"tool": "run_tests"} yet. <tool_call>{"name": "read_file", "arguments": {"filename": "a.py"}}',
    ],
)
def test_action_is_found_however_a_model_spells_it(text):
    assert actions_in(text) == [READ]


def test_raw_line_break_in_a_string_is_kept():
    assert actions_in('{"tool": "run_python", "args": {"code": "a\nb"}}')[0]["args"] == {"code": "a\nb"}


@pytest.mark.parametrize("text", ["", "No idea.", '{"tool": 3}', '{"tool": "read_', '{"a":' * 5000], ids=len)
def test_text_with_no_action_gives_none(text):
    assert actions_in(text) == []


@pytest.mark.parametrize(
    "layout",
    [
        "<think>Maybe WRONG? No.</think>RIGHT",
        "Maybe WRONG? No.\n</think>\nRIGHT",
        "<think>a</think> Hm. <think><tool_call>WRONG</tool_call></think>RIGHT",
        "RIGHT <think>And then WRONG",
        "<thought>WRONG</thought>RIGHT",
        "[THINK]WRONG[/THINK]RIGHT",
        "<|channel>thought\nWRONG<channel|>RIGHT",
        "<|channel|>analysis<|message|>WRONG<|end|><|start|>assistant<|channel|>final<|message|>RIGHT",
        "<think>It strips `</think>`, so WRONG? No.</think>RIGHT",
        "It leaves a `<think>` behind. RIGHT",
        "<think>WRONG? No, see `total`</think>```json\nRIGHT\n```",
        "<think>WRONG? No, see `total()`</think>`RIGHT`",
        "<THINK>WRONG</THINK>RIGHT",
        "<mm:think>WRONG</mm:think>RIGHT",
        "<|START_THINKING|>WRONG<|END_THINKING|>RIGHT",
        "<|begin_of_thought|>WRONG<|end_of_thought|>RIGHT",
        "WRONG</think:6124c78e>RIGHT",
        "<longcat_think>WRONG</longcat_think>RIGHT",
        "<no_think>RIGHT",
        "WRONG<|close|>think<|sep|><|open|>response<|sep|>RIGHT",
        "<|inner_prefix|>WRONG<|inner_suffix|>RIGHT",
        "Here are my reasoning steps:\nWRONG\n[BEGIN FINAL RESPONSE]\nRIGHT\n[END FINAL RESPONSE]",
        "analysisMaybe WRONG? No.assistantfinalRIGHT",
    ],
)
def test_nothing_inside_a_thought_is_an_action(layout):
    assert actions_in(layout.replace("WRONG", '{"tool": "run_tests"}').replace("RIGHT", json.dumps(READ))) == [READ]


@pytest.mark.parametrize("query", ["<think>", "</think>", "<think>x</think>", '{"tool": "run_tests"}'])
def test_arguments_are_only_text(query):
    action = {"tool": "search_code", "args": {"query": query, "nested": {"tool": "run_tests"}}}
    assert actions_in(f"<think>Search.</think>{json.dumps(action)}\n{json.dumps(READ)}") == [action, READ]


def test_text_that_is_cut_short_may_be_a_thought_with_no_tags():
    assert actions_in(f"I could do {json.dumps(READ)}, but", is_cut_short=True) == []
    assert actions_in(f"{json.dumps(READ)} and and and", is_cut_short=True) == [READ]


def test_malformed_call_beside_a_sound_one_keeps_its_place():
    search = {"tool": "search_code", "args": {"query": "<tool_call>{"}}
    calls = [json.dumps(search), '{"name": "run_tests", "arguments": {]}', json.dumps(READ)]
    text = "".join(f"<tool_call>\n{each}\n</tool_call>" for each in calls)
    assert actions_in(text) == [search, {"tool": "", "args": {}}, READ]
