import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.factory import splits
from bugs_buddy.factory.projects.fingerprints import fingerprint_of
from bugs_buddy.factory.projects.lock import Lock, LockedProject
from bugs_buddy.factory.splits import split_for
from tests.support import workspace

LINES = [f"RULE_{number} = compile_rule('the rule with the number', {number})\n" for number in range(200)]
NAMED = {"pyproject.toml": '[project]\nname = "SQLGlot"\n'}


@pytest.mark.parametrize(
    ("project", "files", "split"),
    [
        ("sqlglot", {}, "test"),
        ("SQLGlot", {}, "test"),
        ("Python_Dotenv", {}, "validation"),
        ("work", NAMED, "test"),
        ("work", {"sqlglot/__init__.py": ""}, "test"),
        ("semver", {"sqlglot/__init__.py": ""}, "test"),
        ("drawing", {"affine.py": "", "canvas.py": ""}, "train"),
        ("uses-it", {"app.py": "import sqlglot", "requirements.txt": "sqlglot"}, "train"),
    ],
)
def test_a_catalogue_project_is_known_by_any_of_its_names(project, files, split):
    assert split_for(None, project, None, workspace(files)) == split


@pytest.mark.parametrize(
    ("path", "lines", "split"),
    [
        ("ours/rules.py", LINES, "test"),
        ("ours/rules.py", [line.replace("'", '"').replace(" = ", "=") for line in LINES[:140]], "test"),
        ("ours/rules.py", LINES[:10], "train"),
        ("ours/_vendor/rules.py", LINES, "train"),
    ],
    ids=["renamed", "reformatted-and-cut", "a-few-lines", "vendored"],
)
def test_a_fork_is_known_by_its_code(monkeypatch, caplog, path, lines, split):
    entry = LockedProject(version="1", fingerprint=fingerprint_of(workspace({"a.py": "".join(LINES)})), pins={})
    monkeypatch.setattr(splits, "catalogue_lock", lambda: Lock(projects={"sqlglot": entry}))
    assert split_for(None, "fork", None, workspace({path: "".join(lines)})) == split
    assert ("fork is or holds sqlglot" in caplog.text) == (split == "test")


@pytest.mark.parametrize(("project", "asked"), [("sqlglot", "train"), ("sqlglot", "validation"), ("astral", "train")])
def test_a_project_cannot_be_moved_towards_training(project, asked):
    with pytest.raises(BadInputError, match=f"{project} is in the catalogue's .* Give no split"):
        split_for(None, project, asked)


def test_a_project_can_be_held_out_if_that_is_asked_for():
    assert split_for(None, "semver", "test") == "test"
    assert split_for(None, "semver", None, otherwise="test") == "train"
