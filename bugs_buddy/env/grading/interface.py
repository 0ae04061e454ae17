"""Tells a library's public interface from its helpers, so that a check can be held to what a user could do."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from bugs_buddy.checks.guest.scripts import Script, is_import, is_public
from bugs_buddy.core.workspace import Workspace, per_origin

_WORD = re.compile(r"\w+")
_TOP_DEFINITION = re.compile(r"^(?:async +def|def|class) +(\w+)", re.MULTILINE)
_CALL = re.compile(r"(?<!def )(?<!class )\b(\w+)(?=\(|\.\w+\()")
_ALL = re.compile(r"^__all__\b[^=]*=[^\])]*", re.MULTILINE)
_STAR_IMPORT = re.compile(r"^from +[\w.]*?(\w+) +import +\*", re.MULTILINE)
_MODULE_MEMBER = re.compile(r"\b[A-Za-z]\w*\.(\w+)")
_DOCUMENTED = re.compile(r"\bimport +([\w, ]+)|\b(\w+)\(|^\.\. auto\w+:: +([\w.]+)", re.MULTILINE)


class Interface:
    """A library's public names: all but its helpers, which it calls itself and neither exports nor documents.

    Whatever the report calls is public. So is whatever the tests call, in a library that exports nothing.
    """

    def __init__(self, served: Workspace, witness: str, recorded: Iterable[Script]) -> None:
        helpers, has_exports = _helpers(served)
        self._helpers = helpers - _names_used(witness.split("\n"))
        if not has_exports:
            self._helpers -= {name for script in recorded for name in _names_used(script)}

    def is_public(self, script: Script) -> bool:
        """Whether a user of the library could have written the script."""
        return all(map(is_public, script)) and self._helpers.isdisjoint(_names_used(script))


def _names_used(steps: Iterable[str]) -> set[str]:
    names = set()
    for step in steps:
        if is_import(step):
            names.update(_WORD.findall(step.partition("import ")[2]))
        else:
            names.update(_MODULE_MEMBER.findall(step))
    return names


@per_origin
def _helpers(workspace: Workspace) -> tuple[set[str], bool]:
    """Returns the helpers' names, and whether the library exports anything."""
    layout = workspace.layout
    library = {path: file.text or "" for path, file in workspace.files.items() if layout.is_library(path)}
    packages = [text for path, text in library.items() if posixpath.basename(path) == "__init__.py"]
    starred = {f"{name}.py" for text in packages for name in _STAR_IMPORT.findall(text)}
    defined, called, exported = set[str](), set[str](), set[str]()
    for path, text in library.items():
        defined.update(_TOP_DEFINITION.findall(text))
        called.update(_CALL.findall(text))
        if posixpath.basename(path) in {"__init__.py", *starred}:
            exported.update(_WORD.findall(text))
        else:
            exported.update(_WORD.findall(" ".join(_ALL.findall(text))))
    documented = set[str]()
    for path, file in workspace.files.items():
        if path.endswith((".md", ".rst")):
            documented.update(
                word for found in _DOCUMENTED.finditer(file.text or "") for word in _WORD.findall(found[0])
            )
    return (defined & called) - exported - documented, not defined.isdisjoint(exported)
