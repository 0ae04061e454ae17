"""The one place that runs untrusted code."""

from bugs_buddy.sandbox.guest.jobs import Job
from bugs_buddy.sandbox.guest.protocol import Limits, SeedAndClock
from bugs_buddy.sandbox.pool import Sandbox
from bugs_buddy.sandbox.probe import Sessions
from bugs_buddy.sandbox.runs import Run, Runner

__all__ = ["Job", "Limits", "Run", "Runner", "Sandbox", "SeedAndClock", "Sessions"]
