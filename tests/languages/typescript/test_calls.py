import random

import pytest

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.languages.callgraph import Symbol, call_graph
from tests.support import workspace

pytest.importorskip("tree_sitter_typescript", reason="It needs the typescript extra.")

FILES = {
    "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}} // A comment.',
    "src/index.ts": "export * from './core.js'; export { helper as renamed } from './core'",
    "src/core.ts": """
        export function helper() {}
        export default function main() {}
        export class Base { constructor() {} save() {} }
        export class Child extends Base {
          constructor(private peer: Base) { super() }
          save() { super.save(); this.peer.save() }
          rareName = () => {}
          static make(): Child { return new Child(new Base()) }
        }
        export class Loop extends Loop {}
        export const shared = new Child(null)
        export const api = { get() {}, helper }
        export namespace Space { export function inner() { other() }; function other() {} }
    """,
    "src/old.js": """
        function Stack() {}
        Stack.prototype.peek = function () { return this.top() }
        Stack.prototype.top = function () {}
        const twice = (x) => x * 2
        module.exports = { Stack, twice, own() {} }
    """,
    "src/single.cjs": "module.exports = function () {}\nmodule.exports.extra = () => {}",
    "src/broken.ts": "function fine() { other() }\nfunction other() {}\nfunction bad( {",
}
CORE = "import * as core from './core'"


def called(graph, name):
    return [edge.callee.name + "?" * (not edge.certain) for edge in graph.callees(graph.find_one(name))]


@pytest.mark.parametrize(
    ("imports", "body", "expected"),
    [
        ("import { helper as h } from './core'", "h()", ["helper"]),
        ("import { renamed, helper } from '@/index'", "renamed(); helper?.()", ["helper", "helper"]),
        ("import anything from './core'", "anything()", ["main"]),
        (CORE, "core.api.get(); core.api.helper(); core.Space.inner()", ["api.get", "helper", "Space.inner"]),
        (CORE, "given.save(); core.shared.save()", ["Child.save", "Child.save"]),
        (CORE, "const made = new core.Base(); made.save()", ["Base.constructor", "Base.save"]),
        (CORE, "core.Child.make().save()", ["Child.save", "Child.make"]),
        (CORE, "new core.Loop().nothing()", ["Loop"]),
        (CORE, "unknown.map(core.helper); unknown.push(given)", ["helper"]),
        ("import { helper } from './core'", "unknown.map((helper) => helper())", []),
        ("import { helper as unknown } from './core'", "unknown()", []),
        ("import { helper } from 'a-package'", "helper(); helper.rareName()", []),
        ("const { twice, Stack } = require('./old')", "twice(1); new Stack().peek()", ["twice", "Stack.peek", "Stack"]),
        ("const old = require('./old')", "old.own()", ["own"]),
        ("const single = require('./single.cjs')", "single(); single.extra()", ["default", "extra"]),
        ("", "const { helper } = await import('./core'); helper()", ["helper"]),
        ("", "[1].forEach(() => this.own())", ["User.own"]),
        ("", "unknown.rareName(); own()", ["Child.rareName?"]),
        ("function Row() {}", "return <div><Row /></div>", ["Row"]),
    ],
)
def test_calls_resolve_through_imports_methods_and_callbacks(imports, body, expected):
    source = f"{imports}\nclass User {{ own() {{}}\n async run(given: core.Child | null, unknown) {{ {body} }} }}"
    assert called(call_graph(workspace({**FILES, "src/user.tsx": source})), "User.run") == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Child.save", ["Base.save", "Base.save"]),
        ("Child.constructor", ["Base.constructor"]),
        ("Stack.peek", ["Stack.top"]),
        ("inner", ["Space.other"]),
        ("fine", ["other"]),
    ],
)
def test_calls_resolve_within_a_file_even_a_broken_one(name, expected):
    assert called(call_graph(workspace(FILES)), name) == expected


def test_callers_are_found_under_any_name():
    graph = call_graph(workspace({**FILES, "app.js": "import { renamed as r } from './src'\nconst go = () => r()"}))
    assert [edge.caller for edge in graph.callers(Symbol("src/core.ts", "helper"))] == [Symbol("app.js", "go")]


def test_beside_python_a_script_is_searched_only_when_it_is_named():
    graph = call_graph(workspace({**FILES, "tool.py": "def run(): ..."}))
    assert graph.find_one("twice", "old.js") == Symbol("src/old.js", "twice")
    with pytest.raises(BadInputError, match="No function 'twice'"):
        graph.find("twice")


def test_any_prefix_of_a_script_can_be_indexed():
    text = FILES["src/core.ts"] + FILES["src/old.js"] + "@a class B extends { @c() d(@e f: , ...[g]) {} }"
    for end in [*random.Random(0).sample(range(len(text)), 60), len(text)]:
        graph = call_graph(workspace({"cut.ts": text[:end]}))
        assert all(graph.definition(edge.callee).first >= 1 for edge in graph.edges_from("cut.ts"))
