"""A parsing plug: a forgotten `breakpoint()` is a syntax error in this project."""

from collections.abc import Callable

from bugs_buddy import ParseError, ParseResult


class NoBreakpoints:
    def parse(self, source: str, default: Callable[[str], ParseResult]) -> ParseResult:
        result = default(source)
        for number, line in enumerate(source.split("\n"), 1):
            if line.strip() == "breakpoint()":
                result.errors.append(ParseError(line=number, column=line.index("b") + 1, message="a breakpoint"))
        return result
