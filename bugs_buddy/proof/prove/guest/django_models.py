"""Reads a Django model's fields as the hints of a constructor, since its own takes anything."""

from __future__ import annotations

import datetime
import decimal
import sys
import uuid
from inspect import Parameter, Signature
from types import SimpleNamespace
from typing import Annotated, Any, Literal

_TYPES = {
    **dict.fromkeys(("CharField", "TextField"), str),
    "IntegerField": int,
    "FloatField": float,
    "DecimalField": decimal.Decimal,
    "BooleanField": bool,
    "DateTimeField": datetime.datetime,
    "DateField": datetime.date,
    "TimeField": datetime.time,
    "DurationField": datetime.timedelta,
    "UUIDField": uuid.UUID,
    "BinaryField": bytes,
}
_FORMATS = {
    "EmailField": r"[a-z]{1,8}@example\.com",
    "URLField": r"https://example\.com/[a-z]*",
    "SlugField": r"[a-z-]+",
}
_LIMITS = {"MinValueValidator": "ge", "MaxValueValidator": "le"}
_LIMITS |= {"MinLengthValidator": "min_length", "MaxLengthValidator": "max_length"}


def is_model(cls: type) -> bool:
    return issubclass(cls, getattr(sys.modules.get("django.db.models"), "Model", ())) and hasattr(cls, "_meta")


def signature_of_model(cls: Any) -> Signature:
    """Describes a row that could have been saved: it has a key, and each field that is given passes its validators."""
    parameters = []
    for field in cls._meta.concrete_fields:
        if hint := _hint_of(field):
            is_optional = field.null or field.has_default()
            default = None if is_optional else Parameter.empty
            parameters.append(Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=hint))
    return Signature(parameters)


def _hint_of(field: Any) -> Any:
    """Returns None for a kind of field that we don't know, which is then left to its default."""
    if field.is_relation:
        return None if field.remote_field.parent_link else field.related_model
    if field.choices:
        return Literal[tuple(getattr(value, "value", value) for value, _ in field.flatchoices)]
    kind = next((_TYPES[each.__name__] for each in type(field).__mro__ if each.__name__ in _TYPES), None)
    limits: dict[str, Any] = {"predicate": lambda value: field.run_validators(value) is None}
    for each in field.validators:
        if (name := _LIMITS.get(type(each).__name__)) and not callable(each.limit_value):
            limits.setdefault(name, each.limit_value)
    limits = {name: limit for name, limit in limits.items() if not isinstance(limit, int) or abs(limit) < 2**31 - 1}
    if kind is str and not field.blank:
        limits.setdefault("min_length", 1)
    if kind is int and field.primary_key:
        limits["ge"] = 1
    if kind is datetime.datetime:
        limits["tz"] = sys.modules["django.conf"].settings.USE_TZ
    if format_ := _FORMATS.get(type(field).__name__):
        limits["pattern"] = format_
    return kind and Annotated[kind, SimpleNamespace(**limits)]
