"""Supplies the search's inputs: examples first, then new ones, and variations of those that reached new code."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
from random import Random
from typing import Any

from ....checks.guest.values import Call, Code, Pool, Used, pick_scalar, source, vary
from ....languages.python.guest.signatures import signature_of
from ....sandbox.guest import codebase
from .doctests import examples_of
from .function_under_test import VARIADIC
from .generate import CannotGenerate, Generator
from .hints import hint_from
from .messages import Texts
from .mining import ConstantMiner
from .oracles import Oracles
from .preconditions import Inputs, PreconditionSolver
from .seeds import Seeds
from .type_model import Type, class_type, method_hints, type_of

_TYPES_TO_GUESS = tuple(map(type_of, (int, list[int], str, list[str], dict[str, int])))
_MOST_COMBINATIONS, _TRIES_A_GUESS = 130, 8
_MOST_EARLIER_CALLS = 4
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def texts_of(inputs: Inputs) -> Texts:
    return {name: source(value) for name, value in inputs.items()}


class InputMaker:
    def __init__(self, oracles: Oracles, rng: Random, largest: int, generator: type[Generator] = Generator) -> None:
        self._oracles, self._rng = oracles, rng
        subject = self._subject = oracles.subject
        self.miner = ConstantMiner(rng, largest)
        if subject.code:
            self.miner.read_code(subject.code, subject.names)
        for condition in (*oracles.preconditions, *oracles.postconditions):
            self.miner.read_tree(condition.tree)
        oracles.on_call = self.miner.notice
        snippets = [*(each.source for each in examples_of(subject)), *subject.target.call_sites]
        seeds = Seeds(subject, snippets, self.miner)
        self.seeds = seeds.inputs
        self._known_shapes = {_shape(each) for each in self.seeds}
        self._examples = {
            name: [each[name] for each in self.seeds if name in each] for name in subject.varied.parameters
        }
        self.generator = generator(rng, self.miner.near, subject.names, self.miner)
        self.generator.most_seconds = oracles.most_seconds
        if instances := seeds.instances + self._examples.get(subject.receiver or "", []):
            self.generator.examples[subject.owner] = instances
        self._learned = {name: type_of(hint) for name, each in self._examples.items() if (hint := hint_from(each))}
        self.meet_preconditions = PreconditionSolver(oracles, rng, self._value, self._varied).solve
        self.guessed_types: dict[str, Type] = {}
        """The types that were found by trial, for parameters with no hint, default or example."""
        self._guess_types()

    @property
    def types(self) -> dict[str, Type]:
        return {**self._learned, **self.guessed_types, **self._subject.hints}

    def is_guessed(self, inputs: Inputs) -> bool:
        """Whether the input's types may be wrong: not all are hinted, and no example has the same ones."""
        unhinted = self.generator.guessed or any(name not in self._subject.hints for name in inputs)
        unhinted = unhinted or any(each in repr(inputs) for each in self.generator.stand_ins)
        return unhinted and _shape(inputs) not in self._known_shapes

    def fresh(self) -> Inputs:
        self.generator.begin_input()
        inputs = {name: self._value(name, may_omit=True) for name in self._subject.varied.parameters}
        return {name: value for name, value in inputs.items() if value is not ...}

    def next(self, parents: list[Inputs]) -> Inputs:
        rng, parents = self._rng, parents or self.seeds
        if parents and rng.random() < 0.55:
            return self._variation(rng.choice(parents))
        try:
            inputs = self.fresh()
        except CannotGenerate:
            if not parents and not self.generator.fills_gaps:
                self.generator.fills_gaps = True
                return self.fresh()
            if not parents:
                raise
            return self._variation(rng.choice(parents))
        return self._variation(inputs) if rng.random() < 0.1 else inputs

    def _variation(self, parent: Inputs) -> Inputs:
        rng, inputs, names = self._rng, dict(parent), list(self._subject.varied.parameters)
        for name in rng.choices(names, k=rng.choice((1, 1, 2))) if names else ():
            value = inputs.get(name, ...)
            similar = [each for other, each in inputs.items() if other != name and _shape(each) == _shape(value)]
            is_same_type = len({str(self._subject.hints.get(each)) for each in inputs}) < len(inputs)
            if similar and is_same_type and rng.random() < 0.25 and not isinstance(value, Code):
                value = rng.choice(similar)
                value = self._varied(value) if rng.random() < 0.4 else value
            elif value is ... or isinstance(value, Code) or rng.random() < 0.3:
                try:
                    value = self._value(name)
                except CannotGenerate:
                    continue
            else:
                with contextlib.suppress(CannotGenerate):
                    vary_it = functools.partial(self._varied, value, inputs)
                    value = self.generator.obeying(self._subject.hints.get(name), vary_it, name)
            if value is not ...:
                inputs[name] = value
        return inputs

    def _varied(self, value: Any, beside: Inputs | None = None) -> Any:
        scalar, put = pick_scalar(value, self._rng)
        if type(scalar) is str and self._rng.random() < (0.65 if scalar is value else 0.3):
            return put(self.miner.texts.varied(scalar))
        pool = self.miner.pool()
        if beside and self._rng.random() < 0.4:  # One argument often matters by how it relates to another.
            pool = Pool()
            pool.add(each for other in beside.values() for each in _related(other))
        return vary(value, self._rng, pool)

    def _value(self, name: str, *, may_omit: bool = False) -> Any:
        subject, rng = self._subject, self._rng
        parameter, hint, examples = subject.varied.parameters[name], subject.hints.get(name), self._examples[name]
        if name == subject.receiver:
            return self._with_history(self.generator.value(subject.hints[name]))
        if may_omit and parameter.default is not parameter.empty and rng.random() < 0.4:
            return ...
        if examples and rng.random() < (0.15 if hint else 0.6 if name in self._learned else 1):
            return rng.choice((rng.choice(examples), self._varied(rng.choice(examples))))
        try:
            return self.generator.argument(parameter, self.types.get(name), 0)
        except CannotGenerate:
            if not examples:
                raise
            return self._varied(rng.choice(examples))

    def _with_history(self, built: Any) -> Any:
        """Adds a few earlier method calls to an object, since most methods matter only after others."""
        rng, owner = self._rng, self._subject.owner
        if not isinstance(built, Call | Code | Used) or getattr(built, "callee", None) in self.generator.stand_ins:
            raise CannotGenerate(f"{owner.__name__} is a protocol, and no class inherits its methods")
        members = {name: member for cls in reversed(owner.__mro__) for name, member in vars(cls).items()}
        public = [name for name, member in members.items() if _changes_self(name, member)]
        calls = []
        for name in rng.choices(public, k=rng.randint(0, _MOST_EARLIER_CALLS)) if public else ():
            _, *parameters = signature_of(members[name]).parameters.values()
            hints = method_hints(class_type(owner), name)
            with contextlib.suppress(CannotGenerate):
                calls.append(self.generator.call(name, inspect.Signature(parameters), hints, 1))
        return Used(built, tuple(calls)) if calls and not isinstance(built, Used) else built

    def _guess_types(self) -> None:
        """For parameters with no hint, default or example, picks the plain types on which most calls succeed."""
        unknown = [
            name
            for name, each in self._subject.varied.parameters.items()
            if each.default is each.empty and each.kind not in VARIADIC
            if name not in self._subject.hints and not self._examples[name]
        ]
        best, chosen = _TRIES_A_GUESS // 2 - 1, {}
        combinations = itertools.product(_TYPES_TO_GUESS, repeat=len(unknown)) if unknown else ()
        for kinds in itertools.islice(combinations, _MOST_COMBINATIONS):
            self.guessed_types, successes = dict(zip(unknown, kinds, strict=True)), 0
            for _ in range(_TRIES_A_GUESS):
                try:
                    verdict = self._oracles.judge(texts_of(self.meet_preconditions(self.fresh())), 2000, guessed=True)
                except CannotGenerate:
                    break
                if verdict.kind == "invalid" and verdict.observed and verdict.meter.count:
                    successes = 0  # The function itself could not work with that type.
                    break
                successes += verdict.kind in ("passed", "too_long") or verdict.oracle == "postcondition"
            if successes > best:
                best = successes + 2  # A likelier type keeps its place against a little luck.
                chosen = self.guessed_types
        self.guessed_types = chosen


def _changes_self(name: str, member: Any) -> bool:
    is_public = not name.startswith("_") or name == "__setitem__"
    is_plain = inspect.isfunction(member) and not member.__code__.co_flags & _SUSPENDS
    return bool(is_public and is_plain and member.__code__.co_argcount and codebase.file_of(member.__module__))


def _related(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [len(value), *value[:6]]
    return [*value] if isinstance(value, dict) else [value]


def _shape(value: Any) -> Any:
    match value:
        case Code():
            return value
        case Call(callee, args, keywords):
            return callee, _shape(args), _shape(dict(keywords))
        case dict():
            return frozenset((key, _shape(item)) for key, item in value.items())
        case tuple():
            return tuple(map(_shape, value))
        case list():
            return list, frozenset(map(_shape, value))
    return type(value)
