"""Small helpers that tests share."""

import difflib
import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.adding import Draft
from bugs_buddy.packs import format as fmt
from bugs_buddy.packs.reading import Pack, bundled_pack

NAMED_TASKS = ("task_easy", "task_medium", "task_hard")
COMMAND = str(Path(sys.executable).with_name("bugs-buddy"))


def named_pack(folder):
    """A copy of the bundled pack that lists only the named tasks."""
    index = Pack(shutil.copytree(bundled_pack(), folder)).index
    named = index.model_copy(update={"tasks": [each for each in index.tasks if each.id in NAMED_TASKS]})
    fmt.index_file(folder).write_text(named.model_dump_json())
    return folder


def workspace(files, layout=None):
    return Workspace.of_texts({path: textwrap.dedent(text).lstrip("\n") for path, text in files.items()}, layout)


def diff_of(project, path, old, new):
    text = project.text(path)
    assert text.count(old) == 1
    before, after = text.splitlines(True), text.replace(old, new).splitlines(True)
    return "".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}"))


def draft(folder, project, diff, witness, report="Wrong result\n\nIt is wrong.", **options):
    """Write out what `tasks add` is given."""
    project.write_to(folder / "project")
    for name, text in (("bug.diff", diff), ("report.md", report), ("witness.py", textwrap.dedent(witness))):
        (folder / name).write_text(text, encoding="utf-8")
    return Draft(folder / "project", folder / "bug.diff", folder / "report.md", folder / "witness.py", **options)


def line_of(files, path, text):
    (number,) = [number for number, line in enumerate(files.lines(path), 1) if text in line]
    return number


async def use(env, tool, **args):
    return (await env.step({"tool": tool, "args": args})).observation


def build(*arguments):
    done = subprocess.run([COMMAND, "tasks", "build", *map(str, arguments), "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def examples_in(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (Path(__file__).parents[1] / page).read_text(encoding="utf-8"), re.S)
