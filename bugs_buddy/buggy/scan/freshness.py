"""Decides whether the result of an earlier search still holds."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from bugs_buddy.buggy.scan.database import FunctionResult, Stamp
from bugs_buddy.buggy.scan.environment import hash_all, package_hash
from bugs_buddy.buggy.scan.fingerprints import Fingerprinter
from bugs_buddy.buggy.scan.plan import Function
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.sandbox.guest.footprint import Footprint


class Freshness:
    """Each method blocks."""

    def __init__(self, workspace: Workspace, fingerprinter: Fingerprinter, environments: dict[bool, str]) -> None:
        """`environments` has the hash for scripts under True, and that for Python under False."""
        self._workspace, self._fingerprinter, self._environments = workspace, fingerprinter, environments
        self._package_hash = cache(lambda place: package_hash(Path(place)))

    def stamp(self, function: Function, result: FunctionResult) -> Stamp:
        """Hashes all that a result depends on, as it is now."""
        used, files = result.footprint or Footprint(), self._workspace.files
        packages = map(self._package_hash, sorted(used.packages))
        outside = hash_all([self._environments[is_script(function.file)], *packages])
        if result.stamp.project == self._workspace.digest:  # This spares an unchanged project any parsing.
            return result.stamp.model_copy(update={"outside": outside})
        is_known = result.footprint or is_script(function.file)  # A run that ends its process tells nothing.
        code = self._fingerprinter.fingerprint(Symbol(function.file, function.name), used) if is_known else None
        return Stamp(
            outside=outside,
            inside=hash_all([code or self._workspace.digest, function.examples, str(function.is_internal)]),
            modules=hash_all(files[path].digest for path in sorted(self.modules(function, result))),
            project=self._workspace.digest,
        )

    def modules(self, function: Function, result: FunctionResult) -> frozenset[str]:
        """Returns the files whose import the result needs."""
        return self._fingerprinter.imported_with({function.file, *(result.footprint or Footprint()).modules})
