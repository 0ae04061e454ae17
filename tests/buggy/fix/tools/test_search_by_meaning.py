import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from bugs_buddy.buggy.fix.tools.search_by_meaning import MODEL_VARIABLE
from tests.buggy.fix.tools.using import call

MODEL = "Xenova/all-MiniLM-L6-v2"
HAS_RUNTIME = sys.version_info < (3, 15)
SHOP = {
    "shop.py": """
        import os

        def parseHTTPDate(text): ...

        # Postage is free for heavy baskets.
        def fee(basket): ...

        class Accounts:
            def verify_password(self, user, password): ...
            def remove(self, user): ...
    """,
    "server.js": 'const x = 1;\n\napp.post("/refunds", (req, res) => {\n\n  res.send(reimburse(req));\n});\n',
    "vendor.min.js": "function postage(){}",
    "tests/test_shop.py": "def test_postage(): ...",
}


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    monkeypatch.delenv(MODEL_VARIABLE, raising=False)


async def names(query, files=SHOP, **more):
    return [each.name for each in (await call(files, "search_by_meaning", query=query, **more)).data]


async def test_words_match_inside_names_and_comments_in_any_form():
    assert await names("parsing of http dates") == ["parseHTTPDate"]
    assert await names("where are passwords verified?") == ["Accounts.verify_password"]
    assert await names("postage") == ["fee"]
    assert await names("postage", path="tests") == ["test_postage"]


async def test_a_handler_with_no_name_is_found():
    assert (await call(SHOP, "search_by_meaning", query="reimburse")).text.startswith('server.js:3-6: app.post("/ref')


@pytest.mark.parametrize("query", ['" NEAR( * :', "???", "日本語"])
async def test_a_query_is_only_words(query):
    assert "No code has a word" in (await call(SHOP, "search_by_meaning", query=query)).text


async def test_a_model_that_does_not_load_is_reported_and_words_still_work(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv(MODEL_VARIABLE, str(tmp_path))
    assert await names("postage") == ["fee"]
    cure = "model.onnx and tokenizer.json" if HAS_RUNTIME else "on an older Python"
    assert MODEL_VARIABLE in caplog.text and cure in caplog.text


@pytest.mark.slow
@pytest.mark.skipif(not HAS_RUNTIME, reason="ONNX Runtime has no wheel for this Python")
async def test_the_model_finds_what_shares_no_word_and_embeds_each_text_once(monkeypatch, tmp_path):
    from huggingface_hub import hf_hub_download

    try:
        for name in ("onnx/model.onnx", "tokenizer.json"):
            shutil.copy(hf_hub_download(MODEL, name), tmp_path)
    except OSError as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert await names("shipping cost") == []

    def kept():
        with closing(sqlite3.connect(tmp_path / "bugs-buddy/embeddings.sqlite")) as cache:
            return cache.execute("SELECT count(*) FROM vectors").fetchone()[0]

    monkeypatch.setenv(MODEL_VARIABLE, MODEL)
    assert (await names("shipping cost"))[0] == "fee"
    before = kept()
    monkeypatch.setenv(MODEL_VARIABLE, str(tmp_path))
    assert (await names("a large dog", SHOP | {"pets.py": "def big_hound(): ..."}))[0] == "big_hound"
    assert kept() == before + 1
