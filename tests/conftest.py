"""Real parts that tests share. Each pytest worker has one sandbox and one server."""

import asyncio

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.packs.reading import Library, bundled_pack
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.server.threaded import running
from tests.hunting import FORM
from tests.relay import Relay

_SETTINGS = [f"BUGS_BUDDY_{name.upper()}" for name in Settings.model_fields if name != "sandbox"]
_MODEL = ("ENV_BASE_URL", "API_BASE_URL", "MODEL_NAME", "HF_TOKEN", "API_KEY", "MODEL_TIMEOUT", "MODEL_MAX_TOKENS")
_MODEL += ("MODEL_TEMPERATURE", "MODEL_REASONING_EFFORT", "MODEL_EXTRA_BODY", "MODEL_API", "MODEL_TOOL_CALLS")
_MAKERS = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_CUSTOM_HEADERS")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Keeps tests away from the developer's settings, model, signing key and store."""
    with pytest.MonkeyPatch.context() as patch:
        for name in (*_SETTINGS, *_MODEL, *_MAKERS, "PYTHONDONTWRITEBYTECODE"):
            patch.delenv(name, raising=False)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("BUGS_BUDDY_STORE_MB", "0")
        yield


@pytest.fixture(scope="session")
def sandbox():
    sandbox = Sandbox(Settings.from_environment().sandbox)
    yield sandbox
    sandbox.close()


@pytest.fixture(scope="session")
def library():
    return Library([bundled_pack()])


@pytest.fixture(scope="session")
def host(library, sandbox):
    return Host(library, sandbox)


@pytest.fixture(scope="session")
async def hunt(host):
    """A bundled task as it is served in the form `tests.hunting.FORM`."""
    first = next(entry for entry in host.library.entries if entry.origin == "mutation")
    return (await host.grader(first.id, TaskForm(**FORM))).task


@pytest.fixture
def env(host):
    return LocalEnv(host)


@pytest.fixture(scope="session")
def server_url():
    with running(Settings.from_environment()) as url:
        yield url


@pytest.fixture
async def relay(server_url):
    relay = Relay(server_url)
    async with await asyncio.start_server(relay.connect, "127.0.0.1", 0) as listener:
        relay.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        yield relay
        relay.flowing.set()
        relay.cut()
