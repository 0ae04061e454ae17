"""Each kind of input that real bugs were missed for is found, with the patience that `buggy` has."""

from dataclasses import replace

import pytest

from bugs_buddy.proof.prove.guest.search import is_small
from bugs_buddy.proof.runner import Effort

CODE = r"""
import datetime, re

def height(cm: float) -> str:
    feet, inches = divmod(cm / 2.54, 12)
    return f"{feet:.0f} ft {inches:.4f} in"

def clock(text: str):
    hour, minute, second = text.split(":")
    return datetime.time(int(hour), int(minute), *divmod(round(float(second) * 1e6), 10**6))

def slug(text: str, separator: str) -> str:
    return re.sub("[^a-z]+", separator, text)

def has_word(text: str, word: str) -> bool:
    return bool(re.search(re.escape(word).replace("\\|", "|"), text))

is_code = re.compile(r"[a-z]+-[0-9]{3}-[A-Z]{2}$").match

def code(text: str) -> bool:
    return bool(is_code(text))

def colour(text: str):
    parts = text[4:-1].split(",")
    if text.startswith("rgb(") and text.endswith(")") and all(each.isdecimal() or not each for each in parts):
        return [int(each) for each in parts] if len(parts) == 3 else None

def port(text: str) -> int:
    return len(int(text.rpartition(":")[2]).to_bytes(2, "big"))

def label(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9]{1,62}\.org", text))

def setting(text: str) -> float:
    return float(text[2:]) if text in ("a=nan", "a=1e999") else 0.0
"""


@pytest.mark.parametrize(
    ("name", "pre", "post", "shows"),
    [
        ("height", ["50 <= cm <= 250"], ["float(result.split()[2]) < 12"], "12.0000 in"),
        ("clock", [r"re.fullmatch(r'[01][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]+)?', text)"], [], "59.999999"),
        ("slug", ["len(separator) == 1"], [], "bad escape"),
        ("has_word", [], ["result == (word in text)"], "|"),
        ("code", [], ["not result or text[-1].isupper()"], "\\n"),
        ("colour", ["True"], [], "rgb("),
        ("port", [r"re.fullmatch(r'[a-z]+:[0-9]+', text)", "int(text.rpartition(':')[2]) <= 65536"], [], "65536"),
        (
            "label",
            ["text.endswith('.org')", r"re.fullmatch('[a-z]+', text[:-4]) and len(text) < 68"],
            ["result"],
            "org",
        ),
    ],
)
async def test_a_hard_input_is_found(investigate, name, pre, post, shows):
    search = replace(Effort().search, inputs=4000, patience=2000, gather=False)
    proof = (await investigate(CODE, name, pre, post, effort=Effort(search=search))).proof
    assert shows in proof.call + proof.observed


async def test_a_text_that_spells_infinity_may_give_it(investigate):
    few = Effort(search=replace(Effort().search, inputs=100))
    report = await investigate(CODE, "setting", effort=few)
    assert report.status == "unconfirmed" and report.search.valid_inputs > 20


def test_an_enormous_number_in_a_text_is_no_small_input():
    assert is_small({"text": "'23:59:59.9999999'"}) and not is_small({"text": "'1-4294967296'"})
