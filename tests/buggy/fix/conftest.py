from contextlib import ExitStack

import pytest

from bugs_buddy.buggy.fix.processes import scratch_folder
from bugs_buddy.buggy.fix.verifying import Steps, Verifier
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import Workspace


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "repo" / "my café"
    Workspace.of_texts({"src/lib.py": "VALUE = 1\n", "data.txt": "old\n"}).write_to(root)
    return root


@pytest.fixture
def verifier(root):
    with ExitStack() as stack:

        def verifier(test, folder=root, **steps):
            start = read_working_copy(root)
            verify = Verifier(root, folder, start, Steps(test, **steps), stack.enter_context(scratch_folder())).verify
            return lambda texts=None: verify(start.with_files(Workspace.of_texts(texts or {}).files))

        yield verifier
