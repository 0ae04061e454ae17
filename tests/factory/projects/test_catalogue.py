import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.factory.projects.catalogue import catalogue
from bugs_buddy.factory.projects.lock import FILE, catalogue_lock


def test_the_bundled_one_is_pinned_and_has_a_quick_part_in_every_split():
    projects = catalogue()
    assert len({each.source.partition("==")[0] for each in projects}) == len(projects) >= 40
    assert all(len(each.sha256) == 64 and each.licence for each in projects)
    assert len(catalogue(subset="applications")) >= 20
    assert sum(each.split == "test" for each in projects) >= 10
    assert {each.split for each in catalogue(subset="quick")} == {"train", "validation", "test"}


def test_the_lock_covers_every_release_and_has_hashes_for_every_pin():
    lock = catalogue_lock()
    assert {f"pypi:{name}=={each.version}" for name, each in lock.projects.items()} == {
        each.source for each in catalogue()
    }, "Run scripts/lock-catalogue."
    assert all(len(each.fingerprint.split()) == 24 for each in lock.projects.values())
    pins = {pin for each in lock.projects.values() for text in each.pins.values() for pin in text.split()}
    assert {pin for pin in pins if not pin.endswith("==")} == lock.hashes.keys() and all(lock.hashes.values())
    for project in catalogue():
        assert {each.partition("==")[0] for each in project.with_packages} <= {*lock.projects[project.name].versions()}
    assert "://" not in FILE.read_text()


def test_a_folder_counts_from_the_file(tmp_path):
    (tmp_path / "mine.json").write_text('["shop", "https://example.com/a.git@v1"]', encoding="utf-16")
    sources = [each.source for each in catalogue([tmp_path / "mine.json"])]
    assert sources == [str(tmp_path / "shop"), "https://example.com/a.git@v1"]


@pytest.mark.parametrize(
    ("text", "subset", "cause"),
    [
        ('["a",]', None, "not JSON.*line 1"),
        ("{}", None, "lists no project"),
        ('["a", {"source": "b", "splt": "test"}]', None, "Project 2 .*splt"),
        ('[{"source": "a", "subsets": ["quick"]}]', "quik", "'quick'"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, subset, cause):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(BadInputError, match=cause):
        catalogue([tmp_path / "mine.json"], subset)
