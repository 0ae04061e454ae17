"""Makes texts that parsers and formatters get wrong: ones that are almost in a format, or have special characters."""

from __future__ import annotations

import itertools
import re
import string
from random import Random
from typing import Any, Protocol

from ....checks.guest.values import Pool
from .patterns import Sampler

# Controls, joiners, combining marks, wide characters, other scripts' digits, and letters that change length with case.
_UNUSUAL = "\0\t\n\r\x1b\x7f\xa0\xb2\xdf\xe9\xff\u0130\u0301\u0301\u0663\u200b\u200d\u2028\u4e2d\ufe0f\ufb01\U0001f600"
# What a regular expression, its replacement, a glob or a template would not take as plain text.
_SPECIAL = (*string.punctuation, *"\\\\.-  \n", "\\1", "\\d", "%s", "{}", "{0}", "{a}", "$a", "[a]", "(a)", ".*")
# Code that takes a text apart by hand has no pattern to show its format. These are the usual ones.
_FORMATS = (
    *("2024-02-29", "12/31/1999", "23:59:59", "12:30 PM", "9999-12-31T23:59:59.5+01:00", "P1Y2M3DT4H5M6S", "1h 30m"),
    *("Thu, 29 Feb 2024 23:59:59 GMT", "*/5 0 1 1 *", "1.5 MB", "-1,234.50", "1e5", "0x1F", "1/2", "50%", "1-5", "XIV"),
    *("1.2.3", "1.2.3-rc.1+b5", "a.b@c.invalid", "http://a:b@c.invalid:80/d?e=1&f=%20#g", "127.0.0.1/24", "[::1]:80"),
    *("00:1a:2b:3c:4d:5e", "#ff8800", "a/b.txt", 'a=1; b="c d"', '{"a": [1]}', "<a>b &amp; &#65;</a>", "oneTwo_three"),
)
_ROLLOVERS = (10, 12, 13, 24, 24, 29, 30, 31, 32, 60, 60, 60, 100, 256, 366, 1000, 10_000)  # Of clocks and calendars.
_ODD_NUMBERS = ("-1", "-0", "+1", "1a", "1.", ".5", "1_0", "\xb2", "\xb2", "\u0663")
_LIMITS = ("65535", "65536", "55296", "1114112")  # The ends of 16 bits, and of the code points.
_ENORMOUS = (*(str(2**bits - less) for bits in (31, 32, 63, 64) for less in (0, 1)), "1e999", "inf", "nan")
_TOKEN, _FRACTION = re.compile(r"\d+|[^\W\d]+|.", re.S), re.compile(r"^[.,]\d+")
_USUAL_LENGTHS, _LONGEST = (32, 63, 255), 300


class Miner(Protocol):
    """What has been learnt of the code's constants."""

    largest: int
    patterns: list[Any]

    def pool(self) -> Pool: ...

    def number(self, kind: type, /) -> Any: ...


class TextMaker:
    def __init__(self, rng: Random, miner: Miner) -> None:
        self._rng, self._miner, self._sampler = rng, miner, Sampler(rng)
        self._tried_alone = {""}
        odd = _ODD_NUMBERS + _LIMITS + (_ENORMOUS if miner.largest > 2**64 else ())
        # These are dealt in turn, so that a short search leaves none out.
        decks = (itertools.cycle(rng.sample(each, len(each))) for each in (_SPECIAL, _FORMATS, odd))
        self._special, self._formats, self._odd_numbers = decks

    def text(self) -> str:
        rng, way = self._rng, self._rng.random()
        untried = (each for each in self._miner.pool().texts if each not in self._tried_alone)
        if rng.random() < 0.25 and (mined := next(untried, None)):
            self._tried_alone.add(mined)
            return mined
        if way < (0.5 if self._miner.patterns else 0.35):
            sample = self._formatted()
            return sample if rng.random() < 0.6 else self.varied(sample)
        if way < 0.7:  # Few letters, often repeated: runs and alternations are what scanners get wrong.
            alphabet = [rng.choice("ab"), *(self._piece() for _ in range(rng.choice((1, 1, 2))))]
            return "".join(rng.choices(alphabet, k=rng.randint(2, 7)))
        return "".join(self._piece() for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 5))))

    def varied(self, text: str) -> str:
        """Makes one slip, which keeps the rest of the text's structure."""
        rng = self._rng
        tokens: list[str] = _TOKEN.findall(text) or [""]
        numbers = [at for at, token in enumerate(tokens) if token.isdigit()]
        at = rng.choice(numbers) if numbers and rng.random() < 0.5 else rng.randrange(len(tokens))
        before, token, after = "".join(tokens[:at]), tokens[at], "".join(tokens[at + 1 :])
        if token.isdigit() and rng.random() < 0.7:
            if rng.random() < 0.2:  # It rounds up into the next unit.
                return before + self._carry() + _FRACTION.sub("", after)
            return before + self._digits(rng.choice((len(token), len(token), rng.randint(1, 10)))) + after
        piece = self._formatted() if rng.random() < 0.15 else self._piece()
        match rng.randrange(12):
            case 0:
                return rng.choice((before, before + token, token + after))
            case 1 | 9:
                return before + rng.choice(("", "", token * 2, token * 2, token.swapcase(), rng.choice(tokens))) + after
            case 2:
                return rng.choice((text + "\n", rng.choice(tokens) + text, text + rng.choice(tokens)))
            case 3 if rng.random() < 0.3:  # The token, or the whole text, is as long as it may be.
                length = self._length() - rng.choice((0, len(before + after)))
                return before + (token * length)[:length] + after
            case 3 | 4 | 5:
                return text + piece
            case 6:
                return piece + text
            case 7 | 8:
                return before + rng.choice((piece + token, token + piece)) + after
        return before + piece + after

    def _formatted(self) -> str:
        rng, patterns, texts = self._rng, self._miner.patterns, self._miner.pool().texts
        if patterns and rng.random() < 0.75:
            return self._sampler.sample(patterns)
        separators = [each for each in texts if len(each) == 1 and not (each.isalnum() or each in "()[]{}<>")]
        if not separators or rng.random() < 0.4:
            whole = next(self._formats)
            return whole if rng.random() < 0.7 else whole[: rng.randint(1, len(whole))]
        # Fields between the code's own separators, and perhaps inside two texts that it names one after the other.
        width, at = rng.choice((1, 2, 2, 3)), rng.randrange(len(texts))
        fields = [self._digits(width) if rng.random() < 0.85 else self._piece() for _ in range(rng.randint(2, 4))]
        opening, closing = rng.choice((("", ""), ("", ""), (texts[at][:1], ""), [*texts, ""][at : at + 2]))
        return opening + rng.choice(separators).join(fields) + closing

    def _piece(self) -> str:
        rng, texts = self._rng, self._miner.pool().texts or ["a"]
        mined = rng.choice(texts[-rng.choice((0, 0, 12)) :])  # The last are from the code that was reached last.
        match rng.randrange(10):
            case 0:
                return rng.choice(mined or "a")
            case 1:
                return rng.choice("abesA   ")
            case 2 | 3:
                return next(self._special)
            case 4:
                return rng.choice(_UNUSUAL)
            case 5:
                return self._digits(rng.choice((1, 1, 2, 3, 8))) + rng.choice(("", "", ".5"))
        return mined

    def _digits(self, length: int) -> str:
        rng = self._rng
        if rng.random() < 0.25:
            return next(self._odd_numbers)
        edge = str(abs(rng.choice((self._miner.number(int), rng.choice(_ROLLOVERS) - rng.randrange(2)))))
        return rng.choice(("9" * length, "0" * length, "1".zfill(length), edge, edge[:length].zfill(length), ""))

    def _carry(self) -> str:
        return f"{self._rng.choice((0, 9, 23, 59, 59, 99, 999))}.{'9' * self._rng.choice((1, 3, 4, 7, 10))}"

    def _length(self) -> int:
        mined = [each for each in self._miner.pool().numbers if type(each) is int and 3 < each < _LONGEST]
        return int(self._rng.choice([*mined, *_USUAL_LENGTHS])) + self._rng.choice((-1, 0, 0, 1))
