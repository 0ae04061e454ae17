import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.list_files import ListFiles
from tests.support import workspace

PATHS = ("README.md", "a.py", "src/b.py", "src/é x.ts", "src/pages/[id].js", "src/pages/Users.js")


async def listed(paths=PATHS, **args):
    return await ListFiles.from_args(args).run(Context(workspace(dict.fromkeys(paths, "")), None, None))


async def test_a_folder_shows_its_own_entries_with_folders_first():
    assert (await listed()).text == "src/ (4 files)\nREADME.md\na.py"
    assert (await listed(path="./src/")).data == ["src/pages/", "src/b.py", "src/é x.ts"]


@pytest.mark.parametrize(
    ("args", "found"),
    [
        ({"pattern": "*.py"}, ["a.py", "src/b.py"]),
        ({"pattern": "**/*.py"}, ["a.py", "src/b.py"]),
        ({"pattern": "./*.py"}, ["a.py"]),
        ({"pattern": "src/*.{ts,js}"}, ["src/é x.ts"]),
        ({"pattern": "*user*"}, ["src/pages/Users.js"]),
        ({"pattern": "[id].js"}, ["src/pages/[id].js"]),
        ({"pattern": "[!a].p?"}, ["src/b.py"]),
        ({"pattern": "pages/U*", "path": "src"}, ["src/pages/Users.js"]),
        ({"pattern": "*.md", "path": "src"}, []),
    ],
)
async def test_a_glob_finds_files(args, found):
    assert (await listed(**args)).data == found


async def test_a_long_list_says_that_it_is_partial():
    result = await listed([f"{n}.py" for n in range(250)], pattern="*")
    assert len(result.data) == 200 and "first 200 of 250" in result.text


async def test_a_glob_that_would_backtrack_for_ever_just_answers():
    assert "No file" in (await listed(["a" * 200], pattern="*a" * 50 + "b")).text


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ({"path": "scr"}, "Did you mean 'src'"),
        ({"path": "a.py"}, "is a file"),
        ({"path": "pages"}, "whole path: src/pages"),
        ({"path": "src/*.py"}, "as `pattern`"),
        ({"path": "../.."}, "No folder"),
        ({"pattern": "[z-a]"}, "not a glob"),
        ({"pattern": "{a,b}" * 30}, "alternatives"),
    ],
)
async def test_bad_input_is_explained(args, why):
    with pytest.raises(BadInputError, match=why):
        await listed(**args)
