"""Works out which file a TypeScript or JavaScript import means, and where an imported name is declared."""

from __future__ import annotations

import posixpath
import re
import threading
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any

from cachetools import LRUCache, cached

from bugs_buddy.core.layout import SCRIPT_SUFFIXES
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages import lenient_json
from bugs_buddy.languages.typescript.links import WHOLE, Link, links_of

_COMPILED_FROM = {".js": (".ts", ".tsx", ".d.ts"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_ENDINGS = (*SCRIPT_SUFFIXES, ".json", ".d.ts")
_SPECIFIER = re.compile(r"""\b(?:from|import|require)(?:[\s(]|(?>/\*.*?\*/|//.*))*+["'`](?=([^"'`\n]+))""")
_MOST_HOPS = 20  # `extends` and re-exports can form cycles.


class ScriptResolver:
    """Follows relative imports, `paths` and `baseUrl`, monorepo packages, aliases and re-exports, as bundlers do."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._document, self._options = cache(self._read), cache(self._compiler_options)
        self.imported_files = cache(self._find_imported_files)

    def file(self, importer: str, specifier: str) -> str | None:
        """Returns the file that `importer` means by a specifier, or None if it is not in the project."""
        stems = self._path_stems(importer, specifier)
        return next(
            (each for stem in stems for each in self._candidate_files(stem) if each in self._workspace.files), None
        )

    def origin(self, path: str, name: str, hops: int = 0) -> tuple[str, str] | None:
        """Returns the file that declares a top-level name of `path`, and the name there, which is WHOLE for a module.

        Returns None if the name comes from a package. A name that is not imported is taken to be the file's own.
        """
        link = links_of(path, self._workspace.files[path]).imports.get(name)
        return self._follow(path, link, hops) if link else (path, name)

    def exported(self, path: str, name: str, hops: int = 0) -> tuple[str, str] | None:
        """Does the same as `origin`, for a name that `path` exports."""
        links = links_of(path, self._workspace.files[path])
        if link := links.exports.get(name) or (links.exports.get(WHOLE) if name == "default" else None):
            return self._follow(path, link, hops)
        if name == WHOLE or (name == "default" and not links.is_esm):
            return path, WHOLE
        whole = links.exports.get(WHOLE)
        others = [*links.stars, *([whole.specifier] if whole and whole.specifier else [])]
        return next(filter(None, (self._follow(path, Link(each, name), hops) for each in others)), None)

    def _find_imported_files(self, path: str) -> set[str]:
        """Returns every file that this one may import. It parses nothing, and errs towards too many."""
        specifiers = set(_SPECIFIER.findall(self._workspace.files[path].text or ""))
        return {file for each in specifiers if (file := self.file(path, each))}

    def _follow(self, path: str, link: Link, hops: int) -> tuple[str, str] | None:
        if hops > _MOST_HOPS:
            return None
        if not link.specifier:
            return self.origin(path, link.name, hops + 1)
        other = self.file(path, link.specifier)
        return self.exported(other, link.name, hops + 1) if other and not other.endswith(".json") else None

    def _path_stems(self, importer: str, specifier: str) -> Iterator[str]:
        folder = posixpath.dirname(importer)
        if re.match(r"\.\.?(/|$)", specifier):
            yield posixpath.join(folder, specifier)
            return
        if specifier.startswith("#") and (package := self._nearest(folder, "package.json")):
            yield from _apply_patterns(specifier, self._document(package).get("imports"), posixpath.dirname(package))
        if config := self._nearest(folder, "tsconfig.json", "jsconfig.json"):
            options = self._options(config)
            base = options.get("baseUrl")
            yield from _apply_patterns(specifier, options.get("paths"), base or options.get("pathsFrom", ""))
            if base:
                yield posixpath.join(base, specifier)
        name = re.sub(r"^((?:@[^/]*/)?[^/]*).*", r"\1", specifier)
        if (home := self._workspace_packages.get(name)) is not None:
            inner = specifier.removeprefix(name)
            yield from _apply_patterns(f".{inner}", self._document(f"{home}/package.json").get("exports"), home)
            yield from (home + inner, f"{home}/src{inner}")

    @cached_property
    def _workspace_packages(self) -> dict[str, str]:
        """Maps the name of each package in a monorepo to its folder."""
        if "workspaces" not in self._document("package.json") and "pnpm-workspace.yaml" not in self._workspace.files:
            return {}
        paths = (path for path in self._workspace.files if path.endswith("/package.json"))
        own = (path for path in paths if not re.search(r"(^|/)(\w*fixtures?\w*|tests?|__\w+__)/", path))
        return {str(self._document(path).get("name")): posixpath.dirname(path) for path in own}

    def _candidate_files(self, stem: str) -> Iterator[str]:
        stem = posixpath.normpath(stem)
        bare, suffix = posixpath.splitext(stem)
        yield from (bare + each for each in _COMPILED_FROM.get(suffix, ()) if each != ".d.ts")
        yield from (stem + each for each in ("", *_ENDINGS))
        main = self._document(posixpath.normpath(f"{stem}/package.json")).get("main")
        for inner in [main, "index"] if isinstance(main, str) else ["index"]:
            yield from (posixpath.normpath(f"{stem}/{inner}{each}") for each in ("", *_ENDINGS))
        yield bare + ".d.ts"

    def _nearest(self, folder: str, *names: str) -> str | None:
        above = (PurePosixPath(folder), *PurePosixPath(folder).parents)
        return next(
            (path for each in above for name in names if (path := str(each / name)) in self._workspace.files), None
        )

    def _read(self, path: str) -> dict[str, Any]:
        """Reads JSON that may have comments and trailing commas. A file that can't be read counts as empty."""
        file = self._workspace.files.get(path)
        try:
            document = lenient_json.loads(file.text or "") if file else {}
        except (ValueError, RecursionError):
            return {}
        return document if isinstance(document, dict) else {}

    def _compiler_options(self, path: str, hops: int = 0) -> dict[str, Any]:
        """Merges a tsconfig's options with those of the files that it extends or references, as Vite's do."""
        document, folder, options = self._document(path), posixpath.dirname(path), dict[str, Any]()
        references = [each.get("path") for each in _as_list(document.get("references")) if isinstance(each, dict)]
        for each in (*references, *_as_list(document.get("extends"))):
            if isinstance(each, str) and hops < _MOST_HOPS // 4:
                other = posixpath.normpath(posixpath.join(folder, each.removesuffix(".json") + ".json"))
                options |= self._compiler_options(other, hops + 1)
        own = document.get("compilerOptions")
        if isinstance(own, dict) and isinstance(own.get("baseUrl"), str):
            options["baseUrl"] = posixpath.join(folder, own["baseUrl"])
        if isinstance(own, dict) and "paths" in own:
            options |= {"paths": own["paths"], "pathsFrom": folder}
        return options


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _apply_patterns(specifier: str, patterns: Any, folder: str) -> Iterator[str]:
    """Yields the paths that `paths`, `imports` or `exports` map a specifier to. The longest prefix comes first."""
    for pattern in sorted(
        patterns if isinstance(patterns, dict) else (), key=lambda each: -len(each.partition("*")[0])
    ):
        if match := re.fullmatch(re.escape(pattern).replace(r"\*", "(.*)", 1), specifier):
            targets = patterns[pattern]
            for target in targets.values() if isinstance(targets, dict) else _as_list(targets):
                if isinstance(target, str):
                    yield posixpath.join(folder, target.replace("*", match[match.lastindex or 0]))


@cached(LRUCache(16), key=lambda workspace: workspace.digest, condition=threading.Condition())
def resolver_for(workspace: Workspace) -> ScriptResolver:
    return ScriptResolver(workspace)
