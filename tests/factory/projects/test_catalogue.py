import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.factory.projects.catalogue import catalogue


def test_the_bundled_one_is_pinned_and_has_a_quick_part_in_every_split():
    projects = catalogue()
    assert len({each.source.partition("==")[0] for each in projects}) == len(projects) >= 40
    assert all(len(each.sha256) == 64 and each.licence for each in projects)
    assert sum(each.split == "test" for each in projects) >= 10
    assert {each.split for each in catalogue(subset="quick")} == {"train", "validation", "test"}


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
