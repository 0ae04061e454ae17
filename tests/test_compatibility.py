"""The promises of docs/compatibility.md. A folder in samples/ is what a release wrote: never change or remake one."""

import importlib
import inspect
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import typer
import yaml

from bugs_buddy import BadInputError, ProofDebugger
from bugs_buddy.buggy.project import settings, store
from bugs_buddy.buggy.project.prompts import read_prompts
from bugs_buddy.buggy.scan import database
from bugs_buddy.cli import main as main_cli
from bugs_buddy.cli.buggy import main as buggy_cli
from bugs_buddy.curriculum import state
from bugs_buddy.env.host import Host
from bugs_buddy.evaluation import trajectories
from bugs_buddy.factory.verifying import task_flaw
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.reading import Library
from bugs_buddy.proof import certificate
from bugs_buddy.server.app import app
from tests.cli.running import buggy

SAMPLES, DOCS = Path(__file__).with_name("samples"), Path(__file__).parents[1] / "docs"
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in DOCS.rglob("*.md"))
PUBLIC = ("bugs_buddy", "bugs_buddy.evaluation", "bugs_buddy.integrations.trl", "bugs_buddy.server")
PUBLIC += ("bugs_buddy.integrations.mini_swe_agent", "bugs_buddy.integrations.openenv")


@pytest.fixture(params=sorted(SAMPLES.iterdir()), ids=lambda folder: folder.name)
def sample(request):
    return request.param


@pytest.fixture
def project(sample, tmp_path):
    """Opening a database writes beside it."""
    (shutil.copytree(sample / "project", tmp_path / "project") / ".debugger").mkdir()
    for file in sample.glob("*.db"):
        shutil.copy(file, tmp_path / "project/.debugger")
    return tmp_path / "project"


def part_like(stored, read):
    """What was read, less the fields that a later version has added."""
    if isinstance(stored, dict):
        return {key: part_like(value, read[key]) for key, value in stored.items()}
    return [part_like(*pair) for pair in zip(stored, read, strict=True)] if isinstance(stored, list) else read


async def test_a_stored_packs_tasks_verify_and_its_trajectories_replay(sample, sandbox):
    host, file = Host(Library([sample / "pack"]), sandbox), sample / "trajectories.jsonl"
    assert [await task_flaw(host, entry.id) for entry in host.library.entries] == [None] * 3
    stored, episodes = list(map(json.loads, file.read_bytes().splitlines())), list(trajectories.read_trajectories(file))
    assert part_like(stored, [each.model_dump(exclude=set(each.model_extra)) for each in episodes]) == stored
    for each in stored:
        replayed = await host.begin({"task_id": each["task_id"], "replay": each["actions"]})
        assert replayed.latest.observation.grader_score == each["score"] > 0


async def test_a_stored_investigation_is_whole_and_its_certificate_verifies(sample, project):
    report, envelope = (json.loads((sample / name).read_bytes()) for name in ("report.json", "certificate.json"))
    async with ProofDebugger(project) as debugger:
        assert part_like(report, (await debugger.get_status(report["id"])).model_dump(mode="json")) == report
        assert [each.id for each in (await debugger.query_callees("mean_of_last")).callees] == ["lists.py::last_n"]
        assert (await debugger.verify(envelope, (sample / "key.txt").read_text().strip())).valid


@pytest.mark.slow
def test_a_scan_goes_on_from_a_stored_one(project):
    with closing(sqlite3.connect(project / ".debugger/scans.db")) as db:
        stored = [json.loads(text) | {"status": "open"} for (text,) in db.execute("SELECT finding FROM findings")]
    found, _ = json.JSONDecoder().raw_decode(buggy(project, "scan", "--json")[1])
    assert stored and part_like(stored, found["findings"]) == stored


def test_stored_settings_and_prompts_keep_every_key(sample):
    stored, prompts = (yaml.safe_load((sample / name).read_bytes()) for name in ("debugger.yaml", "prompts.yaml"))
    read = settings.read_settings(sample / "debugger.yaml", {})
    assert part_like(stored, read.model_dump()) == stored
    assert {"version": "1.0", **read_prompts(sample, read.model).overrides} == prompts


@pytest.mark.parametrize("version", ['"2.0"', "2", "1.1"])
def test_newer_settings_ask_for_an_upgrade_whatever_keys_they_have(tmp_path, version):
    (file := tmp_path / ".debugger.yaml").write_text(f"version: {version}\nof_the_future: true\n")
    with pytest.raises(BadInputError, match=r"^\.debugger\.yaml has format .* Upgrade Bugs Buddy\.$"):
        settings.read_settings(file, {})


def test_a_newer_certificate_asks_for_an_upgrade():
    key = certificate.SigningKey()
    with pytest.raises(BadInputError, match=r"certificate has format 2.*Upgrade"):
        certificate.verified_claim(key.certify(certificate.Claim.model_construct(format=2)), [key.public])


def test_the_docs_give_each_formats_version():
    table = re.findall(r'^\| \[.*\| `"?([\d.]+)"?` \|$', (DOCS / "compatibility.md").read_text(encoding="utf-8"), re.M)
    versions = fmt.FORMAT, certificate.FORMAT, trajectories.FORMAT, store.VERSION, database.VERSION, settings.VERSION
    assert table == list(map(str, (*versions, fmt.FORMAT, state.FORMAT)))


def is_public_function(value):
    return inspect.isfunction(value) and value.__name__[0] != "_" and ":meta private:" not in (value.__doc__ or "")


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docs_list_exactly_the_exported_names_and_every_argument_of_a_function(name):
    module = importlib.import_module(name)
    rows = re.findall(rf"^\| `{name}`[^|]*\|(.*)", (DOCS / "python-api.md").read_text(encoding="utf-8"), re.M)
    assert sorted(re.findall(r"`(\w+)`", "".join(rows))) == sorted(module.__all__)
    exported = [getattr(module, each) for each in module.__all__]
    members = [value for each in exported if inspect.isclass(each) for value in vars(each).values()]
    functions = filter(is_public_function, exported + members)
    words = {word for each in functions for word in (each.__name__, *inspect.signature(each).parameters)}
    assert words - {"self", *re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", MANUAL)))} == set()


def flags_of(command):
    own = {flag for each in command.params for flag in each.opts if flag.startswith("-")}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_the_docs_name_every_flag_and_route():
    flags = {flag for each in (main_cli, buggy_cli) for flag in flags_of(typer.main.get_command(each.app))}
    routes = {path.replace("{env_name}", "bugs_buddy") for path in app.openapi()["paths"]}
    assert (flags | routes) - set(re.findall(r"[\w/-]+", MANUAL)) == set()
