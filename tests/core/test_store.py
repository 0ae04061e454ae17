import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from bugs_buddy.core import store
from bugs_buddy.core.config import Settings
from bugs_buddy.core.store import Store


def files_in(folder):
    return [each for each in folder.rglob("*") if each.is_file()]


def test_a_value_is_found_again_only_by_its_key_and_under_the_same_version(tmp_path, monkeypatch):
    Store(tmp_path, 10).put(("tests", "\ud800"), b"passed")
    assert Store(tmp_path, 10).get(("tests", "\ud800")) == b"passed"
    assert Store(tmp_path, 10).get(("tests", "other")) is None
    monkeypatch.setattr(store, "_version", lambda: b"another")
    assert Store(tmp_path, 10).get(("tests", "\ud800")) is None


def test_the_version_follows_the_source_and_the_installed_packages(tmp_path, monkeypatch):
    (source := tmp_path / "program/core/store.py").parent.mkdir(parents=True)
    monkeypatch.setattr(store, "__file__", str(source))
    monkeypatch.syspath_prepend(tmp_path)
    versions = [store._version.__wrapped__()]
    for change in (source.touch, lambda: source.write_text("1"), (tmp_path / "pytest-10.dist-info").mkdir):
        change()
        versions.append(store._version.__wrapped__())
    assert len({*versions, store._version.__wrapped__()}) == 4


def test_a_file_shows_nothing_of_its_value_and_cannot_stand_in_for_another(tmp_path):
    kept, secret = Store(tmp_path, 10), random.Random(0).randbytes(64)  # Compressing would leave this as it is.
    kept.put("one", secret)
    (one,) = files_in(tmp_path)
    kept.put("other", b"value")
    (other,) = set(files_in(tmp_path)) - {one}
    assert secret[:8] not in other.read_bytes() + one.read_bytes()
    other.write_bytes(one.read_bytes())
    assert kept.get("other") is None


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: bytes(len(data))])
def test_a_damaged_entry_is_missing_until_it_is_written_again(tmp_path, damage):
    (kept := Store(tmp_path, 10)).put("key", b"value")
    (file,) = files_in(tmp_path)
    file.write_bytes(damage(file.read_bytes()))
    assert kept.get("key") is None
    kept.put("key", b"value")
    assert kept.get("key") == b"value"


def test_a_folder_that_cannot_be_written_keeps_nothing_and_raises_nothing(tmp_path):
    (tmp_path / "file").touch()
    (kept := Store(tmp_path / "file/store", 10)).put("key", b"value")
    assert kept.get("key") is None


def test_writers_that_share_it_stay_under_the_bound_and_keep_what_is_in_use(tmp_path):
    megabytes, value = 256 * 3 * 4096 / 1e6, random.Random(0).randbytes(4000)

    def fill(keys):
        kept = Store(tmp_path, megabytes)
        for key in keys:
            kept.put(key, value)
            assert kept.get(key) in (value, None)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, [range(400)] * 2))
    (kept := Store(tmp_path, megabytes)).put("in use", value)
    for key in range(400, 1600):
        kept.put(key, value)
        assert kept.get("in use") == value
    kept.put("too large", random.Random(0).randbytes(20_000))
    assert kept.get("too large") is None
    assert megabytes / 2 < sum(each.stat().st_size for each in files_in(tmp_path)) / 1e6 <= megabytes


def test_it_is_off_when_the_cache_is():
    assert Store.of(Settings(store_mb=1))
    assert not Store.of(Settings(store_mb=1, cache_mb=0)) and not Store.of(Settings(store_mb=0))
