import subprocess

import pytest

from bugs_buddy.buggy.scan.selection import Selection, resolve_targets
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import Workspace

IGNORING = {
    ".gitignore": "\ufeff/top.py\r\ngen/\r\n*_pb2.py\r\n!keep_pb2.py\r\n!gen/back.py\r\nbad\\\r\n",
    "sub/.gitignore": "local.py\n!also_pb2.py\n/only here.py\n",
    **dict.fromkeys(("top.py", "gen/back.py", "sub/gen/a.py", "a_pb2.py", "sub/local.py", "sub/only here.py"), ""),
}
KEPT = ["keep_pb2.py", "local.py", "sub/also_pb2.py", "sub/in/only here.py", "sub/top.py"]


def selected(root, files, places=(".",)):
    Workspace.of_texts(files).write_to(root)
    return Selection(root, read_working_copy(root)).within(places)


def test_nested_ignore_files_are_read_as_git_reads_them(tmp_path):
    assert selected(tmp_path, IGNORING | dict.fromkeys(KEPT, "")) == (KEPT, [])
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard", "*.py"], cwd=tmp_path, text=True)
    assert selected(tmp_path, {})[0] == listed.splitlines() == KEPT


def test_the_repository_above_a_project_ignores_its_files_but_never_all_of_it(tmp_path):
    Workspace.of_texts({".git/info/exclude": "mine.py", ".gitignore": "made.py\nlibs/"}).write_to(tmp_path)
    files = dict.fromkeys(("a.py", "made.py", "mine.py"), "")
    assert selected(tmp_path / "app", files)[0] == ["a.py"]
    assert selected(tmp_path / "libs/other", files)[0] == list(files)


def test_only_a_projects_own_source_is_scanned(tmp_path):
    own = ["packages/a/src/a.ts", "src/b.tsx", "src/build/steps.ts", "src/c.mjs", "src/d.py"]
    others = "tests/a.py src/test_d.py src/b.test.ts src/__tests__/a.js src/a.d.ts node_modules/a/a.js dist/a.js"
    others += " packages/a/dist/a.js packages/a/.next/a.js src/a.min.js src/b.js"
    files = dict.fromkeys([*own, *others.split(), "packages/a/package.json"], "")
    files |= {"src/packed.js": "var a=1;" * 200, "lib/a.js": "f()\n//# sourceMappingURL=a.js.map\n"}
    assert selected(tmp_path, files)[0] == own
    assert selected(tmp_path, {}, ["src/test_d.py", "src/packed.js", "packages"]) == (
        own[:1],
        ["src/test_d.py was left out: it is a test.", "src/packed.js was left out: it is minified."],
    )


def test_a_name_that_could_be_either_is_a_test_only_if_it_holds_tests(tmp_path):
    own = {
        "app/__init__.py": "",
        "app/ab_test.py": "def test_statistic(a, b):\n    return a - b\n",
        "app/test/client.py": "class Client: ...\n",
        "app/test_runner.py": "def run(suite):\n    assert suite\n",
        "app/tests.py": "def test_odd(value):\n    return value % 2\n",
        "run_tests.py": "import pytest\npytest.main()\n",
        "web/ab-test.ts": "export const isOn = (id) => /a/.test('a')\n",
        "web/spec/openapi.ts": "",
    }
    tests = {
        "app/cart_test.py": "def test_total(cart):\n    assert cart.total\n",
        "app/test_imports.py": "def test_it_imports():\n    import app\n",
        "shop/tests.py": "from django.test import TestCase\n",
        "shop/test/helpers.py": "",
        "shop/test/cart_tests.py": "class A(TestCase):\n    def testTotal(self): ...\n",
        "spec/cart.js": "describe('cart', () => {})\n",
        "web/cart_test.ts": "Deno.test('cart', () => {})\n",
    }
    assert selected(tmp_path, own | tests)[0] == list(own)


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("..", "outside the project"), ("nope", "No file or folder"), ("b.py", "Did you mean"), ("a.txt", "not a source")],
)
def test_a_bad_path_is_refused(tmp_path, path, complaint):
    Workspace.of_texts({"a.py": "", "a.txt": ""}).write_to(tmp_path)
    with pytest.raises(BadInputError, match=complaint):
        resolve_targets(tmp_path, [path])
