import pytest

from tests.server.wire import http_to, socket_to


@pytest.fixture
def socket(server_url):
    with socket_to(server_url) as socket:
        yield socket


@pytest.fixture(scope="module")
def http(server_url):
    with http_to(server_url) as http:
        yield http
