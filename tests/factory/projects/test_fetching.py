import hashlib
import os
import subprocess
import tarfile

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.factory.projects import archives
from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.sandbox.packages import named_index
from tests.factory.index import serving, tarball, zipped

RELEASE = {"My_Lib-1.0/lib.py": "x = 1\n", "My_Lib-1.0/setup.py": "raise SystemExit('never run')\n"}


@pytest.fixture
def index(tmp_path):
    with serving(tmp_path / "cache") as index:
        yield index


def files_of(source, **options):
    with fetched(source, **options) as found:
        paths = (path for path in found.folder.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path.relative_to(found.folder).as_posix(): path.read_text() for path in paths}


def link(target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo()
    info.type, info.linkname = kind, str(target)
    return info


def test_a_folder_is_used_in_place_and_named_without_its_path(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "My_Lib"\n')
    with fetched(str(tmp_path)) as source:
        assert (source.folder, source.name, source.origin) == (tmp_path, "my-lib", "folder:my-lib")
    assert tmp_path.exists()


@pytest.mark.parametrize(("suffix", "pack"), [("tar.gz", tarball), ("zip", zipped)])
def test_a_release_is_downloaded_once_and_unpacked_for_as_long_as_it_is_needed(index, suffix, pack):
    data = pack(RELEASE)
    index.add("my-lib", f"My_Lib-1.0.{suffix}", data)
    index.add("my-lib", "My_Lib-1.0.1.tar.gz", tarball({"My_Lib-1.0.1/lib.py": "x = 2\n"}))

    with fetched("pypi:My.Lib==1.0") as source:
        assert (source.name, source.origin) == ("my-lib", "pypi:my-lib==1.0")
    index.pages.clear()

    assert not source.folder.exists()
    assert files_of("pypi:my-lib==1.0", sha256=hashlib.sha256(data).hexdigest())["lib.py"] == "x = 1\n"


def test_pips_own_configuration_names_the_index_too(index, tmp_path, monkeypatch):
    index.add("my-lib", "My_Lib-1.0.tar.gz", tarball(RELEASE))
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {os.environ['UV_DEFAULT_INDEX']}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)

    assert named_index().startswith("http://127.0.0.1:")
    assert "lib.py" in files_of("pypi:my-lib==1.0")


@pytest.mark.parametrize(("listed", "given"), [("0" * 64, None), (None, "0" * 64)])
def test_a_release_with_another_hash_is_refused(index, listed, given):
    index.add("my-lib", "My_Lib-1.0.tar.gz", tarball(RELEASE), sha256=listed)
    with pytest.raises(BadInputError, match="0000 was expected"):
        files_of("pypi:my-lib==1.0", sha256=given)


@pytest.mark.parametrize(
    ("source", "options", "complaint"),
    [
        ("pypi:my-lib", {}, "must name one release"),
        ("pypi:other==1.0", {}, "no project 'other'"),
        ("pypi:my-lib==1.0.9", {}, "no release 1.0.9. Did you mean '1.0'"),
        ("pypi:my-lib==2", {}, "only wheels"),
        ("pypi:my-lib==1.0", {}, "cannot be unpacked"),
        ("pypi:my-lib==1.0", {"history": True}, "no history"),
        ("no/such/folder", {}, "no folder"),
        (".", {"sha256": "0" * 64}, "Only a release"),
        ("ext://anything/at-all", {}, "does not name a git repository"),
    ],
)
def test_a_source_that_cannot_be_had_is_refused_with_the_cause(index, source, options, complaint):
    index.add("my-lib", "My_Lib-1.0.tar.gz", b"not an archive")
    index.add_wheel("my-lib", "2", {})
    with pytest.raises(BadInputError, match=complaint):
        files_of(source, **options)


@pytest.mark.parametrize("pack", [tarball, zipped])
@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{home}/escaped"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, pack, name):
    (tmp_path / "archive").write_bytes(pack({name.format(home=tmp_path): "x"}))
    with pytest.raises(BadInputError, match="outside its folder"):
        archives.unpack(tmp_path / "archive", tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_a_link_is_copied_from_inside_the_archive_and_never_followed_out_of_it(tmp_path):
    (tmp_path / "secret").write_text("secret")
    members = {
        "p/COPYING": "MIT",
        "p/LICENSE": link("COPYING"),
        "p/soft": link(tmp_path / "secret"),
        "p/hard": link(tmp_path / "secret", tarfile.LNKTYPE),
        "p/door": link(tmp_path),
        "p/door/escaped": "x",
    }
    (tmp_path / "archive").write_bytes(tarball(members))

    folder = archives.unpack(tmp_path / "archive", tmp_path / "out")

    assert sorted(each.name for each in folder.iterdir()) == ["COPYING", "LICENSE", "door"]
    assert (folder / "LICENSE").read_text() == "MIT"
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_MEMBERS"])
def test_an_archive_that_is_too_large_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(archives, limit, 1)
    (tmp_path / "archive").write_bytes(tarball(RELEASE))
    with pytest.raises(BadInputError, match="over the limit"):
        archives.unpack(tmp_path / "archive", tmp_path / "out")


def git(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    settings = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, env=environment, text=True).strip()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repositories") / "counter"
    folder.mkdir()
    git(folder, "init", "--quiet")
    for number in (1, 2):
        (folder / "lib.py").write_text(f"x = {number}\n")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--message", f"Count to {number}")
        git(folder, "branch", f"v{number}")
    return folder


@pytest.mark.parametrize(("history", "commits"), [(False, "1"), (True, "2")])
def test_a_repository_brings_its_history_only_when_asked(repository, history, commits):
    with fetched(repository.as_uri(), history=history) as source:
        assert git(source.folder, "rev-list", "--count", "HEAD") == commits
        assert source.origin == f"git:counter@{git(repository, 'rev-parse', 'HEAD')}"


def test_a_repository_is_fetched_at_a_branch_or_a_commit(repository):
    for ref in ("v1", git(repository, "rev-parse", "--short", "v1")):
        assert files_of(f"git+{repository.as_uri()}@{ref}") == {"lib.py": "x = 1\n"}


@pytest.mark.parametrize(("ref", "complaint"), [("v3", "Check the URL and the ref"), ("--all", "is not a branch")])
def test_a_wrong_ref_is_refused(repository, ref, complaint):
    with pytest.raises(BadInputError, match=complaint):
        files_of(f"{repository.as_uri()}@{ref}")


def test_a_password_in_a_url_is_kept_out_of_errors(index):
    url = os.environ["UV_DEFAULT_INDEX"].replace("://", "://me:hunter2@")
    with pytest.raises(BadInputError, match="cannot be fetched") as refusal:
        files_of(url)
    assert "hunter2" not in str(refusal.value)
