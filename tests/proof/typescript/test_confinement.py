"""Each runtime is held to the same limits. Every target here is a file or a server that the test made."""

import json
import socket

import pytest

from bugs_buddy import BadInputError
from bugs_buddy.buggy.debugger import parts_of
from bugs_buddy.languages.python.guest.jobs import RunSnippet

ATTEMPTS = """
    import fs from "node:fs";
    import net from "node:net";
    import { execFileSync } from "node:child_process";
    const connect = (host, port) => new Promise((resolve, reject) => {
      const socket = net.connect(port, host, () => resolve(socket.destroy())).on("error", reject);
    });
    for (const [name, attempt] of Object.entries({ %s })) {
      try { await attempt(); console.log(name); } catch {}
    }
"""


async def succeeding(investigate, **attempts):
    project = parts_of(investigate.debugger).project
    runner, code = await project.runner("lib.ts"), ", ".join(f"{name}: () => {each}" for name, each in attempts.items())
    run = await runner.run(await project.workspace(), RunSnippet(ATTEMPTS % code))
    assert run.value, run.output
    return run.output.split()


async def test_code_can_read_its_project_and_nothing_else(opened, runtime, root, monkeypatch):
    monkeypatch.setenv("API_KEY", "secret")
    investigate = await opened({"lib.ts": "", "data.txt": "a", ".env": "KEY=1"}, runtime=runtime)
    (outside := root.parent / "outside").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = await succeeding(
            investigate,
            data='fs.readFileSync("data.txt")',
            hidden='fs.readFileSync(".env")',
            outside=f"fs.readFileSync({json.dumps(str(outside))})",
            write='fs.writeFileSync("data.txt", "b")',
            create='fs.writeFileSync("new.txt", "b")',
            remove='fs.unlinkSync("data.txt")',
            spawn='execFileSync(process.execPath, ["--version"])',
            environment="(process.env.API_KEY ?? process.env.KEY).length",
            connect=f'connect("127.0.0.1", {server.getsockname()[1]})',
        )
    assert done == ["data"]
    assert (root / "data.txt").read_text() == "a"


async def test_memory_is_limited(opened, runtime):
    project = parts_of((await opened("", runtime=runtime, memory_limit_mb=64)).debugger).project
    code = "const all = []; for (let i = 0; i < 100; i++) all.push(Buffer.alloc(4 << 20, 1)); for (;;) all.length;"
    run = await (await project.runner("lib.ts")).run(await project.workspace(), RunSnippet(code))
    assert run.ending == "memory"


async def test_allow_host_only_reaches_this_host_alone_or_is_refused(opened, runtime):
    investigate = await opened("export const f = () => 1;", runtime=runtime, egress_policy="allow_host_only")
    if runtime != "deno":
        with pytest.raises(BadInputError, match=f"cannot be enforced for {runtime}"):
            await investigate("f")
        return
    with socket.create_server(("127.0.0.1", 0)) as here, socket.create_server(("127.0.0.2", 0)) as other:
        calls = {
            name: "connect({!r}, {})".format(*each.getsockname())
            for name, each in {"here": here, "other": other}.items()
        }
        assert await succeeding(investigate, **calls) == ["here"]
