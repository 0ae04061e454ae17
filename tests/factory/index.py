"""A package index on loopback, and the archives to put in it."""

import hashlib
import io
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def tarball(members):
    """Each member is a file's text, or a `TarInfo` to add as it is."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, member in members.items():
            is_text = isinstance(member, str)
            info, content = (tarfile.TarInfo(), member.encode()) if is_text else (member, b"")
            info.name, info.size = name, len(content)
            tar.addfile(info, io.BytesIO(content))
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


class Index:
    def __init__(self):
        self.pages, self.asked = {}, []

    def add(self, name, file, data, sha256=None):
        self.pages[f"/files/{file}"] = data
        link = f'<a href="../../files/{file}#sha256={sha256 or hashlib.sha256(data).hexdigest()}">{file}</a>'
        self.pages[f"/simple/{name}/"] = self.pages.get(f"/simple/{name}/", b"") + link.encode()

    def add_wheel(self, name, version, files, requires=(), tag="py3-none-any"):
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        records = {
            "METADATA": about + "".join(f"Requires-Dist: {each}\n" for each in requires),
            "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
            "RECORD": "",
        }
        stem = f"{name.replace('-', '_')}-{version}"
        records = {f"{stem}.dist-info/{record}": text for record, text in records.items()}
        self.add(name, f"{stem}-{tag}.whl", zipped(files | records))


@contextmanager
def serving(cache):
    """While it lasts, it is the only index, and nothing has been downloaded yet."""
    index = Index()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            index.asked.append(self.path)
            body = index.pages.get(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_CACHE_DIR", "UV_OFFLINE"):
            patch.delenv(name, raising=False)
        patch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}/simple")
        patch.setenv("UV_NO_CONFIG", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("XDG_CACHE_HOME", str(cache))
        try:
            yield index
        finally:
            server.shutdown()
