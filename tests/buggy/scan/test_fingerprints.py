"""An edit changes the fingerprints of the functions that it can affect, and of no others."""

import pytest

from bugs_buddy.buggy.scan.fingerprints import Fingerprinter
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph

PYTHON = {
    "src/shop/__init__.py": "from .rates import rate\n",
    "src/shop/rates.py": """
import json
BASE = 10
TABLE = {}
TABLE["eu"] = BASE * 2
LIMIT = 5

def rate(region): return TABLE[region]
def capped(n): return min(n, LIMIT)
def shadowed(LIMIT): return LIMIT
def loaded(): return json.load(open("rates.json"))

if __name__ == "__main__":
    print(rate("eu"))
""",
    "src/shop/models.py": """
class Base:
    @property
    def label(self): return "base"

class Item(Base):
    cents: int

    def __init__(self, cents): self.cents = cents

    def doubled(self): return self.cents * 2

    def negated(self): return -self.cents
""",
    "app.py": """
import shop.rates
from shop import rate as lookup
from shop.models import *

def by_alias(region): return lookup(region)
def by_module(n): return shop.rates.capped(n)
def twice_removed(n): return by_module(n)
def typed(item: "Item"): return item.label
def untyped(item): return item.doubled()
def late(n):
    from shop.rates import LIMIT
    return n + LIMIT
def ping(n): return n and pong(n - 1)
def pong(n): return ping(n) + 77
""",
    "rates.json": "[1]",
}
SCRIPTS = {
    "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}',
    "src/types.ts": "export interface Order { cents: number }\nexport enum Speed { Slow, Fast }\n",
    "src/index.ts": 'export * from "./rates.js";\n',
    "src/rates.ts": """
const BASE = 10;
export const rate = (n: number) => n * BASE;
export function capped(n: number) { return Math.min(n, 55); }
export function shadowed(BASE: number) { return BASE; }
export default function (n: number) { return n + 33; }
export class Cart {
  constructor(public size: number = 44) {}
  grown() { return this.size + 66; }
  shrunk() { return this.size - 1; }
}
""",
    "src/app.ts": """
import type { Order } from "./types";
import { rate as lookup, Cart } from "@/index";
import plus, * as rates from "./rates";
import limits from "./limits.json";
export function byAlias(n: number) { return lookup(n); }
export function byModule(n: number) { return rates.capped(n); }
export function byDefault(n: number) { return plus(n); }
export function typed(order: Order) { return order.cents; }
export function grow(cart: Cart) { return cart.grown(); }
export function limited() { return limits.most; }
""",
    "src/limits.json": '{"most": 9}',
    "old.cjs": """
/** @typedef {{id: number}} User */
/** @param {User} user */
function one(user) { return 11; }
function two() { return 22; }
module.exports = { one, two, three() { return 88; } };
""",
    "use.cjs": """
const { one } = require("./old.cjs");
const old = require("./old.cjs");
exports.first = () => one();
exports.second = () => old.two();
exports.third = () => old.three();
""",
}


def affected(files, old, new):
    assert sum(text.count(old) for text in files.values()) == 1
    before = Workspace.of_texts(files)
    after = Workspace.of_texts({path: text.replace(old, new) for path, text in files.items()})
    graph, one, other = call_graph(after), Fingerprinter(before), Fingerprinter(after)
    functions = [
        Symbol(path, name)
        for path in files
        if not path.endswith(".json")
        for name, each in graph.symbols(path).definitions.items()
        if each.kind == "function"
    ]
    assert all(map(other.fingerprint, functions))
    return {each.name for each in functions if one.fingerprint(each) != other.fingerprint(each)}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("import json\n", "import json, os\n\n# Lines move.\n", ""),
        ('print(rate("eu"))', "print(1)", ""),
        ("BASE = 10", "BASE = 0", "rate by_alias"),
        ("LIMIT = 5", "LIMIT = 6", "capped by_module twice_removed late"),
        ("def capped(n): return min(n, LIMIT)", "", "by_module twice_removed"),
        ("import json\n", "import ujson as json\n", "loaded"),
        ("[1]", "[]", "loaded"),
        ('"base"', "None", "Base.label typed"),
        ("cents * 2", "cents * 3", "Item.doubled untyped"),
        ("cents: int", "cents: str", "Item.__init__ Item.doubled Item.negated typed untyped"),
        ("77", "78", "ping pong"),
        ("from .rates import rate", "from .rates import capped as rate", "by_alias"),
    ],
)
def test_an_edit_to_python_affects_what_rests_on_it(old, new, names):
    assert affected(PYTHON, old, new) == set(names.split())


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("const BASE = 10;", "\n\nconst BASE = 10;\n// Lines move.", ""),
        ("{ one, two,", "{ two, one,", ""),
        ("BASE = 10", "BASE = 0", "rate byAlias"),
        ("55", "56", "capped byModule"),
        ("33", "34", "default byDefault"),
        ("cents: number", "cents?: number", "typed"),
        ("66", "67", "Cart.grown grow"),
        ("44", "45", "Cart.constructor Cart.grown Cart.shrunk grow"),
        ('"most": 9', '"most": 0', "limited"),
        ("11", "12", "one first"),
        ("{id: number}", "{id: string}", "one first"),
        ("22", "23", "two second"),
        ("88", "89", "three third"),
        ("export function capped(n: number) { return Math.min(n, 55); }", "", "byModule"),
    ],
)
def test_an_edit_to_a_script_affects_what_rests_on_it(old, new, names):
    assert affected(SCRIPTS, old, new) == set(names.split())


def test_line_endings_and_a_byte_order_mark_change_nothing():
    for files, path, name in ((PYTHON, "app.py", "by_alias"), (SCRIPTS, "src/app.ts", "byAlias")):
        saved = {each: "\ufeff" + text.replace("\n", "\r\n") for each, text in files.items()}
        clean, other = (
            Fingerprinter(Workspace.of_texts(each)).fingerprint(Symbol(path, name)) for each in (files, saved)
        )
        assert clean and clean == other


LINKED = {
    "package.json": '{"workspaces": ["packages/*"]}',
    "packages/util/package.json": '{"name": "@app/util", "main": "dist/index.js"}',
    "packages/util/src/index.ts": "export const half = (n: number) => n / 2;",
    "values.ts": "const one = 1, zero = 0;\nexport { one as R };\nexport const TABLE = { a: () => 77 };",
    "values.cjs": "const two = 2, none = 0;\nexports.V = two;",
    "global.d.ts": "interface Size { n: 5 }",
    "app.ts": """
import { half } from "@app/util";
import { R, TABLE } from "./values.ts";
const old = require("./values.cjs");
export const byPackage = (n: number) => half(n);
export const byAlias = () => 1 / R;
export const byKey = (key: "a") => 1 / TABLE[key]();
export const byExports = () => 1 / old.V;
export const byGlobal = (size: Size) => 1 / size.n;
""",
}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("n / 2", "2 / n", "half byPackage"),
        ("one as R", "zero as R", "byAlias"),
        ("77", "0", "TABLE.a byKey"),
        ("V = two", "V = none", "byExports"),
        ("n: 5", "n: 0", "byGlobal"),
    ],
)
def test_an_edit_is_followed_through_packages_aliases_keys_and_global_types(old, new, names):
    assert affected(LINKED, old, new) == set(names.split())


ON_IMPORT = {
    "table.py": """
HANDLERS = {}
LIMIT = 3
def register(key): return lambda function: HANDLERS.setdefault(key, function)
def dispatch(key): return HANDLERS[key]()
def capped(n): return min(n, LIMIT)
import plugins
""",
    "plugins.py": "import table\nfrom table import register\n# More.\n",
    "names.py": """
import ast, rates
def by_name(name): return getattr(rates, name)
def by_text(): return getattr(rates, "USUAL", 0)
class Counter(ast.NodeVisitor):
    def count(self, tree): return self.visit(tree)
    # Visits.
""",
    "rates.py": "USUAL = 5\nRARE = 7\n",
    "table.ts": 'import * as ops from "./ops";\nexport const byKey = (key: "a") => ops[key]();',
    "ops.ts": "export const a = () => 77;",
    "main.ts": 'import "./patch";\nimport { limits } from "./limits";\nexport const most = () => limits.most;',
    "patch.ts": 'import { limits } from "./limits";\nlimits.most = 88;',
    "limits.ts": "export const limits = { most: 1 };",
}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("# More.", "@register('a')\nclass A: pass", "register dispatch"),
        ("# More.", "unused = register('a')(len)", "register dispatch"),
        ("# More.", "table.LIMIT = 0", "register dispatch capped"),
        ("# More.", "UNUSED = 1", ""),
        ("RARE = 7", "RARE = 0", "by_name"),
        ("USUAL = 5", "USUAL = 0", "by_name by_text"),
        ("# Visits.", "def visit_Name(self, node): pass", "by_name Counter.count Counter.visit_Name"),
        ("77", "0", "a byKey"),
        ("88", "0", "most"),
    ],
)
def test_an_edit_is_followed_through_registries_and_computed_names(old, new, names):
    assert affected(ON_IMPORT, old, new) == set(names.split())
