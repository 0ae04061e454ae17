"""Tasks whose faulty code gives values of outside classes: they are judged by content, or refused."""

import array
import collections
import ipaddress
import json
import subprocess

import numpy as np
import pytest

from bugs_buddy.checks.guest.direct_calls import CallWriter
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.packs.reading import Library, Pack
from bugs_buddy.sandbox.guest import codebase
from tests.factory.rows import commit, written
from tests.support import COMMAND, diff_of, draft, workspace

PROJECT = workspace(
    {
        "net.py": """
            import ipaddress, sqlite3, threading

            class BadPort(ValueError):
                pass

            def host(network, number):
                if number < 0:
                    raise ValueError("negative")
                return network.network_address + number + 1

            def database(version):
                connection = sqlite3.connect(":memory:")
                following = version + 1 if version > 0 else 1
                connection.execute(f"pragma user_version = {following}")
                return connection

            class Pool:
                def __init__(self, size):
                    self.lock, self.on_full, self.log = threading.Lock(), lambda: None, sqlite3.connect(":memory:")
                    self.size = size * 2
        """,
        "test_net.py": """
            import ipaddress, net

            def test_host():
                assert str(net.host(ipaddress.ip_network("10.0.0.0/24"), 1)) == "10.0.0.2"

            def test_database():
                assert net.database(1).execute("pragma user_version").fetchone() == (2,)

            def test_pool():
                assert net.Pool(2).size == 4
        """,
    }
)


@pytest.fixture
def add_bug(add, tmp_path):
    def add_bug(old, new, witness):
        script = f"from ipaddress import *\nfrom net import *\n{witness}"
        return add(draft(tmp_path, PROJECT, diff_of(PROJECT, "net.py", old, new), script), tmp_path / "pack")

    return add_bug


@pytest.mark.slow
async def test_a_fix_is_judged_by_the_address_that_it_gives(add_bug, sandbox):
    task = await add_bug("number + 1", "number - 1", "assert host(ip_network('10.0.0.0/24'), 3).packed[-1] == 4")
    grader, text = Grader(sandbox, task), task.served.text("net.py")
    fixes = {
        "1 + number": "correct",
        "number % 4 + 1": "overfit",
    }
    for new, verdict in fixes.items():
        fixed = text.replace("number - 1", new).replace("raise ValueError", "raise BadPort")
        assert (await grader.grade(None, None, task.served.with_text("net.py", fixed))).fix == verdict


@pytest.mark.slow
async def test_a_result_that_cannot_be_compared_is_refused_by_its_type(add_bug, tmp_path):
    witness = "assert database(4).execute('pragma user_version').fetchone() == (5,)"
    with pytest.raises(BadInputError, match=r"gives sqlite3\.Connection, which .* Put the bug in"):
        await add_bug("version + 1", "version", witness)
    assert not (tmp_path / "pack").exists()


@pytest.mark.slow
async def test_an_object_may_hold_a_lock_a_callback_and_a_connection(add_bug):
    task = await add_bug("size * 2", "size + 2", "assert Pool(3).size == 6")
    assert task.all_check_scripts()


@pytest.mark.slow
async def test_raising_a_subclass_is_no_bug(add_bug):
    witness = (
        """try: host(ip_network('10.0.0.0/24'), -1)\nexcept ValueError as error: assert type(error) is ValueError"""
    )
    with pytest.raises(BadInputError, match="subclass"):
        await add_bug("raise ValueError", "raise BadPort", witness)


@pytest.mark.slow
def test_a_build_passes_over_only_the_function_whose_result_cannot_be_compared(tmp_path):
    PROJECT.write_to(tmp_path / "net")
    command = [COMMAND, "tasks", "build", tmp_path / "net", "--out", tmp_path / "pack", "--per-function", "2"]
    done = subprocess.run([*command, "--jobs", "1"], capture_output=True, text=True, check=True)
    assert "uncomparable (sqlite3.Connection)" in " ".join(done.stdout.split()) and "Put the bug in" in done.stderr
    tasks = [Library([tmp_path / "pack"]).load(each.id) for each in Pack(tmp_path / "pack").index.tasks]
    changed = " ".join(edit.old for task in tasks for edit in task.record.bug)
    assert "network_address" in changed and "version" not in changed


@pytest.mark.slow
def test_an_imported_bug_whose_result_cannot_be_compared_is_skipped(tmp_path):
    bug = diff_of(PROJECT, "net.py", "version + 1", "version")
    row = {"instance_id": "net-1", "repo": str(tmp_path / "net"), "commit": commit(tmp_path / "net", PROJECT)}
    command = [COMMAND, "tasks", "import", written(tmp_path / "rows", row | {"bug": bug}), "--out", tmp_path / "pack"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    assert [each["reason"] for each in json.loads(done.stdout)["skipped"]] == ["uncomparable"]
    assert "sqlite3.Connection" in done.stderr


class Importing(CallWriter):
    def __init__(self):
        super().__init__([], {})
        self.names = {}

    def imported(self, module, name):
        exec(f"from {module} import {name}" if name else f"import {module}", self.names)
        return name or module


@pytest.mark.parametrize(
    "value",
    [
        np.array([[1, 2], [3, 4]], np.uint8),
        np.array([0.5, np.inf]),
        np.zeros((0, 3)),
        np.array(["a", "bc"]),
        np.float32(1.5),
        np.True_,
        array.array("h", [1, 2]),
        collections.deque([1], 3),
        ipaddress.ip_network("10.0.0.0/8"),
        ipaddress.ip_interface("::1/64"),
    ],
    ids=repr,
)
def test_an_argument_of_an_outside_class_can_be_written_in_a_direct_call(value, monkeypatch, tmp_path):
    monkeypatch.setattr(codebase, "root", str(tmp_path / "project"))
    monkeypatch.setattr(codebase, "scratch", str(tmp_path / "scratch"))
    monkeypatch.setattr(codebase, "_dependency_folder", np.__path__[0])
    speller = Importing()
    assert repr(eval(speller.source_of(value), speller.names)) == repr(value)
