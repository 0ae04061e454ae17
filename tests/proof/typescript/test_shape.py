import pytest

from bugs_buddy.proof.classify.shape import DELETION, SPECIAL_CASE
from bugs_buddy.proof.typescript.shape import names_read, redefined, shape_of

pytest.importorskip("tree_sitter_typescript")

BEFORE = """\
const RATE = 3;
export function fee(grams: number, zone: string): number {
  let cents = grams * RATE;
  if (zone === "far") cents += 200;
  return cents;
}
export const double = (n: number) => n * 2;
export class Cart {
  total() { return 1; }
  size() { return 2; }
}
"""


def shape(old, new, stated=()):
    assert old in BEFORE
    return shape_of("m.ts", BEFORE, BEFORE.replace(old, new), ["31_750", "'moon'"], stated)


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [
        ("+= 200", "-= 200", []),
        ("  let", "  if (grams === 0) return 0;\n  let", []),
        ("  let", "  if (grams === 31750) return 499;\n  let", [SPECIAL_CASE]),
        ("  let", '  if (["moon"].includes(zone)) return 499;\n  let', [SPECIAL_CASE]),
        ("  let", '  switch (zone) { case "moon": return 499; }\n  let', [SPECIAL_CASE]),
        ('  if (zone === "far") cents += 200;\n', "", [DELETION]),
        ('zone === "far"', "false", [DELETION]),
        ("grams * RATE", "RATE", [DELETION]),
        ("  if (zone", "  return cents;\n  if (zone", [DELETION]),
        ("return cents;", "try { return cents; } catch { return 0; }", [DELETION]),
    ],
)
def test_a_patch_that_dodges_the_bug_is_flagged(old, new, flags):
    assert shape(old, new).flags == flags


def test_a_constant_of_the_specification_is_fair_to_test():
    assert not shape("  let", "  if (grams > 31750) return 1;\n  let", ["grams <= 31750 || result === 1"]).flags


def test_a_small_change_costs_less_than_a_clamp_or_an_idle_one():
    costs = [shape("grams * RATE", each).cost for each in ("grams + RATE", "Math.max(grams * RATE, 0)", "grams * 1")]
    assert 0 < costs[0] < costs[1] < costs[2]


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("RATE = 3", "RATE = 4", {"RATE"}),
        ("+= 200", "-= 200", {"fee"}),
        ("let cents", "const cents", {"fee"}),
        ("n * 2", "n + 2", {"double"}),
        ("return 1", "return 0", {".total"}),
        ("return cents;", "return   cents; // Rounded.", set()),
    ],
)
def test_the_definitions_that_differ_are_named(old, new, names):
    assert redefined("m.ts", BEFORE, BEFORE.replace(old, new)) == names


def test_a_condition_reads_its_free_names_and_properties():
    assert names_read("xs.every(x => x.size() < RATE)") == {"xs", ".every", ".size", "RATE"}
    assert names_read("not ( valid") == set()


def test_a_function_in_a_long_wrapper_is_judged_alone():
    others = "".join(f"function other{at}(grams) {{ return grams * {at}; }}\n" for at in range(200))
    before = f"(function () {{\n{others}function fee(grams) {{ return grams + 499; }}\n}})();\n"
    assert shape_of("m.js", before, before.replace("grams + 499", "499"), []).flags == [DELETION]
