"""Makes a Python that would import a project's own files import those of its copy.

It is put on the user's PYTHONPATH as `sitecustomize`, so it must run on any Python 3. An editable install may be a
line in a .pth file or a finder of its own, so it is what the finders return that is redirected.
"""

import functools
import importlib.machinery
import importlib.util
import os
import sys

_ORIGINAL, _SCRATCH = os.environ.get("BUGGY_ORIGINAL", ""), os.environ.get("BUGGY_SCRATCH", "")


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _moved(path: str) -> str:
    if not isinstance(path, str) or not os.path.isabs(path) or "site-packages" in path or path.startswith(_SCRATCH):
        return path
    real = os.path.realpath(path)
    return _SCRATCH + real if (real + os.sep).startswith(_ORIGINAL + os.sep) else path


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: "list[str] | None" = None, target: None = None) -> object:
        sys.path[:] = map(_moved, sys.path)
        if path is not None:
            path = [_moved(each) for each in path]
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:  # type: ignore[arg-type]
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if spec.has_location and spec.origin and _moved(spec.origin) != spec.origin:
                return importlib.util.spec_from_file_location(name, _moved(spec.origin))
            return spec
        return None


def _install() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [_moved(each) for each in sys.path if each != here]
    sys.meta_path.insert(0, _Finder)  # type: ignore[arg-type]
    theirs = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if theirs and theirs.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(theirs)
        theirs.loader.exec_module(module)


if __name__ == "sitecustomize" and _ORIGINAL:
    _install()
