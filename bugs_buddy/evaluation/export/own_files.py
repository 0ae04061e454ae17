"""Makes the files that an export adds to a task's own. They depend only on its report and on what is served."""

from __future__ import annotations

import io
import shlex
import sys
import zipfile
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from bugs_buddy.core.layout import VENDOR_FOLDERS
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.prompts import HUNT_SCORING, report_text, witness_hint
from bugs_buddy.evaluation.export.guest.start_up import OWN_FOLDER, Setup
from bugs_buddy.languages.python.suite import command_options
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox.guest.folders import ALIAS, GUEST_PACKAGES
from bugs_buddy.sandbox.imports import session_for
from bugs_buddy.sandbox.packages import requirement_lines
from bugs_buddy.sandbox.trees import library_modules
from bugs_buddy.sandbox.worker import ENVIRONMENT

__all__ = ["OWN_FOLDER", "VARIABLES", "WITNESS", "own_files", "setup_files"]

WITNESS = f"{OWN_FOLDER}/witness.py"
VARIABLES = {**ENVIRONMENT, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
_PYTHON = f"3.{sys.version_info.minor}"
_START_UP = f"{ALIAS}.evaluation.export.guest.start_up"
_GUESTS = [f"{ALIAS}.{part}.guest" for part in ("sandbox", "languages.python", "evaluation.export")]
_PYTEST_DISTRIBUTIONS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")

_README = f"""\
{{report}}

## Working here

Make your fix by editing the project's files. Changes to tests are ignored.

{{grading}}

From the top of the project:

```sh
sh {OWN_FOLDER}/install       # Once. It puts the pinned packages in a virtual environment, {OWN_FOLDER}/venv.
sh {OWN_FOLDER}/run pytest    # The tests. It takes pytest's usual arguments.
```

`run` gives any command the project's import paths, variables and commands, as in `run python script.py` or `run bash`.
Its `pytest` leaves out the tests that are not part of the task. The tests may all pass although a bug is there.

To use an environment of your own, activate it in place of `install`. It needs Python {_PYTHON} or newer, and then
`pip install --no-deps -r FILE` for each of `{OWN_FOLDER}/requirements.txt` and `{OWN_FOLDER}/requirements-pytest.txt`.
Do not install a release of the project itself.
"""
_INSTALL = f"""\
#!/bin/sh
# Makes a virtual environment with the pinned packages. PYTHON chooses the interpreter.
set -eu
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
python=${{PYTHON:-$(command -v python{_PYTHON} || echo python3)}}
# Its real path, since it may be that of the environment which is about to be replaced.
python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
cd / # Away from the project's own settings for uv.
if command -v uv >/dev/null 2>&1; then
    rm -rf "$here/venv"
    uv venv --quiet --python "$python" "$here/venv"
    set -- uv pip install --python "$here/venv"
else
    "$python" -m venv --clear "$here/venv"
    set -- "$here/venv/bin/python" -m pip install --disable-pip-version-check
fi
for pins in "$here/requirements-pytest.txt" "$here/requirements.txt"; do
    if [ -s "$pins" ]; then
        "$@" --quiet --no-deps --only-binary :all: -r "$pins"
    fi
done
sh "$here/run" "$here/venv/bin/python" -m sitecustomize
echo "Installed. Run the tests with: sh {OWN_FOLDER}/run pytest"
"""
_RUN = """\
#!/bin/sh
# Runs a command with the project's set-up, which each Python that it starts takes from start-up.zip.
set -eu
if [ $# -eq 0 ]; then
    echo "Give a command, as in: sh $0 pytest" >&2
    exit 2
fi
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
export PATH="$here/bin:$here/venv/bin:$PATH" PYTHONPATH="$here/start-up.zip${{PYTHONPATH:+:$PYTHONPATH}}"
export {variables}
exec "$@"
"""
_SITE_CUSTOMIZE = """\
import os
from {start_up} import Setup, remove_library, start
setup = Setup(**{setup!a})
if __name__ == "__main__":
    remove_library(setup)
else:
    start(setup, top={top!a} or os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
"""
_COMMAND = '#!/usr/bin/env python3\nimport sys\nimport {0}\nif __name__ == "__main__":\n    sys.exit({0}.{1}())\n'


def own_files(task: Task) -> dict[str, bytes]:
    """Returns the files of `OWN_FOLDER`, by their paths from the top of the export."""
    grading = HUNT_SCORING if task.is_hunt else witness_hint(f"`{WITNESS}`")
    if task.summary.is_location_only:
        grading = "Only the place of your first change is graded, and the tests may not run."
    texts = {
        ".gitignore": "*\n",
        "README.md": _README.format(report=f"# {report_text(task.bug_report)}", grading=grading),
        "install": _INSTALL,
        "run": _RUN.format(variables=shlex.join(f"{name}={value}" for name, value in VARIABLES.items())),
    }
    files = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    return {f"{OWN_FOLDER}/{name}": data for name, data in (files | setup_files(task.served)).items()}


def setup_files(codebase: Workspace, top: str | None = None) -> dict[str, bytes]:
    """Returns the pins, the project's commands in `bin/`, and `start-up.zip`. They hold none of the codebase's code.

    `top` is where the codebase will be. By default, it is the folder above the one that holds these files.
    """
    layout = codebase.layout
    session = session_for(codebase, "")  # It checks the commands, and knows which of pytest's packages the codebase is.
    pinned = {canonicalize_name(pin.partition("==")[0]) for pin in layout.requirements}
    for_pytest = [name for name in _PYTEST_DISTRIBUTIONS if name in session.pytest_files and name not in pinned]
    texts = {
        "requirements.txt": "".join(f"{line}\n" for line in requirement_lines(layout.requirements, layout.hashes)),
        "requirements-pytest.txt": "".join(f"{name}=={metadata.version(name)}\n" for name in for_pytest),
    }
    for command in session.commands:
        name, _, target = command.partition("=")
        texts[f"bin/{name}"] = _COMMAND.format(*target.split(":"))
    return {name: text.encode() for name, text in texts.items()} | {"start-up.zip": _start_up(codebase, top)}


def _start_up(served: Workspace, top: str | None) -> bytes:
    """Packs the sandbox's own code for running tests. In an archive, it stays out of searches of the project."""
    layout = served.layout
    setup = Setup(
        import_roots=list(layout.import_roots),
        environment=list(layout.environment),
        pytest_args=command_options(layout, ""),
        needs_session=layout.needs_session,
        modules=sorted(path for path in served.files if path.endswith(".py")),
        library=library_modules(served),
        vendor_names=sorted(VENDOR_FOLDERS),
    )
    files = {"sitecustomize.py": _SITE_CUSTOMIZE.format(start_up=_START_UP, setup=asdict(setup), top=top).encode()}
    for guest in _GUESTS:
        package = Path(*guest.split("."))
        files |= {(parent / "__init__.py").as_posix(): b"" for parent in package.parents[:-1]}
        files |= {
            (package / file.name).as_posix(): file.read_bytes() for file in Path(GUEST_PACKAGES[guest]).glob("*.py")
        }
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        for path in sorted(files):
            writer.writestr(zipfile.ZipInfo(path), files[path], zipfile.ZIP_DEFLATED)  # It then holds no time.
    return archive.getvalue()
