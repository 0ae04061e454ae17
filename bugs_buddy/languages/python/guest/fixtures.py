"""A pytest plugin with the fixtures of the plugins that are switched off."""

from __future__ import annotations

import tempfile
from pathlib import Path

import pytest
from _pytest.cacheprovider import cache
from _pytest.junitxml import record_property, record_testsuite_property, record_xml_attribute

__all__ = ["cache", "record_property", "record_testsuite_property", "record_xml_attribute"]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.cache = pytest.Cache(Path(tempfile.gettempdir(), "pytest-cache"), config, _ispytest=True)


@pytest.fixture(scope="session")
def worker_id() -> str:
    """This is what pytest-xdist gives when it does not distribute."""
    return "master"


@pytest.fixture(scope="session")
def testrun_uid() -> str:
    return "0" * 32


@pytest.fixture
def no_cover() -> None:
    """Under pytest-cov, this pauses the measuring."""
