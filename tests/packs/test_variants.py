"""Each seed's respelling is run beside the original, with none of the server's checks to fall back on."""

import hashlib
import importlib.resources
import itertools
import re
import sys
import textwrap
from pathlib import Path

import pytest

from bugs_buddy.core.store import Store
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.grader import GRADER_VERSION
from bugs_buddy.packs.variants import file_options
from bugs_buddy.packs.variants.refactoring import Depth, Refactoring
from tests.support import workspace

SEEDS = range(25)
NAN = float("nan")
PLAIN = """
    _LIMIT = 3

    def _count(items, size):
        count = 0
        for index in range(len(items)):
            if items[index] < size:
                count += 1
            else:
                count -= 1
        return count

    def _clamp(value):
        if value > _LIMIT:
            return _LIMIT
        return value

    def run(a, b):
        result = [_clamp(item) for item in (a, b) if item == item]
        if 0 < a <= b:
            result.append(sorted(result, key=lambda item: -item))
        name = "é" if not a else "x"
        return _count([a, b], 2), result, name
"""
_, *_PARTS = re.split(r"^=== (.*)\n", Path(__file__).with_name("awkward_codebases.txt").read_text("utf-8"), flags=re.M)
AWKWARD = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))


def respelled(text, seed):
    files = workspace({"lib.py": text + "\n"})
    return Refactoring([files], seed, Depth.EVERYTHING).of(files).text("lib.py")


def codebase(text):
    """A line such as `--- other.py` begins another file."""
    parts = ["lib/__init__.py", *re.split(r"^--- (.*)\n", text, flags=re.M)]
    return workspace(dict(zip(parts[::2], parts[1::2], strict=True)))


def results(files, folder):
    files.write_to(folder)
    sys.path.insert(0, str(folder))
    try:
        run = importlib.import_module("lib").run
        return repr([run(*pair) for pair in itertools.product([0, 1, 2, 5, NAN], repeat=2)])
    finally:
        sys.path.remove(str(folder))
        for name in [name for name in sys.modules if name.partition(".")[0] == "lib"]:
            del sys.modules[name]


@pytest.mark.parametrize("text", [PLAIN, *AWKWARD.values()], ids=["plain", *AWKWARD])
def test_behaviour_is_kept(text, tmp_path):
    files = codebase(text)
    expected = results(files, tmp_path / "original")
    variants = {(each := Refactoring([files], seed, Depth.EVERYTHING).of(files)).digest: each for seed in SEEDS}
    for digest, variant in variants.items():
        assert results(variant, tmp_path / digest) == expected, variant.text("lib/__init__.py")


def test_names_order_and_forms_all_change_and_the_public_signature_does_not():
    texts = [respelled(PLAIN, seed) for seed in SEEDS]
    assert len(set(texts)) == len(texts) and all("def run(a, b):" in each for each in texts)
    for gone in ("_count(", "index", "range(len", "count += 1", "0 < a <= b"):
        assert any(gone not in each for each in texts), gone
    assert len({each.count("def ", 0, each.index("def run")) for each in texts}) == 3


def test_line_endings_and_encoding_are_kept():
    saved = Workspace({"lib.py": File(workspace({"a": PLAIN}).text("a").replace("\n", "\r\n").encode("utf-8-sig"))})
    file = Refactoring([saved], 1, Depth.EVERYTHING).of(saved).files["lib.py"]
    assert file.data == respelled(PLAIN, 1).rstrip("\n").replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n"


@pytest.mark.parametrize(
    "other",
    [
        "--- lib/debug.py\nimport lib\ndef context(tb): return tb.tb_frame.f_locals['context']",
        "--- lib/debug.py\nimport lib, types\ndef copy(code): return types.CodeType(code.co_code, code.co_varnames)",
        "--- lib/debug.py\nimport lib\ndef parameters(code): return code.co_varnames[: code.co_argcount]",
        "--- lib/debug.py\nimport sys\ndef variables(): return sys._getframe(1).f_locals",
        "--- test_it.py\nimport lib\ndef test_it(): assert lib.run.__code__.co_code",
    ],
    ids=["a traceback's variables", "a copy of code", "parameters", "a file that stands alone", "a test"],
)
def test_a_use_of_frames_that_cannot_see_the_rest_leaves_it_free_to_change(other):
    files = codebase(textwrap.dedent(PLAIN) + other)
    texts = [Refactoring([files], seed, Depth.EVERYTHING).of(files).text("lib/__init__.py") for seed in SEEDS]
    for gone in ("index", "range(len"):
        assert any(gone not in each for each in texts), gone


def test_variants_share_a_few_spellings_of_the_tests():
    files = workspace({"lib.py": PLAIN, "test_lib.py": PLAIN})
    assert 1 < len({Refactoring([files], seed, Depth.LOCALS).of(files).text("test_lib.py") for seed in SEEDS}) <= 4


def test_what_another_process_stored_of_the_files_gives_the_same_variants(tmp_path, monkeypatch):
    codebases = [codebase(text) for text in (PLAIN, *AWKWARD.values())]

    def digests():
        file_options._recent.clear()
        store = Store(tmp_path, 100)
        return [Refactoring([each], 1, Depth.EVERYTHING, store=store).of(each).digest for each in codebases]

    first = digests()
    monkeypatch.setattr(file_options, "analyse_file", None)
    assert digests() == first


def test_a_seed_gives_the_bytes_that_it_always_has():
    """Stored episodes name lines of a variant. If this fails and must, raise GRADER_VERSION with the new hash."""
    synonyms = importlib.resources.files("bugs_buddy.packs.variants").joinpath("synonyms.txt").read_text("utf-8")
    everything = "".join([synonyms, *(respelled(PLAIN, seed) for seed in SEEDS)])
    assert (GRADER_VERSION, hashlib.sha256(everything.encode()).hexdigest()[:16]) == (2, "7b65d7c88302b28f")
