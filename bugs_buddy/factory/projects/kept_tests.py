"""Counts the tests that a build keeps, and says why it leaves out the others."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from bugs_buddy.core.errors import counted, shortened

_MOST_NAMED = 3
# The package for each well-known fixture, and for each module that is named unlike its package.
_PACKAGES = {
    **dict.fromkeys(["mocker", "class_mocker", "module_mocker", "session_mocker"], "pytest-mock"),
    **dict.fromkeys(["db", "transactional_db", "settings", "rf", "admin_client", "django_user_model"], "pytest-django"),
    "freezer": "pytest-freezer",
    "httpx_mock": "pytest-httpx",
    "respx_mock": "respx",
    "snapshot": "syrupy",
    "requests_mock": "requests-mock",
    "time_machine": "time-machine",
    "fs": "pyfakefs",
    "faker": "faker",
    "httpserver": "pytest-httpserver",
    "anyio_backend": "anyio",
    "yaml": "pyyaml",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
}


class Reason(StrEnum):
    fails = "fails"
    missing = "missing"
    denied = "denied"
    no_sockets = "no_sockets"
    no_sessions = "no_sessions"
    needs_session = "needs_session"
    clock = "clock"
    left_out_plugin = "left_out_plugin"
    left_out_file = "left_out_file"
    crashes = "crashes"
    races = "races"
    varies = "varies"
    slow = "slow"


_OURS = "This limit is ours, not the project's"
_WORDING = {
    Reason.fails: "Failing, also with the real clock and the fewest limits that this host allows",
    Reason.missing: "Lacking a package or a fixture",
    Reason.denied: f"Needing the network, a program or a file that the sandbox never allows. {_OURS}",
    Reason.no_sockets: f"Using sockets, which this host cannot keep private (see `bugs-buddy doctor`). {_OURS}",
    Reason.no_sessions: f"Needing processes or writes, which this host denies (see `bugs-buddy doctor`). {_OURS}",
    Reason.needs_session: f"Needing processes, sockets or writes, but too few to slow every run for. {_OURS}",
    Reason.clock: f"Passing in a session with the real clock, but not as we run them. {_OURS}",
    Reason.left_out_plugin: f"Needing a pytest plugin that we leave out or cannot load. {_OURS}",
    Reason.left_out_file: f"Needing a hidden file or a backup, which a pack leaves out. {_OURS}",
    Reason.crashes: "Ending the whole run, or going over one of the sandbox's limits",
    Reason.races: "Racing against the clock, so that a busy machine could change a grade",
    Reason.varies: "Varying with randomness or hash order, or needing a test that is set aside",
    Reason.slow: f"Too slow to run for every grade. {_OURS}",
}


@dataclass
class LeftOut:
    count: int = 0
    """How many tests. For a file that pytest could not collect, they are counted in its text."""
    tests: list[str] = field(default_factory=list)
    """The ids of the tests, and the paths of such files."""
    needs: set[str] = field(default_factory=set)
    """What they lack, such as `module yaml` or `fixture mocker`."""


@dataclass
class KeptTests:
    kept: int = 0
    skipped: int = 0
    """How many the project skips itself."""
    left_out: dict[Reason, LeftOut] = field(default_factory=dict)

    def leave_out(self, reason: Reason, test: str, count: int = 1, need: str | None = None) -> None:
        group = self.left_out.setdefault(reason, LeftOut())
        group.count += count
        group.tests.append(test)
        group.needs.update(filter(None, [need]))

    def count(self, *reasons: Reason) -> int:
        """Counts the tests that are left out for these reasons, or for any."""
        return sum(group.count for reason, group in self.left_out.items() if not reasons or reason in reasons)

    def counts(self) -> dict[str, object]:
        set_aside = {reason.value: group.count for reason, group in self.left_out.items()}
        return {"kept": self.kept, "skipped": self.skipped, "set_aside": set_aside}

    def describe(self) -> str:
        skipped = f" The project skips {self.skipped} itself." if self.skipped else ""
        head = f"Kept {counted(self.kept, 'test')}, and set aside {self.count() or 'none'}.{skipped}"
        return "\n".join([head, *self.reasons()])

    def reasons(self) -> list[str]:
        """Returns a line for each reason, the commonest first."""
        groups = sorted(self.left_out.items(), key=lambda each: -each[1].count)
        return [
            f"{group.count:>5}  {_WORDING[reason]}: {named_tests(group.tests)}.{_lack(reason, group.needs)}"
            for reason, group in groups
        ]


def named_tests(tests: Collection[str], most: int = _MOST_NAMED) -> str:
    names = ", ".join(shortened(test, 120) for test in sorted(tests)[:most])
    return f"{names} and {len(tests) - most} more" if len(tests) > most else names


def cure_for(needs: Collection[str]) -> str:
    """Anyone may own a name on an index, so only declared or well-known packages are suggested by name."""
    kinds_and_names = (need.split(" ", 1) for need in sorted(needs))
    packages = dict.fromkeys(
        name if kind == "package" else _PACKAGES.get(name, "PACKAGE") for kind, name in kinds_and_names
    )
    return f"Not found: {named_tests(needs, 8)}. Add {' '.join(f'--with {name}' for name in packages)}."


def _lack(reason: Reason, needs: Collection[str]) -> str:
    if not needs:
        return ""
    return f" {cure_for(needs)}" if reason is Reason.missing else f" Not found: {named_tests(needs)}."
