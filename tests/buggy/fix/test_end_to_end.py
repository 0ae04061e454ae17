"""The real command on real servers. The model is scripted, so this shows the plumbing and no skill."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.buggy.fix.with_model import BUG, FIX, PAGING, PROJECT, TEST, edits, submits, write
from tests.llm.service import calls, claude_calls, model_service

pytestmark = pytest.mark.slow
EXPRESS_MODULES = os.getenv("TEST_EXPRESS_MODULES")
KEY = "sk-only-for-the-service"

FASTAPI = {
    "paging.py": PAGING,
    "main.py": """\
from fastapi import FastAPI

from paging import page_count

app = FastAPI()


@app.get("/pages/{total}")
def pages(total: int, size: int = 5):
    return {"pages": page_count(total, size)}
""",
    "check.py": """\
import json, sys, urllib.request

reply = json.load(urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/pages/11"))
assert reply == {"pages": 3}, reply
""",
}
EXPRESS = {
    ".gitignore": "node_modules\ndist\n",
    "package.json": json.dumps({"name": "shop", "dependencies": {"express": "5"}}),
    "build.js": 'require("node:fs").cpSync("src", "dist", { recursive: true });\n',
    "src/paging.js": "exports.pageCount = function (total, size) {\n  return Math.floor(total / size);\n};\n",
    "src/server.js": """\
const express = require("express");
const { pageCount } = require("./paging");

const app = express();
app.get("/pages/:total", (request, response) => {
  response.json({ pages: pageCount(Number(request.params.total), 5) });
});
app.listen(process.argv[2], "127.0.0.1", () => console.log(`Listening on port ${process.argv[2]}`));
""",
    "check.mjs": """\
import assert from "node:assert/strict";

const response = await fetch(`http://127.0.0.1:${process.argv[2]}/pages/11`);
assert.deepEqual(await response.json(), { pages: 3 });
""",
}


@pytest.fixture
def port():
    """It is free, and must be again once the command has ended."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    yield address[1]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address).close()


def buggy_fix(root, *options):
    command = [
        Path(sys.executable).with_name("buggy"),
        "fix",
        "The last page is lost.",
        "--json",
        "--repeat=1",
        *options,
    ]
    ended = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240)
    assert ended.stdout and KEY not in ended.stdout + ended.stderr, ended.stderr
    return ended.returncode, json.loads(ended.stdout)


def last_told(service, request):
    return service.requests[request]["messages"][-1]["content"]


def test_bug_behind_a_fastapi_endpoint_is_found_with_a_print_and_fixed(tmp_path, monkeypatch, port):
    write(tmp_path, FASTAPI)
    monkeypatch.setenv("API_KEY", KEY)
    noisy = edits(BUG, f"print('saw', total, size)\n    {BUG}")
    script = calls("find_endpoint", {"url": "/pages/11"}), noisy, calls("verify"), submits(FIX, line=3)
    build, test = f"{sys.executable} -m uvicorn main:app --port {port}", f"{sys.executable} check.py {port}"
    with model_service(monkeypatch, *script) as service:
        code, result = buggy_fix(tmp_path, "--build", build, "--test", test, "--yes")
    assert "{'pages': 2}" in last_told(service, 0) and "paging.py" in last_told(service, 1)
    assert "saw 11 5" in last_told(service, 3)
    assert (code, result["status"], result["applied"], result["root_cause"]["line"]) == (0, "fixed", True, 2)
    assert (tmp_path / "paging.py").read_text() == PAGING.replace(BUG, FIX)
    assert result["cost_report"]["turns"] == 4


@pytest.mark.skipif(
    not (EXPRESS_MODULES and shutil.which("node")),
    reason="needs Node.js, and TEST_EXPRESS_MODULES: a node_modules folder that holds express",
)
def test_bug_behind_an_express_endpoint_is_fixed_after_a_special_case_is_sent_back(tmp_path, monkeypatch, port):
    write(tmp_path, EXPRESS)
    (tmp_path / "node_modules").symlink_to(EXPRESS_MODULES)
    path = "src/paging.js"
    script = (
        calls("find_endpoint", {"url": "/pages/11", "method": "GET"}),
        edits("  return", "  console.log('saw', total);\n  return", path),
        submits("  if (total === 11) return 3;\n  return", "  return", path, 3),
        submits("Math.ceil", "Math.floor", path, 3),
    )
    build = f"node build.js && node dist/server.js {port}"
    with model_service(monkeypatch, *script) as service:
        code, result = buggy_fix(tmp_path, "--build", build, "--test", f"node check.mjs {port}")
    assert path in last_told(service, 1) and "overfitted" in last_told(service, 3)
    assert (code, result["verified"], result["applied"]) == (0, True, False)
    added = [line for line in result["diff"].splitlines() if line.startswith("+ ")]
    assert added == ["+  return Math.ceil(total / size);"]
    assert (tmp_path / path).read_text() == EXPRESS[path] and not (tmp_path / "dist").exists()


def test_anthropics_model_fixes_a_bug_and_its_cost_is_reported(tmp_path, monkeypatch):
    write(tmp_path, PROJECT)
    fix = {"filename": "paging.py", "line": 2, "edits": [{"filename": "paging.py", "old": BUG, "new": FIX}]}
    reads = claude_calls("read_file", {"filename": "paging.py"}, f"My key is {KEY}.", input_tokens=1000)
    with model_service(monkeypatch, reads, claude_calls("submit_root_cause", fix, input_tokens=2000)) as service:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", service.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        code, result = buggy_fix(tmp_path, "--test", TEST, "--model", "anthropic:claude-haiku-4-5")
    assert (code, service.path) == (0, "/v1/messages") and BUG in last_told(service, 1)[0]["content"]
    assert result["cost_report"]["total_cost_usd"] == pytest.approx(0.003)
