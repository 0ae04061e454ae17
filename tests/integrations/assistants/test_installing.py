import json
import re
import shlex
import subprocess
import sys

import json5
import pytest
import typer
import yaml

from bugs_buddy.cli.buggy.main import app
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.integrations.assistants.installing import initialize
from tests.integrations.buggy_server import BUGGY, started
from tests.support import files_in

KIRO, MCP, CLAUDE = ".kiro/settings/mcp.json", ".mcp.json", ".claude/settings.json"
ENTRY = {"command": "buggy", "args": ["mcp"]}
THEIRS = {"mcpServers": {"db": {"command": "dé//b", "args": ["}", ",]"]}}, "other": [1]}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("team")
    done = subprocess.run([BUGGY, "init", "--kiro", "--claude", "--json"], cwd=root, capture_output=True, check=True)
    assert {KIRO, MCP, CLAUDE} < set(json.loads(done.stdout)["created"])
    return root


def committed(root):
    return {path: data for path, data in files_in(root).items() if path.parts[0] != ".debugger"}


def put(root, name, data):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_bytes(data)


def test_kiro_gets_six_hooks_in_its_format(root):
    files = [json.loads(each.read_text()) for each in (root / ".kiro/hooks").glob("*.json")]
    hooks = {hook["trigger"]: hook for each in files for hook in each["hooks"]}
    assert [each["version"] for each in files] == ["v1"] * 6
    assert set(hooks) == {"PostFileSave", "PostToolUse", "PreTaskExec", "Stop", "UserPromptSubmit", "PostTaskExec"}
    for hook in hooks.values():
        assert hook["name"] and hook["action"][{"agent": "prompt", "command": "command"}[hook["action"]["type"]]]
    saved = [
        name
        for name in ("a.py", "a.tsx", "a.cjs", "a.json", "a.pyc")
        if re.search(hooks["PostFileSave"]["matcher"], name)
    ]
    assert saved == ["a.py", "a.tsx", "a.cjs"]


def test_four_steering_files_are_always_on_and_four_on_demand(root):
    fronts = [yaml.safe_load(each.read_text().split("---\n")[1]) for each in (root / ".kiro/steering").glob("*.md")]
    assert sorted(each["inclusion"] for each in fronts) == ["always"] * 4 + ["manual"] * 4


async def test_the_files_start_the_server_and_name_only_what_exists(root):
    entries = [json.loads((root / name).read_text())["mcpServers"]["buggy"] for name in (KIRO, MCP)]
    assert entries == [ENTRY, ENTRY]
    async with started(root, **ENTRY) as server:
        tools = (await server.client.list_tools()).tools
    text = b"\n".join(data for path, data in committed(root).items() if path.name != ".debugger.yaml").decode()
    text = text.replace("mcp__buggy__", "")  # Claude Code puts the server before its tool.
    named = set(re.findall(r"\bbug(?:gy)?_\w+", text))
    assert named == {each.name for each in tools} - {"buggy_init"}
    schemas = json.dumps([[each.input_schema, each.output_schema] for each in tools])
    assert [word for word in set(re.findall(r"\b[a-z]+_[a-z_]+\b", text)) - named if f'"{word}"' not in schemas] == []
    commands = re.findall(r'[`"]buggy ([^`"]+)', text)
    assert len(commands) >= 4
    for name, *arguments in map(shlex.split, commands):
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert str(root) not in text and sys.prefix not in text


def test_a_second_run_changes_nothing_and_keeps_a_users_edits(tmp_path):
    first = initialize(tmp_path, kiro=True, claude=True)
    put(tmp_path, ".kiro/steering/buggy-workflow.md", b"Ours.")
    put(tmp_path, MCP, b'{"mcpServers": {"bugs": {"command": "uv", "args": ["run", "buggy", "mcp"]}}}')
    put(tmp_path, CLAUDE, (tmp_path / CLAUDE).read_bytes().replace(b'"buggy hook', b'"uv run buggy hook'))
    before = committed(tmp_path)
    assert initialize(tmp_path, kiro=True, claude=True).kept == first.created
    assert committed(tmp_path) == before


@pytest.mark.parametrize(
    ("indent", "newline", "encoding"),
    [(None, "\n", "utf-8"), (4, "\r\n", "utf-8-sig"), ("\t", "\n", "utf-8"), (2, "\r\n", "utf-16")],
)
def test_a_merged_file_keeps_its_settings_and_its_style(tmp_path, indent, newline, encoding):
    def saved(value):
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline).encode(encoding)

    put(tmp_path, MCP, saved(THEIRS))
    assert initialize(tmp_path, claude=True).merged == [MCP]
    merged, data = {**THEIRS, "mcpServers": {**THEIRS["mcpServers"], "buggy": ENTRY}}, (tmp_path / MCP).read_bytes()
    assert json.loads(data) == merged and (indent is None or data == saved(merged))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "// nothing yet",
        '{ // "mcpServers": {\n}',
        '{"mcpServers": {"db": {"url": "a//b"}, /* ours } */ },\n}',
        '{"mcpServers": {\n  "db": {} // ours, really\n}}',
    ],
)
def test_kiros_settings_keep_their_comments(tmp_path, text):
    put(tmp_path, KIRO, text.encode())
    initialize(tmp_path, kiro=True)
    after = (tmp_path / KIRO).read_text()
    servers, remaining = json5.loads(after)["mcpServers"], iter(after)
    assert servers["buggy"] == ENTRY and ("db" in servers) == ("db" in text)
    assert all(character in remaining for character in text)


def test_claudes_other_hooks_and_permissions_stay(tmp_path):
    theirs = {"matcher": "Write", "hooks": [{"type": "command", "command": "prettier"}]}
    put(tmp_path, CLAUDE, json.dumps({"permissions": {"deny": ["Bash"]}, "hooks": {"PostToolUse": [theirs]}}).encode())
    initialize(tmp_path, claude=True)
    settings = json.loads((tmp_path / CLAUDE).read_text())
    kept, ours = settings["hooks"]["PostToolUse"]
    assert (settings["permissions"], kept, ours["matcher"]) == ({"deny": ["Bash"]}, theirs, "Edit|Write")


@pytest.mark.parametrize(
    ("name", "data", "told"),
    [
        (CLAUDE, b'{\n"hooks": {', "line 2"),
        (CLAUDE, b'{"hooks": {"PostToolUse": {}}}', "a list as `hooks.PostToolUse`"),
        (MCP, b"// ours\n{}", "Remove its comments"),
        (MCP, b"[]", "an object as its top level"),
        (MCP, b'{"a": "\xe9"}', "UTF-8"),
        (KIRO, b'{"mcpServers": null}', "an object as `mcpServers`"),
        (KIRO, b'{"mcpServers": {,}}', "line 1"),
        (".kiro/steering", b"a file", "cannot be written"),
    ],
)
def test_what_cannot_be_merged_is_refused_before_anything_is_written(tmp_path, name, data, told):
    put(tmp_path, name, data)
    before = files_in(tmp_path)
    with pytest.raises(BadInputError, match=re.escape(name) + ".*" + re.escape(told)):
        initialize(tmp_path, kiro=True, claude=True)
    assert files_in(tmp_path) == before
