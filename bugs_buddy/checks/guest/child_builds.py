"""Gives a witness's builds to the processes that it starts, which would otherwise import the blank files on disk."""

from __future__ import annotations

import os
from pathlib import Path

from ...sandbox.guest import codebase

# The text is the same in every build, so a witness learns nothing by reading it.
_LOADER = """\
def __load__(names):
    import _imp, builtins, marshal, os
    folder, turns = {folder!r}, iter(range({most_turns}))
    touch = lambda done=[]: done or done.append(os.close(os.open(folder + "/reached", os.O_CREAT, 0o600)))
    vars(builtins).setdefault({reached!r}, touch)
    vars(builtins).setdefault({loop!r}, lambda: next(turns, None) is None and os._exit(1))
    with open(folder + "/{number}", "rb") as file:
        code = marshal.load(file)
    _imp._fix_co_filename(code, names["__file__"])
    del names["__load__"]
    exec(code, names)
__load__(globals())
"""


def share_builds(builds: dict[str, bytes], reached_hook: str, loop_hook: str, most_turns: int) -> Path:
    """Replaces each file with one that loads its build. Returns a file that will exist once a child gets to the bug."""
    folder = Path(codebase.scratch, ".builds")
    folder.mkdir()
    for number, (path, code) in enumerate(builds.items()):
        (folder / str(number)).write_bytes(code)
        file, before = Path(codebase.root, path), os.stat(os.path.join(codebase.root, path))
        file.write_text(
            _LOADER.format(
                folder=str(folder), number=number, reached=reached_hook, loop=loop_hook, most_turns=most_turns
            )
        )
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    return folder / "reached"
