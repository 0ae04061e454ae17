"""Small projects, with and without a history."""

from datetime import UTC, datetime, timedelta

from bugs_buddy import BugPredictionWorkflow
from bugs_buddy.core.git import run_git
from tests.support import workspace

CALM = "def double(n: int) -> int:\n    return 2 * n\n"
RISKY = """\
def total(xs: list[int]) -> int:
    result = 0
    for i in range(len(xs) + 1):
        result += xs[i]
    return result


def run(text):
    try:
        return eval(text)
    except:
        pass
"""
_NEWEST = datetime(2020, 1, 1, tzinfo=UTC)


def written(folder, files):
    workspace({"pyproject.toml": "", **files}).write_to(folder)
    return folder


async def predicted(path, depth="quick", **options):
    result = await BugPredictionWorkflow(**options).execute(path=path, depth=depth)
    assert result.success, result.error
    return result.final_output


def ranking(report):
    return [each.path for each in report.files]


class Repository:
    def __init__(self, folder, files):
        self.folder = written(folder, files)
        self.git("init")
        self.commit("Begin", years_ago=9)

    def git(self, *arguments):
        return run_git(self.folder, "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments)

    def commit(self, message, years_ago=0):
        self.git("add", ".")
        self.git("commit", "--no-gpg-sign", "-m", message, f"--date={_NEWEST - timedelta(days=365 * years_ago)}")

    def change(self, path, message, years_ago=0, times=1):
        """The file keeps its size."""
        for _ in range(times):
            text = (self.folder / path).read_text()
            (self.folder / path).write_text(text.replace("2 *", "3 *") if "2 *" in text else text.replace("3 *", "2 *"))
            self.commit(message, years_ago)
