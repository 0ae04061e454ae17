"""No input that breaks its types is ever a proof, and the bugs that the types allow are found."""

import sys
from pathlib import Path
from random import Random

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.proof.prove.guest.jobs import CheckCases, RetryCase
from bugs_buddy.proof.prove.guest.messages import Budget, Case
from bugs_buddy.proof.prove.specify import target_of
from bugs_buddy.proof.runner import Effort
from bugs_buddy.proof.specification import Specification
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.interpreter import Interpreter
from tests.support import workspace

QUICK = Effort(search=Budget(inputs=150, lines=600_000, patience=150, gather=False))
IMPORTS = """
import enum, re, attrs, pydantic, typing_extensions
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import InitVar, dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import *
from annotated_types import *
from typing_extensions import ReadOnly, TypeAliasType
T = TypeVar("T")
Colour = enum.Enum("Colour", "RED GREEN")
"""
# Each hint comes with a test of its values, written without the product's help. `{0}` is an inner hint or its test,
# and `{n}` makes a name unique.
LEAVES = [
    ("Annotated[int, Gt(0)]", "type(v) is int and v > 0"),
    ("Annotated[int, Interval(ge=-70, lt=-9), MultipleOf(7)]", "v in range(-70, -9, 7)"),
    ("Annotated[float, pydantic.Field(gt=0, le=1)]", "0 < v <= 1"),
    (
        "Annotated[Decimal, pydantic.Field(ge=5, decimal_places=1)]",
        "v >= 5 and v.normalize().as_tuple().exponent >= -1",
    ),
    ("Annotated[str, Len(3, 4)]", "type(v) is str and 3 <= len(v) <= 4"),
    ("pydantic.constr(pattern='^[A-C]{{2}}-[0-9]+$')", "re.fullmatch('[A-C]{{2}}-[0-9]+', v)"),
    ("LowerCase[str]", "v.islower()"),
    ("Annotated[date, Gt(date(2040, 1, 1))]", "v > date(2040, 1, 1)"),
    ("Annotated[datetime, Timezone(...)]", "v.tzinfo"),
    ("Literal['on', 7, Colour.RED]", "v in ('on', 7, Colour.RED)"),
]
WRAPPERS = [
    ("", "Annotated[list[{0}], MinLen(2)]", "len(v) >= 2 and all(map({0}, v))"),
    ("", "Optional[{0}]", "v is None or {0}(v)"),
    ("", "tuple[{0}, bool]", "len(v) == 2 and {0}(v[0])"),
    ("", "Mapping[Annotated[int, Lt(0)], {0}]", "all(k < 0 and {0}(x) for k, x in v.items())"),
    ("", "deque[{0}]", "all(map({0}, v))"),
    ("", "Callable[[], {0}]", "{0}(v())"),
    ("A{n} = NewType('A{n}', {0})", "A{n}", "{0}(v)"),
    ("A{n} = TypeAliasType('A{n}', tuple[T, ...], type_params=(T,))", "A{n}[{0}]", "all(map({0}, v))"),
    ("A{n} = TypeVar('A{n}', bound={0})", "A{n}", "{0}(v)"),
    (
        "class B{n}(typing_extensions.TypedDict, total=False):\n a: Required[ReadOnly[{0}]]\n"
        "class A{n}(B{n}):\n b: int\n c: NotRequired['A{n}']",
        "A{n}",
        "{{'a', 'b'}} <= set(v) <= {{'a', 'b', 'c'}} and {0}(v['a']) and ('c' not in v or ok{n}(v['c']))",
    ),
    ("class A{n}(TypedDict, Generic[T]):\n a: T", "A{n}[{0}]", "set(v) == {{'a'}} and {0}(v['a'])"),
    ("class A{n}(NamedTuple):\n a: {0}\n b: int = 0", "A{n}", "{0}(v.a)"),
    ("@dataclass\nclass B{n}(Generic[T]):\n a: T\nclass A{n}(B{n}[{0}]): ...", "A{n}", "{0}(v.a)"),
    ("@attrs.define\nclass A{n}:\n _a: {0}", "A{n}", "{0}(v._a)"),
    ("class A{n}(Generic[T]):\n def __init__(self, a: T): self.b = a", "A{n}[{0}]", "{0}(v.b)"),
]


@pytest.fixture(scope="module")
def sandbox():
    """As a project's is, so that the code can import the packages that are installed here."""
    sandbox = Sandbox(Settings.from_environment().sandbox, interpreter=Interpreter.of_project(Path(), sys.executable))
    yield sandbox
    sandbox.close()


def random_module(seed):
    """Returns a module whose functions take three nested types, and a test of an input. Five seeds use every part."""
    rng, lines, hints, checks = Random(seed), [IMPORTS], [], []
    for at in range(3):
        hint, check = LEAVES[(3 * seed + at) % len(LEAVES)]
        layers = [("", hint, check), *rng.sample(WRAPPERS, 2)]
        layers.insert(rng.randint(1, 3), WRAPPERS[(3 * seed + at) % len(WRAPPERS)])
        for depth, (definition, outer, check) in enumerate(layers):
            n = f"{at}{depth}"
            lines += [definition.format(hint, n=n), f"ok{n} = lambda v: {check.format(f'ok{at}{depth - 1}', n=n)}"]
            hint = outer.format(hint, n=n)
        hints.append(f"p{at}: {hint}")
        checks.append(f"ok{n}(p{at})")
    check, parameters = " and ".join(checks), ", ".join(hints)
    lines += [f"def picky({parameters}):\n return 1 // bool({check})", f"def broken({parameters}):\n return 1 // 0"]
    return "from __future__ import annotations\n" * (seed % 2) + "\n".join(lines), check


@pytest.mark.parametrize("seed", range(5))
async def test_no_proofs_input_ever_breaks_its_types(investigate, seed):
    """`picky` crashes on any input that breaks them. `broken` always crashes, so its input is shrunk to their limit."""
    module, check = random_module(seed)
    report = await investigate(module, "picky", ["True"], effort=QUICK)
    assert report.proof is None and report.search.valid_inputs > 50, report.notes
    proof = (await investigate(module, "broken", effort=QUICK)).proof
    replay = "\n".join([module, *proof.setup, *(f"{name} = {text}" for name, text in proof.inputs.items())])
    exec(compile(f"{replay}\nassert {check}", "lib.py", "exec", dont_inherit=True), {"__name__": __name__})


PARCELS = """
    from dataclasses import dataclass
    from typing import Union

    Tree = Union[int, list["Tree"], "Parcel"]

    @dataclass
    class Parcel:
        grams: int
"""
DEPOT = """
    from __future__ import annotations
    from abc import ABC, abstractmethod
    from dataclasses import InitVar, dataclass
    from datetime import UTC, datetime
    from typing import *
    from annotated_types import Gt
    import attrs

    if TYPE_CHECKING:
        import nowhere
        from collections.abc import Sequence as Several
        from .parcels import Parcel, Tree

        class Badge(TypedDict):
            name: str
            extra: Any
            title: NotRequired[str]

    Positive = Annotated[int, Gt(0)]

    class Ordered(Protocol):
        def __lt__(self, other) -> bool: ...

    class Between:
        def __init__(self, low, high):
            self.low, self.high = low, high

    @dataclass
    class Span:
        low: int
        high: int
        parts: InitVar[Positive] = 1

        def __post_init__(self, parts):
            if self.high - self.low <= 0:
                raise ValueError("empty")
            self.step = (self.high - self.low) / parts

    @attrs.define
    class Crate:
        size: int = attrs.field(validator=[attrs.validators.ge(7000), attrs.validators.lt(7010)])
        kind: str = attrs.field(validator=attrs.validators.in_({"small", "large"}))

    class Account:
        def __init__(self, limit: int | None = None):
            self._limit, self.parts = limit, []

        def add(self, part: Positive) -> None:
            self.parts.append(part)

        def shares(self) -> list[float]:
            return [1 / each for each in self.parts]

        def room(self) -> int:
            limit = self._limit
            return limit - 1

    T = TypeVar("T")

    class Store(ABC, Generic[T]):
        @abstractmethod
        def get(self) -> T: ...

        @abstractmethod
        def size(self) -> int: ...

    @dataclass
    class Kept(Store[T]):
        item: T
        get = size = lambda self: self.item

    class Blank(Store[str]):
        get = size = lambda self: ""

    def inverse(store: Store[Positive]) -> float:
        return 1 / store.get()

    def caption(badge: Badge) -> str:
        return badge["name"] + badge["title"]

    def gap(length: int, posts: Positive) -> float:
        return length / posts / (posts - 1)

    def heaviest(parcels: Several[Parcel], frame: nowhere.Frame | None = None) -> list[float]:
        return [1 / each.grams for each in parcels]

    def leftmost(tree: Tree):
        return leftmost(tree[0]) if isinstance(tree, list) and tree else 1 // getattr(tree, "grams", 1)

    def slack(crate: Crate) -> float:
        return {"small": 1, "large": 1}[crate.kind] / (7009 - crate.size)

    def mixed(a: AnyStr, b: AnyStr, c: Ordered, d: Ordered, spans: list[Span], *rest: Positive, **badge: Unpack[Badge]):
        return a + b, [1 / (each.high - each.low) for each in spans], [1 / each for each in rest], badge["name"]

    def age(born: datetime) -> float:
        return (datetime(2030, 1, 1, tzinfo=UTC) - born).total_seconds()

    def cell(frame: nowhere.Frame) -> int:
        return frame[0]

    def rating(stars: Annotated[int, Between(1, 5)]) -> float:
        return 1 / stars

    def anything(badge: Badge = 0, account: Account = 0, items: Iterator[Positive] = 0, a: AnyStr = 0, b: AnyStr = 0):
        pass
"""
SHOP = """
    from typing import Annotated, Any, Generic, TypeVar
    from pydantic import AfterValidator, BaseModel, Field, HttpUrl, PositiveInt, field_validator

    T = TypeVar("T")

    class Item(BaseModel):
        quantity: int = Field(gt=0, alias="how-many")
        secret: Annotated[str, AfterValidator(lambda text: f"#{text}")]
        link: HttpUrl
        email: str
        code: str
        meta: dict[str, Any]
        discount: int | None = None

        @field_validator("email")
        @classmethod
        def is_ours(cls, text):
            if not text.endswith("@example.org"):
                raise ValueError("foreign")
            return text

        @field_validator("code")
        @classmethod
        def is_a_code(cls, text):
            assert text.startswith("SKU-")
            return text

        @field_validator("quantity")
        @classmethod
        def per_unit(cls, quantity: int) -> int:
            return quantity**2 // quantity

    class Page(BaseModel, Generic[T]):
        rows: list[T]

    def price(item: Item) -> float:
        return 1 / item.quantity + len(item.secret[0] + item.email.split("@")[1]) + (2 + item.discount)

    def listed(page: Page[PositiveInt], limit: int = Field(10, ge=1)) -> list[float]:
        return [1 / each / limit for each in page.rows]
"""
FILES = {"depot/__init__.py": "", "depot/parcels.py": PARCELS, "depot/loads.py": DEPOT, "shop.py": SHOP}


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("caption", "caption(badge={'name': '', 'extra': "),
        ("gap", "gap(length=0, posts=1)"),
        ("heaviest", "heaviest(parcels=[Parcel(grams=0)])"),
        ("leftmost", "Parcel(grams=0)"),
        ("slack", "slack(crate=Crate(size=7009, kind="),
        ("Account.room", ".room()"),
        ("price", "**{'how-many': "),
    ],
)
async def test_a_bug_that_the_types_allow_is_proved(investigate, name, call):
    proof = (await investigate(FILES, name, effort=QUICK)).proof
    assert call in proof.call and (name != "price" or "'int' and 'NoneType'" in proof.observed)


@pytest.mark.parametrize(
    "name", ["mixed", "age", "Account.shares", "Item.per_unit", "Span.__post_init__", "inverse", "Store.size", "listed"]
)
async def test_code_that_relies_on_its_types_raises_no_alarm(investigate, name):
    report = await investigate(FILES, name, effort=QUICK)
    assert report.proof is None and report.search.valid_inputs > 10


@pytest.mark.parametrize(
    ("name", "note"),
    [("cell", "`nowhere.Frame` cannot be resolved: ModuleNotFoundError"), ("rating", "Between cannot be checked")],
)
async def test_a_type_that_cannot_be_read_is_not_guessed_at(investigate, name, note):
    report = await investigate(FILES, name, effort=QUICK)
    assert not report.search.valid_inputs and note in report.notes[0]


async def test_a_failing_test_that_breaks_the_types_is_only_a_note(investigate):
    test = "from lib import half\n\ndef test_half():\n    assert half(3.0) == 1.5\n"
    report = await investigate(
        {"lib.py": "def half(n: int):\n    return n // 2", "test_lib.py": test}, "half", effort=QUICK
    )
    assert report.proof is None and "`n` breaks its type, int" in report.notes[0]


def target(name):
    code = workspace(FILES)
    return code, target_of(code, call_graph(code).find_one(name), Specification())


async def test_an_input_from_elsewhere_gets_the_same_check(sandbox):
    inputs = [
        ({"badge": "{'name': '', 'extra': None}"}, True),
        ({"badge": "{'name': ''}"}, False),
        ({"badge": "{'name': '', 'extra': 0, 'other': 0}"}, False),
        ({"badge": "{'name': '', 'extra': 0, 'title': None}"}, False),
        ({"account": "[it := Account(None), it.add(1)][0]"}, True),
        ({"account": "[it := Account(None), it.add(0)][0]"}, False),
        ({"account": "Account('1')"}, False),
        ({"items": "iter([1])"}, True),
        ({"items": "iter([1, 0])"}, False),
        ({"a": "b''", "b": "b''"}, True),
        ({"a": "b''", "b": "''"}, False),
    ]
    code, function = target("anything")
    job = CheckCases(function, [Case(each) for each, _ in inputs], QUICK.search)
    assert (await sandbox.run(code, job)).value == [is_valid for _, is_valid in inputs]


async def test_a_stored_proof_that_breaks_its_types_does_not_replay(sandbox):
    code, function = target("gap")
    for posts, fails in (("0", False), ("1", True)):
        found = (await sandbox.run(code, RetryCase(function, Case({"length": "0", "posts": posts})))).value
        assert bool(found.failure) is fails
