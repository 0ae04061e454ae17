"""Lists what a developer's own commands may read: the system, their tools and their project, but no credentials."""

from __future__ import annotations

import glob
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from bugs_buddy.core.credentials import is_credential, is_secret
from bugs_buddy.sandbox.guest.grants import Grants

_SYSTEM = """
/usr /bin /sbin /lib* /opt /snap /nix/store /gnu/store /home/linuxbrew/.linuxbrew /proc /sys /etc /etc/resolv.conf
/var/lib/ca-certificates /var/cache/fontconfig /run/current-system /run/postgresql /run/mysqld /var/run/postgresql
/var/run/mysqld
"""
_DEVICES = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/nvidia* /dev/dri /dev/kfd /dev/dxg"
# Where version managers and package managers keep what they install. Their logins are beside these, not in them.
_TOOLS_AT_HOME = """
.pyenv .virtualenvs .conda/envs .local/lib .local/pipx .cache/pypoetry/virtualenvs .local/share/virtualenvs
.local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/hatch .local/share/mise .config/mise
.asdf .tool-versions .nvm .volta .local/share/fnm .local/share/pnpm .cache/node/corepack .cache/ms-playwright
.cache/puppeteer .cache/Cypress .cache/huggingface/hub .rustup .cargo/bin .cargo/registry .cargo/git go/pkg/mod .sdkman
.m2/repository .rbenv
"""
_PARTS_OF_A_TOOL = "bin lib lib64 libexec include share Cellar opt"
_MARKS_OF_A_TOOLCHAIN = "src/runtime/proc.go lib/jvm.cfg"  # Go and Java use all of their folder.
_NAMES_A_TOOL = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|UV_PROJECT_ENVIRONMENT|UV_PYTHON_INSTALL_DIR|PYTHONHOME|(PYENV|RBENV|DOTNET)_ROOT|GOROOT"
    r"|(JAVA|RUSTUP|VOLTA|ANDROID|CUDA)_HOME|(NVM|ASDF_DATA|MISE_DATA)_DIR|PLAYWRIGHT_BROWSERS_PATH"
    r"|\w*(CA_BUNDLE|CA_CERTS|CAINFO|SSL_CERT_FILE|SSL_CERT_DIR)|PIP_CERT"
)
_NAMES_CODE = re.compile(r"(PYTHON|NODE_|CLASS|MYPY|PKG_CONFIG_|(LD_)?LIBRARY_)PATH|(PIP|UV)_FIND_LINKS")
_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts")
_PACKAGES = ("node_modules", "site-packages", "__pycache__")
_PATH_IN_A_FINDER = re.compile(r"(?:^|')(/[^'\n]+)", re.M)
_LEVELS_SEARCHED, _MOST_LINKS = 4, 40


def for_commands(
    commands: str, folder: Path, environment: Mapping[str, str], project: Path, borrowed: Iterable[Path]
) -> Grants:
    """Grants what these commands need if they are run in `folder`, with this environment.

    `borrowed` is what the project leads to, such as its repository and the targets of its links. The project chooses
    those, so one that may hold credentials is left out.
    """
    found = _Survey()
    found.readable += [*_matching("/", _SYSTEM), *_matching(Path.home(), _TOOLS_AT_HOME)]
    found.hide_in("/etc", only_private=True)
    found.add_code(str(project), is_chosen=True)
    for path in map(str, borrowed):
        found.add_code(path)
    for name, value in (*environment.items(), *re.findall(r"\b(\w+)=[\"']?([^\s\"';]+)", commands)):
        found.add_variable(name, value)
    for word in map("".join, re.findall(r"'([^']+)'|\"([^\"]+)\"|([^\s'\";&|<>()=]+)", commands)):
        path = os.path.expanduser(os.path.expandvars(word))
        found.add_program(os.path.join(folder, path) if "/" in path else shutil.which(path) or "")
    return Grants(
        runnable=tuple(dict.fromkeys(filter(os.path.exists, found.readable))),
        writable=tuple(_matching("/", _DEVICES)),
        hidden=tuple(dict.fromkeys([*found.homes, *found.hidden])),
    )


class _Survey:
    def __init__(self) -> None:
        import pwd

        self.readable: list[str] = []
        self.hidden: list[str] = []
        homes = [Path.home()]
        with suppress(KeyError):  # A container's user may have no name.
            homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
        self.homes = [os.path.realpath(each) for each in homes if each != each.parent]
        self._seen: set[tuple[str, str]] = set()

    def add_variable(self, name: str, value: str) -> None:
        for path in filter(os.path.isabs, map(os.path.expanduser, value.split(os.pathsep))):
            if name == "PATH":
                self._add_folder_of_programs(path)
            elif _NAMES_A_TOOL.fullmatch(name):
                self._add(path)
                self._add_environment(path)
            elif _NAMES_CODE.fullmatch(name):
                self.add_code(path)
            elif is_credential(name, value) and os.path.isfile(path) and not os.access(path, os.X_OK):
                self.hidden.append(path)

    def add_code(self, path: str, *, is_chosen: bool = False) -> None:
        """Adds a folder of the developer's, less its files of secrets. One that `is_chosen` can be anywhere."""
        if not self._is_new("code", path) or self._add_environment(path):
            return
        if is_chosen or not self._may_hold_credentials(path):
            self.add_program(path)
            self.readable.append(path)
            self.hide_in(os.path.realpath(path))

    def add_program(self, path: str) -> None:
        """Adds a program or a script, and the installation at each link on the way to it."""
        if not os.path.isfile(path) or not (os.access(path, os.X_OK) or path.endswith(_SCRIPTS)):
            return
        for _ in range(_MOST_LINKS):
            path = os.path.normpath(path)
            self.readable.append(path)
            if os.path.basename(folder := os.path.dirname(path)) == "bin":
                self._add_installation(os.path.dirname(folder))
            if "/node_modules/" in path:
                self._add(path.partition("/node_modules/")[0] + "/node_modules")
            if not os.path.islink(path):
                return
            path = os.path.join(os.path.realpath(folder), os.readlink(path))

    def hide_in(self, top: str, *, only_private: bool = False) -> None:
        """Hides a folder's files of secrets, or else what other users may not read, since root could read that."""
        for folder, folders, files in os.walk(top):
            if "pyvenv.cfg" in files:
                self._add_environment(folder)
            paths = {name: os.path.join(folder, name) for name in (*folders, *files)}
            secrets = [name for name in paths if (_is_private(paths[name]) if only_private else is_secret(name))]
            self.hidden += [paths[name] for name in secrets if not os.path.islink(paths[name])]
            is_last = "pyvenv.cfg" in files or folder.count("/") - top.count("/") >= _LEVELS_SEARCHED
            folders[:] = [] if is_last else [name for name in folders if name not in (*secrets, *_PACKAGES)]

    def _add_folder_of_programs(self, folder: str) -> None:
        if not os.path.isdir(folder) or not self._is_new("programs", folder):
            return
        self._add(folder)
        if os.path.basename(folder.rstrip("/")) == "bin":
            self._add_installation(os.path.dirname(folder.rstrip("/")))
        if os.path.realpath(folder) not in ("/usr/bin", "/usr/sbin"):  # Their many links lead to the system's folders.
            with suppress(OSError):
                for entry in list(os.scandir(folder)):
                    if entry.is_symlink():
                        self.add_program(entry.path)
                    elif is_secret(entry.name):
                        self.hidden.append(entry.path)

    def _add_installation(self, prefix: str) -> None:
        """Adds only the usual parts, since a prefix such as `~/.cargo` or `~/.docker` also holds a login."""
        if self._is_new("installation", prefix) and not self._add_environment(prefix):
            if _matching(prefix, _MARKS_OF_A_TOOLCHAIN):
                self._add(prefix)
            for path in _matching(prefix, "lib" if self._is_too_wide(prefix) else _PARTS_OF_A_TOOL):
                if not path.endswith("/.local/share"):  # Keyrings are there.
                    self._add(path)

    def _add_environment(self, prefix: str) -> bool:
        """Adds a Python environment with its base and its editable installs. Returns False if it is not one."""
        if not _matching(prefix, "pyvenv.cfg conda-meta"):
            return False
        if self._is_new("environment", prefix):
            self._add(prefix)
            self.add_program(os.path.join(prefix, "bin/python"))
            for base in re.findall(r"(?m)^home *= *(/.*)/bin$", _text_of(os.path.join(prefix, "pyvenv.cfg"))):
                self._add_installation(base)
            for file in _matching(prefix, "lib/*/site-packages/*.pth lib/*/site-packages/__editable__*.py"):
                for path in _PATH_IN_A_FINDER.findall(_text_of(file)):
                    self.add_code(path if os.path.exists(path) else f"{path}.py")
        return True

    def _add(self, path: str) -> None:
        if not self._is_too_wide(path):
            self.readable.append(os.path.normpath(path))

    def _is_too_wide(self, path: str) -> bool:
        real = os.path.realpath(path)
        return any(Path(each).resolve().is_relative_to(real) for each in (*self.homes, tempfile.gettempdir(), "/var"))

    def _may_hold_credentials(self, path: str) -> bool:
        real = os.path.realpath(path)
        closed = ["/run/", "/proc/", "/etc/", *(f"{home}/." for home in self.homes)]
        if not real.startswith("/dev/shm/"):  # That holds ordinary folders, as /tmp does.
            closed.append("/dev/")
        is_closed = f"{real}/".startswith(tuple(closed))
        return self._is_too_wide(real) or is_closed or is_secret(real.replace("/.git/objects", ""))

    def _is_new(self, kind: str, path: str) -> bool:
        is_new = (kind, path) not in self._seen
        self._seen.add((kind, path))
        return is_new


def _matching(folder: Path | str, patterns: str) -> list[str]:
    start = glob.escape(str(folder))
    return [os.path.normpath(path) for each in patterns.split() for path in glob.glob(os.path.join(start, each))]


def _is_private(path: str) -> bool:
    with suppress(OSError):
        return not os.lstat(path).st_mode & stat.S_IROTH
    return False


def _text_of(file: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(file).read_bytes()) if os.path.isfile(file) else ""
    return ""
