"""Changes an input until it meets the preconditions, since few that are made at random do."""

from __future__ import annotations

import ast
import contextlib
import math
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from ....checks.guest.values import constants_in, from_source, log_uniform, source
from ....sandbox.guest.tracer import LineMeter, OverBudget, backstop
from .conditions import Condition, code_of, names_in
from .function_under_test import quietly
from .oracles import Oracles
from .patterns import Sampler, parsed

Inputs = dict[str, Any]
_MOST_ROUNDS, _MOST_TRIES, _MOST_LINES = 8, 10, 200_000
_USUAL_LENGTH, _LONGEST = 24, 300
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Eq: ast.Eq}


class PreconditionSolver:
    def __init__(self, oracles: Oracles, rng: Random, fresh: Callable[[str], Any], vary: Callable[[Any], Any]) -> None:
        """`fresh` makes a new value for a named parameter, and `vary` makes one near a given value."""
        self._oracles, self._rng, self._fresh, self._vary = oracles, rng, fresh, vary
        self._names = {each.text: sorted(names_in(each.tree)) for each in oracles.preconditions}
        self._once_met: dict[tuple[str, str], list[Any]] = {}
        self._sampler = Sampler(rng)

    def solve(self, inputs: Inputs) -> Inputs:
        """Returns an input that meets the preconditions, or else the nearest that was found."""
        with contextlib.suppress(OverBudget), quietly(), backstop(self._oracles.most_seconds), LineMeter(_MOST_LINES):
            for _ in range(_MOST_ROUNDS):
                scope = self._scope(inputs)
                unmet = next((each for each in self._oracles.preconditions if not _holds(each, scope)), None)
                better = self._meet(unmet, inputs, scope) if unmet and scope else None
                if better is None:
                    break
                inputs = better
        return inputs

    def _scope(self, inputs: Inputs) -> dict[str, Any]:
        try:
            return self._oracles.scope({name: source(value) for name, value in inputs.items()})
        except (Exception, SystemExit):
            return {}

    def _meet(self, condition: Condition, inputs: Inputs, scope: dict[str, Any]) -> Inputs | None:
        names = [name for name in self._names[condition.text] if name in self._oracles.subject.varied.parameters]
        for turn in range(_MOST_TRIES if names else 0):
            name = self._rng.choice(names)
            try:
                solved = list(self._solutions(condition.tree, name, scope)) if turn < _MOST_TRIES // 2 else []
                value = self._rng.choice(solved) if solved else self._guess(condition, name, inputs, scope)
            except Exception:  # It evaluates parts of the user's condition, on any input.
                continue
            if _holds(condition, self._scope({**inputs, name: value})):
                self._once_met[condition.text, name] = [*self._once_met.get((condition.text, name), [])[-30:], value]
                return {**inputs, name: value}
        return None

    def _solutions(self, tree: ast.expr, name: str, scope: dict[str, Any]) -> Iterator[Any]:
        """Yields values for the parameter that follow from the form of the condition."""
        match tree:
            case ast.BoolOp(values=parts):
                yield from self._solutions(self._rng.choice(parts), name, scope)
            case ast.Compare(left=ast.Name(id=each), ops=[ast.In()], comparators=[among]) if each == name:
                if choices := sorted(_value(among, scope), key=repr) if name not in names_in(among) else ():
                    yield _tree(self._rng.choice(choices))
            case ast.Compare(left=part, ops=[ast.In()], comparators=[ast.Name(id=each)]) if each == name:
                yield _tree(_inserted(scope[name], _value(part, scope), self._rng))
            case ast.Compare(left=first, ops=operators, comparators=rest):
                yield from self._compared([first, *rest], [type(each) for each in operators], name, scope)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=each), attr=method), args=[part]) if each == name:
                affix = _value(part, scope)
                affix = self._rng.choice(affix) if isinstance(affix, tuple) else affix
                extended = {"startswith": affix + scope[name], "endswith": scope[name] + affix}
                if method in extended:
                    yield extended[method]
            case ast.Call(func=ast.Attribute(value=owner, attr="match" | "fullmatch" | "search"), args=[first, *_]):
                pattern = getattr(_value(owner, scope), "pattern", None) or _value(first, scope)
                yield self._sampler.sample([parsed(pattern, getattr(_value(owner, scope), "flags", 0))])

    def _compared(
        self, sides: list[ast.expr], operators: list[type], name: str, scope: dict[str, Any]
    ) -> Iterator[Any]:
        for at, side in enumerate(sides):
            form = ast.unparse(side)
            relations = [(_MIRRORED.get(operators[at - 1]), sides[at - 1])] if at else []
            relations += [(operators[at], sides[at + 1])] if at < len(operators) else []
            if form not in (name, f"abs({name})", f"len({name})") and not form.startswith(f"{name} % "):
                continue
            bounds = [(kind, _value(other, scope)) for kind, other in relations]
            equal, value = [bound for kind, bound in bounds if kind is ast.Eq], scope[name]
            if isinstance(side, ast.BinOp):
                yield from (value - _value(side, scope) + each for each in equal)
            elif form == name and equal:
                yield _tree(equal[0])
            else:
                low = max([each for kind, each in bounds if kind in (ast.Gt, ast.GtE, ast.Eq)], default=-math.inf)
                high = min([each for kind, each in bounds if kind in (ast.Lt, ast.LtE, ast.Eq)], default=math.inf)
                if form.startswith("len") and low > self._rng.choice((_USUAL_LENGTH,) * 9 + (_LONGEST,)):
                    continue  # It is cheaper to change the bound.
                if form.startswith("len"):
                    yield self._resized(name, value, self._between(max(low, 0), min(high, max(low, 0) + 8), int))
                else:
                    sign = self._rng.choice((1, -1)) if form != name else 1
                    yield sign * self._between(low if form == name else max(low, 0), high, type(value))

    def _between(self, low: Any, high: Any, kind: type) -> Any:
        rng = self._rng
        if kind not in (int, float):
            return _tree(rng.choice([each for each in (low, high) if not isinstance(each, float)]))
        step: float = rng.choice((0, 1, 1, rng.randrange(10), log_uniform(rng, int(min(high - low, 10**6)) + 1)))
        if math.isfinite(high - low) and rng.random() < 0.2:  # Where a sign bit or a rounding turns over.
            step = (high - low + 1) // rng.choice((2, 2, 4)) - rng.randrange(2)
        elif kind is float:
            step = round(min(step + rng.choice((0, rng.random())), (high - low) * rng.random()), 2)
        from_low = math.isfinite(low) and (not math.isfinite(high) or rng.random() < 0.7)
        return kind(min(low + step, high) if from_low else max(high - step, low))

    def _resized(self, name: str, value: Any, length: int) -> Any:
        for _ in range(_MOST_TRIES // 2):
            if len(value) >= length:
                break
            more = self._oracles.subject.values({name: source(self._fresh(name))})[name]
            value = value | more if isinstance(value, dict | set) else value + more
        if isinstance(value, dict | set):
            return _tree(type(value)(list(value.items() if isinstance(value, dict) else value)[:length]))
        return _tree((value * (length // max(len(value), 1) + 1))[: min(length, _LONGEST)])

    def _guess(self, condition: Condition, name: str, inputs: Inputs, scope: dict[str, Any]) -> Any:
        rng, value = self._rng, inputs.get(name)
        earlier = self._once_met.get((condition.text, name))
        match rng.randrange(8):
            case 0 | 1 | 2 if isinstance(value, list | str) and value:  # Most such conditions are about each item.
                alone = (_holds(condition, {**scope, name: scope[name][at : at + 1]}) for at in range(len(value)))
                kept = [item for item, holds in zip(value, alone, strict=True) if holds]
                if isinstance(value, str):
                    return "".join(kept) or value.lower()
                distinct = list({source(item): item for item in kept}.values())
                return kept if len(kept) < len(value) else rng.choice((distinct, _ordered(kept, rng)))
            case 3 | 4 if earlier:
                return self._vary(rng.choice(earlier)) if rng.random() < 0.8 else rng.choice(earlier)
            case 5 if constants := [each for each in constants_in(condition.tree) if type(each) is type(value)]:
                chosen: Any = rng.choice(constants)
                return _inserted(value, chosen, rng) if isinstance(value, str) else chosen
            case 6 if name in inputs:
                return self._vary(value)
        return self._fresh(name)


def _holds(condition: Condition, scope: dict[str, Any]) -> bool:
    try:
        return bool(scope and eval(condition.code, scope))
    except Exception:
        return False


def _value(tree: ast.expr, scope: dict[str, Any]) -> Any:
    return eval(code_of(tree), scope)


def _tree(value: Any) -> Any:
    if isinstance(value, int | float | str | bytes) and type(value).__module__ == "builtins":
        return value
    is_member = hasattr(type(value), "__members__")
    return from_source(f"{type(value).__name__}.{value.name}" if is_member else repr(value))


def _inserted(whole: Any, part: Any, rng: Random) -> Any:
    if isinstance(whole, dict):
        return {**whole, part: next(iter(whole.values()))}
    if isinstance(whole, set):
        return whole | {part}
    at = rng.randint(0, len(whole))
    return whole[:at] + (part if isinstance(whole, str | bytes) else type(whole)([part])) + whole[at:]


def _ordered(items: list[Any], rng: Random) -> list[Any]:
    with contextlib.suppress(TypeError):
        return sorted(rng.choice((items, set(items))), reverse=rng.random() < 0.2)
    return items[:1]
