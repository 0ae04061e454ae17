"""The error for a candidate bug, or an imported row, that makes no task."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from bugs_buddy.core.errors import BadInputError


class Rejected(BadInputError):
    """Builds and imports count it under `reason`, and go on to the next candidate."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(message)
        self.reason = reason


@contextlib.contextmanager
def rejected_as(reason: str) -> Iterator[None]:
    """Gives a reason to any error about bad input that has none yet."""
    try:
        yield
    except Rejected:
        raise
    except BadInputError as error:
        raise Rejected(reason, str(error)) from None
