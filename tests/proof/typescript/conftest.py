import shutil

import pytest

from bugs_buddy import ProofDebugger
from tests.support import workspace


@pytest.fixture(params=["deno", "node", "bun"])
def runtime(request):
    if request.param != "deno" and not shutil.which(request.param):
        pytest.skip(f"No {request.param} is on PATH.")
    return request.param


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my project"


@pytest.fixture
async def opened(root):
    """Writes files, and gives a function that investigates in them. It only proves, unless asked to repair."""
    from bugs_buddy.buggy.debugger import parts_of
    from bugs_buddy.proof.pipeline import Investigation
    from bugs_buddy.proof.specification import Specification

    debuggers = []

    async def opened(files, **sandbox):
        files = {"lib.ts": files} if isinstance(files, str) else files
        settings = "oracles: {timeout_threshold_seconds: 1}\nprobe: {search_budget: 0}"
        workspace({".debugger.yaml": settings, **files}).write_to(root)
        debuggers.append(debugger := ProofDebugger(root, sandbox=sandbox))
        await debugger.initialize()

        async def investigate(name, pre=(), post=(), *, repair=False, **more):
            runner, code, function = await parts_of(debugger).project.runnable(name, next(iter(files)))
            stated = Specification(preconditions=pre, postconditions=post, **more)
            return await Investigation(runner, code, function, stated).run(proof_only=not repair)

        investigate.debugger = debugger
        return investigate

    yield opened
    for each in debuggers:
        await each.shutdown()
