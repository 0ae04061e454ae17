"""`propose` on small projects, with the real sandbox and real runs of the test command."""

import asyncio
import shutil
import sys
import textwrap
from contextlib import AsyncExitStack

import pytest

from bugs_buddy.buggy.fix import without_model
from bugs_buddy.buggy.fix.case import Case, Verdict
from bugs_buddy.buggy.fix.processes import scratch_folder
from bugs_buddy.buggy.fix.verifying import Steps, Verifier
from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.locating import suspects_by_text
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.mutations import Hints, Module
from bugs_buddy.languages.python.mutations.wide_repair import wide_mutations_at

PYTHON = f"{sys.executable} -S"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
FEES = "def fee(grams):\n    if grams < 100:\n        return 5\n    return 9\n"
slow = pytest.mark.slow


@pytest.fixture
async def case_for(tmp_path):
    async with AsyncExitStack() as stack:

        async def case_for(files, test, description="It is wrong.", say=lambda kind, text: None, hangs=False):
            data = {
                path: text if isinstance(text, bytes) else textwrap.dedent(text).encode()
                for path, text in files.items()
            }
            Workspace({path: File(each) for path, each in data.items()}).write_to(root := tmp_path / "my café")
            project = OpenProject(root, None, tmp_path / "graph.db", {})
            stack.push_async_callback(project.close)
            start, scratch = await project.workspace(), stack.enter_context(scratch_folder())
            verify = Verifier(root, root, start, Steps(test), scratch).verify if test else None
            if hangs:
                hasty = Verifier(root, root, start, Steps(test, seconds=0.1), stack.enter_context(scratch_folder()))
            verdict = await (hasty.verify if hangs else verify)(start) if verify else None
            assert not verdict or verdict.ending == ("hung" if hangs else "failed")
            return Case(description, project, start, test, None, verify, verdict, say, list)

        yield case_for


async def propose(case, asked=None):
    async def ask(choices):
        (asked if asked is not None else []).extend(choices)

    return await without_model.propose(case, ask)


def changed(case, proposal):
    return {path: proposal.workspace.text(path) for path in proposal.workspace.changed_since(case.workspace)}


def command_for(texts, test, output=""):
    return Command.of(
        Case("", None, Workspace.of_texts(texts), test, None, None, Verdict("failed", "", "", output), print, list)
    )


@slow
async def test_method_in_a_src_layout_is_fixed_from_a_selected_test_beside_an_unrelated_failure(case_for):
    cart = """\
        class Cart:
            def __init__(self):
                self.prices = []

            def total(self, discount):
                return sum(self.prices) + discount
    """
    tests = """
        from shop.cart import Cart

        def test_discount():
            cart = Cart()
            cart.prices += [30, 12]
            assert cart.total(5) == 37

        def test_unrelated():
            assert Cart().prices is None
    """
    files = {"src/shop/__init__.py": "", "src/shop/cart.py": cart, "tests/test_cart.py": tests}
    case = await case_for(files, f"PYTHONPATH=src {PYTEST} -x --tb=line tests -k discount")
    proposal = await propose(case)
    assert changed(case, proposal) == {"src/shop/cart.py": textwrap.dedent(cart).replace("+ discount", "- discount")}
    assert (proposal.root_cause.filename, proposal.root_cause.line) == ("src/shop/cart.py", 6)


@slow
async def test_default_is_fixed_from_a_unittest_subtest_that_hangs(case_for):
    tests = """
        import unittest
        from pages import numbers

        class Numbers(unittest.TestCase):
            def test_go_up_by_one(self):
                with self.subTest("three"):
                    self.assertEqual(numbers(3), [1, 2, 3])

            def test_go_up_as_told(self):
                self.assertEqual(numbers(8, 3), [1, 4, 7])
    """
    source = "def numbers(last, step=0):\n    end = 1\n    while end <= last:\n        end += step\n"
    source += "    return list(range(1, end, step))\n"
    case = await case_for({"pages.py": source, "test_pages.py": tests}, f"{PYTHON} -m unittest test_pages", hangs=True)
    assert changed(case, await propose(case)) == {"pages.py": source.replace("step=0", "step=1")}


async def test_script_is_the_reproduction_and_the_file_keeps_its_bytes(case_for):
    source = "# coding: latin-1\r\ndef area(width, height):\r\n\treturn width * width  # é".encode("latin-1")
    script = "import sys\nfrom shapes import area\nassert area(3, int(sys.argv[1])) == 15\nassert area(2, 7) == 14\n"
    case = await case_for({"shapes.py": source, "repro.py": script}, f"{PYTHON} repro.py 5")
    fixed = (await propose(case, asked := [])).workspace
    assert not asked  # Both ways to write the product pass, and they are one answer.
    assert fixed.changed_since(case.workspace) == ["shapes.py"]
    assert fixed.files["shapes.py"].data in (
        source.replace(b"width * width", new) for new in (b"width * height", b"height * width")
    )


@slow
async def test_patch_that_breaks_a_test_outside_the_selection_is_not_offered(case_for):
    files = {
        "fees.py": FEES,
        "test_new.py": "from fees import fee\ndef test_limit(): assert fee(100) == 5\n",
        "test_old.py": "from fees import fee\ndef test_limit(): assert fee(100) == 9\n",
    }
    case = await case_for(files, f"{PYTEST} test_new.py")
    proposal = await propose(case)
    assert proposal.workspace is case.workspace
    assert proposal.root_cause.filename == "fees.py"
    assert proposal.root_cause.explanation.startswith("A lead")


@slow
async def test_patch_that_only_deletes_behaviour_is_withheld(case_for):
    source = "import os\n\n\ndef save():\n    os.remove('/no/such/file')\n    return 'saved'\n"
    script = "from saving import save\nassert save() == 'saved'\n"
    case = await case_for({"saving.py": source, "repro.py": script}, f"{PYTHON} repro.py")
    proposal = await propose(case)
    assert proposal.workspace is case.workspace
    assert any("deletes behaviour" in note for note in proposal.notes)


async def test_with_no_command_the_descriptions_example_is_the_reproduction(case_for):
    description = "```python\nfrom words import longest\nprint(longest(['ab', 'wxyz', 'q']))\n```\nI expected `'wxyz'`."
    source = "def longest(words):\n    return min(words, key=len)\n"
    case = await case_for({"words.py": source}, None, description)
    proposal = await propose(case)
    assert changed(case, proposal) == {"words.py": source.replace("min", "max")}
    assert proposal.reproduction_passes


@slow
async def test_script_that_writes_where_the_sandbox_forbids_is_run_for_real(case_for):
    source = FEES + "\n\ndef log():\n    open('fees.log', 'w').close()\n"
    script = "from fees import fee, log\nlog()\nassert [fee(99), fee(100), fee(101)] == [5, 5, 9]\n"
    case = await case_for({"fees.py": source, "repro.py": script}, f"{PYTHON} repro.py")
    assert changed(case, await propose(case)) == {"fees.py": source.replace("<", "<=")}


@slow
@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
async def test_javascript_is_fixed_through_the_call_graph(case_for):
    source = "function isAdult(age) {\n  return age > 18;\n}\n"
    source += "export function admit(person) {\n  return isAdult(person.age);\n}\n"
    tests = """
        import assert from "node:assert";
        import { admit } from "./door.mjs";
        assert.deepEqual([17, 18, 19].map((age) => admit({ age })), [false, true, true]);
    """
    case = await case_for({"door.mjs": source, "door.test.mjs": tests}, "node door.test.mjs")
    proposal = await propose(case)
    assert changed(case, proposal) == {"door.mjs": source.replace(">", ">=")}
    assert any("No other tests were run" in note for note in proposal.notes)


async def test_cancelling_ends_the_search(case_for):
    trying = asyncio.Event()
    files = {"fees.py": FEES, "repro.py": "from fees import fee\nassert fee(1) == 'free'\n"}
    case = await case_for(files, f"{PYTHON} repro.py", say=lambda _, text: text.startswith("Trying") and trying.set())
    task = asyncio.create_task(propose(case))
    await trying.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize(
    ("test", "program"),
    [
        ("python repro.py --fast", ["repro.py", "--fast"]),
        ("DEBUG=1 uv run python3.12 -X dev ./repro.py", ["repro.py"]),
        ("python -m pytest repro.py", []),
        ("python repro.py | grep ok", []),
        ("python suite.py", []),
        ("python 'repro.py", []),
    ],
)
def test_only_a_plain_run_of_a_script_counts_as_one(test, program):
    assert command_for({"repro.py": "", "suite.py": "unittest.main()"}, test).program == program


def test_only_failures_that_the_user_saw_must_be_fixed():
    tests = ["t.py::test_a[1]", "t.py::test_a[12]", "t.py::C::test_ab", "u.py::test_a[1]"]
    assert command_for({}, "pytest", "FAILED t.py::test_a[1] - no").reported(tests) == tests[:1]
    assert command_for({}, "make test", "test_a ... ok\nFAIL: test_ab (t.C.test_ab)").reported(tests) == [tests[2]]


def test_innermost_frame_outside_the_tests_is_the_first_suspect():
    texts = {
        "a b/app.py": "def outer():\n    return inner()\n\n\ndef inner():\n    x = 0\n    return 1 / x\n",
        "tests/test_app.py": "def test_it():\n    outer()\n",
    }
    places = (
        ("tests/test_app.py", 2),
        ("a b/app.py", 2),
        ("a b/app.py", 7),
        ("/usr/lib/app.py", 1),
        ("a b/app.py", 99),
    )
    output = "\n".join(f'  File "{path}", line {line}, in f' for path, line in places)
    found = suspects_by_text(command_for(texts, "make test", output), "It crashes.")
    assert (found[0].file, found[0].line) == ("a b/app.py", 7)
    assert {each.file for each in found} == {"a b/app.py"}


def test_shell_script_leads_to_what_its_program_calls():
    texts = {"fees.py": FEES, "other.py": FEES.replace("fee", "tax"), "check.sh": "python cli.py | grep 5"}
    texts["cli.py"] = "from fees import fee\ndef main():\n    print(fee(100))\n"
    assert {each.file for each in suspects_by_text(command_for(texts, "sh check.sh"), "No.")} == {"cli.py", "fees.py"}


@pytest.mark.parametrize(
    ("test", "files", "selects"),
    [
        ("python -m pytest -q", ["a/test_x.py", "ab/test_y.py"], False),
        ("timeout 9 pytest ./a/", ["a/test_x.py"], False),
        ("pytest ab/test_y.py::test_it", ["ab/test_y.py"], True),
        ("python -m pytest -m quick", ["a/test_x.py", "ab/test_y.py"], True),
    ],
)
def test_command_that_hangs_tells_which_tests_it_would_have_run(test, files, selects):
    texts = dict.fromkeys(["a/test_x.py", "ab/test_y.py"], "def test_it(): pass")
    command = command_for(texts, test)
    assert ([path for path in texts if command.may_run(f"{path}::test_it")], command.selects_tests) == (files, selects)


def test_request_in_the_description_leads_to_what_its_route_calls():
    texts = {
        "app.py": "from flask import Flask\nfrom sums import add_up\napp = Flask('x')\n\n"
        "@app.get('/v1/<int:n>')\ndef show(n):\n    return add_up(n)\n",
        "sums.py": "def other():\n    return 1\n\n\ndef add_up(n):\n    return n - 1\n",
    }
    found = {(each.file, each.line) for each in suspects_by_text(command_for(texts, "make test"), "GET /v1/7 gives 6.")}
    assert ("sums.py", 6) in found
    assert ("sums.py", 2) not in found


@pytest.mark.parametrize(
    ("buggy", "fixed"),
    [
        ("    raise ValueError(a)", "    raise Refused(a)"),
        ("    return a", "    return a % b"),
        ("    self.n += a", "    if a:\n        self.n += a"),
        ("    self.n += a", "    self.n += a\n    self.b = b"),
        ("    return max(a)", "    return max(a, b)"),
        ("    for c in a:\n        b(c)", "    for c in a[1:]:\n        b(c)"),
        ("    for c in a:\n        yield c", "    for c in a[b:]:\n        yield c"),
        ("    return f(a, b)", "    return f(a, b[1:])"),
        ("    return f(a, b)", "    return f(a, b - a)"),
        ("    return [b]", "    return a + [b]"),
        ("    return []", "    return [b]"),
        ("    return 1 + len(a)", "    return 1 + b"),
        ("    return True", "    return b == 0"),
        ("    if a == 0:\n        b()", "    if a <= 1:\n        b()"),
        ("    c = set()\n    return c", "    c = set()\n    c.add(b)\n    return c"),
    ],
)
def test_further_mutations_put_back_what_was_left_out_or_mixed_up(buggy, fixed):
    head = "from errors import Refused\n\n\ndef f(self, a, b):\n"
    text = f"{head}{buggy}\n"
    found = wide_mutations_at(Module("m.py", text), [5], Hints())
    assert f"{head}{fixed}\n" in {text[: each.start] + each.text + text[each.end :] for each in found}
