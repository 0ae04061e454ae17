"""The one place that runs untrusted code."""

from bugs_buddy.sandbox.guest.jobs import Job
from bugs_buddy.sandbox.guest.protocol import Limits, SeedAndClock
from bugs_buddy.sandbox.pool import Run, Runner, Sandbox

__all__ = ["Job", "Limits", "Run", "Runner", "Sandbox", "SeedAndClock"]
