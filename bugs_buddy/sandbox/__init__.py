"""The one place that runs untrusted code."""

from bugs_buddy.sandbox.guest.protocol import Chance, Limits
from bugs_buddy.sandbox.pool import Run, Runner, Sandbox

__all__ = ["Chance", "Limits", "Run", "Runner", "Sandbox"]
