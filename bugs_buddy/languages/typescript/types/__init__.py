"""The types of a function's parameters, read from its source so that inputs can be made for it."""

from bugs_buddy.languages.typescript.types.signatures import signature_of

__all__ = ["signature_of"]
