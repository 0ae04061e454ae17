"""The scanner as a whole: its settings, its silencers, and what it does with awkward projects and missing tools."""

import sys

import pytest

from bugs_buddy.buggy.predict.patterns import PATTERNS, find_patterns, tools
from bugs_buddy.buggy.predict.patterns.handlers import handlers
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import File, Workspace

FAULTY = """\
def run(text, xs):
    print("é", eval(text))
    try:
        return xs[len(xs)]
    except Exception:
        pass
"""
IN_FAULTY = [(2, "eval_exec"), (4, "off_by_one"), (5, "broad_exception")]
MISTYPED = 'label = "a" + 1\n'
HANDLER = """\
class PluginLoader:
    def cleanUp_temp_files(self):
        try:
            self.remove()
        except Exception:
            pass  # Best effort, since the feature is optional.
"""


@pytest.fixture
def scan(tmp_path):
    def scan(files, paths=None, *, contexts=(), check_types=False, python=None):
        workspace = Workspace({path: File(x if isinstance(x, bytes) else x.encode()) for path, x in files.items()})
        paths = list(files) if paths is None else paths
        return find_patterns(
            tmp_path, workspace, paths, python=python, acceptable_contexts=contexts, check_types=check_types
        )

    return scan


def places(found, path=None):
    return [(each.line, each.pattern) for each in found.findings if path in (None, each.file)]


def test_finding_names_the_code_the_cure_and_the_rule(scan):
    finding = scan({"a.py": FAULTY}).findings[0]
    assert (finding.file, finding.severity, finding.source) == ("a.py", "HIGH", "ruff:S307")
    assert "`eval(text)`" in finding.description
    assert "ast.literal_eval" in finding.advice
    assert PATTERNS[finding.pattern].kind == "design"


def test_eval_of_fixed_text_is_low(scan):
    assert [each.severity for each in scan({"a.py": 'eval("1 + 1")'}).findings] == ["LOW"]


def test_files_as_people_save_them_give_the_same_findings(scan):
    files = {
        "crlf.py": FAULTY.replace("\n", "\r\n"),
        "bom.py": "\ufeff" + FAULTY,
        "latin.py": FAULTY.replace(":\n", ":  # coding: latin-1\n", 1).encode("latin-1"),
        "tabs.py": FAULTY.replace("    ", "\t").rstrip(),
        "-my [1] dossier/données.py": FAULTY,
        "dist/venv/@odd.py": FAULTY,
    }
    found = scan(files, check_types=True)
    assert {path: places(found, path) for path in files} == dict.fromkeys(files, IN_FAULTY)
    assert found.notes == []


def test_only_the_paths_asked_for_are_reported_but_the_rest_give_types(scan):
    files = {"a.py": "from b import name\nname() + 1\n", "b.py": "def name() -> str:\n    return eval(input())\n"}
    found = scan(files, ["a.py"], check_types=True)
    assert [(each.file, each.source) for each in found.findings] == [("a.py", "ty:unsupported-operator")]
    assert scan(files, ["a.py"], check_types=False).findings == []


def test_broken_file_gets_a_located_error_and_is_still_scanned(scan):
    found = scan({"a.py": FAULTY + "\n\ndef broken(:\n    pass\n"})
    assert places(found) == [*IN_FAULTY, (9, "syntax_error")]


def test_broken_script_gets_a_located_error_and_is_still_scanned(scan):
    pytest.importorskip("tree_sitter_typescript")
    found = scan({"a.js": "// café\neval(text);\nlet = = 1;\n".encode("latin-1")})
    assert places(found) == [(2, "eval_exec"), (3, "syntax_error")]


def test_sound_script_that_only_tree_sitter_rejects_has_no_error(scan):
    pytest.importorskip("tree_sitter_typescript")
    pytest.importorskip("deno")
    assert scan({"a.ts": "declare const hook: { inject: (any) => void }\n"}).findings == []


def test_empty_file_and_binary_neighbour_do_no_harm(scan):
    found = scan({"blob.py": b"\0\1", "empty.py": "", "a.py": FAULTY}, ["a.py", "empty.py"])
    assert (places(found), found.notes) == (IN_FAULTY, [])


def test_code_that_is_nested_too_deeply_gives_a_note_and_the_other_findings(scan):
    found = scan({"a.py": FAULTY + "if run is None: run" + ".a" * 200})
    assert places(found) == IN_FAULTY
    assert found.notes == ["a.py is nested too deeply to be scanned for every pattern."]


def test_comment_silences_its_line_and_a_string_does_not(scan):
    text = 'eval(a)  # buggy: ignore\neval(a)  # noqa: S307\neval(a, "# buggy: ignore")\n'
    assert places(scan({"a.py": "a = input()\n" + text})) == [(4, "eval_exec")]


def test_comment_silences_a_line_of_a_script(scan):
    pytest.importorskip("tree_sitter_typescript")
    assert places(scan({"a.ts": "eval(a); // buggy: ignore\neval(a);\n"})) == [(2, "eval_exec")]


def test_broad_handler_is_accepted_in_a_listed_context():
    source = ParsedFile("app/config.py", HANDLER)
    words = ["cleanup", "TEMP", "cleanUp_temp_files", "plugin", "optional", "best effort", "config"]
    for context in (*words, "clean*", "app/*", "*.py"):
        assert list(handlers(source, ["version", context])) == [], context
    assert list(handlers(source, ["version"]))


def test_context_must_match_whole_words(scan):
    contexts = ["load", "option", "lib/*", "remove", "", "  ", "#"]
    assert places(scan({"app/config.py": HANDLER}, contexts=contexts)) == [(5, "broad_exception")]


def test_project_configuration_is_ignored_and_nothing_is_written(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text(FAULTY + MISTYPED)
    (tmp_path / "ruff.toml").write_text('fix = true\nexclude = ["a.py"]\nlint.ignore = ["ALL"]\n')
    (tmp_path / "ty.toml").write_text("not even toml")
    monkeypatch.setenv("RUFF_OUTPUT_FILE", str(tmp_path / "out"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    workspace = read_working_copy(tmp_path)
    found = find_patterns(tmp_path, workspace, ["a.py"], python=None, acceptable_contexts=(), check_types=True)
    assert (places(found), found.notes) == ([*IN_FAULTY, (7, "type_mismatch")], [])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_missing_tools_give_notes_and_the_other_findings(scan, monkeypatch):
    monkeypatch.setitem(sys.modules, "ruff", None)
    monkeypatch.setitem(sys.modules, "ty", None)
    found = scan({"a.py": FAULTY}, check_types=True)
    assert places(found) == IN_FAULTY
    assert [note.partition(" (")[0] for note in found.notes] == ["Ruff is not installed", "ty is not installed"]


def test_tools_that_run_too_long_are_stopped(scan, monkeypatch):
    monkeypatch.setattr(tools, "MOST_SECONDS", 0)
    found = scan({"a.py": FAULTY}, check_types=True)
    assert places(found) == IN_FAULTY
    assert ["was stopped" in note for note in found.notes] == [True, True]


def test_wrong_interpreter_gives_a_note_and_types_are_still_checked(scan):
    found = scan({"a.py": MISTYPED}, check_types=True, python="nowhere/python")
    assert places(found) == [(1, "type_mismatch")]
    assert "sandbox.python" in found.notes[0]
