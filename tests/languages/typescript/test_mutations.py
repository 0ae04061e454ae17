import json
import shutil
import subprocess
from pathlib import Path

import pytest

from bugs_buddy.languages.typescript.mutations import Mutator

pytest.importorskip("tree_sitter_typescript")

HEAD = """\
interface Box { width: number; height: number; label: string; inner?: Box }
async function fetchCount(): Promise<number> { return 1; }
export async function f(n: number, m: number, s: string, xs: number[], box: Box, maybe?: number) {
  const counts = new Map<string, number>();
  let total = 0;
"""


def mutants(text, lines=range(200), path="m.ts", conditions=(), guards=True):
    found = Mutator(path, text).mutations_at(lines, conditions, guards=guards)
    return {text[: each.start] + each.text + text[each.end :] for each in found}


def within_function(body):
    return f"{HEAD}  {body}\n}}\n"


@pytest.mark.parametrize(
    ("slip", "mended"),
    [
        ("return n < m;", "return n <= m;"),
        ("return n - m * 2;", "return (n - m) * 2;"),
        ("return (n + 1) * m;", "return n * m;"),
        ("return xs[n] * m;", "return xs[n - 1] * m;"),
        ("return n * m;", "return n * (m + 1);"),
        ("return box.width * box.width;", "return box.width * box.height;"),
        ("return Math.pow(n, m);", "return Math.pow(m, n);"),
        ("return Math.floor(n / m) + 1;", "return Math.ceil(n / m);"),
        ("return n / m;", "return Math.floor(n / m);"),
        ("return n % m;", "return ((n % m) + m) % m;"),
        ("return maybe || 5;", "return maybe ?? 5;"),
        ("return maybe ?? 0 + 1;", "return (maybe ?? 0) + 1;"),
        ("return box.inner!.width + 1;", "return (box.inner?.width ?? 0) + 1;"),
        ("if (!maybe) return 1;", "if (maybe === undefined) return 1;"),
        ("if (xs) return 1;", "if (xs.length) return 1;"),
        ("return s == '0';", "return s === '0';"),
        ("return xs.sort();", "return xs.sort((a, b) => a - b);"),
        ("return xs.reverse();", "return [...xs].reverse();"),
        ("return s.replace('a', 'b');", "return s.replaceAll('a', 'b');"),
        ("return s.replace(/a/, 'b');", "return s.replace(/a/g, 'b');"),
        (r"return /^\d{3}/.test(s);", r"return /^\d{3}$/.test(s);"),
        (r"return /^\d*$/.test(s);", r"return /^\d+$/.test(s);"),
        ("return s.replace(/^[Token ]+/, '');", "return s.replace(/^Token /, '');"),
        ("return xs.slice(-n);", "return xs.slice(xs.length - n);"),
        ("return xs.splice(n);", "return xs.slice(n);"),
        ("return xs.indexOf(n) > 0;", "return xs.indexOf(n) >= 0;"),
        ("return xs.reduce((a, b) => a + b);", "return xs.reduce((a, b) => a + b, 0);"),
        ("return xs.some((x) => x > n);", "return xs.every((x) => x > n);"),
        ("return fetchCount() + 1;", "return await fetchCount() + 1;"),
        ("return parseInt(s);", "return parseFloat(s);"),
        ("return new Date(n, m, 1);", "return new Date(n, m - 1, 1);"),
        ("return total / xs.length;", "return xs.length === 0 ? 0 : total / xs.length;"),
        ("return s.slice(0, n);", "return s.slice(0, n - xs.length);"),
        ("return n + m * 0.03;", "return n + Math.round(m * 0.03);"),
        ("return (n * 100) | 0;", "return Math.round(n * 100);"),
        ("return s.split('=')[1];", "return s.split('=').slice(1).join('=');"),
        ("const seen = {};", "const seen = Object.create(null);"),
        ("return Math.max(Math.min(total, n), m);", "return Math.max(Math.min(total, m), n);"),
        ("return { n };", "return { n: m };"),
        ("for (const x in xs) total += x;", "for (const x of xs) total += x;"),
        ("counts.set(s, n);", "counts.set(s, (counts.get(s) ?? 0) + n);"),
        ("s.trim();", "s = s.trim();"),
        ("Math.abs(n);", "return Math.abs(n);"),
        ("total = n;\n  n = m;", "n = m;\n  total = n;"),
        ("switch (n) {\n    case 1:\n      n++;\n  }", "switch (n) {\n    case 1:\n      n++;\n      break;\n  }"),
        ("while (n--) {\n    m++;\n    return m;\n  }", "while (n--) {\n    m++;\n  }\n  return m;"),
        ("return xs[0];", "if (xs.length === 0) return 0;\n  return xs[0];"),
    ],
)
def test_a_common_slip_is_undone(slip, mended):
    assert within_function(mended) in mutants(within_function(slip), range(6, 12))


def test_values_keep_their_type():
    found = "\n".join(mutants(within_function("return box.label + s;"), [6], guards=False))
    assert "box.label + s.trim()" in found
    assert not any(each in found for each in ("box.width + s", "label + n", "label - s", "s - 1", "Math.abs"))


def test_positions_survive_wide_characters_and_the_file_sets_the_style():
    text = "function größe (名, b) {\n\tif ('😀' + 名 /* a < b */ < b) {\n\t\treturn 名[0]\n\t}\n}\n"
    found = mutants(text, [2, 3], "m.js")
    assert text.replace("*/ < b", "*/ <= b") in found
    assert text.replace("\t\treturn", "\t\tif (!名) {\n\t\t\treturn ''\n\t\t}\n\t\treturn") in found


def test_only_the_statements_on_those_lines_change():
    text = "function f(a) {\n  if (a > 1) {\n    return [a]\n      .map((x) => x + 2);\n  }\n}\n"
    found = list(Mutator("m.js", text).mutations_at([4], (), guards=False))
    assert {each.line for each in found} == {4}
    assert all("a > 1" in each for each in mutants(text, [4], "m.js", guards=False))
    assert text.replace("+ 2", "- 2") not in mutants(text, [2], "m.js")


def test_postconditions_lend_their_constants_and_guards_are_optional():
    text, stated = "function f(a) {\n  return a * 5;\n}\n", ["a > 40 ? result === 0 : result === a * 17", "not ( valid"]
    guarded = text.replace("  return", "  if (a > 40) return 0;\n  return")
    assert {text.replace("5", "17"), guarded} <= mutants(text, [2], "m.js", stated)
    assert guarded not in mutants(text, [2], "m.js", stated, guards=False)


def test_a_syntax_error_spares_the_other_statements():
    text = "function f(a) {\n  return a + 1;\n}\nconst broken = (1 +;\n"
    assert text.replace("a + 1", "a - 1") in mutants(text)


def test_the_tables_that_a_line_reads_are_found():
    text = (
        "const MINUTE = 60;\nexport const LIMITS = { short: 5 * MINUTE };\nconst UNUSED = 2;\nenum Size { S = 1 }\n"
        "const helper = () => 1;\nfunction f(a = 3) {\n  return LIMITS.short + Size.S + helper() + a;\n}\n"
    )
    assert Mutator("m.ts", text).definitions_used_on([7]) == [1, 2, 4, 6]


AWKWARD = """\
const table = { a: 1, 'b-c': -2, big: 10n, hex: 0xff }
async function* walk (tree, { depth = 1, ...rest } = {}, ...more) {
  var seen = tree.seen ?? rest.seen ?? new Set([1e3, .5])
  outer: for (const [key, value] of Object.entries(tree)) {
    if (!(key in table) && (value || depth) || typeof(value) === 'object') continue outer
    else if ((-depth) ** 2 - -1 > 1..toFixed(1)) break
    for (let i = 0, j = 2; i < j; i++, j--) {
      const each = await value.items[i]?.load(`${key}/${i + 1}`)
      tree.totals[key] += each.size % 2
      yield each
    }
    more.forEach(item => { seen.add(item) })
    delete tree.cache.last
  }
  switch (depth) {
    case 0: tree.n++
    default: return/^(?<a>\\w+)[a-z/]{2,3}|x?$/u.test(new tree.Kind(depth).name)
  }
}
class Counter {
  #count = 0
  add (by) {
    this.#count += by
    return [by].map(x => ({ x, ...table })).concat(by ? () => by : null)
  }
}
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_every_mutation_of_awkward_code_compiles(tmp_path: Path):
    found = sorted(mutants(AWKWARD, path="m.js", conditions=["depth < 0 || result"]))
    (tmp_path / "all.json").write_text(json.dumps(found))
    script = "for (const each of require('./all.json')) try { new vm.Script(each) } catch (e) { console.log(e.stack) }"
    refused = subprocess.run(["node", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert len(found) > 1000 and not refused
