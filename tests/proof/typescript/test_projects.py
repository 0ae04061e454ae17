"""An ordinary npm project loads in the same way on each runtime."""

import json
import subprocess

import pytest

from bugs_buddy import BadInputError
from bugs_buddy.languages.typescript.transpiler import deno_binary

PACKAGES = {
    "node_modules/old/package.json": '{"name": "old", "main": "lib.js"}',
    "node_modules/old/lib.js": "module.exports = (n) => n + require('inner').one;",
    "node_modules/inner/package.json": "{}",
    "node_modules/inner/index.js": "exports.one = 1;",
    "node_modules/@new/only/package.json": '{"type": "module", "exports": {".": {"import": "./i.js"}}}',
    "node_modules/@new/only/i.js": "import old from 'old';\nexport const ten = old(9);\nexport default 100;",
}
PROJECT = {
    "src/pay.ts": """
        import { basename } from "node:path";
        import old from "old";
        import hundred, { ten } from "@new/only";
        import { Request } from "not-installed";
        import * as all from "@/barrel";
        import { Order, bump, count } from "./barrel/index.js";
        import rates from "../rates.json";
        import "./style.css";
        const legacy = require("./legacy");
        const enum Sign { Plus = 1 }
        namespace Inner { export const zero = 0; }
        const waited = await Promise.resolve(import.meta.url.endsWith("pay.ts"));
        bump();

        const processPayment = async (order: Order, request?: Request): Promise<number[]> => {
          await new Promise((resume) => setTimeout(resume, 500 * Number(order.amount < 0)));
          const loaded = [old(0), hundred, ten, all.count, count, rates.vat, legacy.twice(4), Sign.Plus, Inner.zero];
          loaded.push(+waited, basename("a/bc").length);
          return order.tier === all.Tier.Gold && order.amount === 4200 ? loaded : [];
        };
    """,
    "src/barrel/index.ts": 'export * from "./types";\nexport { default as bump, count } from "./counter";',
    "src/barrel/types.ts": """
        export enum Tier { Free = "free", Gold = "gold" }
        export interface Order { amount: number; tier: Tier; note?: string }
    """,
    "src/barrel/counter.ts": "export let count = 0;\nexport default function () { count += 7; }",
    "src/legacy.js": "#!/usr/bin/env node\nvar two = 02\nexports.twice = function (n) { return two * n }",
    "src/style.css": "a { color: red }",
    "rates.json": '{"vat": 20}',
    "tsconfig.json": '{\n  // As tsc --init leaves it.\n  "compilerOptions": {"paths": {"@/*": ["./src/*"]},},\n}',
    "package.json": '{"type": "module"}',
    **PACKAGES,
}


async def test_imports_of_every_kind_load_and_the_proof_verifies(opened, runtime):
    investigate = await opened(PROJECT, runtime=runtime)
    proof = (await investigate("processPayment", post=["result.length === 0"])).proof
    assert proof.inputs == {"order": "{ amount: 4200, tier: Tier.Gold }"}
    assert proof.observed == "returned [ 1, 100, 10, 7, 7, 20, 8, 1, 0, 1, 2 ]"
    assert (await investigate.debugger.verify(proof.certificate)).valid


async def test_commonjs_with_jsdoc_is_repaired(opened, runtime, root):
    text = """
        'use strict'
        const { LIMIT } = require('./limits')
        /** Größe. @param {number} grams */
        module.exports.fee = function (grams) {
          if (grams < LIMIT) return 499
          return 1999
        }
    """
    investigate = await opened({"fee.js": text, "limits.js": "module.exports = { LIMIT: 31750 }"}, runtime=runtime)
    saved = b"\xef\xbb\xbf" + (root / "fee.js").read_bytes().replace(b"\n", b"\r\n")
    (root / "fee.js").write_bytes(saved)
    stated = {"postconditions": ["result === (grams > 31750 ? 1999 : 499)"]}
    report = await investigate.debugger.investigate("fee", "fee.js", stated, apply=True)
    assert (report.proof.inputs, report.status) == ({"grams": "31750"}, "confirmed_and_repaired")
    assert (root / "fee.js").read_bytes() == saved.replace(b"grams < LIMIT", b"grams <= LIMIT")


async def test_decorators_and_elements_compile(opened):
    text = """
        import React from "react";
        const Injectable = () => (target: unknown) => {};
        @Injectable()
        export class View {
          constructor(private readonly unit: "px" | "em") {}
          render(size: number) { return <b title={size === 7 ? "" : size + this.unit} />; }
        }
    """
    investigate = await opened(
        {"view.tsx": text, "tsconfig.json": '{"compilerOptions": {"experimentalDecorators": true}}'}
    )
    assert (await investigate("View.render", post=["result.props.title"])).proof.call == 'new View("px").render(7)'


async def test_valid_code_that_the_grammar_misreads_still_loads(opened):
    investigate = await opened(
        {
            "lib.ts": 'import { one, two } from "./index";\nexport const f = (n: number) => one + two / n;',
            "index.ts": 'export * from "./a";\nexport * from "./b";\nexport type * from "./a";',
            "a.ts": "export interface Make<in T> {\n  size: T\n  // Generic.\n  <U>(x: U): U\n}\nexport const one = 1",
            "b.ts": "export interface B {\n<C>(r: C): C\n<R extends C>(r: R): R\n}\nexport const two: number = 2",
        }
    )
    assert (await investigate("f", post=["result !== 3"], pre=["n > 0"])).proof.call == "f(1)"
    assert not (await investigate.debugger.parse("a.ts")).errors


async def test_a_cycle_of_imports_loads_from_any_of_its_files(opened):
    investigate = await opened(
        {
            "half.ts": 'import { ALL } from "./index";\nexport const half = (n: number) => n / ALL.length;',
            "index.ts": 'export * from "./all";\nexport * from "./half";',
            "all.ts": 'import { half } from "./half";\nexport const ALL = [half, half];',
        }
    )
    assert (await investigate("half", post=["result !== 1"])).proof.call == "half(2)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("export function f(n: number) {\n  return n +* 1;\n}", r"does not compile: lib\.ts:2:\d+"),
        ('import x from "absent";\nexport const f = (n: number) => x(n);', r'Cannot find "absent". Run `npm install`'),
        ("for (;;) throw new RangeError('no');\nexport const f = () => 1;", "cannot be imported.*RangeError: no"),
    ],
)
async def test_a_file_that_cannot_load_says_why(opened, text, message):
    with pytest.raises(BadInputError, match=message):
        await (await opened(text))("f")


async def test_a_missing_runtime_gives_the_command_that_installs_it(opened, monkeypatch):
    investigate = await opened("export const f = () => 1;", runtime="bun")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInputError, match="npm install --global bun"):
        await investigate("f")


@pytest.mark.slow
async def test_the_regression_test_fails_until_the_bug_is_mended(opened, root):
    files = {
        "src/cart.ts": """
            import type { Line } from "./line.ts";
            export class Cart {
              private lines: Line[] = [];
              add(line: Line): void { this.lines.push(line); }
              count({ extra = 0 }: { extra?: number }): number {
                return new Set(this.lines.map((e) => e.kind)).size + extra;
              }
            }
        """,
        "src/line.ts": "export enum Kind { Book, Toy }\nexport interface Line { kind: Kind }",
        "package.json": json.dumps({"type": "module"}),
    }
    debugger = (await opened(files)).debugger
    stated = {"preconditions": ["extra >= 0"], "postconditions": ["deepEqual(result, this.lines.length + extra)"]}
    await debugger.investigate("Cart.count", "src/cart.ts", stated, test_path="test/cart.test.ts")

    def run():
        command = [deno_binary(), "test", "--no-check", "--no-remote", "--allow-env", "test"]
        environment = {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": str(root / ".cache")}
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=60)

    assert "AssertionError" in run().stdout
    file = root / "src/cart.ts"
    file.write_text(file.read_text().replace("new Set(this.lines.map((e) => e.kind)).size", "this.lines.length"))
    assert run().returncode == 0


async def test_a_cache_that_cannot_be_written_is_not_needed(opened, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", __file__)
    investigate = await opened("export function same(n: number): number { return n + 1; }")
    assert (await investigate("same", post=["result === n"])).proof
