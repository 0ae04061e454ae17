"""Rows to import, and the repositories that they name."""

import json

from bugs_buddy.core.git import run_git
from tests.factory.shop import SHOP
from tests.support import diff_of, workspace

PRICES = "shop/prices.py"
BUGGY = SHOP.with_text(PRICES, SHOP.text(PRICES).replace(">= 10", "> 10"))
BUG, FIX = diff_of(SHOP, PRICES, ">= 10", "> 10"), diff_of(BUGGY, PRICES, "> 10", ">= 10")
FILLER = workspace({f"shop/parts/p{n}.py": f"NUMBER = {n}\nSHARED = 1\n" for n in range(250)})


def commit(folder, files):
    files.write_to(folder)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Change"]):
        run_git(folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments)
    return run_git(folder, "rev-parse", "HEAD").decode().strip()


def written(file, *rows, encoding="utf-8", ending="\n"):
    file.write_bytes("".join((e if isinstance(e, str) else json.dumps(e)) + ending for e in rows).encode(encoding))
    return file


def real_fix(folder):
    """A large repository whose later commit has the fix."""
    base = commit(folder, BUGGY.with_files(FILLER.files))
    commit(folder, SHOP)
    row = {"instance_id": "me__shop-1", "repo": str(folder), "base_commit": base, "patch": FIX}
    return row | {"problem_statement": "Ten items get no discount\r\n\r\nEleven do.", "hints_text": "See line 5."}
