import pytest

from bugs_buddy.factory.adding import add_task
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.sandbox import Sandbox


@pytest.fixture(scope="session")
async def sandboxes(sandbox):
    async with Sandbox(await sandbox.level(), hash_seed=1) as rehashed:
        yield Sandboxes(sandbox, rehashed)


@pytest.fixture(scope="session")
def add(sandboxes):
    return lambda draft, out: add_task(sandboxes, draft, out, SigningKey())
