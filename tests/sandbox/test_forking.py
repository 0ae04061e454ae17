"""A run must not outlive its worker, or it would hold the pipe on which the server waits for that worker."""

import subprocess
import sys

import pytest

ORPHANED = """
import os, select, signal
from bugs_buddy.sandbox.guest import kernel

parent, prctl = os.pidfd_open(os.getpid()), kernel.prctl

def kill_parent():
    signal.pidfd_send_signal(parent, signal.SIGKILL)
    select.select([parent], [], [])

kernel.prctl = lambda *arguments: (kill_parent(), prctl(*arguments))  # Just before the child is bound to it.
print("forking", flush=True)
if kernel.fork_bound_child():
    os.wait()
else:
    print("outlived it", flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ends a child with its parent.")
def test_a_child_ends_with_its_parent_however_soon_that_is_killed():
    done = subprocess.run([sys.executable, "-c", ORPHANED], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (-9, "forking\n", "")
