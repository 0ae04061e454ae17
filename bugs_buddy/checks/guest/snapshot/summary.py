"""Condenses the snapshot of a large value, so that all of it is compared and little is sent.

The atoms are gathered into columns, such as one for each attribute of a class. So a fix may still add an attribute,
and one that is random excuses no other. A column is a digest, and its numbers are also kept as a few weighted
sums, which can be compared within a tolerance as no digest can. The ints among floats get no tolerance.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import marshal
import math
import operator
import zlib
from collections import defaultdict
from typing import Any, NamedTuple

from .data import FAILURES, is_collection, is_crash, is_ordered, uncomparable_in

_MOST_BYTES_A_PART = 4000
_SUMS, _LONGEST_RECORD, _LONGEST_NAME = 64, 16, 60
_NUMBERS = frozenset({int, float})
_ATOMS = _NUMBERS | {str, bool, type(None)}
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_NEARLY_WHOLE = 1e-6
ORDER = " (order)"
"""It ends the name of a column that holds the order of an `OrderedDict`."""


class Column(NamedTuple):
    """Sums up the atoms in one column. It is sent as a list."""

    kind: str
    others: str
    """A digest of all that is not a number, with its places."""
    exact: str
    """A digest of the numbers."""
    has_floats: bool
    numbers: int
    sums: list[float]
    ints: str
    """A digest of the ints, with their places."""
    whole: str
    """A digest of the ints and of the floats that an int could stand for."""
    int_places: str
    """Where the ints other than 0 are, as a compressed byte for each number. It is empty if there are no floats."""


def condensed(data: Any) -> Any:
    """Returns the snapshot itself if it is small, and otherwise its summary."""
    if type(data) is not list or len(marshal.dumps(data, 2)) <= _MOST_BYTES_A_PART:
        return data
    return ["summary", columns_of(data), uncomparable_in(data)]


def columns_of(data: Any) -> dict[str, Any]:
    """Returns each column by name. One that cannot be compared is given as a crash."""
    gathered: defaultdict[str, list[Any]] = defaultdict(list)
    unreadable: set[str] = set()
    pending = [("", data)]
    while pending:
        name, each = pending.pop()
        if type(each) is not list:
            gathered[name].append(each)
            if type(each) not in _ATOMS:  # A random part of an expected value.
                unreadable.add(name)
        elif is_collection(each):
            gathered[name].append((each[0], each[1]))
            _gather_items(name, each[0], each[2], gathered, pending)
        elif each and each[0] in FAILURES:
            gathered[name].append(("raised", *each[1:3]))
            if is_crash(each):
                unreadable.add(name)
        elif len(each) == 2 and each[0] == "Decimal":
            gathered[f"{name} Decimal"].append(float(each[1]))
            gathered[name].append(("Decimal",))
            gathered[f"{name} digits"].append(each[1] if type(each[1]) is str else None)
            if type(each[1]) is not str:
                unreadable.add(f"{name} digits")
        elif is_ordered(each):
            pending.append((name, each[1]))
            gathered[name + ORDER].append(repr(each[2]))
        elif each and each[0] in ("scalar", "rest"):
            pending.append((name, each[-1]))
        else:
            gathered[name].append((len(each),))
            is_object = len(each) == 3 and each[0] == "object" and type(each[1]) is str
            owner = (each[1] if is_object else name)[-_LONGEST_NAME:]
            for part in each:
                if type(part) is dict:
                    pending += [(f"{owner}.{field[:_LONGEST_NAME]}", item) for field, item in part.items()]
                else:
                    pending.append((name, part))
    return {name: ["crashed"] if name in unreadable else list(_column(atoms)) for name, atoms in gathered.items()}


def _gather_items(
    name: str, kind: str, items: list[Any], gathered: dict[str, list[Any]], pending: list[tuple[str, Any]]
) -> None:
    """Adds the items of a collection. A short tuple or dict counts as a record, with a column for each place."""
    if name.count("[") > 2:  # Or a deep value would have as many columns as atoms.
        name = name.partition("[")[0] + "[deep]"
    is_record = kind in ("tuple", "dict") and len(items) <= _LONGEST_RECORD and "[deep]" not in name
    if kind == "dict":
        for at, pair in enumerate(items):
            if type(pair) is list and len(pair) == 2:
                pending += (f"{name}[key]", pair[0]), (f"{name}[{at if is_record else ''}]", pair[1])
            else:
                pending.append((f"{name}[key]", pair))
    elif is_record:
        pending += [(f"{name}[{at}]", item) for at, item in enumerate(items)]
    elif _ATOMS.issuperset(map(type, items)):
        gathered[f"{name}[]"] += items
    else:
        name += "[]"
        pending += [(name, item) for item in reversed(items)]


def _column(atoms: list[Any]) -> Column:
    kinds = set(map(type, atoms))
    if kinds <= _NUMBERS and math.isfinite(sum(atoms)):
        numbers, others = atoms, []
    elif kinds.isdisjoint(_NUMBERS):
        numbers, others = [], atoms
    else:
        are_numbers = [type(each) in _NUMBERS and math.isfinite(each) for each in atoms]
        numbers = [each for each, is_number in zip(atoms, are_numbers, strict=True) if is_number]
        # As text, since one NaN has other bits than the next.
        others = [None if is_number else repr(each) for each, is_number in zip(atoms, are_numbers, strict=True)]
        if all(are_numbers):
            others = []
    has_floats = float in kinds and float in map(type, numbers)
    exact = numbers
    if has_floats:  # 0.0 will do for 0, but no other float for an int.
        exact = [] if any(each and type(each) is float for each in numbers) else [each or 0 for each in numbers]
    # Two numbers are within a tolerance, relative or absolute, when their inverse hyperbolic sines are.
    weights = _weights(len(numbers).bit_length())
    sums = [
        sum(map(operator.mul, map(math.asinh, numbers[start::_SUMS]), weights))
        for start in range(min(_SUMS, len(numbers)))
    ]
    digest = _digest(exact)
    ints = _ints_among_floats(numbers) if has_floats else (digest, digest, "")
    return Column("column", _digest(others), digest, has_floats, len(numbers), sums, *ints)


def _ints_among_floats(numbers: list[Any]) -> tuple[str, str, str]:
    ints = [each if type(each) is int else 0 for each in numbers]
    whole = [round(each) if abs(each - round(each)) <= _NEARLY_WHOLE else 0 for each in numbers]
    return _digest(ints), _digest(whole), base64.b64encode(zlib.compress(bytes(map(bool, ints)))).decode()


@functools.cache
def _weights(bits: int) -> list[float]:
    """Returns weights from 0.5 to 1 in no pattern, so that neither a swap nor two opposite errors cancel out."""
    return [0.5 + (at * at * _GOLDEN_RATIO) % 0.5 for at in range(1, (1 << bits) // _SUMS + 2)]


def _digest(atoms: list[Any]) -> str:
    return hashlib.sha256(marshal.dumps(atoms, 2)).hexdigest()[:24]


def columns_agree(expected: Column, actual: Column, tolerance: float) -> bool:
    if (expected.others, expected.numbers) != (actual.others, actual.numbers):
        return False
    if not expected.has_floats:
        return expected.exact == actual.exact
    slack = tolerance * math.ceil(expected.numbers / _SUMS)
    are_close = all(abs(ours - theirs) <= slack for ours, theirs in zip(expected.sums, actual.sums, strict=True))
    return are_close and _keeps_the_ints(expected, actual)


def _keeps_the_ints(expected: Column, actual: Column) -> bool:
    """Says whether each expected int is there exactly. There may be more, since an int will do for a float."""
    if expected.ints == actual.ints or not any(places := _int_places(expected)):
        return True
    return expected.whole == actual.whole and all(map(operator.le, places, _int_places(actual)))


def _int_places(column: Column) -> bytes:
    if not column.has_floats:
        return b"\1" * column.numbers
    try:  # It may be forged, so no more is unpacked than there are numbers.
        places = zlib.decompressobj().decompress(base64.b64decode(column.int_places), column.numbers)
    except zlib.error:
        places = b""
    return places.ljust(column.numbers, b"\0")
