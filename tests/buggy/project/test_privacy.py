import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from bugs_buddy.buggy.project.privacy import visible_to_model
from bugs_buddy.core.project_folder import read_working_copy
from tests.support import workspace


def shown(root, files):
    workspace(files).write_to(root)
    return list(visible_to_model(root, read_working_copy(root)).files)


def test_what_git_ignores_is_left_out(tmp_path):
    rules = {".gitignore": "*.log\nprivate/\n!keep.log\n", "a/.gitignore": "local.py\n"}
    files = dict.fromkeys(["x.log", "keep.log", "private/a.py", "a/local.py", "local.py"], "")
    assert shown(tmp_path, rules | files) == ["a/.gitignore", "keep.log", "local.py"]


def test_environment_files_are_left_out_at_any_depth(tmp_path):
    files = dict.fromkeys(["a/.env.local", "a/b/prod.env", "PROD.ENV", "a/.envrc", "env.py", "a/environment.ts"], "")
    assert shown(tmp_path, files) == ["a/environment.ts", "env.py"]


def test_a_private_key_is_left_out_whatever_its_name_but_code_that_reads_one_is_not(tmp_path):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key = Ed25519PrivateKey.generate().private_bytes(*form).decode()
    files = {
        "notes.txt": key,
        "account.json": repr(key),
        "id_rsa": "",
        "a.p12": "",
        "pem.py": repr(key.splitlines()[0]),
    }
    assert shown(tmp_path, files) == ["pem.py"]


def test_a_link_is_left_out_with_what_it_leads_to(tmp_path):
    links = {"settings.txt": ".env", "data": "private", "copy.log.txt": "x.log", "b.py": "a.py", "meta": ".git/config"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    files = dict.fromkeys([".env", "private/c.py", "x.log", "a.py", ".git/config"], "")
    assert shown(tmp_path, files | {".gitignore": "private/\n*.log\n"}) == ["a.py", "b.py"]


@pytest.mark.parametrize(
    "settings", [{"git/ignore": "*.mine\n"}, {"git/config": "[core]\nexcludesFile = ~/own\n", "own": "*.mine\n"}]
)
def test_the_users_global_excludes_count_unless_the_project_overrules_them(tmp_path, monkeypatch, settings):
    workspace(settings).write_to(tmp_path / "home")
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert shown(tmp_path / "project", {"a.mine": "", "b.mine": "", ".gitignore": "!b.mine\n"}) == ["b.mine"]
