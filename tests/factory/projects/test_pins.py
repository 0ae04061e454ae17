import hashlib
import os
import re
import shutil
import sys

import pytest

from bugs_buddy.core.errors import BadInputError, SandboxError
from bugs_buddy.factory.naming import codebase_name
from bugs_buddy.factory.projects import pins
from bugs_buddy.factory.projects.dependencies import with_dependencies
from bugs_buddy.factory.projects.lock import Lock, LockedProject
from bugs_buddy.sandbox.packages import dependency_folder, stored_hash
from tests.factory.index import serving
from tests.support import workspace

WHEEL = "/files/units-1.0-py3-none-any.whl"


@pytest.fixture
def index(tmp_path):
    with serving(tmp_path / "cache") as index:
        index.add_wheel("units", "1.0", {"units/__init__.py": "METRE = 1"})
        yield index


def release(requirement="units", version="1.5"):
    about = f"Name: shapes\nVersion: {version}\nRequires-Dist: {requirement}\nRequires-Dist: checker; extra == 'test'\n"
    return with_dependencies(workspace({"PKG-INFO": about, "shapes.py": "", "test_shapes.py": "import checker"}))


def install(project):
    return dependency_folder(project.layout.requirements, project.layout.hashes, [])


def hash_of(index, file):
    return stored_hash(hashlib.sha256(index.pages[file]).hexdigest())


def test_the_wheels_of_every_platform_are_pinned(index):
    index.add_wheel("units", "1.0", {"units.py": ""}, tag="cp313-cp313-manylinux2014_riscv64")
    wheels = {hash_of(index, file) for file in index.pages if file.endswith(".whl")}
    (hashes,) = release().layout.hashes
    assert set(hashes.split()) == wheels and len(wheels) == 2


def test_an_index_that_lists_no_hashes_is_pinned_by_its_files(index):
    index.pages["/simple/units/"] = re.sub(rb"#sha256=\w+", b"", index.pages["/simple/units/"])
    assert release().layout.hashes == (hash_of(index, WHEEL),)


def test_a_wheel_that_the_index_gains_is_not_installed_and_changes_no_name(index, tmp_path):
    before = release()
    index.add_wheel("units", "1.0", {"units/__init__.py": "METRE = 2"}, tag=f"py3{sys.version_info.minor}-none-any")
    shutil.rmtree(tmp_path / "cache")
    after = release()

    assert (install(before) / "units/__init__.py").read_text() == "METRE = 1"
    assert after.layout.hashes != before.layout.hashes
    assert codebase_name("shapes", after) == codebase_name("shapes", before)


def test_a_wheel_that_was_replaced_is_refused(index, tmp_path):
    project = release()
    index.pages.clear()
    index.add_wheel("units", "1.0", {"units/__init__.py": "METRE = 2"})
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(SandboxError, match=r"wheel of units==1\.0 has none of the SHA-256 hashes"):
        install(project)
    assert not list((tmp_path / "cache/bugs-buddy").rglob("*.py"))


@pytest.mark.parametrize("hashes", [("",), ("a" * 42,), ("a" * 43 + "\n--no-index",), ("é" * 43,), ("a" * 43,) * 2])
def test_damaged_hashes_are_refused_before_the_index_is_asked(index, hashes):
    with pytest.raises(SandboxError, match="Build the pack again"):
        dependency_folder(("units==1.0",), hashes, [])
    assert not index.asked


def test_what_a_killed_install_left_is_removed_by_the_next(index):
    home = install(release()).parents[2]
    left = home.rename(home.with_name(f"{home.name}-draft"))
    assert install(release()).exists() and not left.exists()


def test_any_user_can_read_what_is_installed(index):
    umask = os.umask(0o077)
    try:
        home = install(release()).parents[2]
    finally:
        os.umask(umask)
    modes = {(path.is_dir(), path.stat().st_mode & 0o007) for path in (home, *home.rglob("*"))}
    assert modes == {(True, 0o005), (False, 0o004)}


class TestLockedRelease:
    @pytest.fixture(autouse=True)
    def lock(self, index, monkeypatch):
        index.add_wheel("units", "2.0", {"units.py": ""})
        project = LockedProject(version="1.5", fingerprint="", pins={11: "checker==1.0 units==1.0", 99: "units==2.0"})
        lock = Lock(projects={"shapes": project}, hashes={"checker==1.0": "a" * 43, "units==1.0": "b" * 43})
        monkeypatch.setattr(pins, "catalogue_lock", lambda: lock)

    def test_it_gets_the_locks_versions_and_hashes_whatever_the_index_has(self, index):
        index.add_wheel("checker", "1.0", {"checker.py": ""})
        layout = release().layout
        assert (layout.requirements, layout.hashes) == (("checker==1.0", "units==1.0"), ("a" * 43, "b" * 43))

    def test_a_locked_package_for_tests_is_never_left_out(self):
        with pytest.raises(BadInputError, match=r"checker.*The catalogue locks"):
            release()

    @pytest.mark.parametrize("change", [{"version": "1.6"}, {"requirement": "units>=2"}])
    def test_another_version_or_a_changed_requirement_is_resolved_afresh(self, change):
        assert release(**change).layout.requirements == ("units==2.0",)
