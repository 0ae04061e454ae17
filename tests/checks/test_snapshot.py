"""Two values compare alike exactly when they are. Each is made in the sandbox, as a hidden check makes it."""

import random
import sys
from pathlib import Path

import pytest

from bugs_buddy.checks.behaviour import expected_behaviour, replay
from bugs_buddy.checks.guest.snapshot.data import TOO_LARGE, uncomparable_in
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.interpreter import Interpreter
from tests.support import workspace

LIBRARY = workspace(
    {
        "kit.py": """
            import argparse, array, collections, ctypes, dataclasses, datetime, decimal, email.message, enum, fractions
            import functools, hashlib, io, ipaddress, itertools, logging, operator, queue, random, re, sqlite3
            import struct, threading, time, types, zlib
            import xml.etree.ElementTree as ET
            from concurrent.futures import Future
            from decimal import Decimal
            from http.cookies import SimpleCookie

            class Box:
                def __init__(self, **fields):
                    vars(self).update(fields)

                def __eq__(self, other):
                    return True

                __hash__ = object.__hash__

            class Tree:
                def __init__(self, depth, leaf):
                    self._children, self._leaf = [Tree(depth - 1, leaf)] if depth else [], not depth and leaf

                children = property(lambda self: tuple(self._children))
                leaf = property(lambda self: self._leaf)

            class Endless:
                next = property(lambda self: Endless())
                other = property(lambda self: Endless())

                def __iter__(self):
                    return iter([Endless()])

            class Day(datetime.date): pass
            class Money(Decimal): pass
            class Host(ipaddress.IPv4Address): pass
            class Mail(email.message.Message): pass
            class Word(collections.UserString): pass
            class Refused(ValueError): pass
            class _Hidden(KeyError): pass

            class Mode(enum.Flag):
                READ, WRITE = 1, 2

            def impostor(name, module):
                return type(name, (Exception,), {"__module__": module})

            def throw(error):
                raise error

            def double(n):
                return 2 * n

            def after(value, change):
                change(value)
                return value

            def nested(depth, leaf):
                return functools.reduce(lambda inner, _: [inner], range(depth), leaf)

            def chain(values):
                nodes = [Box(value=value) for value in values]
                for one, other in itertools.pairwise(nodes):
                    one.next, other.previous = other, one
                return nodes[0]

            def clique(size, last):
                nodes = [Box(name=name) for name in [*range(size), last]]
                for node in nodes:
                    node.others = {each for each in nodes if each is not node}
                return nodes[0]

            def mail(kind, subject, **private):
                message = kind()
                message["Subject"] = subject
                vars(message).update(private)
                return message

            def parser(help, **defaults):
                made = argparse.ArgumentParser()
                command = made.add_subparsers().add_parser("run", help=help)
                for name, default in defaults.items():
                    command.add_argument(f"--{name}", default=default, help=help)
                return made

            def counting(count, then=(), effort=0):
                for number in range(count):
                    for _ in range(effort):
                        pass
                    yield number
                yield from then

            def stalling():
                yield from range(100)
                while True:
                    pass
        """
    }
)
MODELS = """
    import attrs, dataclasses, functools, pydantic

    class Point(pydantic.BaseModel, extra="allow"):
        x: float = 0.0

    @attrs.define
    class Span:
        _size: int
        note: str = attrs.field(default="", eq=False)

    @dataclasses.dataclass
    class Range:
        end: int
        hits: int = dataclasses.field(default=0, compare=False)

    class Lazy:
        def __init__(self, number):
            self._number, self._square, self._cache = number, None, {}

        @functools.cached_property
        def cube(self):
            return self._cache.setdefault("cube", self._number**3)

        @property
        def square(self):
            self._square = self._number**2
            return self._square
"""
# As a module that is not the codebase's, like a dependency.
IMPORT_MODELS = [
    "import sys, textwrap",
    "models = sys.modules['models'] = types.ModuleType('models')",
    f"exec(textwrap.dedent({MODELS!r}), vars(models))",
    "class Own(models.Point):\n    _seen: int = 0",
]

# The reference's value, one that will do for it, and one that will not.
STANDARD = [
    ("ipaddress.ip_address('10.0.0.1')", "ipaddress.ip_address(167772161)", "ipaddress.ip_address('10.0.0.2')"),
    (
        "ipaddress.ip_network('10.0.0.0/8')",
        "after(ipaddress.ip_network('10.0.0.0/8'), lambda net: net.broadcast_address)",
        "ipaddress.ip_network('10.0.0.0/9')",
    ),
    ("array.array('d', [0.3])", "array.array('d', [0.1 + 0.2])", "array.array('d', [0.4])"),
    ("memoryview(b'ace')", "memoryview(b'abcde')[::2]", "memoryview(b'abc')"),
    (
        "collections.deque([1, 2])",
        "after(collections.deque([2, 1]), lambda d: d.rotate())",
        "collections.deque([2, 1])",
    ),
    ("collections.deque([1], 2)", "collections.deque([1], maxlen=2)", "collections.deque([1])"),
    ("SimpleCookie('a=1')", "SimpleCookie({'a': '1'})", "SimpleCookie('a=2')"),
    ("re.match('(a)b', 'abc')", "re.match('([a])b', 'abc')", "re.match('a(b)', 'abc')"),
    ("re.compile('a' * 300 + 'b')", "re.compile('a' * 300 + 'b')", "re.compile('a' * 300 + 'c')"),
    ("time.gmtime(0)", "time.gmtime(0.5)", "time.gmtime(1)"),
    ("ET.XML('<a><b c=\"1\"/></a>')", "ET.XML('<a><b  c=\"1\"></b></a>')", "ET.XML('<a><b c=\"2\"/></a>')"),
    ("mail(email.message.Message, 'a')", "mail(email.message.Message, 'a')", "mail(email.message.Message, 'b')"),
    ("mail(Mail, 'a')", "mail(Mail, 'a', _own=1)", "mail(Mail, 'b')"),
    ("functools.partial(double, 1)", "functools.partial(double, 1)", "functools.partial(double, 2)"),
    (
        "after(queue.Queue(), lambda q: q.put(1))",
        "after(queue.Queue(), lambda q: q.put_nowait(1))",
        "after(queue.Queue(), lambda q: q.put(2))",
    ),
    ("parser('one', a=1, b=2)", "parser('other', b=2, a=1)", "parser('one', a=1, b=3)"),
    ("random.Random(1)", "random.Random(1)", "after(random.Random(1), lambda rng: rng.random())"),
    ("hashlib.md5(b'ab')", "after(hashlib.md5(b'a'), lambda h: h.update(b'b'))", "hashlib.md5(b'a')"),
    ("struct.Struct('<i')", "struct.Struct(b'<i')", "struct.Struct('>i')"),
    ("ctypes.c_int(1)", "ctypes.c_int(True)", "ctypes.c_int(2)"),
    ("io.StringIO('a')", "after(io.StringIO(), lambda file: file.write('a'))", "io.StringIO('b')"),
    ("threading.Lock()", "threading.Lock()", "after(threading.Lock(), lambda lock: lock.acquire())"),
    ("threading.Event()", "threading.Event()", "after(threading.Event(), lambda event: event.set())"),
    ("after(Future(), lambda f: f.set_result(1))", "after(Future(), lambda f: f.set_result(1))", "Future()"),
    (
        "logging.LogRecord('a', 10, 'a.py', 1, '', (), None)",
        "logging.LogRecord('a', 10, 'b.py', 2, '', (), None)",
        "logging.LogRecord('a', 20, 'a.py', 1, '', (), None)",
    ),
    ("types.SimpleNamespace(a=1)", "types.SimpleNamespace(a=1, b=2)", "types.SimpleNamespace(a=2)"),
    ("operator.itemgetter(1)", "operator.itemgetter(1)", "operator.itemgetter(2)"),
    ("Day(2020, 1, 1)", "Day.fromisoformat('2020-01-01')", "Day(2020, 1, 2)"),
    ("Money('1.50')", "Money('1.5')", "Money('1.51')"),
    ("Host('10.0.0.1')", "Host(167772161)", "Host('10.0.0.2')"),
    ("Word('ab')", "Word('a') + 'b'", "Word('ba')"),
    ("Mode.READ | Mode.WRITE", "Mode(3)", "Mode(0)"),
    ("Box(a=1)", "Box(a=1, b=2, _c=3)", "Box(a=2)"),
    ("Decimal(10**30 + 1)", "Decimal(f'{10**30 + 1}.00')", "Decimal(10**30 + 2)"),
    ("Decimal('12345678901234.01')", "Decimal('12345678901234.010')", "Decimal('12345678901234.02')"),
    ("Decimal('1e400')", "Decimal('10e399')", "Decimal('2e400')"),
    ("Decimal(1)", "Decimal(1) / 3 * 3", "Decimal('1.0000000001')"),
    ("fractions.Fraction(10**5000, 3)", "fractions.Fraction(2 * 10**5000, 6)", "fractions.Fraction(10**5000, 7)"),
    ("[OSError(2, 'a')]", "[OSError(2, 'b')]", "[OSError(13, 'a')]"),
    ("[ValueError('a')]", "[Refused('b')]", "[KeyError('a')]"),
    ("StopIteration(1)", "StopIteration(1)", "StopIteration(2)"),
    ("ExceptionGroup('a', [KeyError()])", "ExceptionGroup('b', [KeyError()])", "ExceptionGroup('a', [OSError()])"),
    ("operator.add", "operator.__add__", "operator.sub"),
    ("double", "double", "throw"),
    ("'a'.upper", "'a'.upper", "'b'.upper"),
    ("['raised', 'a']", "['raised', 'a']", "['crashed', 'a']"),
    ("{'raised': 'a'}", "{'raised': 'a'}", "{'crashed': 'a'}"),
    ("{10.0: 'a', 5.0: 'b'}", "{9.999999999999998: 'a', 5: 'b'}", "{10.0: 'b', 5.0: 'a'}"),
    ("{'b': 1, 'a': 2}", "collections.OrderedDict(b=1, a=2)", "collections.OrderedDict(b=2, a=1)"),
    ("collections.OrderedDict(b=1, a=2)", "{'b': 1, 'a': 2}", "collections.OrderedDict(a=2, b=1)"),
    ("range(0)", "range(1, 1)", "range(1)"),
    ("[range(0, 5, 2), range(3, 4)]", "[range(0, 6, 2), range(3, 0, -9)]", "[range(0, 7, 2), range(3, 4)]"),
    (
        "datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)",
        "datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(0), 'GMT'))",
        "datetime.datetime.fromisoformat('2020-01-01T01:00+01:00')",
    ),
    ("{Box(n=1), Box(n=2)}", "{Box(a=2, n=1), Box(a=1, n=2)}", "{Box(n=1), Box(n=3)}"),
]
LARGE = [
    ("{n: n for n in range(5000)}", "{n: n for n in range(4999, -1, -1)}", "{n: n % 4999 for n in range(5000)}"),
    ("{str(n) for n in range(5000)}", "{str(4999 - n) for n in range(5000)}", "{str(n + 1) for n in range(5000)}"),
    ("list(range(10**5))", "[*range(10**5)]", "[*range(10**5 - 1), 0]"),
    ("[10**18] * 5000", "[10**18] * 5000", "[10**18] * 4999 + [10**18 + 1]"),
    (
        "[n * 0.1 for n in range(9000)]",
        "[n / 10 for n in range(9000)]",
        "[n / 10 + 1e-3 * (n == 8000) for n in range(9000)]",
    ),
    ("[1e15, 0.5] * 2000", "[10**15, 0.5] * 2000", "[1e15, 0.5] * 1999 + [1e15, 0.5001]"),
    ("[10**12, 0.3] * 2000", "[10**12, 0.1 + 0.2] * 2000", "[10**12, 0.3] * 1999 + [10**12 + 1, 0.3]"),
    ("[10**12, 2.0] * 2000", "[10**12, 2] * 2000", "[10**12, 2] * 1999 + [10**12 + 1, 2]"),
    ("[1, 2.0, 0.5] * 999", "[1, 2, 0.5] * 999", "[1, 2.0, 0.5] * 998 + [1.0, 2, 0.5]"),
    ("[0, 7, 0.1 * 3 * 10] * 999", "[0.0, 7, 3] * 999", "[0, 7.0, 3.0] * 999"),
    (
        "collections.OrderedDict.fromkeys(range(3000, 0, -1))",
        "dict.fromkeys(range(3000, 0, -1))",
        "collections.OrderedDict.fromkeys(range(1, 3001))",
    ),
    ("[1] * 5000", "[1] * 5000", "[1.0] * 5000"),
    ("[float('nan'), 0] * 2000", "[float('nan'), 0.0] * 2000", "[0, float('nan')] * 2000"),
    (
        "[Box(n=n) for n in range(900)]",
        "[Box(n=n, m=1, k=2) for n in range(900)]",
        "[Box(n=n % 899) for n in range(900)]",
    ),
    (
        "[Box(n=n, id=random.random()) for n in range(5000)]",
        "[Box(n=n, id=1.0) for n in range(5000)]",
        "[Box(n=n % 4999, id=1.0) for n in range(5000)]",
    ),
    ("[[[n]] for n in range(4000)]", "[[[n]] for n in range(4000)]", "[[[n % 3999]] for n in range(4000)]"),
    ("nested(3000, 0.3)", "nested(3000, 0.1 + 0.2)", "nested(3000, 0.4)"),
    ("[nested(100, 1)] * 2", "[nested(100, 1), nested(100, 1)]", "[nested(100, 1), nested(100, 2)]"),
    ("chain(range(500))", "chain(list(range(500)))", "chain([*range(499), 0])"),
    ("clique(30, 'a')", "clique(30, 'a')", "clique(30, 'b')"),
    ("Tree(40, 1)", "Tree(40, 1)", "Tree(40, 2)"),
    ("[Endless(), 1]", "[Endless(), 1]", "[Endless(), 2]"),
    ("counting(1500)", "counting(1500, effort=10)", "counting(1499, then=[0])"),
    ("counting(60)", "iter(range(60))", "counting(61)"),
    ("itertools.count()", "counting(10**9)", "counting(1000, then=itertools.repeat(0))"),
    ("counting(100)", "iter(range(100))", "stalling()"),
    ("stalling()", "stalling()", "counting(59)"),
    ("map(int, '1x')", "map(int, '1y')", "map(int, '2x')"),
]
RAISED = [
    ("throw(ValueError())", "throw(Refused())", "throw(Exception())"),
    ("throw(Refused())", "throw(type('Narrower', (Refused,), {})())", "throw(ValueError())"),
    ("throw(LookupError())", "[][0]", "throw(impostor('LookupError', 'kit')())"),
    ("throw(KeyError())", "throw(__import__('kit')._Hidden())", "throw(impostor('KeyError', 'builtins')())"),
    ("throw(Exception())", "throw(Refused())", "no_such_name"),
]
ARRAYS = [
    ("np.array([1, 2])", "np.array([2, 0, 1])[::-2]", "np.array([2, 1])"),
    ("np.array([0.3, np.nan])", "np.array([0.1 + 0.2, np.nan], '>f8')", "np.array([0.3001, np.nan])"),
    ("np.arange(4).reshape(2, 2)", "np.asfortranarray([[0, 1], [2, 3]])", "np.arange(4).reshape(2, 2).T"),
    ("np.arange(4)", "np.arange(4).copy()", "np.arange(4).reshape(4, 1)"),
    ("np.ones(2)", "np.zeros(2) + 1", "np.ones(2, int)"),
    ("np.array([])", "np.array([], int)", "np.zeros((0, 2))"),
    ("np.array(['a'])", "np.array(['a'], 'U9')", "np.array(['b'])"),
    ("np.array([Box(a=1)])", "np.array([Box(a=1, b=2)])", "np.array([Box(a=2)])"),
    ("np.ma.array([1, 2], mask=[0, 1])", "np.ma.array([1, 3], mask=[0, 1])", "np.ma.array([1, 2])"),
    ("np.linspace(0, 1, 10**5)", "np.arange(10**5) / 99_999", "np.linspace(0, 1, 10**5).clip(0, 0.999)"),
    ("np.int64(3)", "3", "np.int64(4)"),
    ("np.float64(0.3)", "0.1 + 0.2", "np.float64(0.4)"),
    ("np.longdouble(1)", "np.longdouble('1')", "np.longdouble(2)"),
    ("np.True_", "True", "np.False_"),
    ("np.datetime64(1, 'ns')", "np.datetime64(1, 'ns')", "np.datetime64(2, 'ns')"),
    ("np.dtype(int)", "np.dtype('int64')", "np.dtype(float)"),
    ("np.random.default_rng(1)", "np.random.default_rng(1)", "np.random.default_rng(2)"),
]
DEPENDENCIES = [
    ("models.Point()", "models.Point(x=1e-12)", "models.Point(x=1)"),
    ("models.Point(y=1)", "models.Point(x=0, y=1)", "models.Point(y=2)"),
    ("Own(x=1)", "after(Own(x=1), lambda own: setattr(own, '_seen', 1))", "Own(x=2)"),
    ("Own(y=1)", "Own(x=0, y=1)", "Own(x=1, y=1)"),
    ("models.Span(1)", "models.Span(1, 'noted')", "models.Span(2)"),
    ("models.Range(1)", "models.Range(1, hits=5)", "models.Range(2)"),
    ("after(models.Lazy(2), lambda lazy: (lazy.cube, lazy.square))", "models.Lazy(2)", "models.Lazy(-2)"),
]
if sys.version_info >= (3, 14):
    STANDARD += [('t"a{1}b"', 't"a{1}" + t"b"', 't"a{2}b"')]
if sys.version_info >= (3, 15):
    STANDARD += [
        ("frozendict(a=1, b=[2])", "frozendict(b=[2], a=1)", "frozendict(a=1, b=[3])"),
        ("sentinel('MISSING')", "sentinel('MISSING')", "sentinel('UNSET')"),
    ]
APPLICATION_HELPERS = """
import click, click.testing, httpx, pathlib, pydantic, requests, starlette.responses, subprocess, sys, tempfile

def fetched(body, milliseconds=0):
    response = requests.Response()
    response.status_code, response.raw = 200, io.BytesIO(body)
    response.elapsed = datetime.timedelta(milliseconds=milliseconds)
    return response

def invoked(function):
    return click.testing.CliRunner().invoke(click.command("run")(function))

def row(query):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute(query).fetchone()

def refusal(**fields):
    try:
        pydantic.create_model("User", age=int, size=int)(**fields)
    except pydantic.ValidationError as error:
        return error
"""
APPLICATIONS = {
    "JSON in a response": (
        "httpx.Response(200, json={'a': 0.3, 'b': 2})",
        "httpx.Response(200, json={'b': 2, 'a': 0.1 + 0.2})",
        "httpx.Response(200, json={'a': 0.4, 'b': 2})",
    ),
    "headers": (
        "starlette.responses.Response('a', headers={'a': '1', 'b': '2'})",
        "starlette.responses.Response(b'a', headers={'B': '2', 'a': '1'})",
        "starlette.responses.Response('a', headers={'a': '1', 'b': '3'})",
    ),
    "status": ("httpx.Response(200)", "httpx.Response(200, content=b'')", "httpx.Response(201)"),
    "time taken": ("fetched(b'\\xff')", "fetched(b'\\xff', milliseconds=5)", "fetched(b'\\xfe')"),
    "a command's message": (
        "invoked(lambda: throw(click.UsageError('a')))",
        "invoked(lambda: throw(click.UsageError('b')))",
        "invoked(lambda: throw(click.ClickException('a')))",
    ),
    "a command's output": ("invoked(lambda: click.echo(1))", "invoked(lambda: print(1))", "invoked(lambda: print(2))"),
    "a command's exception": (
        "invoked(lambda: throw(KeyError('a')))",
        "invoked(lambda: throw(KeyError('b')))",
        "invoked(lambda: sys.exit(1))",
    ),
    "a process": (
        "subprocess.CompletedProcess([], 1, 'a\\nb', 'line 3')",
        "subprocess.CompletedProcess([], 1, 'a\\nb', 'line 4')",
        "subprocess.CompletedProcess([], 1, 'a\\nc', 'line 3')",
    ),
    "a process's message": (
        "subprocess.CompletedProcess([], 1, 'No such file')",
        "subprocess.CompletedProcess([], 1, 'Not found')",
        "subprocess.CompletedProcess([], 2, 'No such file')",
    ),
    "a row": ("row('select 1 a, count(*)')", "row('select 1 A, count(1)')", "row('select 1 b, count(*)')"),
    "a refused field": ("refusal(age='a', size=1)", "refusal(age='b', size=2)", "refusal(age=1, size='a')"),
    "a temporary path": (
        "pathlib.Path(tempfile.mkdtemp(), 'a')",
        "pathlib.Path(tempfile.mkdtemp()) / 'a'",
        "pathlib.Path(tempfile.mkdtemp(), 'b')",
    ),
}


@pytest.fixture(scope="module")
async def with_packages(sandbox):
    """A sandbox whose runs can import what is installed here."""
    interpreter = Interpreter.of_project(Path.cwd(), sys.executable)
    async with Sandbox(await sandbox.level(), interpreter=interpreter) as other:
        yield other


def scripts(values, imports=()):
    return [["from kit import *", *imports, f"_1 = {value}"] for value in values]


async def verdicts(sandbox, values, imports=()):
    """Whether each of the other values will do for the first."""
    reference, *others = scripts(values, imports)
    (expected,) = await expected_behaviour(sandbox, LIBRARY, [reference])
    run = await replay(sandbox, LIBRARY, others)
    assert all(step[0] == "gave" for step in expected.steps[:-1]), expected.steps
    return [expected.agrees_with(each) for each in run.value], [each.steps[-1][0] for each in (expected, *run.value)]


@pytest.mark.parametrize("values", STANDARD + LARGE, ids=lambda values: values[0])
async def test_a_value_agrees_with_its_equal_and_with_no_other(sandbox, values):
    assert await verdicts(sandbox, values) == ([True, False], ["gave"] * 3)


@pytest.mark.parametrize("values", RAISED, ids=lambda values: values[0])
async def test_a_subclass_of_the_exception_will_do_but_no_base_or_namesake(sandbox, values):
    agreed, outcomes = await verdicts(sandbox, values)
    assert agreed == [True, False] and "gave" not in outcomes


async def test_an_outcome_names_the_exact_class(sandbox):
    run = await replay(sandbox, LIBRARY, scripts(["throw(Refused())", "[][0]"]))
    assert [each.steps[-1][:2] for each in run.value] == [["raised", "Refused"], ["crashed", "IndexError"]]


@pytest.mark.parametrize("values", ARRAYS, ids=lambda values: values[0])
async def test_an_array_is_compared_by_its_items_and_not_its_layout(with_packages, values):
    assert await verdicts(with_packages, values, ["import numpy as np"]) == ([True, False], ["gave"] * 3)


@pytest.mark.parametrize("values", DEPENDENCIES, ids=lambda values: values[0])
async def test_a_dependencys_object_is_compared_by_its_state_and_not_its_caches(with_packages, values):
    assert await verdicts(with_packages, values, IMPORT_MODELS) == ([True, False], ["gave"] * 3)


async def test_what_an_application_gives_is_compared_by_what_its_user_sees(with_packages):
    references, equal, changed = (
        scripts(each, [APPLICATION_HELPERS]) for each in zip(*APPLICATIONS.values(), strict=True)
    )
    expected = await expected_behaviour(with_packages, LIBRARY, references)
    actual = (await replay(with_packages, LIBRARY, equal + changed)).value
    assert {each.steps[-1][0] for each in expected + actual} == {"gave"}
    agreed = [one.agrees_with(other) for one, other in zip(expected * 2, actual, strict=True)]
    found = {name: agreed[at :: len(expected)] for at, name in enumerate(APPLICATIONS)}
    assert found == {name: [True, False] for name in APPLICATIONS}


@pytest.mark.parametrize(
    ("value", "what"),
    [
        ("sqlite3.connect(':memory:')", "sqlite3.Connection"),
        ("{'a': (1, zlib.compressobj())}", "zlib.Compress"),
        ("iter([threading.Thread()])", "threading.Thread"),
        ("[*range(5000), queue.SimpleQueue()]", "_queue.SimpleQueue"),
        ("[0] * 10**7", TOO_LARGE),
        ("[[0] * 400] * 50_000", TOO_LARGE),
        ("['a' * 10**6] * 10**5", TOO_LARGE),
        ("Box(rows=[[n] for n in range(10**5)])", TOO_LARGE),
        ("Box(lock=threading.RLock(), callback=lambda: 1, database=sqlite3.connect(':memory:'))", None),
        ("queue.Queue()", None),
        ("object()", None),
    ],
)
async def test_what_cannot_be_compared_is_marked_unless_an_object_only_holds_it(sandbox, value, what):
    (behaviour,) = (await replay(sandbox, LIBRARY, scripts([value]))).value
    assert uncomparable_in(behaviour.state["_1"]) == what


class Twins:
    """Writes a random value three times: as it is, in another spelling, and with one atom changed."""

    def __init__(self, seed):
        self._rng = random.Random(seed)

    def value(self, depth):
        rng = self._rng
        if not depth:
            number = rng.randrange(1, 1000)
            return rng.choice(
                [
                    (f"{number}", f"{number - 1} + 1", f"{number + 1}"),
                    (f"{number / 7}", f"{number / 7} * (1 + 1e-12)", f"{number / 7} * 1.0001"),
                    (f"'t{number}'", f"'t' + '{number}'", f"b't{number}'"),
                    (f"Decimal('{number}.5')", f"Decimal('{number}.50')", f"Decimal('{number}.6')"),
                    (f"Host({number})", f"Host({number})", f"Host({number + 1})"),
                ]
            )
        size = rng.choice([0, 1, 3, 20, 500] if depth > 1 else [0, 5, 100])
        at = rng.randint(0, size)
        forms = rng.choice(
            [
                [f"[*range({at}), @, *range({size - at})]"] * 2,
                [f"(*[0.5] * {at}, @)"] * 2,
                [f"{{**dict.fromkeys(range({size})), 'k': @}}", f"{{'k': @, **dict.fromkeys(range({size})[::-1])}}"],
                ["Box(a=@, b=1)", f"Box(b=1, added=[0] * {size}, a=@, _private=2)"],
                ["types.SimpleNamespace(a=@)"] * 2,
                ["collections.deque([@])"] * 2,
                [f"nested({size}, @)"] * 2,
                [f"counting({at}, then=[@])", f"iter([*range({at}), @])"],
            ]
        )
        inner = self.value(depth - 1)
        return tuple(form.replace("@", each) for form, each in zip((*forms, forms[0]), inner, strict=True))


@pytest.mark.parametrize("seed", range(4))
async def test_random_values_agree_when_respelled_and_not_when_one_atom_changes(sandbox, seed):
    twins = Twins(seed)
    cases = [twins.value(depth) for depth in (1, 2, 3, 4) * 25]
    runs = [(await replay(sandbox, LIBRARY, scripts(values))).value for values in zip(*cases, strict=True)]
    wrong = [
        case
        for case, reference, equal, changed in zip(cases, *runs, strict=True)
        if not reference.agrees_with(equal) or reference.agrees_with(changed)
    ]
    assert wrong == []
