import pytest

from bugs_buddy.buggy.fix.with_model.prints import AddedPrints
from bugs_buddy.core.workspace import File, Workspace

PY = "def f(xs):\n    try:\n        total = sum(xs)\n    except TypeError:\n        pass\n    print('Total', total)\n"
JS = "function f(xs) {\n  const total = sum(xs);\n  if (!total) return;\n  console.log('Total', total);\n}\n"


def cleaned(path, before, after):
    return AddedPrints(Workspace.of_texts({path: before}), Workspace.of_texts({path: after})).keeping(()).text(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    try:", "    print(xs)  # what came in\n    try:"),
        ("    try:", "\n    # DEBUG\n    print(\n        'é',\n        xs,\n    )\n    try:"),
        ("    try:", "    import sys\n    print(xs, file=sys.stderr)\n    sys.stderr.flush()\n    try:"),
        ("    try:", "    import pdb; pdb.set_trace()\n    try:"),
        (
            "    try:",
            "    for x in xs:\n        if x:\n            print(x)\n        else:\n            print(0)\n    try:",
        ),
        ("    try:", "    print('Total', total)\n    logger.debug(xs)\n    try:"),
        ("def f", "from pprint import pprint\n\npprint(1)\ndef f"),
        ("pass", "print('oops')\n        breakpoint()"),
        ("sum(xs)", "sum(xs); print(total)"),
        ("total = ", "print(xs); total = "),
    ],
)
def test_python_is_as_it_was_once_its_debugging_is_taken_out(old, new):
    assert cleaned("a.py", PY, PY.replace(old, new)) == PY


@pytest.mark.parametrize("path", ["a.js", "a.ts"])
@pytest.mark.parametrize(
    "added",
    [
        "console.error('xs', xs); // look",
        "debugger;",
        "if (xs) console.log(xs)",
        "if (xs) {\n    console.dir(xs);\n  } else {\n    process.stderr.write(`none\n`);\n  }",
        "for (const x of xs) { console.log(x); }",
    ],
)
def test_script_is_as_it_was_once_its_debugging_is_taken_out(path, added):
    assert cleaned(path, JS, JS.replace("  const", f"  {added}\n  const")) == JS


@pytest.mark.parametrize(
    ("path", "before", "old", "new"),
    [
        ("a.py", PY, "'Total', total", "'Total:', total, file=sys.stderr"),
        ("a.py", PY, "    print('Total', total)", "    if total:\n        print('Total', total)"),
        ("a.py", PY, "sum(xs)", "sum(xs) if 'print(1)' else 0  # print(2)"),
        ("a.js", JS, "console.log('Total', total)", "console.error('Total', total.toFixed(2))"),
    ],
)
def test_print_that_is_reworded_or_moved_is_part_of_the_fix(path, before, old, new):
    fixed = before.replace(old, new)
    noisy = fixed.replace("\n", "\n    print(xs)\n" if path == "a.py" else "\n  console.log(xs);\n", 1)
    assert cleaned(path, before, noisy) == fixed


def test_file_keeps_its_encoding_and_line_endings():
    data = b"# coding: latin-1\r\ndef f():\r\n\treturn '\xe9' * 1"
    before = Workspace({"a.py": File(data)})
    after = before.with_text(
        "a.py", before.text("a.py").replace("\treturn", "\tprint('é')\n\treturn").replace("* 1", "* 2")
    )
    assert AddedPrints(before, after).keeping(()).files["a.py"].data == data.replace(b"* 1", b"* 2")


def test_new_script_that_only_printed_is_dropped_and_a_renamed_files_prints_stay():
    after = Workspace.of_texts({"b.py": PY, "look.py": "from b import f\n\nprint(f([1]))\n"})
    left = AddedPrints(Workspace.of_texts({"a.py": PY}), after).keeping(())
    assert {path: left.text(path) for path in left.files} == {"b.py": PY}
