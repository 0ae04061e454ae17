"""A new source of bugs needs to supply only a candidate."""

import pytest

from bugs_buddy.factory.bug_sources.diff import fault_in
from bugs_buddy.factory.candidate import Candidate
from bugs_buddy.factory.pipeline import Pipeline
from bugs_buddy.factory.projects.recording import codebase_for
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.proof.certificate import SigningKey, verified_claim
from tests.factory.shop import SHOP
from tests.support import diff_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pipeline")]


@pytest.fixture(scope="module")
async def pipeline(sandboxes):
    codebase = await codebase_for(sandboxes.main, None, "shop", SHOP)
    return Pipeline(sandboxes.caching(SHOP), codebase, "train", SigningKey())


def candidate(old, new):
    return Candidate("shop-1", "model", fault_in(SHOP, diff_of(SHOP, "shop/prices.py", old, new)))


async def test_edits_alone_get_a_witness_a_report_a_difficulty_and_a_certificate(pipeline):
    task = await pipeline.make_task(candidate(">= 10", "> 10"))
    assert (task.summary.origin, task.summary.difficulty) == ("model", "easy")
    assert "from shop import" in task.bug_report.description
    claim = verified_claim(task.record.certificate, [pipeline.key.public])
    assert (claim.source_sha256, claim.inputs) == (task.served.digest, {"witness": task.record.witness})


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("cents * count", "count * cents", "equivalent"), ("def line_total", "def total", "breaks_imports")],
)
async def test_a_rejection_names_its_reason(pipeline, old, new, reason):
    with pytest.raises(Rejected) as raised:
        await pipeline.make_task(candidate(old, new))
    assert raised.value.reason == reason
