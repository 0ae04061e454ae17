"""Careless clients and a strained machine cost an error at worst, and never a score."""

import json
import shlex
import shutil
import struct
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from socket import SO_LINGER, SO_RCVBUF, SOL_SOCKET

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from bugs_buddy.core.concurrency import cores
from bugs_buddy.core.config import Settings
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.server.threaded import running
from tests.server.process import SERVE, metrics, serving, wait_until
from tests.server.wire import READ, ask, send, socket_to
from tests.support import NAMED_TASKS

pytestmark = pytest.mark.slow

EASY = {"task_id": "task_easy"}
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture(scope="module")
def uncached():
    with serving(BUGS_BUDDY_CACHE_MB="0") as server:
        yield server


def episode(url, task):
    """The replies to tests and the right answer, on one connection."""
    actions = [{"tool": "run_tests"}, {"tool": "submit_root_cause", "args": answer_to(task)}]
    with socket_to(url) as socket:
        ask(socket, "reset", {"task_id": task.summary.id})
        return [ask(socket, "step", action) for action in actions]


def vanish(socket):
    """With a reset, and no goodbye."""
    socket.socket.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))
    socket.close_socket()


def test_clients_that_come_and_vanish_leave_no_seat_descriptor_or_process(uncached, library):
    process, task = psutil.Process(uncached.pid), library.load("task_easy")

    def crowd(size):
        for number in range(size):
            with socket_to(uncached.url) as socket:
                ask(socket, "reset", EASY)
                send(socket, "step", READ if number % 25 else {"tool": "run_tests"})
                vanish(socket)
        wait_until(lambda: not metrics(uncached.url)["bugs_buddy_open_episodes"])
        parents = metrics(uncached.url)["bugs_buddy_sandbox_parents"]
        assert len(process.children(recursive=True)) == parents
        return process.num_fds() - 2 * parents  # Each parent has two pipes.

    few = crowd(5)
    assert crowd(100) <= few + 2  # A connection may be closing yet.
    assert episode(uncached.url, task)[-1]["data"]["reward"] == 1


def test_client_that_stops_reading_or_sending_is_dropped_and_delays_nobody():
    with running(Settings(idle_seconds=1)) as url, socket_to(url, max_queue=1) as deaf, socket_to(url) as idle:
        deaf.socket.setsockopt(SOL_SOCKET, SO_RCVBUF, 1024)
        ask(deaf, "reset", {**EASY, "episode_id": "x" * 100})
        ask(idle, "reset", EASY)
        for _ in range(4000):  # The replies come to more than the system's buffers hold.
            send(deaf, "reset", {"task_id": "task_hard"})
        with socket_to(url) as other:
            ask(other, "reset", EASY)
            assert ask(other, "step", READ)["data"]["observation"]["tool_success"]
        with pytest.raises(ConnectionClosed, match="idle for too long"):
            idle.recv(60)
        wait_until(lambda: not metrics(url)["bugs_buddy_open_episodes"])
        assert metrics(url)["bugs_buddy_reset_seconds_count"] < 4000
        vanish(deaf)


def test_scores_and_output_are_the_same_with_every_core_busy(uncached, library):
    tasks = [library.load(name) for name in NAMED_TASKS]
    calm = [episode(uncached.url, task) for task in tasks]
    spin = "import time\nwhile time.process_time() < 60: pass"
    with ExitStack() as stack:
        for _ in range(2 * cores()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        assert [episode(uncached.url, task) for task in tasks] == calm
    assert [each[-1]["data"]["reward"] for each in calm] == [1, 1, 1]


def test_full_disk_gives_errors_or_the_true_results_and_is_recovered_from(uncached, library, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"], capture_output=True).returncode:
        pytest.skip("A small disk needs `unshare`, and leave to make a mount namespace.")
    task = library.load("task_easy")
    true_results, errors = episode(uncached.url, task), set()
    script = f'mount -t tmpfs -o size=16m none "$TMPDIR" && exec {shlex.join(SERVE)}'
    with serving([*OWN_MOUNTS, "sh", "-c", script], TMPDIR=str(tmp_path)) as server:
        ballast = Path(f"/proc/{server.pid}/root{tmp_path}/ballast")
        with ballast.open("wb", buffering=0) as file:
            for pages in (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48):  # So that it fills at each stage of a run.
                with suppress(OSError):
                    while file.write(bytes(1 << 20)):
                        pass
                file.seek(file.truncate(file.tell() - 4096 * pages))
                for result, true in zip(episode(server.url, task), true_results, strict=True):
                    if result["type"] == "error":
                        errors.add(json.dumps(result["data"]))
                    else:
                        assert all(
                            result["data"]["observation"][part] == true["data"]["observation"][part]
                            for part in ("tool_output", "grade")
                        )
        ballast.unlink()
        assert episode(server.url, task) == true_results
    assert errors and all("EXECUTION_ERROR" in each and "temporary files" in each for each in errors)
