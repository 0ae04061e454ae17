"""Stands in for the objects of instrumented code, to tell the recorder what is done to them."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

from .steps import StepRecorder


class Proxy:
    """Stands in for the left side of one attribute or subscript, so that loads, stores and deletes are all seen."""

    def __init__(self, recorder: StepRecorder, subject: Any) -> None:
        object.__setattr__(self, "parts", (recorder, subject))

    def __getattribute__(self, name: str) -> Any:
        recorder, subject = _parts(self)
        return recorder.attribute(subject, name)

    def __setattr__(self, name: str, value: Any) -> None:
        subject = _parts(self)[1]
        if (inspect.isclass(subject) or inspect.ismodule(subject)) and inspect.isroutine(value):
            setattr(subject, name, value)  # A script could not undo this patch, so it would stay for all the others.
            return
        _step(self, f"{{}}.{name} = {{}}", lambda subject: setattr(subject, name, value), value)

    def __delattr__(self, name: str) -> None:
        _step(self, f"del {{}}.{name}", lambda subject: delattr(subject, name))

    def __getitem__(self, key: Any) -> Any:
        return _step(self, "__result__ = {}[{}]", lambda subject: subject[key], key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _step(self, "{}[{}] = {}", lambda subject: operator.setitem(subject, key, value), key, value)

    def __delitem__(self, key: Any) -> None:
        _step(self, "del {}[{}]", lambda subject: operator.delitem(subject, key), key)


def _parts(proxy: Proxy) -> tuple[StepRecorder, Any]:
    parts: tuple[StepRecorder, Any] = object.__getattribute__(proxy, "parts")
    return parts


def _step(proxy: Proxy, template: str, act: Callable[[Any], Any], *others: Any) -> Any:
    recorder, subject = _parts(proxy)
    operands = (subject, *others)
    return recorder.step(
        lambda: template.format(*map(recorder.transcript.operand, operands)), lambda: act(subject), operands
    )


class Context:
    """Records a `with` block. It is always kept, since it may affect the library unseen, as a mock does."""

    def __init__(self, recorder: StepRecorder, manager: Any) -> None:
        self._recorder, self._manager = recorder, manager
        self._name = recorder.transcript.source_of(manager)

    def __enter__(self) -> Any:
        name = self._add(f"__result__ = {self._name}.__enter__()")
        with self._recorder.performing():
            return self._recorder.follow(self._manager.__enter__(), name)

    def __exit__(self, *failure: Any) -> Any:
        self._add(f"{self._name}.__exit__(None, None, None)")
        with self._recorder.performing():
            return self._manager.__exit__(*failure)

    async def __aenter__(self) -> Any:
        name = self._add(f"__result__ = await {self._name}.__aenter__()")
        return await self._recorder.awaiting(self._manager.__aenter__(), name)

    async def __aexit__(self, *failure: Any) -> Any:
        self._add(f"await {self._name}.__aexit__(None, None, None)")
        with self._recorder.performing():
            return await self._manager.__aexit__(*failure)

    def _add(self, text: str) -> str:
        with self._recorder.paused():
            self._recorder.transcript.settings.write_changes()
        return self._recorder.transcript.add(text, touches_library=True)
