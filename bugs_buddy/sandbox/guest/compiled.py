"""Compiles a codebase's modules and packs them in one file, from which a run reads only those that it imports."""

from __future__ import annotations

import ast
import base64
import gc
import itertools
import marshal
import mmap
import warnings
from pathlib import Path

Marshalled = bytes | memoryview
_HEAD_BYTES = 8


def packed(code: dict[str, bytes]) -> bytes:
    paths = sorted(code)
    ends = list(itertools.accumulate(len(code[path]) for path in paths))
    # Later versions mark the objects that are shared in this process, which could tell an edited file from the rest.
    index = marshal.dumps((paths, ends), 2)
    return b"".join([len(index).to_bytes(_HEAD_BYTES), index, *(code[path] for path in paths)])


def unpacked(path: str) -> dict[str, Marshalled]:
    with open(path, "rb") as file:
        view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    index_end = _HEAD_BYTES + int.from_bytes(view[:_HEAD_BYTES])
    (paths, ends), code = marshal.loads(view[_HEAD_BYTES:index_end]), view[index_end:]
    return {each: code[start:end] for each, start, end in zip(paths, [0, *ends], ends, strict=False)}


def compile_files(files: dict[str, bool]) -> dict[str, str]:
    """Compiles each file, with pytest's asserts for those marked. A file with errors is left out."""
    from _pytest.assertion import rewrite

    warnings.simplefilter("ignore")
    gc.disable()  # A tree is many small objects and no garbage.
    compiled = {}
    for path, rewrite_asserts in files.items():
        try:
            source = Path(path).read_bytes()
            module: ast.Module | bytes = source  # Going by way of a tree takes twice as long.
            if rewrite_asserts:
                rewrite.rewrite_asserts(module := ast.parse(source, path), source)
            compiled[path] = base64.b64encode(marshal.dumps(compile(module, path, "exec", dont_inherit=True))).decode()
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue  # Importing it will raise the same error, where the agent can see it.
    return compiled
