import pytest

from bugs_buddy.core.errors import BadInputError, SandboxError
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.find_references import FindReferences
from bugs_buddy.env.tools.go_to_definition import GoToDefinition
from bugs_buddy.languages.lsp import isolated
from bugs_buddy.proof.certificate import SigningKey
from tests.support import use, workspace

FILES = {
    "src/shop/__init__.py": "from .cart import LIMIT, Cart",
    "src/shop/cart.py": """
        import os, yaml
        LIMIT = 3
        class Cart:
            def __init__(self):
                self.total = 0
            def add(self, total):
                "😀😀😀😀"; self.total = min(total, LIMIT)
        def show(cart):
            return cart.total, os.getcwd(), yaml.safe_load("LIMIT")
    """,
    "tests/test_cart.py": "from shop import LIMIT as MOST, Cart\ncart = Cart()\nassert cart.total < MOST",
    "dist/other.py": "from shop import LIMIT",
    "deep.py": "from shop import LIMIT\nLIMIT" + "+1" * 20_000,
}


@pytest.fixture
def ask(sandbox):
    context = Context(workspace(FILES, Layout(import_roots=(".", "src"))), sandbox, SigningKey())

    async def ask(tool, filename, line, symbol):
        text = (await tool(filename=filename, line=line, symbol=symbol).run(context)).text
        return [each.partition(": ")[0].rpartition("/")[2].partition(",")[0] for each in text.split("\n")]

    return ask


@pytest.mark.parametrize(
    ("line", "symbol", "expected"),
    [
        (7, "LIMIT", ["cart.py:2"]),
        (7, "total", ["cart.py:6"]),
        (9, "cart.total", ["By name only", "cart.py:5", "cart.py:7"]),
        (9, "getcwd()", ["getcwd is built in"]),
        (9, "safe_load", ["No definition of safe_load was found in the codebase."]),  # Although it is installed here.
    ],
)
async def test_definitions_are_found_only_in_the_codebase(ask, line, symbol, expected):
    assert await ask(GoToDefinition, "cart.py", line, symbol) == expected


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("LIMIT", ["other.py:1", "__init__.py:1", "cart.py:2", "cart.py:7", "test_cart.py:1", "test_cart.py:3"]),
        ("self.total", ["cart.py:5", "cart.py:7", "test_cart.py:3", "By name only", "cart.py:9"]),
    ],
)
async def test_references_follow_aliases_and_mark_guesses(ask, symbol, expected):
    assert await ask(FindReferences, "cart.py", 7, symbol) == expected


@pytest.mark.parametrize(
    ("filename", "line", "message"),
    [("cart.py", 9, "Lines that have it: 2, 7"), ("cart.py", 99, "has 9 lines"), ("deep.py", 1, "over 400 deep")],
)
async def test_a_place_that_cannot_be_followed_is_the_agents_fault(ask, filename, line, message):
    with pytest.raises(BadInputError, match=message):
        await ask(FindReferences, filename, line, "LIMIT")


async def test_a_file_in_another_encoding_is_followed_to_the_right_column(sandbox):
    source = "# coding: latin-1\r\ndef near(): ...\r\ndef far(): ...\r\nfar('éééé'); near()\r\n"
    context = Context(Workspace({"old.py": File(source.encode("latin-1"))}), sandbox, SigningKey())
    found = await FindReferences(filename="old.py", line=4, symbol="near").run(context)
    assert found.text == "old.py:2: def near(): ...\nold.py:4: far('éééé'); near()"
    found = await GoToDefinition(filename="old.py", line=4, symbol="near").run(context)
    assert found.text == "old.py:2: def near(): ..."


async def test_they_are_off_by_default_see_edits_and_spend_no_step_when_the_server_fails(env, monkeypatch):
    where = {"filename": "pricing.py", "line": 4, "symbol": "FLAT_SHIPPING"}
    await env.reset(task_id="task_easy")
    assert "is not on in this episode" in (await use(env, "go_to_definition", **where)).tool_output
    await env.reset(task_id="task_easy", tools=["edit_file", "find_references"])
    await use(env, "edit_file", filename="pricing.py", old="= 4.99", new="= 4.99\nCHEAP = FLAT_SHIPPING")
    with monkeypatch.context() as broken, pytest.raises(SandboxError, match="language server failed"):
        broken.setattr(isolated, "bundled", lambda _: "/bin/false")
        await use(env, "find_references", **where)
    seen = await use(env, "find_references", **where)
    assert "pricing.py:5: CHEAP = FLAT_SHIPPING" in seen.tool_output and seen.steps_remaining == 18
