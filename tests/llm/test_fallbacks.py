"""Each refusal here is worded as a real service words it."""

import json

import pytest

from bugs_buddy.core.errors import ModelError
from tests.llm.conftest import told
from tests.llm.service import calls, refuses, says, using

RUN = calls("run_tests")
FULL = refuses(400, "The request exceeds the available context size.")
TOO_LARGE = "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 42136"
FORBIDDEN = {"loc": ["messages", 2, "reasoning_content"], "msg": "Extra inputs are not permitted", "input": "Too long?"}


def relayed(message):
    """How OpenRouter passes on a provider's refusal."""
    metadata = {"raw": json.dumps({"error": {"message": message}}), "provider_name": "Provider"}
    return 400, json.dumps({"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}})


@pytest.mark.parametrize(
    ("failure", "cure"),
    [
        (refuses(429), "later"),
        (refuses(429, "insufficient_quota"), "Add credit"),
        (refuses(402, "This request requires more credits, or fewer max_tokens."), "credit.*lower MODEL_MAX_TOKENS"),
        (refuses(429, TOO_LARGE), "Lower MODEL_MAX_TOKENS, or raise the rate limit"),
        ((429, '{"error": {"message": "You exceeded your quota.", "code": "insufficient_quota"}}'), "Add credit"),
        ((400, '[{"error": {"code": 400, "message": "API key not valid."}}]'), "not valid. Check API_KEY"),
        ((400, '{"error": {"message": "Invalid value.", "param": "temperature"}}'), "out --temperature"),
        (relayed("top_k is too high"), "too high.*out --extra-body"),
        (refuses(401), "Check API_KEY"),
        (refuses(400, "API key not valid. Please pass a valid API key."), "Check API_KEY"),
        (refuses(404, "The model `scripted` does not exist."), "Check the model's name .MODEL_NAME"),
        (refuses(400, "scripted is not a valid model ID"), "Check the model's name .MODEL_NAME"),
        (refuses(400, "Unsupported value: 'temperature' does not support 0.2 with this model."), "out --temperature"),
        (refuses(400, "Unrecognized request argument supplied: top_k"), "out --extra-body"),
        ((200, '{"error": {"code": 400, "message": "top_k is too high"}}'), "out --extra-body"),
        (refuses(400, "Invalid schema for tools[0]: type is not supported"), "MODEL_TOOL_CALLS"),
        (refuses(400, "Something went wrong."), "--temperature.*API_BASE_URL.*MODEL_NAME"),
        ((200, "[]"), "API_BASE_URL"),
        ((200, '{"error": {"code": "invalid_api_key", "message": "Incorrect API key provided"}}'), "Check API_KEY"),
        ((200, '{"error": {"code": 429, "message": "Busy upstream"}}'), "Busy upstream.*later"),
        ((200, '{"error": "Unknown model"}'), "Check the model's name .MODEL_NAME"),
    ],
)
async def test_lasting_failure_names_the_setting_and_changes_no_request(talk, monkeypatch, failure, cure):
    monkeypatch.setenv("MODEL_TEMPERATURE", "0.2")
    monkeypatch.setenv("MODEL_EXTRA_BODY", '{"top_k": 20}')
    chat, service = talk(failure)
    with pytest.raises(ModelError, match=cure):
        await told(chat, "report")
    first = service.requests[0]
    assert all(each == first for each in service.requests) and (first["temperature"], first["top_k"]) == (0.2, 20)


@pytest.mark.parametrize(
    "refusal",
    [
        refuses(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        refuses(400, "registry.ollama.ai/library/gemma3:1b does not support tools"),
        refuses(404, "No endpoints found that support tool use."),
        refuses(500, "tools param requires --jinja flag"),
        refuses(400, "Unsupported parameter: 'tools'"),
        refuses(400, "Function calling is not enabled for models/gemma-3-27b-it"),
        relayed("This model does not support function calling"),
    ],
)
async def test_service_with_no_tools_is_told_of_them_in_text_and_the_user_hears_once(talk, refusal, caplog):
    chat, service = talk(lambda request: refusal if "tools" in request else says('{"tool": "run_tests"}'))
    await told(chat, "report", "passed")
    native, plain = service.requests[0], service.requests[-1]
    assert native["messages"][0]["content"] == "Debug." and "tools" not in plain and plain["max_tokens"] == 32_000
    assert all(json.dumps(tool["function"]) in plain["messages"][0]["content"] for tool in native["tools"])
    assert caplog.messages == chat.fallbacks and "takes no tools" in chat.fallbacks[0]


@pytest.mark.parametrize(
    ("complaint", "limit"),
    [
        ("'max_tokens' is not supported. Use 'max_completion_tokens' instead.", {"max_completion_tokens": 32_000}),
        ("max_tokens is too large: 32000. This model supports at most 16384 completion tokens", {"max_tokens": 16_384}),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", {"max_tokens": 8192}),
        (
            "it has a maxOutputTokens value of 32000 but the supported range is from 1 (inclusive) to 8193 (exclusive)",
            {"max_tokens": 8192},
        ),
        ("Unsupported parameter: max_tokens", {}),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 1500 `inputs` tokens and 32000", {}),
        ("This model's maximum context length is 32768 tokens. However, you requested 32000 output tokens", {}),
        (
            "'max_tokens' or 'max_completion_tokens' is too large: 32000. This model's maximum context length is 9000",
            {},
        ),
    ],
)
async def test_limit_on_a_reply_gives_way_before_any_of_the_conversation(talk, complaint, limit):
    chat, service = talk(RUN, RUN, refuses(400, complaint), RUN)
    await told(chat, "report", "oldest", "newest")
    refused, taken = service.requests[-2:]
    assert {name: taken[name] for name in taken if name.startswith("max_")} == limit
    assert taken["messages"] == refused["messages"] and "tools" in taken and len(chat.fallbacks) == 1


async def test_full_context_keeps_the_report_and_the_record_marks_what_went(talk):
    chat, service = talk(RUN, FULL, RUN, FULL, RUN)
    await told(chat, "report", "x" * 4000, "newest")
    record = chat.transcript.record()
    assert [each["content"] for each in service.requests[-1]["messages"][1:]] == ["report", "", "newest"]
    assert [each for each in record[:-1] if "dropped_before" not in each] == service.requests[-1]["messages"]
    assert record[3] == {**service.requests[2]["messages"][3], "dropped_chars": 2000, "dropped_before": 3}


@pytest.mark.parametrize(
    "complaint",
    [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "Your input exceeds the context window of this model",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
        "Please reduce the length of the messages or completion",
        "Range of input length should be [1, 30720]",
    ],
)
async def test_context_that_cannot_hold_the_report_is_an_error(talk, complaint):
    with pytest.raises(ModelError, match="context is too small"):
        await told(talk(refuses(400, complaint))[0], "report")


@pytest.mark.parametrize(
    "refusal",
    [
        refuses(400, "'messages.2' : property 'reasoning_content' is unsupported"),
        refuses(400, "Please remove the reasoning_content from your message to reduce network traffic."),
        (422, json.dumps({"object": "error", "message": {"detail": [FORBIDDEN]}, "code": "3051"})),
        (422, json.dumps({"detail": [FORBIDDEN]})),
    ],
)
async def test_reasoning_that_a_service_will_not_take_back_is_dropped(talk, refusal):
    chat, service = talk(calls("run_tests", reasoning_content="Hm."), refusal, RUN)
    await told(chat, "report", "passed")
    assert "Hm." not in str(service.requests[-1]) and chat.transcript.record()[2]["reasoning_content"] == "Hm."
    assert service.requests[-1]["max_tokens"] == 32_000 and "reasoning" in chat.fallbacks[0]


@pytest.mark.parametrize(
    ("written", "action"),
    [
        ('{"name": "search", "arguments": {"query": "too long"}}', {"tool": "search", "args": {"query": "too long"}}),
        ('<function=search_code{"query": "max_tokens"</function>', {}),
    ],
)
async def test_call_that_the_service_refuses_is_the_models_mistake_and_voids_no_episode(talk, written, action):
    error = {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": written}
    chat, service = talk(RUN, (400, json.dumps({"error": error})))
    assert await told(chat, "report", "passed") == action
    assert len(service.requests) == 2 and chat.transcript.record()[-1]["content"] == written
    assert "refused a call" in chat.fallbacks[0]


async def test_server_that_can_never_parse_a_call_is_an_error_and_its_quote_changes_no_request(talk):
    chat, service = talk(refuses(500, """error parsing tool call: raw='{"query": "too long"]', err=invalid"""))
    with pytest.raises(ModelError, match="MODEL_TOOL_CALLS=text"):
        await told(chat, "report")
    assert all(each == service.requests[0] for each in service.requests)


@pytest.mark.parametrize(
    "complaint",
    [
        "Assistant message must have either content or tool_calls, but not none.",
        "the message at position 2 with role 'assistant' must not be empty",
        "messages: text content blocks must be non-empty",
        "Unable to submit request because it must have a text parameter",
        "Unable to submit request because it must include at least one parts field",
    ],
)
async def test_service_that_takes_no_empty_turn_survives_a_reply_that_was_cut_short(talk, complaint):
    refusal = refuses(400, complaint)
    cut = says(reasoning_content="Hm, and", finish_reason="length")
    chat, service = talk(cut, lambda request: RUN if request["messages"][2]["content"] else refusal)
    assert (await told(chat, "report", "No action."))["tool"] == "run_tests" and "no text" in chat.fallbacks[0]
    assert chat.transcript.record()[:-1] == service.requests[-1]["messages"]


REPORT = "The total is wrong when a coupon is used twice. " * 25
RESULTS = [f"result {n}: " + "total = price * count\n" * 90 for n in range(9)]


def trimming_server(context, **fields):
    """Like Ollama, it keeps the system message and the newest ones that fit. It submits if it can't see the report."""

    def answer(request):
        system, *rest = request["messages"]
        while (count := len(json.dumps([request["tools"], system, *rest])) // 4) > context and len(rest) > 1:
            rest.pop(0)
        reply = RUN if REPORT in str([system, *rest]) else calls("submit_root_cause")
        return 200, json.dumps(json.loads(using(reply, count, 9)[1]) | fields)

    return answer


@pytest.mark.parametrize("fields", [{"system_fingerprint": "fp_ollama"}, {}], ids=["says so", "is noticed"])
async def test_server_that_trims_in_silence_never_has_us_act_without_the_report(talk, fields):
    chat, service = talk(trimming_server(4096, **fields))
    await told(chat, REPORT, *RESULTS)
    record = chat.transcript.record()
    assert "submit_root_cause" not in str(record) and "OLLAMA_CONTEXT_LENGTH" in chat.fallbacks[0]
    assert len(service.requests) == 10 + (not fields)
    assert record[3]["content"] == RESULTS[0] and record[3]["dropped_before"] and "dropped_before" not in record[-2]


async def test_loss_of_the_report_alone_is_noticed_beside_a_large_result(talk):
    chat, _ = talk(trimming_server(4096))
    assert (await told(chat, REPORT, "x = y + 1; " * 1100))["tool"] == "run_tests"


@pytest.mark.parametrize("reply", [trimming_server(100_000), using(RUN, 3000, 9), RUN], ids=["room", "fake", "none"])
async def test_server_that_does_not_trim_is_left_alone(talk, reply):
    chat, service = talk(reply)
    await told(chat, REPORT, *RESULTS)
    assert chat.fallbacks == [] and len(service.requests) == 10


async def test_template_that_drops_old_reasoning_is_not_taken_for_trimming(talk):
    thoughtful = calls("run_tests", reasoning_content="Hm, so. " * 1500)
    chat, _ = talk(using(thoughtful, 2500, 3000), using(says("Done?"), 6000, 9), using(RUN, 3500, 9))
    await told(chat, REPORT, *RESULTS[:2])
    assert chat.fallbacks == []
