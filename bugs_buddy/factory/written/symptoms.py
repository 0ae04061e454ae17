"""Finds what a report tells of, and refuses one whose symptom the witness does not show."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from bugs_buddy.checks.behaviour import replay
from bugs_buddy.checks.guest.comparison import matches
from bugs_buddy.checks.guest.messages import Behaviour, WitnessResult
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.checks.guest.snapshot.data import FAILURES, is_collection, is_crash
from bugs_buddy.core.errors import BadInputError, first_few, shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.factory.projects.recording import record
from bugs_buddy.factory.written.change import Change
from bugs_buddy.packs.format import Report
from bugs_buddy.proof.example import Example
from bugs_buddy.proof.example.expectations import expected_in
from bugs_buddy.sandbox import Run, Runner

Step = tuple[int, int]
"""The number of a script, and of a step in it."""
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_RAISES = "raise fail refuse reject crash exception"  # The words by which a report may speak of one.
_SAYS_NOTHING = {
    "get",
    "set",
    "add",
    "put",
    "run",
    "the",
    "and",
    "for",
    "not",
    "error",
    "value",
    "none",
    "true",
    "false",
}
_STEM = 5
_CALLED = re.compile(r"""(?<=\.)\w+|\w+(?=\()|(?<=\[['"])\w+(?=['"]\])""")
_ERROR = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_CODE_BLOCK = re.compile(r"```(?:py\w*)?\n.*?```", re.S)
_SAME_WITHOUT_THE_BUG = (
    "The report's example does the same with the bug as without it. Give one that shows the symptom."
)


@dataclass(frozen=True)
class Symptoms:
    """The steps of the report's example and of the witness, with what the healthy code does in each."""

    scripts: list[Script]
    healthy: list[Behaviour]
    wrong: frozenset[Step] = frozenset()
    """The steps in which the buggy code does something else."""
    reported: frozenset[Step] = frozenset()
    """Those of them that the report tells of."""
    gives_a_right_value: bool = False
    """Whether the report says what one of them should have given."""

    async def are_cured_in(self, sandbox: Runner, version: Workspace) -> bool:
        """Whether the reported ones are gone. Half of a change may not fit the rest, so no other step may crash."""
        actual = (await replay(sandbox, version, self.scripts)).value or []
        wrong = self.wrong_among(actual)
        crashes = (step for step in wrong - self.wrong if is_crash((_outcome(actual, step) or [None])[0]))
        return self.reported.isdisjoint(wrong) and not any(crashes)

    async def are_shown_by(self, sandbox: Runner, version: Workspace) -> bool:
        """Whether a version goes wrong in some of the steps that the buggy code does, and in no other."""
        wrong = self.wrong_among((await replay(sandbox, version, self.scripts)).value or [])
        return bool(wrong) and wrong <= self.wrong

    def wrong_among(self, actual: list[Behaviour]) -> frozenset[Step]:
        steps = ((script, at) for script, each in enumerate(self.healthy) for at in range(len(each.steps)))
        return frozenset(step for step in steps if not matches(_outcome(self.healthy, step), _outcome(actual, step)))


def _outcome(behaviours: list[Behaviour], step: Step) -> Any:
    """Returns what a step gave and printed, or None if it was never run."""
    script, at = step
    if script >= len(behaviours) or at >= min(len(behaviours[script].steps), len(behaviours[script].printed)):
        return None
    return [behaviours[script].steps[at], behaviours[script].printed[at]]


class _Difference(NamedTuple):
    fields: tuple[str, ...]
    right: object
    wrong: object


class _Fault(NamedTuple):
    """A step that goes wrong."""

    code: str
    differences: list[_Difference]

    @property
    def _names(self) -> list[str]:
        return _CALLED.findall(self.code)

    def numbers(self, side: Literal["right", "wrong"]) -> set[str]:
        return _numbers(" ".join(str(getattr(each, side)) for each in self.differences))

    def named_among(self, said: set[str], by_its_arguments: bool) -> set[str]:
        """Returns the words that tell of it. A number alone could be anything's."""
        parts = (str(part) for each in self.differences for part in (*each.fields, each.right, each.wrong))
        terms = _terms(" ".join([*(f"{name}(" for name in self._names), *parts, self.code if by_its_arguments else ""]))
        return {word for word in said if any(map(word.startswith, terms))}

    def has_both_values_in(self, text: str) -> bool:
        """Whether the text has a number that only the bug gives here, and one that only the healthy code does."""
        right, wrong, told = self.numbers("right"), self.numbers("wrong"), _numbers(text)
        return not told.isdisjoint(right - wrong) and not told.isdisjoint(wrong - right)

    @property
    def description(self) -> str:
        if not self._names or not self.differences:
            return ""
        fields, right, wrong = self.differences[0]
        place = "".join(f"[{each!r}]" for each in fields if each != _RAISES)
        return shortened(f"`{self._names[0]}`{place} gives {wrong} in place of {right}", 200)


async def symptoms_of(sandbox: Runner, change: Change, report: Report, witness: str) -> Symptoms:
    """Raises `BadInputError` if the report tells of nothing that goes wrong, or of something that does not."""
    healthy, example = change.healthy, await asyncio.to_thread(Example.of, report.description)
    own, shown = await asyncio.gather(record(sandbox, healthy, witness), _example_scripts(sandbox, change, example))
    if example and not shown and example.code.strip() in "".join(_CODE_BLOCK.findall(report.description)):
        await _refuse_false_fragment(sandbox, change, example.after_imports_of(witness))
    scripts = [*shown, *own]
    expected, actual = await asyncio.gather(*(replay(sandbox, each, scripts) for each in (healthy, change.buggy)))
    if expected.value is None or actual.value is None:
        run = actual if expected.value else expected
        raise BadInputError(f"The report's example or the witness {run.complaint}. Use smaller inputs.")
    wrong = Symptoms(scripts, expected.value).wrong_among(actual.value)
    faults = {
        step: _Fault(
            scripts[step[0]][step[1]], [*_differences(_outcome(expected.value, step), _outcome(actual.value, step))]
        )
        for step in sorted(wrong)
    }
    text = "\n".join(filter(None, [report.title, report.description, report.stack_trace]))
    _refuse_false_claims(text, f"{expected.value}{actual.value}{witness}", [*faults.values()], has_example=bool(shown))

    reported, said = {step for step in wrong if step[0] < len(shown)}, _terms(text)
    if example and shown:
        if not reported:
            raise BadInputError(_SAME_WITHOUT_THE_BUG)
        said = _terms(_CODE_BLOCK.sub("", text)) - _terms(example.code)  # Those words are spent on the example.
    for step, fault in faults.items():
        if words := fault.named_among(said, by_its_arguments=bool(reported)):
            reported.add(step)
            said -= words  # A second fault that shows in the same field would be no more than the first to a reader.
    reported = reported or {step for step, fault in faults.items() if fault.has_both_values_in(text)}
    if wrong and not reported:
        shows = list(dict.fromkeys(filter(None, (each.description for each in faults.values()))))
        raise BadInputError(
            f"The witness does not show the report's symptom. It shows that {first_few(shows[:3])}. Report that, by "
            "the name of the call or the field, or give an example."
        )
    right = {term for each in faults.values() for term in each.numbers("right")}
    gives_one = bool(shown and example and example.witness != example.code) or not right.isdisjoint(_numbers(text))
    return Symptoms(scripts, expected.value, wrong, frozenset(reported), gives_one)


def _refuse_false_claims(text: str, met: str, faults: list[_Fault], has_example: bool) -> None:
    """`met` is all that the witness and the example came across. What an example expects has been run already."""
    if errors := set(_ERROR.findall(text)) - set(_ERROR.findall(met)):
        raise BadInputError(
            f"The report speaks of {min(errors)}, which the witness never meets. Show that in it too, or leave it out."
        )
    if not has_example and (expected := expected_in(text, set())):
        wrong, right = ({term for each in faults for term in each.numbers(side)} for side in ("wrong", "right"))
        if (numbers := _numbers(expected.text)) and numbers <= wrong - right:
            raise BadInputError(f"The report expects {expected.text}, which is what the bug gives. Say what is right.")


async def _example_scripts(sandbox: Runner, change: Change, example: Example | None) -> list[Script]:
    """Records the example, once what the report expects of it has proved right. A fragment gives no script."""
    if not example:
        return []
    run = await run_witness(sandbox, change.healthy, example.witness)
    if run.value and run.value.raised == "NameError":
        return []
    if not passed(run):
        raise _false_expectation(run)
    return await record(sandbox, change.healthy, example.code)


async def _refuse_false_fragment(sandbox: Runner, change: Change, example: Example) -> None:
    """Holds an example to what it expects, if all that it lacked was imports. Any other error proves nothing."""
    versions = change.healthy, change.buggy
    healthy, buggy = await asyncio.gather(*(run_witness(sandbox, each, example.witness) for each in versions))
    if healthy.value and healthy.value.raised == "AssertionError":
        raise _false_expectation(healthy)
    if "assert " in example.witness and passed(healthy) and passed(buggy):
        raise BadInputError(_SAME_WITHOUT_THE_BUG)


def _false_expectation(run: Run[WitnessResult]) -> BadInputError:
    error = shortened(run.value.error or "", 200) if run.value else f"it {run.complaint}"
    return BadInputError(
        f"On the healthy code, the report's example does not do what the report expects ({error}). Correct the "
        "example, or say what it should give in a comment beside its last line, as in `# expected 3`."
    )


def _differences(ours: Any, theirs: Any, fields: tuple[str, ...] = ()) -> Iterator[_Difference]:
    """Yields the innermost values in which two snapshots differ. None stands for one that is missing."""
    if matches(ours, theirs):
        return
    left, right = _parts(ours), _parts(theirs)
    if not left and not right:
        yield _Difference(fields, *(None if isinstance(each, list | dict) else each for each in (ours, theirs)))
    for key in {**left, **right}:
        yield from _differences(left.get(key), right.get(key), (*fields, key) if isinstance(key, str) else fields)


def _parts(data: Any) -> dict[Any, Any]:
    """Returns a snapshot's items by key or position, without the tags of its format."""
    if is_collection(data):
        is_mapping = data[0] == "dict" and all(isinstance(each, list) and len(each) == 2 for each in data[2])
        return {str(key): value for key, value in data[2]} if is_mapping else dict(enumerate(data[2]))
    if isinstance(data, list) and data and data[0] in FAILURES:
        return {_RAISES: " ".join(map(str, data[1:2])).rpartition(".")[2]}
    if isinstance(data, list):
        return dict(enumerate(data[1:] if data and isinstance(data[0], str) else data))
    return data if isinstance(data, dict) else {}


def _terms(text: str) -> set[str]:
    """Cuts words short, so that "evictions" is `evicted`. A very common word counts only as a call, such as `put(`."""
    words = {each.lower() for each in _WORD.findall(text)} - _SAYS_NOTHING
    return {each.removesuffix("s")[:_STEM] if each[3:] else each for each in words} | set(re.findall(r"\w+\(", text))


def _numbers(text: str) -> set[str]:
    """Drops punctuation, so that 469.08 is 46908 cents. 50.0 is 50."""
    return {re.sub(r"\.0$|\D", "", each) for each in re.findall(r"\d(?:[\d.,:-]*\d)?", text)}
