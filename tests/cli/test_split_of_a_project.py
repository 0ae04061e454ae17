import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.factory.splits import split_for
from bugs_buddy.packs.reading import Library, Pack
from tests.factory.index import serving, tarball
from tests.factory.rows import BUGGY, FIX, commit, written
from tests.factory.shop import SHOP
from tests.support import workspace


def test_imported_fixes_keep_the_split_of_the_project_in_their_repository(cli, tmp_path):
    named = BUGGY.with_files(workspace({"pyproject.toml": '[project]\nname = "astral"'}).files)
    row = {"repo": str(tmp_path / "shop"), "base_commit": commit(tmp_path / "shop", named), "patch": FIX}
    row["problem_statement"] = "Ten items get no discount"
    arguments = "tasks", "import", written(tmp_path / "rows", row), "--out", tmp_path / "pack"

    assert "in the catalogue's 'validation' split" in " ".join(cli(*arguments, "--split", "train").err.split())
    assert cli(*arguments).code == 0
    pack = Pack(tmp_path / "pack")
    assert [each.split for each in pack.index.tasks] == ["validation"]
    with pytest.raises(BadInputError, match="Use another pack"):  # As if the catalogue had gained it since.
        split_for(pack, "shop", None, workspace({"sqlglot.py": ""}))


@pytest.mark.slow
def test_another_version_of_a_test_project_is_built_into_test(cli, tmp_path):
    with serving(tmp_path / "cache") as index:
        files = {f"sqlglot-0.1/{path}": file.text for path, file in SHOP.files.items()}
        index.add("sqlglot", "sqlglot-0.1.tar.gz", tarball(files))
        cli("tasks", "build", "pypi:SQLGlot==0.1", "--out", tmp_path / "pack", "--limit", 1, "--jobs", 1)
    assert [each.split for each in Library([tmp_path / "pack"]).entries] == ["test"]


def test_a_repositorys_history_is_not_built_into_train(cli, tmp_path):
    commit(tmp_path / "fork", SHOP.with_files(workspace({"setup.cfg": "[metadata]\nname = sqlglot"}).files))
    options = "--from-history", "--split", "train", "--out", tmp_path / "pack", "--jobs", 1
    ended = cli("tasks", "build", (tmp_path / "fork").as_uri(), *options)
    assert ended.code == 2 and "catalogue's 'test' split" in " ".join(ended.err.split())
