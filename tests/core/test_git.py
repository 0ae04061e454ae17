import pytest

from bugs_buddy.core.git import GitError, GitMissingError, run_git


def test_a_failure_gives_its_first_line_and_keeps_the_rest(tmp_path):
    with pytest.raises(GitError) as raised:
        run_git(tmp_path, "--no-such-option")
    assert "--no-such-option" in str(raised.value) and "\n" not in str(raised.value)
    assert "usage" in raised.value.stderr


def test_a_hooks_variables_do_not_redirect_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other"))
    run_git(tmp_path, "init")
    assert [each.name for each in tmp_path.iterdir()] == [".git"]


def test_missing_git_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitMissingError):
        run_git(tmp_path, "status")
