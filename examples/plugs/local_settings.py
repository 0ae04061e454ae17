"""A sandbox plug: every run gets a `local_settings.py` that the project keeps out of its folder."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from bugs_buddy import SandboxJob, SandboxResult


class LocalSettings:
    async def execute(
        self, job: SandboxJob, default: Callable[[SandboxJob], Awaitable[SandboxResult]]
    ) -> SandboxResult:
        return await default(replace(job, files={**job.files, "local_settings.py": b"TAX_RATE = 0.075\n"}))
