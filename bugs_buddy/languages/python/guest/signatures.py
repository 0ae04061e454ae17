"""Reads signatures and annotations alike on every Python.

From 3.14 an annotation is evaluated only when it is read. Valid code may then name a type that exists only for a type
checker, and `inspect.signature` and `__annotations__` raise `NameError` on it.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Any) -> inspect.Signature:
        """Returns the signature. If an annotation cannot be evaluated, they are all given as text."""
        try:
            return inspect.signature(function)
        except Exception:
            return inspect.signature(function, annotation_format=Format.STRING)

    def annotations_of(owner: Any) -> dict[str, Any]:
        """Returns a function's or class's own annotations. If one cannot be evaluated, they are all given as text."""
        try:
            return getattr(owner, "__annotations__", {})
        except Exception:
            return get_annotations(owner, format=Format.STRING)

else:
    signature_of = inspect.signature

    def annotations_of(owner: Any) -> dict[str, Any]:
        return getattr(owner, "__annotations__", {})
