import pytest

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
    import io, random, string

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

    def marked(name: str) -> str:
        """
        >>> print(marked("a"))
        Name(u'a')
        """
        return f"Name({name!r})"
'''


@pytest.mark.parametrize("name", ["Spool.size", "Spool.__next__", "fields", "parts", "delay", "marked"])
async def test_misuse_and_meant_variation_raise_no_alarm(investigate, name):
    report = await investigate(MEANT, name)
    assert report.proof is None and report.search.valid_inputs
