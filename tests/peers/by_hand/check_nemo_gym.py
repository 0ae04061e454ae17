"""Plays examples/nemo with NeMo Gym's own agent, and the manual's settings with its OpenEnv adapter in both modes.

The servers are called in this process, and the model is scripted.
"""

import json
import re
import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import httpx
import yaml
from fastapi.encoders import jsonable_encoder
from fastapi.testclient import TestClient
from nemo_gym.base_resources_server import BaseResourcesServerConfig
from nemo_gym.server_utils import ServerClient
from resources_servers.openenv.app import OpenEnvResourcesServer, OpenEnvResourcesServerConfig
from responses_api_agents.gymnasium_agent.app import GymnasiumAgent, GymnasiumAgentConfig

from bugs_buddy.integrations.openenv import BugsBuddyEnvironment

EXAMPLE = Path(__file__).parents[3] / "examples/nemo"
SERVER = runpy.run_path(str(EXAMPLE / "resources_servers/debugging/app.py"))["BugsBuddyServer"]
PAGE = (Path(__file__).parents[3] / "docs/environment/trainers.md").read_text(encoding="utf-8")
SETTINGS = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]) | {"reset_kwargs": {"task_id": "task_easy"}}
RESPONSE = {"id": "r", "created_at": 0, "model": "m", "object": "response", "output": [], "tools": []}
CALLS = [
    ("read_bug_report", {}, "Bug report: "),
    ("run_tests", {}, "3 failed"),
    ("submit_root_cause", {"filename": "pricing.py", "line": 27}, "Score 0.60"),
]


def play(settings):
    config = OpenEnvResourcesServerConfig(host="127.0.0.1", port=0, entrypoint="app.py", name="bugs", **settings)
    server = OpenEnvResourcesServer(config=config, server_client=MagicMock(spec=ServerClient))
    http = TestClient(server.setup_webserver())
    http.post("/seed_session", json={}).raise_for_status()
    for tool, args, expected in CALLS:
        path, body = (f"/{tool}", args) if settings["is_mcp"] else ("/step", {"tool": tool, "args": args})
        answer = http.post(path, json=body).text
        assert expected in answer and "easy" not in answer, answer
    response = {**RESPONSE, "parallel_tool_calls": True, "tool_choice": "auto"}
    verdict = http.post("/verify", json={"responses_create_params": {"input": []}, "response": response})
    assert verdict.json()["reward"] == 0.6


def called(*calls):
    return [
        {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(args)} for name, args in calls
    ]


def roll_out(row, replies):
    """Returns the agent's result, the model's last request, and the episodes that were left open."""
    folder = EXAMPLE / "resources_servers/debugging"
    settings = yaml.safe_load((folder / "configs/debugging.yaml").read_bytes())
    address = {"host": "127.0.0.1", "port": 0, "name": "debugging"}
    own = BaseResourcesServerConfig(**address, **settings["debugging"]["resources_servers"]["debugging"])
    server = SERVER(config=own, server_client=MagicMock(spec=ServerClient))
    transport, requests = httpx.ASGITransport(server.setup_webserver()), []

    async def post(server_name, url_path, json, cookies):
        if server_name == "policy_model":
            requests.append(jsonable_encoder(json))
            fixed = {**RESPONSE, "parallel_tool_calls": True, "tool_choice": "auto"}
            answer = httpx.Response(200, json=fixed | replies.pop(0))
        else:
            async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1", cookies=cookies) as http:
                answer = (await http.post(url_path, json=jsonable_encoder(json))).raise_for_status()
        jar = dict(answer.cookies) if server_name != "policy_model" else {}
        return SimpleNamespace(ok=True, cookies=jar, read=AsyncMock(return_value=answer.content))

    config = GymnasiumAgentConfig(**address, **settings["debugging_agent"]["responses_api_agents"]["gymnasium_agent"])
    agent = GymnasiumAgent(config=config, server_client=MagicMock(spec=ServerClient, post=post, global_config_dict={}))
    result = TestClient(agent.setup_webserver()).post("/run", json=row).raise_for_status().json()
    return result, requests[-1], server.session_state


def play_example(folder):
    runpy.run_path(str(EXAMPLE / "write_rows.py"))["write_rows"](folder)
    rows = map(json.loads, (folder / "train.jsonl").read_text().splitlines())
    row, again, *_ = (each for each in rows if each["options"]["task_id"] == "task_easy")
    assert row["options"]["variant"] != again["options"]["variant"]

    looks = [("run_tests", {}), ("read_file", {"filename": "pricing.py"})]
    fix = {"edits": [{"filename": "pricing.py", "old": "+ discount", "new": "- discount"}]}
    replies = [{"output": each} for each in (called(*looks), [], called(("submit_root_cause", fix)))]
    row["options"].pop("variant")  # The fix above is for the task as it is written.
    result, request, left_open = roll_out(row, replies)
    with BugsBuddyEnvironment(**row["options"]) as env:
        env.reset()
        answers = [env.step(each).result for each in [*({"tool": name, "args": args} for name, args in looks), {}]]
    shown = [item.get("content") or item["output"] for item in request["input"] if item["type"] != "function_call"]
    assert shown == [each["content"] for each in env.messages] + answers, shown
    assert [tool["parameters"] for tool in request["tools"]] == [tool["function"]["parameters"] for tool in env.tools]
    assert (result["reward"], result["terminated"], left_open) == (1, True, {}), result

    result, _, left_open = roll_out(again, [{"incomplete_details": {"reason": "max_output_tokens"}}])
    assert (result["reward"], result["truncated"], left_open) == (0, True, {}), result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        play_example(Path(scratch))
    play(SETTINGS)
    play(SETTINGS | {"is_mcp": False, "action_class": "bugs_buddy.BugsBuddyAction"})
    print("Passed.")
