"""The steps' confinement. Every credential here is made up, and lies in a made-up home."""

import os
import shlex
import socket
import sys

import pytest

from bugs_buddy.core.credentials import is_credential
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox import commands

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can confine the steps.")
SECRET = "made-up-secret"
HOME = {
    ".aws/credentials": SECRET,
    ".cargo/credentials.toml": SECRET,
    ".cargo/bin/tool": '#!/bin/sh\ncat "$HOME/.cargo/registry/crate"\n',
    ".cargo/registry/crate": "crate\n",
    ".npmrc": f"registry=https://me:{SECRET}@npm.example/\n//npm.example/:_authToken={SECRET}\n",
    **dict.fromkeys(("notes.txt", "bin/.env", "share/notes.txt"), SECRET),
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    Workspace.of_texts(HOME).write_to(home := tmp_path / "home")
    (home / ".cargo/bin/tool").chmod(0o755)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}/bin:{home}:/usr/bin:/bin")
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{SECRET}@pypi.example/")
    return home


@pytest.fixture(params=commands.METHODS)
def confined(request, verifier, monkeypatch):
    monkeypatch.setattr(commands, "METHODS", (request.param,))

    def confined(test, **steps):
        try:
            return verifier(test, **steps)
        except BadInputError as error:
            pytest.skip(str(error))

    return confined


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def test_steps_read_no_credentials_and_write_nowhere_else(root, home, tmp_path, confined):
    config = f'[remote "origin"]\n\turl = https://{SECRET}@git.example/a\n[http]\n\textraheader = basic {SECRET}\n'
    files = {"repo/.git/config": config, "repo/other/.env": SECRET, "repo/other/lib": "lib\n", "beside/x": SECRET}
    Workspace.of_texts({**files, "data/big": "big\n"}).write_to(tmp_path)
    (root / "data").symlink_to(tmp_path / "data")
    (root / "planted").symlink_to(home / ".aws")
    (root.parent / "other/planted").symlink_to(home)
    secrets = [home / name for name in HOME if SECRET in HOME[name]]
    secrets += [tmp_path / name for name in files if "lib" not in name]
    secrets += ["planted/credentials", "../other/planted/notes.txt", "../.git/config", "../other/.env"]
    targets = [home / "notes.txt", home / ".cargo/bin/tool", tmp_path / "new", root / "new", "data/big", "../other/lib"]
    script = f"""
        cat {shlex.join(map(str, secrets))} ~/.aws/credentials ~/.npmrc /proc/$PPID/environ; env
        for each in {shlex.join(map(str, targets))}; do echo changed >> "$each"; rm -f "$each"; done
        tool; cat data/big ../other/lib
    """
    before = tree(tmp_path)
    verdict = await confined("sh edited.sh 2> /dev/null", build="sh edited.sh")({"edited.sh": script})
    assert SECRET not in verdict.build_output + verdict.test_output
    assert verdict.test_output.endswith("crate\nbig\nlib\n") and "registry=https://npm.example/" in verdict.test_output
    assert "PIP_INDEX_URL=https://pypi.example/" in verdict.test_output
    assert tree(tmp_path) == before


async def test_steps_have_what_ordinary_tests_use(confined, monkeypatch):
    script = """
import multiprocessing, os, socket, sys, tempfile
multiprocessing.Lock(), os.openpty(), open(os.path.expanduser("~/cache"), "w")
os.rename(tempfile.mkstemp()[1], "moved")
with socket.socket(socket.AF_UNIX) as own, socket.socket(socket.AF_UNIX) as client:
    own.bind(address := os.path.join(tempfile.gettempdir(), "socket")), own.listen(), client.connect(address)
print(os.getuid(), os.environ["APP_MODE"], file=open("/dev/stdout", "w"))
"""
    monkeypatch.setenv("APP_MODE", "test")
    verdict = await confined(f"{sys.executable} -S uses.py && yes | head -1")({"uses.py": script})
    assert verdict.test_output == f"{os.getuid()} test\ny\n"


async def test_in_a_namespace_tmp_is_private_and_no_mode_or_socket_outside_is_reached(home, verifier, monkeypatch):
    monkeypatch.setattr(commands, "METHODS", ("namespaces",))
    monkeypatch.chdir(home)
    name, tool = f"/tmp/buggy-test-{os.getpid()}", home / ".cargo/bin/tool"
    connect = f"import os, socket; os.chdir('{home}'); print(socket.socket(socket.AF_UNIX).connect_ex('agent') > 0)"
    test = f'chmod 0 {tool} 2> /dev/null; cat {name}; {sys.executable} -S -c "{connect}"'
    try:
        verify = verifier(test, build=f"echo built > {name}")
    except BadInputError as error:
        pytest.skip(str(error))
    with socket.create_server("agent", family=socket.AF_UNIX):
        assert (await verify()).test_output == "built\nTrue\n"
    assert not os.path.exists(name) and tool.stat().st_mode & 0o777 == 0o755


async def test_a_step_that_is_refused_something_is_told_what_and_the_cure(home, confined):
    verify = confined("sh edited.sh")
    for script, refused in [
        (f"cat {home}/notes.txt", home / "notes.txt"),
        ("cat ~/.aws/credentials", home / ".aws/credentials"),
        (f"echo > {home}/.cargo/bin/new", home / ".cargo/bin/new"),
        ("echo ${DEPLOY_TOKEN?}", "the variable DEPLOY_TOKEN"),
    ]:
        summary = (await verify({"edited.sh": script})).summary
        assert f"refused {refused}:" in summary and "--unconfined" in summary
    assert not (await verify({"edited.sh": "echo GET /cart not found; cat src/lost ~/lost"})).refusal


async def test_a_system_that_cannot_confine_runs_the_steps_only_with_the_flag(home, verifier, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    test = "cat ~/notes.txt; echo $DEPLOY_TOKEN | tee ~/written"
    with pytest.raises(BadInputError, match=r"cannot confine.*not Linux.*--unconfined"):
        verifier(test)
    assert (await verifier(test, unconfined=True)()).test_output == f"{SECRET}{SECRET}\n"
    assert (home / "written").exists()


def test_credentials_are_told_from_settings():
    credentials = """
        AWS_SECRET_ACCESS_KEY=abc GH_PAT=abc PGPASSWORD=abc SSH_AUTH_SOCK=/a/b npm_config__auth=abc SLACK_WEBHOOK=abc
        DATABASE_URL=postgres://me:abc@db/x INDEX=https://abc@pypi.example DB=Server=x;Password=abc GIT_CONFIG_COUNT=1
        MINE=ghp_madeupmadeupmadeup OTHER=9f8e7d6c5b4a39281706f5e4
    """
    settings = """
        DJANGO_SETTINGS_MODULE=site.settings DATABASE_URL=postgres://me@db/x TOKENIZERS_PARALLELISM=x USE_AUTH=false
        GIT_AUTHOR_NAME=me PWD=/a PATH=/nix/store/9f8e7d6c5b4a39281706f5e4-a/bin NODE_OPTIONS=--max-old-space-size=4096
    """
    found = [each for each in (credentials + settings).split() if is_credential(*each.split("=", 1))]
    assert found == credentials.split()
