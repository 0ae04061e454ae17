import platform
import subprocess
import sys

import pytest

from bugs_buddy.core import memory
from bugs_buddy.core.memory import SharedCache, cached_bytes


@pytest.fixture(autouse=True)
def _small_bound(monkeypatch):
    monkeypatch.setattr(memory, "_caches", type(memory._caches)())
    monkeypatch.setattr(memory, "_most_bytes", 100_000)


def test_a_stream_of_values_stays_under_the_bound_and_leaves_a_small_cache_alone():
    small, stream = SharedCache(len), SharedCache(len)
    small["kept"] = bytes(20_000)
    for number in range(100):
        stream[number] = bytes(10_000)
        assert stream[0] and cached_bytes() <= 100_000
    assert list(small) == ["kept"] and sorted(stream) == [0, *range(94, 100)]


def test_a_value_over_the_bound_is_not_kept_and_a_dead_cache_does_not_count():
    cache, other = SharedCache(len), SharedCache(len)
    other["kept"], cache["huge"] = bytes(1000), bytes(200_000)
    assert not cache and other
    del other
    assert cached_bytes() == 0


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc gives each thread a heap.")
@pytest.mark.parametrize(("first", "heaps"), [("pass", 2), ("use_one_heap()", 1)])
def test_a_thread_gets_no_heap_of_its_own(first, heaps):
    code = f"""
import ctypes, threading
from bugs_buddy.core.memory import use_one_heap
{first}
thread = threading.Thread(target=bytearray, args=[5000])
thread.start()
thread.join()
ctypes.CDLL(None).malloc_stats()
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.count("Arena") == heaps
