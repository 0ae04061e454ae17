"""What the `bash` tool costs, against plain bash, cold pytest and debug-gym: the same tasks, in one run.

uv run python benchmarks/shell.py [--only PART ...] [--python FOR_DEBUG_GYM]

Commands go over a WebSocket to a server whose cache is off. Run it under tests/older_host.py to take away namespaces.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import rivals
import uvloop
from measuring import megabytes_of
from playing import Script, Times, serving
from sizes import sized
from speed import GROUP, scripts_from

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.core.sockets import allow_many_connections
from bugs_buddy.packs.reading import Pack, bundled_pack

PARTS = ("commands", "reset", "memory")
ROUNDS, EPISODES = sized(5, tiny=1), sized(1000, tiny=2)
TEXT_COMMANDS = (
    "cat {file}",
    "nl -ba {file} | sed -n 1,40p",
    "grep -rn 'def ' --include='*.py' . | sort | head -20",
    "find . -name '*.py' -exec wc -l {{}} + | sort",
    "awk '/def / {{print NR, $2}}' {file}",
    "cat > scratch.txt <<'END'\nsome text\nEND\nsed -i s/some/other/ scratch.txt; cat scratch.txt",
)


async def bash(env: BugsBuddyEnv, command: str) -> str:
    seen = (await env.step({"tool": "bash", "args": {"command": command}})).observation
    assert seen.exit_status in ((0, 1) if "pytest" in command else (0,)), seen.tool_output
    return seen.tool_output.removesuffix(f"[Exit status {seen.exit_status}]")


async def begin(env: BugsBuddyEnv, task_id: str) -> list[str]:
    reset = await env.reset(task_id=task_id, tools=["bash"], max_steps=1000, max_output_chars=1_000_000)
    return reset.observation.available_files


async def commands(env: BugsBuddyEnv, scripts: list[Script], scratch: Path) -> None:
    """Ours and the plain one take turns, so that a change in the machine's load falls on both."""
    ours, plain = Times(), Times()
    for script in scripts:
        script.task.served.write_to(folder := scratch / f"plain-{script.task.summary.id}")
        await begin(env, script.task.summary.id)
        await bash(env, "pytest -q")
        for command in [each.format(file=script.answer["filename"]) for each in TEXT_COMMANDS] * ROUNDS:
            with ours.of("text"):
                output = await bash(env, command)
            with plain.of("text"):
                ended = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True)
            assert sorted(output.split()) == sorted(ended.stdout.split()), command
        rivals.cold_pytest(script, scratch, plain)
        for _ in range(3):
            with ours.of("tests"):
                assert script.counts in await bash(env, "pytest -q")
    for label, against in (("text", "bash -c"), ("tests", "cold pytest")):
        mine, theirs = median(ours[label]), median(plain[label])
        print(f"{label}: {1000 * mine:.1f} ms, {mine / theirs:.2f}x {against} ({1000 * theirs:.1f} ms)", flush=True)


async def reset(env: BugsBuddyEnv, scripts: list[Script], scratch: Path, python: str) -> None:
    ours, theirs = Times(), Times()
    rivals.debug_gym(rivals.install_debug_gym(python), scripts, scratch, theirs, processes=1)
    for script in scripts * ROUNDS:
        with ours.of("reset and a command"):
            with ours.of("reset"):
                await begin(env, script.task.summary.id)
            await bash(env, "ls")
    for label in ("reset", "reset and a command"):
        mine = median(ours[label])
        print(f"{label}: {1000 * mine:.1f} ms, {median(theirs['reset']) / mine:.1f}x as quick as debug-gym's reset")


async def memory(pack: Pack) -> None:
    """Each episode has made an edit of its own and a scratch file. They are in groups, over the whole pack."""
    ids = [each.id for each in pack.index.tasks]

    async def hold(env: BugsBuddyEnv, number: int) -> None:
        path = (await begin(env, ids[number // GROUP * GROUP * len(ids) // EPISODES]))[-1]
        tests = "; pytest -q" if number % 100 == 0 else ""
        await bash(env, f"echo '# {number}' >> {path}; git diff > /tmp/diff{tests}")

    with serving(pack.folder) as server:
        async with contextlib.AsyncExitStack() as stack:
            envs = [await stack.enter_async_context(BugsBuddyEnv(server.url)) for _ in range(EPISODES)]
            await asyncio.gather(*map(hold, envs, range(EPISODES)))
            processes = 1 + len(server.process.children(recursive=True))
            print(f"{EPISODES} open episodes: {megabytes_of(server.process):.0f} MB in {processes} processes")


async def main(asked: argparse.Namespace, scratch: Path) -> None:
    allow_many_connections()
    pack = Pack(bundled_pack())
    scripts = scripts_from(pack)
    with serving(pack.folder, BUGS_BUDDY_CACHE_MB="0") as server:
        async with BugsBuddyEnv(server.url) as env:
            if "commands" in asked.only:
                await commands(env, scripts, scratch)
            if "reset" in asked.only:
                await reset(env, scripts, scratch, asked.python)
    if "memory" in asked.only:
        await memory(pack)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--python", default="3.12", help="For debug-gym, which needs 3.12 or later.")
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(main(parser.parse_args(), Path(folder)))
