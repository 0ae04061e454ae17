import pytest

from bugs_buddy.proof.runner import Effort

FORMATS = """
    def percent(n: int, pattern: str = "%d") -> str:
        return pattern % n

    def braces(n: int, pattern: str = "{0}") -> str:
        return "<" + pattern.format(n)

    def shown():
        return braces(1, "{0.wrong}")

    def places(x: float, digits: int) -> str:
        return f"{x:.{digits}f}" if digits < 20 else ""

    def own_pattern(name: str) -> str:
        pattern = "Hello, %"
        return pattern % name
"""


@pytest.mark.parametrize("name", ["percent", "braces", "places"])
async def test_a_callers_malformed_format_is_only_a_note(investigate, name):
    report = await investigate(FORMATS, name)
    assert report.proof is None and "not counted" in " ".join(report.notes)
    assert (await investigate(FORMATS, name, ["True"])).proof.oracle == "crash"


async def test_a_functions_own_malformed_format_is_a_bug(investigate):
    assert "raised ValueError" in (await investigate(FORMATS, "own_pattern")).proof.observed


MEANT = '''
    import base64, datetime, io, json, random, string, struct, time

    class Spool:
        def __init__(self):
            self._file = io.StringIO()

        def close(self):
            self._file.close()

        def size(self) -> int:
            return len(self._file.getvalue())

        def __next__(self) -> float:
            return random.random()

    def fields(text: str) -> list:
        return [each for each in string.Formatter().parse("{" + text)]

    def parts(text: str, separator: str) -> list:
        return text.split(separator)

    def delay(seconds: int, jitter: bool) -> float:
        return seconds + jitter * random.random()

    def stamp(text: str) -> str:
        return f"{time.time()} {datetime.datetime.now()} {text}"

    def loaded(text: str, way: int) -> dict:
        if way == 1:
            return {"n": base64.b64decode(text), "day": datetime.date.fromisoformat("2020-13-01" + text)}
        if way == 2:
            return {"n": struct.unpack("<H", text.encode())}
        return json.loads(text) if way else {"n": json.loads(text)["n"]}

    def parse_pair(text: str) -> tuple:
        key, value = text.split("=")
        return key[0], value

    def hold(n: int) -> None:
        time.sleep(n * 60)

    def stall(n: int) -> None:
        time.sleep(500) if n == 7 else hold(0)

    def marked(name: str) -> str:
        """
        >>> print(marked("a"))
        Name(u'a')
        """
        return f"Name({name!r})"
'''


@pytest.mark.parametrize(
    "name", ["Spool.size", "Spool.__next__", "fields", "parts", "delay", "stamp", "loaded", "parse_pair", "marked"]
)
async def test_misuse_and_meant_variation_raise_no_alarm(investigate, name):
    report = await investigate(MEANT, name)
    assert report.proof is None and report.search.valid_inputs


async def test_a_long_sleep_is_a_bug_only_if_nobody_asked_for_it(investigate):
    timed = Effort(oracles={"seconds": 5})
    assert (await investigate(MEANT, "hold", effort=timed)).proof is None
    assert (await investigate(MEANT, "stall", effort=timed)).proof.observed == "slept for 500 s"


COLLABORATORS = """
    import argparse, subprocess, sys
    from typing import Protocol, TextIO, TypedDict

    class Stock(Protocol):
        name: str
        async def count(self, item: str) -> int: ...

    class Order(TypedDict):
        total: int

    async def share(stock: Stock) -> float:
        return len(stock.name) / await stock.count("nails")

    def first_word(file: TextIO) -> str:
        return file.read().split()[0]

    def usage(parser: argparse.ArgumentParser, width: int) -> int:
        return len(parser.format_usage()) // width

    class Pane:
        def __init__(self, screen, *, width: int):
            self._screen, self._width = screen, width

        def ratio(self) -> float:
            return 80 / self._width

        def height(self) -> int:
            return self._screen.rows - 1

    class Panel(Pane):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)

        def half(self) -> float:
            return self.ratio() / 2

    def misspelt(order: Order) -> int:
        return order["totl"]

    def address(config: dict[str, str], options: argparse.Namespace | None) -> str:
        return config["host"] + (options.port if options else "")

    def run(command: list[str]) -> None:
        sys.stdout.buffer.write("Running".encode(sys.stdout.encoding))
        subprocess.run(command[:0])
"""


NO_BUGS = ["address", "run", "Pane.height", "Panel.__init__"]


@pytest.mark.parametrize("name", ["share", "first_word", "usage", "misspelt", "Panel.half", *NO_BUGS])
async def test_stand_ins_let_a_function_be_tried_and_what_they_lack_is_no_bug(investigate, name):
    report = await investigate(COLLABORATORS, name)
    assert bool(report.proof) == (name not in NO_BUGS)
    assert not any(each.startswith("No inputs") for each in report.notes)
