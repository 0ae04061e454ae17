import random
import shutil
import subprocess
import time

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.git import run_git
from bugs_buddy.core.patching import apply_diff, apply_patch
from bugs_buddy.core.workspace import File, Workspace
from tests.support import diff_of

PATH = "pkg/a.py"
TEXT = "import os\n\n\ndef f(x):\n    y = x + 1\n\n    return y\n\n\ndef g(x):\n    y = x + 1\n\n    return y\n"
PROJECT = Workspace.of_texts({PATH: TEXT, "pkg/b.py": "B = 1\n", "pkg/__init__.py": "", "logo.png": "\0"})
HEADER = f"--- a/{PATH}\n+++ b/{PATH}\n"
BODY = " def f(x):\n-    y = x + 1\n+    y = x + 2\n \n     return y\n"
FIX = f"{HEADER}@@ -4,4 +4,4 @@\n{BODY}"
FIXED = TEXT.replace("x + 1", "x + 2", 1)
OTHER = "--- a/pkg/b.py\n+++ b/pkg/b.py\n@@ -1 +1 @@\n-B = 1\n+B = 2\n"
TWICE = "-    y = x + 1\n+    y = x + 2\n"


def changes(patch, project=PROJECT):
    patched = apply_patch(project, patch).workspace
    return {path: patched.text(path) if path in patched.files else None for path in patched.changed_since(project)}


def adding(path, text="+x = 1\n"):
    return f"--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n{text}"


AS_MODELS_WRITE = {
    "too few": FIX.replace("-4,4 +4,4", "-4,1 +4,1"),
    "too many": FIX.replace("-4,4 +4,4", "-4,9 +4,12"),
    "wrong line": FIX.replace("-4,4 +4,4", "-400,4 +400,4"),
    "bare": f"{HEADER}@@\n{BODY}",
    "dots": f"{HEADER}@@ ... @@\n{BODY}",
    "no @@": HEADER + BODY,
    "no final newline": FIX.rstrip("\n"),
    "CRLF": FIX.replace("\n", "\r\n"),
    "CRLF twice": FIX.replace("\n", "\r\r\n"),
    "BOM": "\ufeff" + FIX,
    "fenced": f"The fix:\n- is small\n\n```diff\n{FIX}```\n\n- It adds 2.\n+ And no more.",
    "prose after": f"{HEADER}@@\n{BODY}\nWhat it does:\n- It adds 2.\n  That is all.\n---\n",
    "prose at once": f"{FIX}What it does:\n- It adds 2.",
    "tagged": f"<patch>\n{FIX}</patch>",
    "indented": "".join(f"    {line}\n" for line in FIX.splitlines()),
    "blank context": FIX.replace("\n \n", "\n\n"),
    "unspaced context": FIX.replace("\n ", "\n"),
    "unspaced midway": f"{HEADER}@@ -1,1 +1,1 @@\n import os\n\n\n{BODY.lstrip()}",
    "no prefix": FIX.replace("a/pkg", "pkg").replace("b/pkg", "pkg"),
    "dot": FIX.replace("a/pkg", "./pkg").replace("b/pkg", "./pkg"),
    "backslashes": FIX.replace("/", "\\"),
    "short path": FIX.replace("pkg/", ""),
    "long path": FIX.replace("pkg/", "repo/pkg/"),
    "backup": FIX.replace(f"a/{PATH}", f"{PATH}.orig\t2026-01-01 10:00:00").replace(f"b/{PATH}", PATH),
    "copy elsewhere": FIX.replace(f"a/{PATH}", PATH).replace(f"b/{PATH}", "/tmp/fixed.py"),
    "made-up index": f"diff --git a/{PATH} b/{PATH}\nindex abc..xyz 100644\n{FIX}",
    "the line decides": f"{HEADER}@@ -5 +5 @@\n{TWICE}",
    "the heading decides": f"{HEADER}@@ def f(x):\n{TWICE}",
    "a hunk twice": f"{FIX}@@\n{BODY}",
    "signed": f"{HEADER}@@ -4,9 +4,9 @@\n{BODY}-- \n2.39.5\n",
    "own signature": f"{FIX}-- \nAda\n",
}


@pytest.mark.parametrize("patch", AS_MODELS_WRITE.values(), ids=AS_MODELS_WRITE)
def test_a_patch_is_read_as_models_write_it(patch):
    assert changes(patch) == {PATH: FIXED}


@pytest.mark.parametrize(
    "patch",
    [
        f"```diff\n{FIX}```\nAnd:\n```\n{OTHER}```",
        FIX.replace("-4,4 +4,4", "-4,5 +4,5") + OTHER,  # The counts would take in the next header exactly.
        f"{FIX}\n\n{OTHER}",
        f"diff --git a/{PATH} b/{PATH}\nold mode 100644\nnew mode 100755\n{OTHER}{FIX}",
    ],
)
def test_every_file_is_found(patch):
    assert changes(patch) == {PATH: FIXED, "pkg/b.py": "B = 2\n"}


def test_hunks_may_be_out_of_order_and_share_context():
    later = "@@\n \n def g(x):\n-    y = x + 1\n+    y = x + 3\n"
    earlier = f"@@\n{BODY} \n \n def g(x):\n"
    assert changes(HEADER + later + earlier) == {PATH: FIXED.replace("x + 1", "x + 3")}


def test_a_hunk_that_matches_twice_is_as_far_off_as_the_one_before():
    patch = f"{HEADER}@@ -21 +21 @@\n-import os\n+import re\n@@ -25 +25 @@\n{TWICE}"
    assert changes(patch) == {PATH: FIXED.replace("import os", "import re")}


def test_lines_that_look_like_headers_are_content():
    project = Workspace.of_texts({"a.md": "-- a\n```\n- \n"})
    patch = "--- a/a.md\n+++ b/a.md\n@@ -1,3 +1,2 @@\n--- a\n+++ b\n ```\n-- \n"
    assert changes(patch, project) == {"a.md": "++ b\n```\n"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_keeps_its_encoding_and_line_endings(encoding):
    first = "# coding: latin-1" if encoding == "latin-1" else "# Hello"
    project = Workspace({"a.py": File(f"{first}\r\nx = 'é'\r\n".encode(encoding))})
    patch = f"--- a.py\n+++ a.py\n@@\n-\ufeff{first}\r\n-x = 'é'\r\n+\ufeff{first}\r\n+x = 'è'\r\n+y = 1\r\n"
    patched = apply_patch(project, patch).workspace
    assert patched.files["a.py"].data == f"{first}\r\nx = 'è'\r\ny = 1\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        (adding("b/pkg/c.py", "+x = 1\n\n+y = ' '  \n"), {"pkg/c.py": "x = 1\n\ny = ' '  \n"}),
        (adding("pkg/c.py"), {"pkg/c.py": "x = 1\n"}),
        (adding("b/a.py"), {"a.py": "x = 1\n"}),
        ("--- a/new/pkg/b.py\n+++ b/new/pkg/b.py\n@@ -0,0 +1 @@\n+x\n", {"new/pkg/b.py": "x\n"}),
        ("--- a/pkg/__init__.py\n+++ b/pkg/__init__.py\n@@\n+x\n", {"pkg/__init__.py": "x\n"}),
        ("--- a/pkg/b.py\n+++ /dev/null\n", {"pkg/b.py": None}),
        ("--- a/pkg/b.py\n+++ b/pkg/b.py\n@@ -1 +0,0 @@\n-B = 1\n", {"pkg/b.py": ""}),
        (
            "--- a/pkg/b.py\n+++ /dev/null\n" + adding("b/pkg/b.py/c.py"),
            {"pkg/b.py": None, "pkg/b.py/c.py": "x = 1\n"},
        ),
    ],
)
def test_files_are_added_and_deleted(patch, expected):
    assert changes(patch) == expected


def test_what_has_no_text_is_left_out_and_named_unless_it_is_clutter():
    binary = "diff --git a/{0} b/{0}\nnew file mode 100644\nindex 0..1\nBinary files /dev/null and b/{0} differ\n"
    cache = OTHER.replace("pkg/b.py", ".pytest_cache/v/cache/lastfailed")
    stray = binary.format("pkg/__pycache__/a.pyc") + binary.format("plot.png") + "Only in new/pkg: c.py\n"
    patched, notes = apply_patch(PROJECT, stray + FIX + cache)
    assert patched.changed_since(PROJECT) == [PATH]
    assert notes == ["Left out of the patch, which gives no text for them: plot.png, new/pkg/c.py."]


REFUSED = [
    ("Add 2 instead.", "no change in the form of a unified diff"),
    (f"@@\n{BODY}", "no `--- a/PATH` and `+++ b/PATH` lines"),
    (f"{FIX}+++ b/pkg/b.py\n@@\n-B = 1\n+B = 2\n", "has no `--- a/PATH`"),
    (f"```diff\n{FIX}```\n```diff\n-B = 1\n+B = 2\n```", "is in no hunk"),
    (f"{HEADER}@@\n{TWICE}", "ambiguous, since it matches at lines 5, 11"),
    (f"{HEADER}@@ -7 +7 @@\n{TWICE}", "ambiguous"),
    (f"{HEADER}@@\n+import re\n", "does not say where"),
    (f"{HEADER}@@ -2,3 +2,4 @@\n+import re\n", "does not say where"),
    (f"{HEADER}@@ -99,0 +100 @@\n+import re\n", "does not say where"),
    (f"{FIX}@@\n{BODY.replace('+ 2', '+ 3')}", "change the same lines"),
    (f"{FIX}...\n-import os\n", "expects '...'"),
    (f"{HEADER}@@\n-import re\n+import os\n", "already applied"),
    (f"{HEADER}@@@ -1 -1 +1 @@@\n", "merge"),
    (FIX.replace(f"b/{PATH}", "b/pkg/c.py"), "names both"),
    (FIX.replace("a.py", "aa.py"), "Did you mean 'pkg/a.py'"),
    ("--- a/b.py\n+++ /dev/null\n", "not in the project"),
    ("--- a/pkg/b.py\n+++ /dev/null\n@@\n-C = 1\n", "does not apply"),
    (FIX.replace("pkg/", "../pkg/"), "outside the codebase"),
    (FIX.replace("a/pkg", "/pkg").replace("b/pkg", "/pkg"), "outside the codebase"),
    *((adding(name), "outside the codebase") for name in ("b/../x.py", "/tmp/x.py", "b//x.py", "C:\\x.py", ".git/x")),
    (f"diff --git a/{PATH} b/x\nrename from {PATH}\nrename to ../x\n", "outside the codebase"),
    (f"diff --git a/{PATH} b/pkg/b.py\nrename from {PATH}\nrename to pkg/b.py\n", "already exists"),
    (adding(f"b/{PATH}"), "already exists"),
    (adding("b/c.py", "+x = (\n1)\n+y = 2\n"), "must begin with `+`"),
    *((adding(name), "in its way") for name in ("b/pkg", f"b/{PATH}/c.py", "b/PKG/A.py")),
    (adding("b/c") + adding("b/c/d"), "in its way"),
    *((adding(name), "no file") for name in ("b/", "b/new/", "new/..")),
    *((adding(name), "control character") for name in ("b/a\0.py", '"b/a\\000.py"', '"b/a\\n.py"')),
    *((adding(name), "too long") for name in ("é" * 130, "abcdefghijklmnopqrstuvwxy/" * 25 + "x")),
    (adding("d/" * 40 + "x"), "folders deep"),
    ("diff --git a/l b/l\nnew file mode 120000\n" + adding("b/l", "+/etc\n"), "symbolic link"),
    (f"diff --git a/{PATH} b/{PATH}\nindex 1..2\nBinary files a/{PATH} and b/{PATH} differ\n", "as a binary file"),
    (OTHER.replace("pkg/b.py", "logo.png"), "not a text file"),
    (FIX + "+\ud800\n", "surrogate"),
    ("".join(adding(f"b/{number}.py") for number in range(201)), "limit of 200 files"),
    (HEADER + "@@\n+x\n" * 1001, "limit of 1,000 hunks"),
    (FIX + " " * 500_000, "limit of 500,000 characters"),
]


@pytest.mark.parametrize(("patch", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_a_patch_that_is_unclear_or_cannot_be_written_is_refused(patch, reason):
    with pytest.raises(BadInputError) as refusal:
        apply_patch(PROJECT, patch)
    assert reason in str(refusal.value)


@pytest.mark.parametrize("hunk", [" def g(x):\n-    y = x - 1\n+    y = x\n", "-  y = x+1\n+  y = x\n"])
def test_a_hunk_that_does_not_fit_is_shown_the_real_lines(hunk):
    project = PROJECT.with_text(PATH, "# Far above.\n" * 100 + TEXT)
    with pytest.raises(BadInputError, match=r"at line 1(05|11), where the file differs") as refusal:
        apply_patch(project, f"{HEADER}@@ -1,2 +1,2 @@\n{hunk}")
    assert " 110 | def g(x):\n 111 |     y = x + 1" in str(refusal.value)


def test_a_bugs_diff_takes_the_nearest_match_as_patch_does():
    bug = apply_diff(PROJECT, f"{HEADER}@@ -7 +7 @@\n{TWICE}", "bug", "")
    assert bug.text(PATH) == FIXED


@pytest.mark.parametrize(
    "patch",
    [
        HEADER + "@@\n" + " x\n" * 50_000 + "-x\n",
        HEADER + "@@\n" + " x\n" * 50_000 + "-y\n",
        HEADER + "@@ -1,99999 +1,99999 @@\n-x\n" * 999 + "@@\n-y\n",
        f"{HEADER}@@ -1,0 +1 @@\n+x\n" * 1000,
        " " * 400_000 + "\n" + "\t\n" * 40_000,
        "diff --git " + '"a ' * 150_000,
        f"--- {'a/' * 100_000}\n+++ {'b/' * 100_000}\n@@\n-x\n",
        "Only in " + ": " * 200_000 + "\n@@",
    ],
    ids=range(8),
)
def test_a_huge_patch_is_refused_quickly(patch):
    project, began = Workspace.of_texts({PATH: "x\n" * 100_000}), time.process_time()
    with pytest.raises(BadInputError):
        apply_patch(project, patch)
    assert time.process_time() - began < 5


def test_a_damaged_patch_applies_or_is_refused_and_what_applies_can_be_written(tmp_path):
    rng = random.Random(0)
    lines = [line for patch, _ in REFUSED if len(patch) < 1000 for line in patch.splitlines(keepends=True)]
    lines += ["\\ No newline at end of file\n", "deleted file mode 100644\n", "-- \n", "--- \n", "+++ \n", "\r", "\n"]
    applied = {}
    for _ in range(3000):
        patch = rng.choice([FIX + OTHER, adding("b/c.py") + FIX]).splitlines(keepends=True)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(patch))
            patch[at : at + rng.randint(0, 1)] = [rng.choice(lines)]
        try:
            patched = apply_patch(PROJECT, "".join(patch)).workspace
        except BadInputError:
            continue
        applied[tuple(patched.files)] = patched
    for number, patched in enumerate(applied.values()):
        patched.write_to(tmp_path / str(number))
    assert len(applied) > 3 and all(each.name.isdigit() for each in tmp_path.iterdir())


NAMES = ["a.py", "b/a.py", "a/b.py", "pkg/two words.py", "pkg/año.py", 'say "hi".txt', "pkg/x b/y.py", "pkg/deep/z.md"]
LINES = ["", "", "x = 1", "    return x", "-- a", "+ b", "@@ -1 +1 @@", "```", "\\", " ", "\f", "é ", "- ", "diff -u"]


def random_trees(rng):
    def lines(count):
        return [rng.choice(LINES) if rng.random() < 0.7 else f"n = {rng.random()}" for _ in range(count)]

    def text_of(lines):
        return "\n".join(lines) + rng.choice(["\n", "\n", "\n", ""]) if lines else ""

    names = rng.sample(NAMES, len(NAMES))
    before = {name: lines(rng.choice([0, 1, 5, 40])) for name in names[:5]}
    after, free = {}, names[5:]
    for name, old in before.items():
        new = list(old)
        for _ in range(rng.randint(0, 4)):
            at = rng.randint(0, len(new))
            new[at : at + rng.randint(0, 2)] = lines(rng.randint(0, 2))
        fate = rng.choice(["keep", "keep", "keep", "delete", "move", "copy"])
        if fate in ("keep", "copy"):
            after[name] = new
        if fate in ("move", "copy") and free:
            after[free.pop()] = rng.choice([old, new])
    after |= {name: lines(rng.choice([0, 3])) for name in free[:1]}
    trees = [{name: text_of(each) for name, each in tree.items()} for tree in (before, after)]
    return [Workspace.of_texts({**tree, "kept.py": f"KEPT = {at}\n"}) for at, tree in enumerate(trees)]


def texts_of(workspace):
    return {path: file.text for path, file in workspace.files.items()}


def commit_all(folder, files):
    run_git(folder, "rm", "-rqf", "--ignore-unmatch", ".")
    files.write_to(folder)
    run_git(folder, "add", "-A")
    run_git(folder, "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "Fix\n\n- this\n-that")


@pytest.mark.parametrize("seed", [*range(12), 186])  # The last has a hunk whose only context is an empty line.
def test_whatever_git_writes_gives_its_tree(tmp_path, seed):
    rng = random.Random(seed)
    before, between = random_trees(rng)
    after = between.with_text("kept.py", "KEPT = 2\n")
    run_git(tmp_path, "init", "-q")
    for files in (before, between, after):
        commit_all(tmp_path, files)
    commands = [
        *(f"diff HEAD~2 HEAD {flags}" for flags in ("", "-U0", "-U1 --no-renames", "--no-prefix", "-C -C", "-W")),
        "-c core.quotePath=false -c diff.mnemonicPrefix=true -c diff.suppressBlankEmpty=true diff HEAD~2",
        "diff HEAD HEAD~2 -R",
        "format-patch -2 --stdout -C",
        "log -p --reverse -2",
    ]
    for command in commands:
        patch = run_git(tmp_path, *command.split()).decode()
        for saved in (patch, patch.replace("\n", "\r\n")):
            assert texts_of(apply_patch(before, saved).workspace) == texts_of(after), command


@pytest.mark.skipif(not shutil.which("diff"), reason="needs diff")
@pytest.mark.parametrize("seed", range(12))
def test_whatever_diff_writes_gives_its_tree(tmp_path, seed):
    # To `diff -N`, an empty file and a missing one are the same.
    before, after = (
        each.with_files({path: None for path, file in each.files.items() if not file.data})
        for each in random_trees(random.Random(seed))
    )
    before.write_to(tmp_path / "old")
    after.write_to(tmp_path / "new")
    for folder, command in [
        (tmp_path, ["diff", "-ruN", "old", "new"]),
        (tmp_path, ["diff", "-ruN", tmp_path / "old", tmp_path / "new"]),
        (tmp_path / "new", ["diff", "-rN", "-U0", "../old", "."]),
        (tmp_path, ["git", "diff", "--no-index", "old", "new"]),
    ]:
        patch = subprocess.run(command, cwd=folder, capture_output=True).stdout.decode()
        assert texts_of(apply_patch(before, patch).workspace) == texts_of(after), command


def test_git_may_add_delete_and_rename_binary_files_beside_a_fix(tmp_path):
    run_git(tmp_path, "init", "-q")
    before = PROJECT.with_files({"old.bin": File(b"\0old" * 99)})
    commit_all(tmp_path, before)
    moved = {"logo.png": None, "art/logo.png": PROJECT.files["logo.png"], "old.bin": None}
    after = before.with_text(PATH, FIXED).with_files(moved)
    commit_all(tmp_path, after.with_files({"pkg/__pycache__/a.pyc": File(bytes(range(256)))}))
    for flags in ([], ["--binary"]):
        patched, notes = apply_patch(before, run_git(tmp_path, "diff", "HEAD~", *flags).decode())
        assert (patched.digest, notes) == (after.digest, [])


def test_the_lines_of_a_slightly_wrong_number_are_taken_only_if_no_others_are_near():
    project = PROJECT.with_text(PATH, TEXT.replace("def g", "#\n" * 30 + "def g"))
    patch = diff_of(project, PATH, "def f(x):\n    y = x + 1", "def f(x):\n    y = x + 2")
    assert changes(f"{HEADER}@@ -7 +7 @@\n{TWICE}", project) == changes(patch, project)
