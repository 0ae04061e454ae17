import pytest

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.types import signature_of
from bugs_buddy.languages.typescript.types.model import Signature
from tests.languages.typescript.shown_types import listed, shown

pytest.importorskip("tree_sitter_typescript", reason="The typescript extra is not installed.")


def read(source: str, name: str = "f", others: dict[str, str] | None = None) -> Signature:
    return signature_of(Workspace.of_texts({"a.js": source, **(others or {})}), "a.js", name)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["@param {Number} x - The count, as {@link g} says"], "number"),
        (["@param {String} [x]"], "?string"),
        (["@param {integer} [x=1] How many"], "?integer"),
        (["@param {number=} x"], "?number"),
        (["@param {?number} x"], "null|number"),
        (["@param {*} x"], "any"),
        (["@param {!Array.<Array<*>>} x"], "array<array<any>>"),
        (["@param {Object.<string, number>} x"], "record<string, number>"),
        (["@param {('a b'|\"c\")} x"], '"a b"|"c"'),
        (["@param {{a: number,", "  b?: ?string}} x"], "{a: number, b: ?null|string}"),
        (["@param {function(number, string=): boolean} x"], "function<boolean>"),
        (["@param {function} x"], "function<any>"),
        (["@param x {bool}"], "boolean"),
        (["@param {Object} x", "@param {number} x.a", "@param {string} [x.b.c]"], "{a: number, b: {c: ?string}}"),
        (["@param {Object[]} x", "@param {number} x[].a"], "array<{a: number}>"),
        (["@template T", "@param {T[]} x"], "array<T>"),
        (["@template {string} K", "@param {K} x"], "string"),
        (["@type {(n: number) => string}"], "number"),
        (["@type {function(Date): string}"], "Date"),
        (["@param {Item} x"], "{price: number, note: ?string}"),
        (["@param {Pair<number>} x"], "[number, number]"),
        (["@param {Test} x"], "function<boolean>"),
        (["@param {import('./b.js').Far[]} x"], "array<1|2>"),
        (["@param {Level} x"], "1|2"),
        (["@param {Element} x"], "!Element"),
    ],
)
def test_jsdoc_declares_a_type(tags, expected):
    source = """
        /**
         * @typedef {Object} Item
         * @property {number} price
         * @property {string} [note]
         */
        /** @template T
         * @typedef {[T, T]} Pair */
        /** @callback Test
         * @param {number} n
         * @returns {boolean} */
        /** @enum {number} */
        const Level = { LOW: 1, HIGH: 2 };
    """
    comment = "/**\n" + "".join(f" * {each}\n" for each in tags) + " */"
    signature = read(f"{source}{comment}\nexport const f = (x) => x;", others={"b.js": "/** @typedef {1|2} Far */"})
    assert listed(signature.parameters) == f"x: {expected}"


def test_jsdoc_declares_a_pattern_a_rest_and_a_result():
    signature = read("""
        /**
         * @param {Object} options
         * @param {number} options.a
         * @param {...string} rest
         * @returns {Promise<number>}
         */
        exports.f = async function ({ a }, /** @type {Date} */ day, ...rest) {};""")
    assert listed(signature.parameters) == "arg0: {a: number}, day: Date, ...rest: array<string>"
    assert shown(signature.returns) == "number"


@pytest.mark.parametrize(
    ("source", "description", "name"),
    [
        ("exports.f = (x) => x;", "type N = 1; export function f(n: N): void;", "f"),
        ("export const f = (x) => x;", "export declare const f: (n: 1) => void;", "f"),
        ("module.exports = function f(x) {};", "declare function g(n: 1): void; export = g;", "f"),
        ("export default function f(x) {}", "export default function g(n: 1): void;", "f"),
        ("export class C { f(x) {} }", "export class C { f(n: 1): void }", "C.f"),
    ],
)
def test_a_declaration_file_beside_it_declares_its_types(source, description, name):
    assert listed(read(source, name, {"a.d.ts": description}).parameters) == "x: 1"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("function f(a = 60 * 60, b = `x`, { c = true } = {}) {}", "a: ?number, b: ?string, arg2: ?{c: ?boolean}"),
        ("function f(a, b) { return a; }\nf(1, ['x']);", "a: ~number, b: ~array<string>"),
        ("function f(a, b, c) { return c(a * 2, b.trim()); }", "a: ~number, b: ~string, c: ~function<untyped>"),
        ("const f = (xs) => xs.reduce((sum, x) => sum + x.price * x.n, 0);", "xs: ~array<{price: number, n: number}>"),
        ("function f(xs) { for (const { id } of xs) id.trim(); }", "xs: ~array<{id: string}>"),
        ("function f(xs) { for (let i = 0; i < xs.length; i++) xs[i] *= 2; }", "xs: ~array<number>"),
        ("function f(s) { return s.length && s[0] === '#'; }", "s: ~string"),
        ("function f(o) { const { a, b = 1 } = o; return a.c.trim() + b; }", "o: ~{a: {c: string}, b: ?number}"),
        ("function f(o) { o = o || {}; return o.n ?? 3; }", "o: ~{n: ?number}"),
        ("function f(x) { if (typeof x === 'string' || Array.isArray(x)) g(); }", "x: ~string|array<untyped>"),
        ("function f(op) { switch (op) { case 'add': return 1; } }", 'op: ~"add"|string'),
        ("function f(d, on) { return on ? d.getTime() : d - 1; }", "d: ~Date, on: ~boolean"),
        ("function f(...xs) { return Math.max(...xs); }", "...xs: ~array<number>"),
        ("function f(x) { return g(x) || f(x); }\nfunction g(s) { return s.trim(); }", "x: ~string"),
        ("function f(word, xs) { return word[0] + word.length + xs.length; }", "word: ~string, xs: ~array<untyped>"),
        ("class C { constructor(n) { this.n = n / 2; } }\nconst f = (x) => new C(x);", "x: ~number"),
        ("function f(x = null) { return x / 2; }", "x: ~?number|null"),
        ("function f(x) { return [1].map((x) => x * 2); }", "x: ~untyped"),
        ("function f(x) { x = String(x); return x.trim(); }", "x: ~untyped"),
        ("/** @param {Object} o */\nfunction f(o) { return o.a * 2; }", "o: ~{a: number}"),
    ],
)
def test_an_undeclared_type_comes_from_a_default_or_is_marked_as_a_guess(source, expected):
    assert listed(read(source).parameters) == expected


def test_a_prototype_method_has_a_receiver():
    signature = read(
        """
        function Tax(rate) { this.rate = rate; }
        /** @param {number} price */
        Tax.prototype.on = function (price) { return price * this.rate; };
        Tax.prototype._log = function () {};
        """,
        "Tax.on",
    )
    assert shown(signature.receiver) == "new Tax(number)"
    assert [each.name for each in signature.methods] == ["on"]
