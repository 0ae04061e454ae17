import pytest

from bugs_buddy.core.errors import BadInputError, ModelError
from bugs_buddy.llm.model import Model
from tests.llm.conftest import told
from tests.llm.service import HANG, calls, refuses, says

RUN = {"tool": "run_tests", "args": {}}


async def test_tool_call_is_the_action_and_its_result_answers_that_call(talk):
    chat, service = talk(calls("read_file", {"filename": "a.py"}))
    assert await told(chat, "report", "source") == {"tool": "read_file", "args": {"filename": "a.py"}}
    *_, called, answered = service.requests[1]["messages"]
    assert answered == {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": "source"}


@pytest.mark.parametrize("content", ['So: {"tool": "run_tests"}', [{"type": "text", "text": '{"tool": "run_tests"}'}]])
async def test_json_in_text_is_the_action_when_there_is_no_call(talk, content):
    assert await told(talk(says(content))[0], "report") == RUN


@pytest.mark.parametrize(
    "reply",
    [
        says(),
        says("half a pair: \ud800"),
        says(tool_calls=[3]),
        says(7, tool_calls={"function": "x"}),
        calls("read_file", '{"filename": "a.'),
        calls("read file!"),
    ],
)
async def test_malformed_reply_leaves_a_history_that_a_service_accepts(talk, reply):
    chat, service = talk(reply, calls("run_tests"))
    assert await told(chat, "report", "That was no action.") == RUN
    *_, kept, answered = service.requests[1]["messages"]
    assert kept["content"] and "tool_calls" not in kept and answered["role"] == "user"


@pytest.mark.parametrize("setback", [refuses(429), refuses(503), (200, "<html>"), (200, '{"choices": []}')])
async def test_passing_setback_is_tried_again(talk, setback):
    chat, service = talk(setback, setback, calls("run_tests"))
    assert await told(chat, "report") == RUN
    assert service.requests == [service.requests[0]] * 3


async def test_request_that_times_out_is_tried_again(talk, monkeypatch):
    monkeypatch.setenv("MODEL_TIMEOUT", "0.5")
    assert await told(talk(HANG, calls("run_tests"))[0], "report") == RUN


@pytest.mark.parametrize(
    ("failure", "cure"),
    [(refuses(429), "later"), (refuses(401), "API_KEY"), (refuses(400), "MODEL_NAME"), ((200, "[]"), "API_BASE_URL")],
)
async def test_lasting_failure_is_an_error_with_a_cure(talk, failure, cure):
    with pytest.raises(ModelError, match=cure):
        await told(talk(failure)[0], "report")


@pytest.mark.parametrize(("refused", "kept"), [("tools", "max_tokens"), ("max_tokens", "tools")])
async def test_parameter_that_a_service_refuses_is_left_out(talk, refused, kept):
    chat, service = talk(refuses(400, f"Unsupported parameter: {refused}"), says('{"tool": "run_tests"}'))
    assert await told(chat, "report") == RUN
    assert refused not in service.requests[1] and kept in service.requests[1]


async def test_full_context_forgets_the_oldest_step_and_keeps_the_report(talk):
    run, full = calls("run_tests"), refuses(400, "The request exceeds the context size.")
    chat, service = talk(run, full, run, full, run)
    await told(chat, "report", "x" * 4000, "newest")
    assert len(service.requests[2]["messages"][-1]["content"]) == 2000
    assert [message["content"] for message in service.requests[-1]["messages"][1:]] == ["report", "", "newest"]


async def test_hugging_face_token_is_not_sent_elsewhere_when_there_is_a_key(talk, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "for-the-hub")
    monkeypatch.setenv("API_KEY", "for-this-service")
    chat, service = talk(says())
    await told(chat, "report")
    assert service.authorization == "Bearer for-this-service"


@pytest.mark.parametrize("variable", ["MODEL_NAME", "HF_TOKEN"])
def test_half_of_the_settings_name_no_model(monkeypatch, variable):
    monkeypatch.setenv(variable, "x")
    assert Model.from_environment() is None


async def test_length_of_a_reply_can_be_limited(talk, monkeypatch):
    monkeypatch.setenv("MODEL_MAX_TOKENS", "64")
    chat, service = talk(says())
    await told(chat, "report")
    assert service.requests[0]["max_tokens"] == 64


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
async def test_bad_timeout_is_named(talk, monkeypatch, seconds):
    monkeypatch.setenv("MODEL_TIMEOUT", seconds)
    with pytest.raises(BadInputError, match="MODEL_TIMEOUT"):
        talk(says())


@pytest.mark.parametrize(
    "outage", [refuses(500, "Oops."), (200, '{"choices": [{"finish_reason": "error", "message": {"content": ""}}]}')]
)
async def test_outage_is_an_error_and_not_the_models_silence(talk, outage):
    chat, service = talk(outage)
    with pytest.raises(ModelError):
        await told(chat, "report")
    assert all("tools" in request for request in service.requests)


async def test_old_output_is_cut_to_its_ends_and_new_output_is_whole(talk):
    chat, service = talk(calls("run_tests"), prune_above=8000)
    outputs = [f"first {n}\n{'middle ' * 300}\nlast {n}" for n in range(6)]
    await told(chat, "report " * 2000, *outputs)
    opening, *results = [message["content"] for message in service.requests[-1]["messages"][1::2]]
    assert opening == "report " * 2000 and results[-3:] == outputs[-3:]
    assert results[0] == "first 0\n[Old output was pruned. Ask again to see it.]\nlast 0"


async def test_remark_outlives_the_step_that_it_came_with(talk):
    run = calls("run_tests")
    chat, service = talk(run, run, refuses(413), run)

    async def act(action, reply):
        chat.transcript.newest.remarks += ["Look in b.py."] * (chat.turns == 1)
        return f"result {chat.turns}"

    assert await chat.run("report", act, max_turns=3) == "turns"
    assert "result 1" not in str(service.requests[-1]) and "Look in b.py." in str(service.requests[-1])


async def test_newer_name_for_the_limit_on_a_reply_is_used_where_it_is_asked_for(talk):
    chat, service = talk(refuses(400, "'max_tokens' is not supported. Use 'max_completion_tokens'."), says())
    await told(chat, "report")
    assert service.requests[1]["max_completion_tokens"] == 4096 and "max_tokens" not in service.requests[1]
