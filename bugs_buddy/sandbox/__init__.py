"""The one place that runs untrusted code."""

from bugs_buddy.sandbox.guest.protocol import Chance, Limits
from bugs_buddy.sandbox.pool import Run, Sandbox

__all__ = ["Chance", "Limits", "Run", "Sandbox"]
