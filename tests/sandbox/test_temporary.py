"""Temporary files may be cleaned away at any time, and a killed process leaves none for long."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bugs_buddy.core.errors import SandboxError
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.health import check_health
from bugs_buddy.sandbox.temporary import TemporaryFolder
from bugs_buddy.shell import Disk, Shell
from tests.methods import sandbox_by
from tests.support import workspace

PROJECT = workspace({"lib.py": "VALUE = 7\n", "notes.txt": "kept"})
USES_IT = "import lib\nassert (lib.VALUE, open('notes.txt').read()) == (7, 'kept')"
HOLDS_ONE = "from bugs_buddy.sandbox.temporary import *\nwith TemporaryFolder() as at: print(at, flush=True), input()"


@pytest.fixture
def scratch(monkeypatch):
    with tempfile.TemporaryDirectory() as parent:
        (folder := Path(parent, "tmp")).mkdir()
        monkeypatch.setenv("TMPDIR", str(folder))
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        yield folder


def remove_old_files(folder):
    subprocess.run(["find", folder, "-type", "f", "-mtime", "+7", "-delete"], check=True)


def remove_notes(folder):
    """Does the first of a cleaner's work, and no more."""
    subprocess.run(["find", folder, "-name", "notes.txt", "-delete"], check=True)


@pytest.mark.slow
async def test_runs_and_commands_go_on_after_a_cleaning(scratch, method):
    async with sandbox_by(method) as sandbox:
        shell = Shell(sandbox)
        disk = (await shell.run(Disk.of(PROJECT), "echo more >> notes.txt")).disk
        for clean in (remove_old_files, shutil.rmtree):
            assert passed(await run_witness(sandbox, PROJECT, USES_IT))
            clean(scratch)
            assert passed(await run_witness(sandbox, PROJECT, USES_IT))
            assert (await shell.run(disk, "cat notes.txt lib.py")).output == "keptmore\nVALUE = 7\n"
            assert await sandbox.level() == "full"
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("clean", [remove_old_files, remove_notes])
async def test_a_run_that_loses_its_files_halfway_is_made_again(scratch, clean):
    async with Sandbox() as sandbox:
        code = f"import time\ntime.sleep(0.5)\n{USES_IT}"
        running = asyncio.ensure_future(run_witness(sandbox, PROJECT, code))
        while not list(scratch.glob("*/*/project/notes.txt")):
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        clean(scratch)
        assert passed(await running)


async def test_a_command_misses_no_file_that_a_cleaner_has_only_just_reached(scratch):
    async with Sandbox() as sandbox:
        shell = Shell(sandbox)
        disk = (await shell.run(Disk.of(PROJECT), "rm lib.py")).disk
        remove_notes(scratch)
        assert (await shell.run(disk, "ls")).output == "notes.txt\n"
        subprocess.run(["find", scratch, "-path", "*/git-objects/*", "-type", "f", "-delete"], check=True)
        assert (await shell.run(disk, "git show HEAD:lib.py")).output == "VALUE = 7\n"


@pytest.mark.parametrize("level", ["full", "partial", "none"])
async def test_code_that_deletes_its_own_files_causes_no_error(level):
    async with Sandbox(level, strongest=level) as sandbox:
        home = sandbox.home
        assert passed(await run_witness(sandbox, PROJECT, "import os\nos.remove('notes.txt')")) == (level == "none")
        assert sandbox.home is home


async def test_a_sandbox_with_nowhere_to_write_says_so_until_it_has(scratch):
    async with Sandbox() as sandbox:
        shutil.rmtree(scratch)
        scratch.touch()
        with pytest.raises(SandboxError, match="temporary files"):
            await check_health(sandbox)
        scratch.unlink()
        await check_health(sandbox)
        assert passed(await run_witness(sandbox, PROJECT, USES_IT))
    with pytest.raises(SandboxError, match="has been closed"):
        await run_witness(sandbox, PROJECT, USES_IT)


def test_only_the_folder_of_a_process_that_has_died_is_removed(scratch):
    (users := scratch / "bugs-buddy-notes").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDS_ONE], **pipes) as owner:
        held = Path(owner.stdout.readline().strip())
        (held / "link").symlink_to(users)
        TemporaryFolder().remove()
        assert held.exists()
        owner.kill()
    TemporaryFolder().remove()
    assert list(scratch.iterdir()) == [users]
