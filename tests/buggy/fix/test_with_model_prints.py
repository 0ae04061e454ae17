import pytest

from bugs_buddy.buggy.fix.with_model.prints import AddedPrints
from bugs_buddy.core.workspace import File, Workspace

PY = "def f(xs):\n    try:\n        total = sum(xs)\n    except TypeError:\n        pass\n    print('Total', total)\n"
JS = "function f(xs) {\n  const total = sum(xs);\n  if (!total) return;\n  console.log('Total', total);\n}\n"


def cleaned(path, before, after, description="The total is wrong.", was_submitted=False):
    before, after = Workspace.of_texts({path: before}), Workspace.of_texts({path: after})
    prints = AddedPrints(before, after)
    return prints.keeping(prints.intended(description, before if was_submitted else after)).text(path)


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
        ("    try:", "    print('entering f with', xs)\n    print(f'now the list is {xs=}')\n    try:"),
        ("    try:", "    print('xs', xs, 'len', len(xs), 'type', type(xs), xs['a b c'])\n    try:"),
        ("    try:", "    print('What is in the list?', xs)  # debugging\n    try:"),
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


@pytest.mark.parametrize(
    ("path", "old", "new", "options"),
    [
        ("a.py", "pass", "print(f'Could not add up {xs}')", {}),
        ("a.py", "pass", "sys.stderr.write('warning: %s' % xs)\n        sys.stderr.flush()", {}),
        ("a.py", "pass", "logger.debug('no total for these rows: %s', xs)", {}),
        ("a.py", "pass", "pass\n    except OSError as e:\n        print(e, file=sys.stderr)\n        return 1", {}),
        ("a.py", "'Total', total)", "'Total', total)\n    sys.stdout.flush()", {}),
        ("a.py", "sum(xs)", "sum(xs)\n        print('Count:', len(xs))", {"description": "The count is not printed."}),
        ("a.py", "sum(xs)", "sum(xs)\n        print('Fertig')", {"was_submitted": True}),
        ("a.js", "  const", "  if (!xs) {\n    console.error(`none`);\n    return;\n  }\n  const", {}),
        ("a.js", "  const", "  console.warn(`Skipping ${xs}`);\n  const", {}),
    ],
)
def test_print_for_the_programs_users_stays_and_the_one_for_debugging_goes(path, old, new, options):
    before, debugging = (
        (PY, "\n    print('DEBUG sum of the list')\n") if path == "a.py" else (JS, "\n  console.log(xs);\n")
    )
    fixed = before.replace(old, new)
    assert cleaned(path, before, fixed.replace("\n", debugging, 1), **options) == fixed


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
