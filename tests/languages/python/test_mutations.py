import hashlib
import inspect
import pkgutil
import random
import textwrap
from dataclasses import astuple, replace
from pathlib import Path

from bugs_buddy.languages.python.mutations import Hints, Module, mutations_at, operators
from bugs_buddy.languages.python.mutations.registry import OPERATOR_FILES, all_operators
from bugs_buddy.languages.python.statements import syntax_error

CODE = Path(__file__).with_name("queue_sample.txt").read_text("utf-8")


def mutants(text, lines):
    mutations = mutations_at(Module("m.py", text), lines, Hints(guards=True))
    return [text[: each.start] + each.text + text[each.end :] for each in mutations]


def test_nearly_every_mutation_of_real_code_compiles():
    text = inspect.getsource(textwrap)
    found = mutants(text, range(text.count("\n")))
    sample = random.Random(0).sample(found, 200)
    assert len(found) > 3000 and sum(syntax_error(each) is None for each in sample) >= 194


def test_positions_survive_wide_characters_comments_and_tabs():
    text = 'def größe(名, b):\n\tif ("é" + 名  # a < b\n\t\t< b):\n\t\treturn 名[0]\n'
    found = mutants(text, [2, 4])
    assert text.replace("\t\t< b", "\t\t<= b") in found
    assert text.replace("\t\treturn", "\t\tif not 名:\n\t\t\treturn None\n\t\treturn") in found


def test_a_replacement_gets_parentheses_only_where_it_needs_them():
    found = mutants("def f(a, b):\n    return g(a) * b\n", [2])
    assert {"def f(a, b):\n    return g(a + 1) * b\n", "def f(a, b):\n    return g(a) * (b + 1)\n"} <= set(found)


def test_the_registry_lists_every_file_of_operators_and_each_operator_once():
    files = {each.name for each in pkgutil.iter_modules(operators.__path__)} - {"base"}
    assert sorted(OPERATOR_FILES) == sorted(files)
    assert len({each.edits.__name__ for each in all_operators()}) == len(all_operators())


def test_repair_mutations_keep_their_content_and_order():
    """Hidden checks and grades depend on both."""
    found = mutations_at(Module("queue.py", CODE), range(40), Hints(guards=True))
    rows = [astuple(replace(each, cost=float(each.cost))) for each in found]
    assert (len(rows), hashlib.sha256(repr(rows).encode()).hexdigest()[:16]) == (1509, "4540f659dc107794")
