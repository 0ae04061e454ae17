from dataclasses import replace

import pytest

from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.runner import Effort, InvestigationRunner
from bugs_buddy.proof.specification import Specification
from tests.support import workspace

KEY = SigningKey()


@pytest.fixture
def key():
    return KEY


@pytest.fixture
def runner(sandbox):
    return InvestigationRunner(sandbox, KEY)


@pytest.fixture
def investigate(runner):
    """As an episode does. `files` may be one module's text."""

    async def investigate(files, name, pre=(), post=(), *, repair=False, effort=None, **more):
        code = workspace({"lib.py": files} if isinstance(files, str) else files)
        stated = Specification(preconditions=pre, postconditions=post, **more)
        investigation = Investigation(
            replace(runner, effort=effort or Effort()), code, call_graph(code).find_one(name), stated
        )
        return await investigation.run(proof_only=not repair)

    return investigate
