import json
from dataclasses import asdict

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.types import signature_of
from bugs_buddy.languages.typescript.types.model import Signature
from tests.languages.typescript.shown_types import listed, shown

pytest.importorskip("tree_sitter_typescript", reason="The typescript extra is not installed.")

DECLARED = """
import type { Request } from "express";
import { Map as Frozen } from "immutable";
interface Base { id: number }
interface User extends Base { name: string; age?: number }
interface User { admin: boolean }
interface Box<T extends object = Base, U = T[]> { one: T; many: U }
type Shape = { kind: "dot" } | { kind: "line"; length: number };
type Cents = number & { readonly __brand: "Cents" };
declare const tag: unique symbol;
type Id = string & { [tag]: true };
type Nullable<T> = { [K in keyof T]: T[K] | null };
enum Colour { Red, Green = 5, Blue }
const enum Way { Up = "up", "Far down" = "down" }
declare enum Ambient { A = 2, B }
namespace Geo { export enum Pole { N } export interface Point { x: number } }
const SIZES = ["s", 'm'] as const;
const RATES = { low: 1, high: 2 } as const;
const DEFAULTS = { retries: 3, tags: ["a"] };
const LIMIT = 10;
class Dto { name!: string; note?: string }
abstract class Animal { speak() {} }
function make(): Base { return { id: 1 }; }
"""


def read(source: str, name: str = "f", others: dict[str, str] | None = None, **options) -> Signature:
    return signature_of(Workspace.of_texts({"a.ts": source, **(others or {})}), "a.ts", name, **options)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("bigint | symbol | null | undefined | -1 | 'a\\n'", 'bigint|Symbol|null|undefined|-1|"a\\n"'),
        ("User", "{id: number, name: string, age: ?number, admin: boolean}"),
        ("Box", "{one: {id: number}, many: array<{id: number}>}"),
        ("Box<Date, 1>", "{one: Date, many: 1}"),
        ("Cents | Id | (string & {})", "number|string"),
        ("Shape & Base", '{kind: "dot", id: number}|{kind: "line", length: number, id: number}'),
        ("Shape & { kind: 'dot' }", '{kind: "dot"}'),
        ("Colour", "Colour.Red|Colour.Green|Colour.Blue"),
        ("Way", 'Way.Up|Way["Far down"]'),
        ("Ambient | Geo.Pole | Geo.Point", "2|3|Geo.Pole.N|{x: number}"),
        ("Exclude<Colour, Colour.Red>", "Colour.Green|Colour.Blue"),
        ("Record<Colour, 1>", "{0: 1, 5: 1, 6: 1}"),
        ("keyof typeof Colour", '"Red"|"Green"|"Blue"'),
        ("`${Way}`", '"up"|"down"'),
        ("`é-${number}px`", 'template<"é-", number, "px">'),
        ("readonly string[] | number", "array<string>|number"),
        ("[a: number, b?: string, ...c: Date[]]", "[number, ?string, ?Date]"),
        ("[1, ...[2, 3]]", "[1, 2, 3]"),
        ("{ [key: string]: number }", "record<string, number>"),
        ("{ run(a: 1): string; stop?(): void }", "{run: function<string>, stop: ?function<undefined>}"),
        ("Partial<Record<'a' | 'b', number>>", "{a: ?number, b: ?number}"),
        ("Required<Pick<User, 'age'>>", "{age: number}"),
        ("Readonly<Omit<User, keyof Base | 'admin'>>", "{name: string, age: ?number}"),
        ("Extract<Shape, { kind: 'line' }>", '{kind: "line", length: number}'),
        ("Exclude<'a' | 1 | null, string>", "1|null"),
        ("NonNullable<User['age']>", "number"),
        ("Awaited<Promise<Promise<1>>>", "1"),
        ("keyof Base | 2", '"id"|2'),
        ("(typeof SIZES)[number]", '"s"|"m"'),
        ("typeof SIZES[number]", '"s"|"m"'),
        ("(typeof RATES)[keyof typeof RATES]", "1|2"),
        ("typeof RATES.low | typeof LIMIT", "1|10"),
        ("typeof DEFAULTS", "{retries: number, tags: array<string>}"),
        ("Shape['kind']", '"dot"|"line"'),
        ("ReturnType<typeof make>", "{id: number}"),
        ("Nullable<Pick<User, 'id' | 'age'>>", "{id: number|null, age: ?number|null}"),
        ("{ [K in 'a' as `get${Capitalize<K>}`]?: K }", '{getA: ?"a"}'),
        ("ReadonlyMap<string, Set<number>>", "map<string, set<number>>"),
        ("Iterable<1> | (() => Promise<URL>)", "array<1>|function<promise<URL>>"),
        ("Dto", "{name: string, note: ?string}"),
        ("Animal", "!Animal"),
        ("Request", "!Request"),
        ("Frozen<string, 1>", "!Frozen<string, 1>"),
        ("Partial<Request>", "!Partial<Request>"),
        ("Base & Request", "!Base & Request"),
        ("{ node?: HTMLElement }", "{node: ?!HTMLElement}"),
        ("1 extends 2 ? 3 : 4", "!1 extends 2 ? 3 : 4"),
        ("int", "!int"),
    ],
)
def test_a_declared_type_is_read_or_named_as_unsupported(written, expected):
    assert shown(read(f"{DECLARED}\nfunction f(x: {written}) {{}}").parameters[0].type) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "function f<T, N extends number>(a: T[], b?: N, ...c: N[]) {}",
            "a: array<T>, b: ?number, ...c: array<number>",
        ),
        (
            "function f(a = 1, b = 'x', c = [true], d = new Date()) {}",
            "a: ?number, b: ?string, c: ?array<boolean>, d: ?Date",
        ),
        (
            "function f(a = Date.now(), b = Math.random, c = -Infinity) {}",
            "a: ?number, b: ?function<number>, c: ?number",
        ),
        ("enum E { A, B }\nfunction f(e = E.A) {}", "e: ?E.A|E.B"),
        ("type Fn<T> = (a: T, b?: string) => void;\nconst f: Fn<1> = (x, y) => {};", "x: 1, y: ?string"),
        ("const f = ((x) => x) as (a: Date) => Date;", "x: Date"),
        ("import { Handler } from 'web';\nconst f: Handler = (req) => req.a * 2;", "req: !Handler"),
        ("function f(a: 1): 1;\nfunction f(a: 2): 2;\nfunction f(x: any) {}", "x: 1|2"),
        ("export function f(a: 1): 1;\nexport function f(a: 1, b: 2): 2;\nexport function f(x, y?) {}", "x: 1, y: ?2"),
        ("function f(a: 1, b: 1): 1;\nfunction f(a: 2, b: 2): 2;\nfunction f(x: any, y: any) {}", "x: 1, y: 1"),
        ("function f(this: void, ...all: [1, 2]) {}", "arg0: 1, arg1: 2"),
        ("type C = { a: 1; b: 2 };\nfunction f<K extends keyof C>(k: K, v: C[K]) {}", 'k: "a"|"b", v: !C[K]'),
        ("type T = 1;\nfunction f<T>(x: T) {}", "x: T"),
    ],
)
def test_parameters_get_the_types_that_callers_see(source, expected):
    assert listed(read(source).parameters) == expected


def test_a_pattern_and_a_default_are_kept_as_source():
    (parameter,) = read("async function f({ a, b = 2 }: { a: 1; b?: 2 } = { a: 1 }) {}").parameters
    assert (parameter.name, parameter.pattern, parameter.default) == ("arg0", "{ a, b = 2 }", "{ a: 1 }")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Promise<number>", "number"),
        ("x is string", "boolean"),
        ("Response", "any"),
        ("object", "any"),
        ("Iterable<1>", "any"),
    ],
)
def test_a_result_has_no_promise_and_nothing_unreadable(written, expected):
    assert shown(read(f"function f(x: 1): {written} {{}}").returns) == expected


def test_types_are_followed_through_other_files_and_clashing_names_get_aliases():
    others = {
        "lib/index.ts": "export * from './order.js'; export * as old from './old';",
        "lib/order.ts": "enum State { New }\nexport interface Order { state: State; by: Person }",
        "lib/old.ts": "export enum State { Gone }\nexport default class { constructor(n: number) {} }",
        "env.d.ts": "interface Person { name: string }\ninterface Window { mine: 1 }",
        "more.ts": "export {}; declare global { type Count = number }",
    }
    source = """import { type Order as O, old } from "./lib"; import Old from "./lib/old"; const State = 1;
        function f(a: O, b: old.State, c: Old, d: Count, e: import("./lib").Order, w: Window) {}"""
    signature = read(source, others=others)
    assert listed(signature.parameters) == (
        "a: {state: State2.New, by: {name: string}}, b: State3.Gone, c: new Default(number), d: number, "
        "e: {state: State2.New, by: {name: string}}, w: !Window"
    )
    assert signature.names == {
        "State2": ("lib/order.ts", "State"),
        "State3": ("lib/old.ts", "State"),
        "Default": ("lib/old.ts", "default"),
    }


@pytest.mark.parametrize(
    "source", ["function f(x: import('./b').B[]) {}", "type T = import('./b').B[];\nfunction f(x: T) {}"]
)
def test_a_type_that_the_grammar_cuts_short_is_not_taken_for_its_start(source):
    assert read(source, others={"b.ts": "export type B = 1;"}).parameters[0].type.kind in ("unsupported", "array")


def test_a_recursive_type_is_named_even_through_an_operator():
    signature = read("""
        interface Tree { id: number; kids: Leaf[]; patch?: Partial<Tree> }
        interface Leaf extends Tree { of: Tree["id"] }
        function f(tree: Tree) {}""")
    assert listed(signature.parameters) == "tree: @Tree"
    assert {key: shown(each) for key, each in signature.definitions.items()} == {
        "Tree": "{id: number, kids: array<@Leaf>, patch: ?@Partial<Tree>}",
        "Leaf": "{id: number, kids: array<@Leaf>, patch: ?@Partial<Tree>, of: number}",
        "Partial<Tree>": "{id: ?number, kids: ?array<@Leaf>, patch: ?@Partial<Tree>}",
    }


@pytest.mark.parametrize(
    "source",
    [
        "type T = T;",
        "type T = Partial<T>;",
        "interface T extends U {} interface U extends T {}",
        "class T extends T {}",
        "const a = b, b = a; type T = typeof a;",
        "type G<X> = { a: G<X[]>; b: G<[X, X]> }; type T = G<1>;",
        "type T0 = 1;" + "".join(f"type T{n + 1} = [T{n}, T{n}, T{n}];" for n in range(20)) + "type T = T20;",
        "type T = " + "Array<" * 500 + "1" + ">" * 500,
        "type D = 0|1|2|3|4|5|6|7|8|9; type T = `" + "${D}" * 12 + "`;",
        "type T = " + " & ".join(f"({{a{n}: 1}} | {{b{n}: 1}})" for n in range(30)),
        "type T = { a: ; b number",
    ],
    ids=lambda source: source[:30],
)
def test_no_type_hangs_or_blows_up_or_spoils_the_next(source):
    signature = read(f"function f(x: T, y: number) {{}}\n{source}")
    assert len(json.dumps(asdict(signature))) < 1_000_000
    assert shown(signature.parameters[1].type) == "number"


CLASSES = """
class Store<T> {
  constructor(protected items: T[], limit = 3) {}
  add(item: T): void {}
  protected grow() {}
}
class Cart extends Store<string> {
  get size(): number { return 0; }
  static of(n: number) {}
  private secret() {}
  #hidden() {}
  render(into: HTMLElement) {}
  same = (other: this) => true;
}
class Money {
  private constructor(readonly cents: number) {}
  static sum(a: Money, b: Money): Money { return a; }
  static zero() { return new Money(0); }
  static of(cents: number): Money { return new Money(cents); }
  plus(other: Money) {}
}
class Sealed { private constructor() {} go() {} }
function f(this: Cart, by: Pick<Money, "cents">) {}
"""


def test_a_method_has_a_receiver_and_its_public_methods():
    signature = read(CLASSES, "Cart.size")
    assert shown(signature.receiver) == "new Cart(array<string>, ?number)"
    assert {each.name: list(map(shown, each.parameters)) for each in signature.methods} == {
        "same": ["new Cart(array<string>, ?number)"],
        "add": ["string"],
    }
    assert signature.names == {"Cart": ("a.ts", "Cart")}


@pytest.mark.parametrize(
    ("name", "parameters", "receiver"),
    [
        ("Cart.of", "n: number", None),
        ("Store.constructor", "items: array<T>, limit: ?number", None),
        ("Money.plus", "other: @Money", "Money.of(number)"),
        ("Sealed.go", "", "!Sealed"),
        ("f", "by: {cents: number}", "new Cart(array<string>, ?number)"),
    ],
)
def test_each_kind_of_member_has_the_receiver_it_needs(name, parameters, receiver):
    signature = read(CLASSES, name)
    assert (listed(signature.parameters), signature.receiver and shown(signature.receiver)) == (parameters, receiver)


def test_given_types_override_and_other_defaults_are_left_out():
    source = "interface Order { n: 1 }\nfunction f(a, b: any, c = 2, d?: 1, ...e) {}"
    signature = read(source, given={"a": "int[]", "b": "Order | str", "e": "float"}, return_type="bool")
    assert listed(signature.parameters) == (
        "a: array<integer>, b: {n: 1}|string, c: ?undefined, d: ?1, ...e: array<number>"
    )
    assert shown(signature.returns) == "boolean"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"amont": "int"}, "no parameter 'amont'. Did you mean 'amount'"),
        ({"amount": "number["}, "is not a type. Write it in TypeScript"),
        ({"amount": ""}, "is not a type"),
        ({"amount": "1; let a"}, "is not a type"),
        ({"amount": "Ordr[]"}, "'Ordr' is unknown in a.ts"),
    ],
)
def test_a_wrong_given_type_is_refused_with_its_cure(given, message):
    with pytest.raises(BadInputError, match=message):
        read("function f(amount) {}", given=given)


def test_a_file_as_windows_saves_it_reads_the_same():
    source = "type É = `é${number}`;\n/** @param {É} y */\nfunction f(x: É, y) {}\n"
    assert read("\ufeff" + source.replace("\n", "\r\n")) == read(source)
