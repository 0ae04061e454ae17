import asyncio
import os
import shutil
import socket
import subprocess
import sys
import venv

import psutil
import pytest

from bugs_buddy.buggy.fix import servers
from bugs_buddy.buggy.fix.verifying import Steps
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace

PYTHON = f"{sys.executable} -S"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def tree(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def environment_at(folder):
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/*/site-packages"))


async def test_the_copy_has_hidden_files_modes_links_neighbours_and_the_working_folder(root, verifier):
    (root / ".env").write_text("secret\n")
    (root.parent / ".git").mkdir()
    (root.parent / "shared.txt").write_text("neighbour\n")
    (root / "absolute").symlink_to(root / "data.txt")
    (root / "outside").symlink_to("../shared.txt")
    os.mkfifo(root / "pipe")
    (root / "src/run.sh").write_text("cat ../.env ../absolute ../outside ../../shared.txt\n")
    (root / "src/run.sh").chmod(0o755)
    verdict = await verifier("./run.sh", folder=root / "src")({"data.txt": "new\n"})
    assert (verdict.ending, verdict.test_output) == ("passed", "secret\nnew\nneighbour\nneighbour\n")


async def test_no_run_sees_what_an_earlier_one_left_and_the_project_is_untouched(root, verifier):
    before = tree(root)
    verify = verifier("cat data.txt; ls . src; echo more >> data.txt; mkdir left; touch left/over; rm -r src")
    first = await verify()
    assert "new\n" in (await verify({"data.txt": "new\n", "added.txt": ""})).test_output
    assert await verify() == first
    assert tree(root) == before


@pytest.mark.parametrize(
    "spelling", ["'{root}'", "{escaped}", "~/'my café'/../my\\ café", '"$HOME/my café"', '"$AT"', "{link}"]
)
async def test_an_absolute_path_to_the_project_leads_to_the_copy(root, verifier, monkeypatch, spelling):
    monkeypatch.setenv("HOME", str(root.parent))
    monkeypatch.setenv("AT", str(root))
    (link := root.parents[1] / "link").symlink_to(root)
    path = spelling.format(root=root, link=link, escaped=str(root).replace(" ", "\\ "))
    verdict = await verifier(f"cd {path} && cat data.txt && echo $PWD/data.txt")({"data.txt": "new\n"})
    assert verdict.test_output == "new\ndata.txt\n"


@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize("by_finder", [True, False])
async def test_an_editable_install_imports_the_copy(root, verifier, is_inside, by_finder):
    home = root / ".venv" if is_inside else root.parents[1] / "env"
    packages = environment_at(home)
    (packages / "finder.py").write_text(
        "import sys, importlib.util\nclass Finder:\n    def find_spec(name, *_):\n        if name == 'lib':\n"
        f"            return importlib.util.spec_from_file_location(name, {str(root / 'src/lib.py')!r})\n"
        "sys.meta_path.append(Finder)\n"
    )
    (packages / "editable.pth").write_text("import finder\n" if by_finder else f"{root}/src\n")
    (packages / "sitecustomize.py").write_text("print('theirs')\n")
    before = tree(root)
    verify = verifier(f"PYTHONPATH=. '{home}/bin/python' -c 'import lib; print(lib.VALUE)'")
    assert (await verify({"src/lib.py": "VALUE = 2\n"})).test_output == "theirs\n2\n"
    assert tree(root) == before


async def test_bytecode_of_the_original_is_never_run(root, verifier):
    compiling = [sys.executable, "-S", "-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", root]
    subprocess.run(compiling, check=True)
    verify = verifier(f"{PYTHON} -c 'from src import lib; print(lib.VALUE)'")
    assert (await verify({"src/lib.py": "VALUE = 2\n"})).test_output == "2\n"


@needs_node
async def test_an_npm_workspace_link_leads_to_the_copy_and_caches_stay_there(root, verifier):
    files = {"packages/core/index.js": "module.exports = 1", "node_modules/dep/index.js": "module.exports = 10"}
    Workspace.of_texts(files).write_to(root)
    (root / "node_modules/@my").mkdir()
    (root / "node_modules/@my/core").symlink_to("../../packages/core")
    before = tree(root)
    verify = verifier("""mkdir node_modules/.cache; node -p 'require("@my/core") + require("dep")'""")
    assert (await verify({"packages/core/index.js": "module.exports = 2"})).test_output == "12\n"
    assert tree(root) == before


async def test_git_works_in_the_copy_without_writing_to_the_repository(root, verifier):
    git = "git -c user.name=a -c user.email=a@example.org"
    subprocess.run(f"git init -q . && git add . && {git} commit -qm one", shell=True, cwd=root.parent, check=True)
    before = tree(root.parent)
    verdict = await verifier(f"{git} commit -qam two && git log --format=%s")({"data.txt": "new\n"})
    assert verdict.test_output == "two\none\n"
    assert tree(root.parent) == before


async def test_a_server_is_waited_for_tested_and_ended(verifier, port):
    ask = f"import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open('http://127.0.0.1:{port}/data.txt').read())"
    verify = verifier(f'{PYTHON} -c "{ask}"', build=f"{PYTHON} -m http.server -b 127.0.0.1 {port}")
    verdict = await verify({"data.txt": "new"})
    assert (verdict.ending, verdict.test_output) == ("passed", "b'new'\n")
    assert "GET /data.txt" in verdict.build_output
    assert port not in servers.ports_of(servers.listeners())


async def test_ready_text_is_seen_through_colours_and_buffers(verifier):
    build = r"""printf 'all \033[1msystems\033[0m go\n' | cat - <(sleep 600) | sed s/go/GO/"""
    verdict = await verifier("true", build=build, ready="all systems GO", seconds=30)()
    assert (verdict.ending, verdict.build_output) == ("passed", "all systems GO\n")


@pytest.mark.parametrize("build", [f"{PYTHON} -m http.server -b 127.0.0.1 {{}}", "echo Listening on port {}"])
async def test_a_port_conflict_is_named(verifier, build):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        verdict = await verifier("echo tested", build=build.format(port))()
    assert (verdict.ending, verdict.test_output) == ("port_conflict", "")
    assert f"port {port} is already in use" in verdict.summary


@pytest.mark.parametrize(
    ("test", "steps", "ending", "said"),
    [
        ("exit 3", {}, "failed", "exited with 3"),
        ("echo Address already in use; exit 1", {}, "failed", "exited with 1"),
        ("read line", {}, "failed", "exited with 1"),
        ("true", {"build": "exit 2"}, "build_failed", "exited with 2"),
        ("true", {"build": "sleep 600", "seconds": 0.1}, "never_ready", "--ready"),
        ("sleep 600", {"seconds": 0.1}, "hung", "--timeout"),
        ("pytets", {}, "not_found", "pytets"),
        (f"{PYTHON} -m pytets", {}, "not_found", "No module named pytets"),
        ("true", {"build": "./data.txt"}, "not_found", "--build"),
    ],
)
async def test_each_way_of_ending_is_told_apart(verifier, test, steps, ending, said):
    verdict = await verifier(test, unconfined=True, **steps)()
    assert verdict.ending == ending
    assert said in verdict.summary


async def test_a_daemon_lives_through_the_test_step_and_no_longer(verifier):
    verdict = await verifier("kill -0 $(cat pid) && cat pid", build="(setsid sleep 600 & echo $! > pid)")()
    assert verdict.ending == "passed"
    assert not psutil.pid_exists(int(verdict.test_output))


@pytest.mark.slow
async def test_cancelling_ends_a_process_that_ignores_being_asked(verifier, tmp_path):
    note = tmp_path / "pid"
    test = f"trap '' TERM; echo $$ > {note}.new; mv {note}.new {note}; sleep 600"
    task = asyncio.create_task(verifier(test, unconfined=True)())
    while not note.exists():
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert not psutil.pid_exists(int(note.read_text()))


async def test_output_keeps_its_start_and_end_and_the_key_is_not_passed(verifier, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-secret")
    output = (await verifier(r"echo key=$API_KEY; seq 200000; printf 'caf\xe9!'", unconfined=True)()).test_output
    assert output.startswith("key=\n1\n")
    assert output.endswith("200000\ncaf\ufffd!")
    assert len(output) < 40_000


async def test_a_proposal_cannot_write_through_a_link(root, verifier):
    Workspace.of_texts({"node_modules/dep/index.js": "1", "../elsewhere/file": "1"}).write_to(root)
    (root / "out").symlink_to(root.parent / "elsewhere")
    before = tree(root.parent)
    verify = verifier("cat out/file node_modules/dep/index.js")
    verdict = await verify(dict.fromkeys(["out/file", "node_modules/dep/index.js", "../elsewhere/file"], "2"))
    assert verdict.test_output == "11"
    assert tree(root.parent) == before


@pytest.mark.parametrize(
    ("line", "port"),
    [
        ("INFO:     Uvicorn running on http://127.0.0.1:8000 (Press CTRL+C to quit)", 8000),
        (" * Running on http://127.0.0.1:5000", 5000),
        ("Starting development server at http://127.0.0.1:8000/", 8000),
        ("Starting WSGI development server at http://127.0.0.1:8000/", 8000),
        ("[2026-01-02 10:11:12 +0000] [7] [INFO] Listening at: http://127.0.0.1:8000 (7)", 8000),
        ("Example app listening on port 3000", 3000),
        ("listening on 3000", 3000),
        ("Server is running at http://localhost:4000", 4000),
        ("  ➜  Local:   http://localhost:5173/", 5173),
        (" ✓ Ready in 1200ms", None),
        ("Serving HTTP on :: port 8000 (http://[::]:8000/) ...", 8000),
    ],
)
def test_common_servers_ready_text_is_known(line, port):
    assert servers.ready_line(None).search(f"starting\n{line}\n")[0] == line
    assert servers.port_in(line) == port


@pytest.mark.parametrize(
    "line",
    [
        "INFO:     Started server process [12]",
        " * Serving Flask app 'app'",
        "> node server.js --listening",
        "app.listen(3000, () => console.log(`listening on 3000`))",
        "Requirement already satisfied: flask",
    ],
)
def test_what_comes_before_being_ready_is_not_taken_for_it(line):
    assert not servers.ready_line(None).search(line)


@pytest.mark.parametrize("steps", [{"test": " "}, {"ready": "up"}, {"seconds": 0}, {"seconds": float("nan")}], ids=str)
def test_steps_that_make_no_sense_are_refused(steps):
    with pytest.raises(BadInputError, match="--"):
        Steps(**steps)
