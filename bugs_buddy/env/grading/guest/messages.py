"""The requests and results of the differential search."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....checks.guest.scripts import Script, Span

FIX_IS_ACTIVE, REFERENCE_IS_ACTIVE = "<fix>", "<reference>"
"""The search prints one when it changes version, so that the grader can tell which of them ended the process."""


@dataclass(frozen=True)
class Seed:
    """A script to start from."""

    steps: Script
    is_public: bool
    """A user could have written it, and so could have written any variation of it."""
    is_recorded: bool = False
    """It is just what one of the project's tests does."""
    is_example: bool = False
    """It is the one in the report, which is short and is known to get to the fault."""

    @property
    def is_real(self) -> bool:
        """Whether its calls are known to be ones that the library must take."""
        return self.is_public or self.is_recorded


@dataclass(frozen=True)
class CodeVersion:
    """One version of the codebase, as far as it differs from the files on disk."""

    spans: list[Span]
    """The functions to study."""
    lines: list[tuple[str, int]] = field(default_factory=list)
    """Where the statements begin that the other version lacks."""
    constants: list[str | int | float] = field(default_factory=list)
    """The constants in the functions and tables that these statements name."""
    sources: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DifferentialRequest:
    reference: CodeVersion
    fix: CodeVersion | None
    """With none, the search only explores the reference."""
    modules: list[str]
    seeds: list[Seed]
    examples: list[Seed]
    """The project's recorded tests, from which calls and arguments are borrowed."""
    withheld: list[str]
    """Parameters that are never given None, since only the reference says that they take it."""
    work: int
    """The budget for new scripts, in lines run and bytes read, which are the same on every machine."""
    faulty: tuple[str, str] | None = None
    """The path and name of the function that had the bug. It must itself be right, whatever its callers do."""
    may_change_contract: bool = False
    """That function is private and the fix rewrote it, so it may give its callers their answer in another form."""
    guards: list[str] = field(default_factory=list)
    """The exceptions that the fix may raise where the reference refuses a call for another reason."""
    skipped_runs: list[int] = field(default_factory=list)
    """The runs that took the process down on earlier tries."""


@dataclass(frozen=True)
class Explored:
    corpus: list[Seed]
    """The scripts that each did something new in the studied functions."""
    binding: list[Script]
    """The scripts of the corpus that a right fix must agree on."""
    unreachable: list[int]
    """The seeds that give a studied function what no public call was seen to bring."""
