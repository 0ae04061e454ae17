import pytest

from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.importers import with_importers
from bugs_buddy.languages.python.resolver import PythonResolver

PROJECT = Workspace.of_texts(
    {
        "src/shop/__init__.py": "from .cart import total as cart_total\nfrom .rates import *\n",
        "src/shop/cart.py": "import json\nfrom .json import dump\ndef total(): ...\n",
        "src/shop/json.py": "def dump(): ...\n",
        "src/shop/rates.py": "from shop import *\ndef rate(): ...\n",
        "src/shop/fast.py": "try:\n    from .json import dump\nexcept ImportError:\n    from ujson import dump\n",
        "src/plugins/csv.py": "",
        "one/app/__init__.py": "",
        "one/main.py": "",
        "two/app/__init__.py": "",
        "two/main.py": "import app\n",
        "tests/helpers.py": "",
        "tests/test_cart.py": "import shop.cart\n",
    },
    Layout(import_roots=(".", "src")),
)


@pytest.mark.parametrize(
    ("importer", "module", "file"),
    [
        ("tests/test_cart.py", "shop.cart", "src/shop/cart.py"),
        ("tests/test_cart.py", "helpers", "tests/helpers.py"),
        ("src/shop/cart.py", ".", "src/shop/__init__.py"),
        ("src/shop/cart.py", ".json", "src/shop/json.py"),
        ("src/shop/cart.py", "json", None),
        ("src/shop/cart.py", "..plugins.csv", "src/plugins/csv.py"),
        ("src/shop/cart.py", ".....", None),
        ("one/main.py", "app", "one/app/__init__.py"),
        ("two/main.py", "app", "two/app/__init__.py"),
        ("two/main.py", "helpers", None),
    ],
)
def test_a_module_is_the_file_that_python_would_load(importer, module, file):
    assert PythonResolver(PROJECT).file(importer, module) == file


def test_a_search_of_all_folders_finds_what_a_changed_path_could_import():
    resolver = PythonResolver(PROJECT, search_all_folders=True)
    assert resolver.file("two/main.py", "helpers") == "tests/helpers.py"
    assert resolver.file("two/main.py", "json") is None


@pytest.mark.parametrize(
    ("module", "name", "expected"),
    [
        ("shop", "cart_total", [("src/shop/cart.py", "total")]),
        ("shop", "rate", [("src/shop/rates.py", "rate")]),
        ("shop", "cart", [("src/shop/cart.py", "")]),
        ("shop", "missing", []),
        ("shop.fast", "dump", [("src/shop/json.py", "dump")]),
        ("plugins", "csv", [("src/plugins/csv.py", "")]),
    ],
)
def test_a_name_is_followed_through_aliases_stars_cycles_and_namespace_packages(module, name, expected):
    resolver = PythonResolver(PROJECT)
    candidates = resolver.lookup(resolver.file("tests/test_cart.py", module), name)
    found = [each for each in candidates if not each.name or each.name in resolver.symbols(each.path).definitions]
    assert [(each.path, each.name) for each in found] == expected


def test_a_change_reaches_its_importers_and_not_those_of_a_namesake():
    assert with_importers(PROJECT, ["one/app/__init__.py"]) == {"one/app/__init__.py"}
    assert with_importers(PROJECT, ["two/app/__init__.py"]) == {"two/app/__init__.py", "two/main.py"}
    reached = with_importers(PROJECT, ["src/shop/cart.py"])
    assert reached == {"src/shop/cart.py", "src/shop/__init__.py", "src/shop/rates.py", "tests/test_cart.py"}
