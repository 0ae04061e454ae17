"""A diff from real git, with added, deleted and renamed files, from the submission to the grade."""

import subprocess

from tests.support import use


async def test_a_git_diff_that_adds_and_renames_files_earns_the_strict_reward(env, library, tmp_path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    def replace(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    library.load("task_hard").served.write_to(tmp_path)
    git("init", "-q")
    git("add", "-A")
    git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "As served")
    git("mv", "paginator.py", "pages.py")
    replace("history.py", "from paginator", "from pages")
    replace("pages.py", "start >= self.batches.size", "is_past(start, self.batches.total)")
    replace("pages.py", "\nclass Paginator", "from limits import is_past\n\n\nclass Paginator")
    (tmp_path / "limits.py").write_text("def is_past(start, total):\n    return start >= total\n")
    (tmp_path / "repro.py").write_text("print(")
    git("add", "-A")

    await env.reset(task_id="task_hard", reward="strict")
    refused = await use(env, "submit_root_cause", patch=git("diff", "--cached").replace("batches.size:", "size:"))
    assert (refused.grade, refused.steps_remaining, "self.batches.size:" in refused.tool_output) == (None, 19, True)
    result = await env.step({"tool": "submit_root_cause", "args": {"patch": git("diff", "--cached")}})
    assert (result.reward, result.observation.grader_score) == (1, 0.85)
