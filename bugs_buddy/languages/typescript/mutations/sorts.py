"""A rough type, which keeps mutations from writing `name - 1`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Sort:
    name: str = ""
    """Such as `number`, `Array`, `Map` or a type of the file. Empty if it is not known."""
    item: Sort | None = None
    """What a collection or a promise holds."""
    is_optional: bool = False

    def may_be(self, *names: str) -> bool:
        return not self.name or self.name in names

    def accepts(self, other: Sort) -> bool:
        if not self.name or not other.name:
            return True
        return self.name == other.name and self.inner.accepts(other.inner) and self.is_optional >= other.is_optional

    @property
    def inner(self) -> Sort:
        return self.item or UNKNOWN

    @property
    def may_be_absent(self) -> bool:
        return self.is_optional or not self.name


UNKNOWN, NUMBER, STRING, BOOLEAN = Sort(), Sort("number"), Sort("string"), Sort("boolean")
