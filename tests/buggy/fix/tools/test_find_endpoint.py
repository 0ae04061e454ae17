import re

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import File, Workspace
from tests.buggy.fix.tools import web_apps as apps
from tests.buggy.fix.tools.using import call
from tests.support import workspace

FRAMEWORKS = ("FASTAPI", "FLASK", "DJANGO", "COMMONJS", "TYPESCRIPT")


async def handler(files, method, url):
    result = await call(files, "find_endpoint", method=method, url=url)
    found = re.search(r"^  handler (.*) \(", result.text, re.M)
    assert result.success == bool(found), result.text
    return found and found[1]


@pytest.mark.parametrize("name", FRAMEWORKS)
async def test_a_request_finds_the_handler_that_the_framework_would_run(name):
    files, requests = getattr(apps, name), getattr(apps, f"{name}_REQUESTS")
    assert [(method, url, await handler(files, method, url)) for method, url, _ in requests] == requests


@pytest.mark.parametrize("name", FRAMEWORKS)
async def test_files_saved_on_windows_give_the_same_answer(name):
    clean, (method, url, _) = workspace(getattr(apps, name)), getattr(apps, f"{name}_REQUESTS")[1]
    saved = {path: File(b"\xef\xbb\xbf" + file.data.replace(b"\n", b"\r\n")) for path, file in clean.files.items()}
    first, second = [await call(each, "find_endpoint", method=method, url=url) for each in (clean, Workspace(saved))]
    assert first.success and first.text == second.text


@pytest.mark.parametrize(
    ("files", "url", "behind"),
    [
        (apps.FASTAPI, "GET /api/v1/users/42", "users store deps cache db log"),
        (apps.DJANGO, "POST /shop/a/cart/3/", "views pricing timing urls"),
        (apps.DJANGO, "GET /shop/a/cart/3/", "views timing urls"),
        (apps.DJANGO, "GET /api/orders/", "api serializers stock timing"),
        (apps.COMMONJS, "GET /api/v1/users/42", "users store middleware tokens report app"),
    ],
)
async def test_the_files_are_those_that_the_request_reaches_and_no_others(files, url, behind):
    names = [re.search(r"([\w-]+)\.\w+$", path)[1] for path in (await call(files, "find_endpoint", url=url)).data]
    assert (names[0], set(names)) == (behind.split()[0], set(behind.split()))


async def test_middleware_is_listed_in_order_and_only_if_it_comes_first():
    text = (await call(apps.COMMONJS, "find_endpoint", url="GET /api/v1/users/1")).text
    assert re.findall(r"^  (?:middleware|handler|error handler) (\S+)", text, re.M) == [
        *("express.json()", "auth", "show", "(inline)")
    ]


@pytest.mark.parametrize(
    "url",
    [
        *("http://localhost:8000/api/v1/users/7#top", "localhost:8000/api/v1/users/7", "api/v1/users/7"),
        *("/api/v1/users/{id}", "/api/v1/users/:id", "/api/v1/users/<int:pk>"),
    ],
)
async def test_a_url_or_a_template_in_any_spelling_is_understood(url):
    assert await handler(apps.FASTAPI, "get", url) == "read_user"


async def test_a_route_that_an_earlier_one_hides_is_named():
    text = (await call(apps.FASTAPI, "find_endpoint", url="GET /api/v1/users/shadowed")).text
    assert "GET /api/v1/users/shadowed" in text.partition("tried later")[2]


async def test_with_no_method_each_method_is_traced():
    text = (await call(apps.COMMONJS, "find_endpoint", url="/api/v1/users/1")).text
    assert re.findall(r"handler (\w+) \(routes", text) == ["show", "remove"]


async def test_with_no_match_the_nearest_routes_or_the_other_methods_are_listed():
    near = (await call(apps.FASTAPI, "find_endpoint", url="DELETE /api/user/42")).text.splitlines()
    assert near[1].startswith("  DELETE /api/v1/users/{user_id}")
    assert (
        "other methods:\n  GET /api/v1" in (await call(apps.FASTAPI, "find_endpoint", url="PUT /api/v1/users/1")).text
    )
    assert "No FastAPI" in (await call({"a.py": "@mock.patch('a.b')\ndef f(): ..."}, "find_endpoint", url="/a.b")).text
    with pytest.raises(BadInputError, match="not an HTTP method"):
        await call(apps.FASTAPI, "find_endpoint", url="/", method="FETCH")


async def test_a_prefix_that_reading_cannot_tell_still_matches_and_is_flagged():
    routes = "import os, fastapi\nrouter = fastapi.APIRouter()\n@router.get('/users/{id}')\ndef user(id): ...\n"
    mounted = routes + "app = fastapi.FastAPI()\napp.include_router(router, prefix=os.environ['P'])\n"
    for code, note in ((routes, "may have a prefix"), (mounted, "only known when the code runs")):
        assert note in (await call({"a.py": code}, "find_endpoint", url="/v9/users/1")).text
        assert await handler({"a.py": code}, "GET", "/v9/orders/1") is None


async def test_cycles_and_broken_files_do_not_hide_the_other_routes():
    files = {
        "a.py": "from b import r, p\nfrom b import *\nq = p + q\n@r.get(q + x)\ndef f(): f()\nr.include_router(r)",
        "b.py": "from a import r, p\nfrom a import *\nurlpatterns = [path('x/', include('b'))]\n@app.get(\ndef (",
        "a.js": "const r = require('./b'); module.exports = r; r.use(r); r.use(); app.get('/x', (",
        "b.js": "module.exports = require('./a'); const a = [...a]; router.use(a)",
    }
    assert await handler(apps.FLASK | files, "GET", "/store/cart") == "Cart.get"
