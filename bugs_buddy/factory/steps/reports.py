"""The pipeline's third step: writes a bug report around an example, in words that are drawn at random."""

from __future__ import annotations

from random import Random

from bugs_buddy.checks.pytest_modules import named_path
from bugs_buddy.core.errors import shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.messages import Example, FailingTest
from bugs_buddy.languages.python.guest.jobs import GetTraceback
from bugs_buddy.packs.format import Report
from bugs_buddy.sandbox import Runner

_OPENINGS = (
    "I ran into this while using {called}:",
    "Something is off with {called}. This is the smallest example I could make:",
    "Steps to reproduce:",
    "We noticed this in our own code and cut it down to a few lines.",
    "Here is what I am doing:",
    "I may be misreading the docs, but {called} doesn't do what I took them to say.",
    "This came up after an upgrade. To reproduce:",
    "One of our nightly jobs gave a strange result, and I traced it to this call.",
    "Minimal reproduction:",
    "A colleague spotted this, and I can reproduce it every time with the script below.",
    "The following used to work:",
    "Hi! I think I've found a problem in {called}.",
)
_WANTED = {
    "value": ("I expected `{}`", "It should print `{}`", "The result ought to be `{}`", "I would expect `{}` here"),
    "error": ("It should raise `{}`", "I expected it to raise `{}`", "That ought to be refused with `{}`"),
    "nothing": ("It should go through", "I expected this to work", "That ought to be accepted"),
}
_SEEN = {
    "value": ("I get `{}`", "it prints `{}`", "the output is `{}`", "what comes back is `{}`", "it gives `{}`"),
    "error": ("it raises `{}`", "it fails with `{}`", "I get the exception `{}`", "it stops with `{}`"),
    "nothing": ("nothing is raised", "it goes through without complaint", "it is accepted silently"),
}
_JOINS = (
    "{wanted}, but {seen}.",
    "{wanted}. Instead, {seen}.",
    "{Seen}. {wanted}.",
    "{wanted}; however, {seen}.",
    "When I run it, {seen}. {wanted}.",
    "**What happens:** {seen}.\n\n**What I wanted:** {wanted}.",
)
_CLOSINGS = (
    *("",) * 6,
    "It happens on every run.",
    "I haven't looked into why.",
    "Other inputs that I tried may or may not be affected; I didn't check many.",
    "Thanks for taking a look.",
    "Let me know if you need more detail.",
    "We don't have a workaround yet.",
)
_TITLES = {
    "value": (
        "{called} gives the wrong result",
        "Unexpected result from {called}",
        "Wrong value after calling {called}",
        "Incorrect output when using {called}",
        "Surprising behaviour of {called}",
    ),
    "error": (
        "{called} raises {error}",
        "Unexpected {error} from {called}",
        "{error} when calling {called}",
        "{called} fails with {error}",
    ),
    "missing": (
        "{called} doesn't raise {wanted}",
        "No {wanted} from {called}",
        "{called} lets a bad call through",
    ),
}
_TEST_OPENINGS = (
    "I wrote a test for a problem that we ran into:",
    "This test shows the problem:",
    "Here is a failing test, cut down from our own suite.",
    "The following used to pass:",
    "This came up after an upgrade. To reproduce:",
    "The easiest way to show this is with a test.",
)
_TEST_TITLES = {
    "value": ("A test that used to pass now fails", "Wrong behaviour, with a failing test", "Regression, with a test"),
    "error": ("Unexpected {error}, with a failing test", "A test stops with {error}", "{error} in a test that passed"),
}


async def report_of(sandbox: Runner, buggy: Workspace, example: Example, rng: Random) -> Report:
    """Writes the report from a run of the example alone, so that it says nothing of the fault or its fix."""
    if example.test:
        return _report_of_test(example, example.test, rng)
    crash = await sandbox.run(buggy, GetTraceback(example.code)) if example.crashes else None
    expected, observed = example.expected, example.observed
    wanted, seen = (
        rng.choice(forms["error" if each.raised else "value" if each.shown else "nothing"]).format(
            each.raised or each.shown
        )
        for forms, each in ((_WANTED, expected), (_SEEN, observed))
    )
    called = example.called or "the library"
    title = rng.choice(_TITLES["error" if observed.raised else "missing" if expected.raised else "value"])
    paragraphs = (
        rng.choice(_OPENINGS).format(called=f"`{called}`" if example.called else called),
        f"```python\n{example.code}\n```",
        rng.choice(_JOINS).format(wanted=wanted, seen=seen, Seen=seen[0].upper() + seen[1:]),
        rng.choice(_CLOSINGS),
    )
    return Report(
        title=title.format(called=called, error=observed.raised, wanted=expected.raised),
        description="\n\n".join(filter(None, paragraphs)),
        stack_trace=crash.value if crash else None,
    )


def _report_of_test(example: Example, test: FailingTest, rng: Random) -> Report:
    """Quotes the test and its failure. A traceback is left out, since the agent can get it by running the test."""
    fixtures = ", ".join(f"`{name}`" for name in test.fixtures)
    needs = f"It uses the fixture{'s' if len(test.fixtures) > 1 else ''} {fixtures}. " if fixtures else ""
    place = f"at `{shortened(test.statement, 120)}`" if test.statement and "`" not in test.statement else "like this"
    paragraphs = (
        rng.choice(_TEST_OPENINGS),
        f"```python\n{example.code}\n```",
        f"It should pass, but it fails {place}:",
        f"```text\n{example.observed.shown}\n```",
        f"{needs}To run it, select `{named_path(example.code)}` in `run_tests`, or save it there and use pytest.",
        rng.choice(_CLOSINGS),
    )
    title = rng.choice(_TEST_TITLES["error" if example.crashes else "value"]).format(error=example.observed.raised)
    return Report(title=title, description="\n\n".join(filter(None, paragraphs)))


def report_of_witness(witness: str, failure: str) -> Report:
    """Quotes the whole witness, for when no shorter example could be made from it."""
    description = f"```python\n{witness}```\n\nIt should go through, but it stops with `{shortened(failure, 300)}`."
    return Report(title="This script fails", description=description)
