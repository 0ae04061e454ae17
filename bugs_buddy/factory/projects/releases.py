"""Downloads a source release from a simple index. pip and uv would run its setup.py to do so."""

from __future__ import annotations

import base64
import hashlib
import http.client
import re
import tempfile
import time
import urllib.error
import urllib.request
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_version

from bugs_buddy.core.errors import BadInputError, did_you_mean
from bugs_buddy.core.store import cache_folder
from bugs_buddy.factory.projects.metadata import normalised
from bugs_buddy.sandbox.packages import named_index

MAX_DOWNLOAD_BYTES = 100 << 20
_PYPI = "https://pypi.org/simple"
_ARCHIVE = re.compile(r"(.+)\.(?:tar\.gz|tgz|tar\.bz2|tar\.xz|zip)")
_TRIES, _MOST_SECONDS_SILENT = 3, 60


def source_release(name: str, version: str, sha256: str | None) -> Path:
    """Returns the archive's path in the user's cache. It must have the hash `sha256`, or else the index's."""
    index, release = (named_index() or _PYPI).rstrip("/") + "/", f"{name}=={version}"
    sha256 = sha256 and sha256.lower()
    if sha256 and not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise BadInputError(f"The hash for {release} must be a SHA-256, as 64 hexadecimal digits.")
    # Two indexes may mean different things by one name.
    home = cache_folder("releases") / f"{name}-{version}-{_hash(_public(index).encode())[:8]}"
    for kept in sorted(home.glob(sha256 or "?" * 64)):
        if _hash(kept.read_bytes()) == kept.name:
            return kept
    url, listed = _link(index, name, version, sha256)
    data = _read(url, index)[1]
    if (expected := sha256 or listed) and _hash(data) != expected:
        raise BadInputError(
            f"The source release of {release} has the SHA-256 {_hash(data)}, and {expected} was expected. Check the "
            "hash and the index before you trust it."
        )
    try:
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=home, delete=False) as draft:
            draft.write(data)
        return Path(draft.name).replace(home / _hash(data))
    except OSError as error:
        raise BadInputError(f"{home} cannot be written: {error.strerror}. XDG_CACHE_HOME moves it.") from None


def _link(index: str, name: str, version: str, sha256: str | None) -> tuple[str, str | None]:
    page = f"{_public(index)}{name}/"
    if index.startswith("file:"):
        page += "index.html"
    page, html = _read(page, index, missing=f"The index has no project {name!r}. Check its name.")
    links = _Links()
    links.feed(html.decode(errors="replace"))
    versions, archives = set(), []
    for url in (urljoin(page, link) for link in links.found):
        file = unquote(urlsplit(url).path.rpartition("/")[2])
        archive = _ARCHIVE.fullmatch(file)
        stem = archive[1] if archive else "-".join(file.split("-")[:2])
        if normalised(stem[: len(name)]) == name:
            versions.add(found := stem[len(name) + 1 :])
            if archive and canonicalize_version(found) == canonicalize_version(version):
                listed = re.fullmatch(r"sha256=(\w+)", urlsplit(url).fragment)
                archives.append((url.partition("#")[0], listed[1].lower() if listed else None))
    if archives:
        return min(archives, key=lambda each: (each[1] != sha256, each[0].endswith(".zip")))
    if canonicalize_version(version) in map(canonicalize_version, versions):
        raise BadInputError(
            f"{name}=={version} has only wheels, which hold no tests. Give another version, or its git URL."
        )
    raise BadInputError(f"{name} has no release {version}. {did_you_mean(version, versions, 'Check the version.')}")


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [value for key, value in attrs if tag == "a" and key == "href" and value]


def _read(url: str, index: str, missing: str | None = None) -> tuple[str, bytes]:
    """Downloads a URL, and returns its address after any redirects, and its content."""
    home, place = urlsplit(index), urlsplit(_public(url))
    cure = "Check the network, or name another index in UV_DEFAULT_INDEX."
    if place.scheme not in ("https", "http") and not place.scheme == home.scheme == "file":
        raise BadInputError(f"{place.geturl()} is not an https URL. {cure}")
    request = urllib.request.Request(place.geturl(), headers={"Accept": "text/html, */*;q=0.1"})
    if home.username and place[:2] == urlsplit(_public(index))[:2]:
        secret = unquote(f"{home.username}:{home.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(secret).decode()}")
    for attempt in range(_TRIES):
        time.sleep(attempt / 4)
        try:
            with urllib.request.urlopen(request, timeout=_MOST_SECONDS_SILENT) as response:
                data = response.read(MAX_DOWNLOAD_BYTES + 1)
            if len(data) > MAX_DOWNLOAD_BYTES:
                raise BadInputError(f"The release is over the limit of {MAX_DOWNLOAD_BYTES >> 20} MB. Give a folder.")
            return response.url, data
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason, status = getattr(error, "reason", error), getattr(error, "code", None)
            if missing and (status == 404 or isinstance(reason, FileNotFoundError)):
                raise BadInputError(missing) from None
    raise BadInputError(f"{place.geturl()} cannot be read: {reason}. {cure}")


def _public(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
