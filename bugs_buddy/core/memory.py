"""One bound on the memory of all a process's caches."""

from __future__ import annotations

import ctypes
import math
import platform
import threading
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

K = TypeVar("K")
V = TypeVar("V")
_BYTES_AN_ENTRY = 300
_M_ARENA_MAX = -8

_lock = threading.RLock()
_caches: WeakValueDictionary[int, SharedCache[Any, Any]] = WeakValueDictionary()
_most_bytes = 1e9


def bound_caches(megabytes: float) -> None:
    """Sets how much all the caches may hold together."""
    global _most_bytes
    _most_bytes = megabytes * 1e6


def use_one_heap() -> None:
    """Has all threads allocate from one heap. Call it early, and only in a process that is ours.

    glibc otherwise makes up to eight for each core, and each stays as large as it has ever been.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def cached_bytes() -> int:
    with _lock:
        return sum(each.size for each in _caches.values())


class SharedCache(MutableMapping[K, V]):
    """A cache under that bound. Past it, whichever cache is largest drops its least recently used entry.

    So a stream of values that are used once cannot empty the other caches. Another thread can drop an entry at any
    time, so read with `get`.
    """

    def __init__(self, bytes_of: Callable[[V], int], most_bytes: float = math.inf) -> None:
        """`bytes_of` estimates what a value holds. `most_bytes` is a further bound, on this cache alone."""
        self._entries: LRUCache[K, V] = LRUCache(most_bytes, lambda value: bytes_of(value) + _BYTES_AN_ENTRY)
        if most_bytes:
            with _lock:
                _caches[id(self)] = self

    @property
    def size(self) -> int:
        return int(self._entries.currsize)

    def __getitem__(self, key: K) -> V:
        with _lock:
            return self._entries[key]

    def __setitem__(self, key: K, value: V) -> None:
        dropped = []  # Freeing them may remove files, which must not be done under the lock.
        with _lock:
            if self._entries.getsizeof(value) <= self._entries.maxsize:
                self._entries[key] = value
            while cached_bytes() > _most_bytes:
                dropped.append(max(_caches.values(), key=lambda each: each.size)._entries.popitem())

    def __delitem__(self, key: K) -> None:
        with _lock:
            del self._entries[key]

    def __iter__(self) -> Iterator[K]:
        with _lock:
            return iter(list(self._entries))

    def __len__(self) -> int:
        return len(self._entries)
