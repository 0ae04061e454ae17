import pytest

from bugs_buddy import ProofDebugger
from tests.support import workspace


@pytest.fixture(autouse=True)
def _no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    """Writes files, and gives a debugger for them."""

    def project(files, **options):
        workspace(files).write_to(tmp_path)
        return ProofDebugger(tmp_path, **{"trust": True, **options})

    return project
