import pytest

from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.factory.projects.preparing import usable_project
from tests.factory.index import serving
from tests.support import workspace


@pytest.fixture
def prepare(sandboxes, tmp_path):
    async def prepare(files, *with_packages, sandboxes=sandboxes):
        workspace(files).write_to(tmp_path / "shapes")
        with fetched(str(tmp_path / "shapes")) as source:
            return await usable_project(sandboxes, source, with_packages=with_packages)

    return prepare


@pytest.fixture
def index(tmp_path):
    with serving(tmp_path / "cache") as index:
        yield index
