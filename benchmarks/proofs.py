"""How many bugs `buggy investigate` proves and repairs, how often it is wrong, and what it costs.

uv run python benchmarks/proofs.py CASES.json [NAME ...]

A case has either `buggy_source` and `fixed_source`, or a PyPI `package` with two of its versions. One with a `file`
in TypeScript or JavaScript also has `inputs`, an expression that draws arguments for `same_as_fixed.js`.
A package's failing input is first checked on both versions, and plain Hypothesis searches the buggy one.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import platformdirs
from measuring import Measured, measure
from uv import find_uv_bin

BUGGY = Path(sys.executable).with_name("buggy")
_DENO = [str(BUGGY.with_name("deno")), "run", "--allow-read", "--sloppy-imports", "--no-config"]
_DENO += [str(Path(__file__).with_name("same_as_fixed.js"))]
# Plain Hypothesis, which owes nothing to the pipeline, decides whether a patch behaves as the fixed version does.
_SAME_AS_FIXED = """
import asyncio, copy, dataclasses, enum, inspect, json, math, sys, typing
from hypothesis import HealthCheck, given, settings, strategies as st
import fixed, subject
case = json.loads(sys.argv[1])
def moved(v, module):
    if isinstance(v, enum.Enum): return getattr(module, type(v).__name__)[v.name]
    if dataclasses.is_dataclass(v): return getattr(module, type(v).__name__)(**moved(vars(v), module))
    if isinstance(v, dict): return {moved(k, module): moved(x, module) for k, x in v.items()}
    return type(v)(moved(x, module) for x in v) if type(v) in (list, tuple, set) else v
def outcome(module, inputs):
    try:
        result = getattr(module, case["name"])(**moved(inputs, module))
        result = asyncio.run(result) if inspect.iscoroutine(result) else result
        return moved(list(result) if inspect.isgenerator(result) else result, fixed)
    except Exception as error: return type(error).__name__
def check(inputs):
    if all(eval(each, {**vars(fixed), **inputs}) for each in case["preconditions"]):
        one, other = outcome(fixed, inputs), outcome(subject, inputs)
        assert one == other or (isinstance(one, float) and math.isclose(one, other, abs_tol=1e-9)), (inputs, one, other)
witness = eval(case["witness"], dict(vars(fixed)))
check(witness)
near = [n + d for n in witness.values() if type(n) is int for d in (-1, 0, 1)] or [0]
st.register_type_strategy(int, st.integers(-2, 12) | st.integers(0, 300) | st.sampled_from(near) | st.integers())
st.register_type_strategy(float, st.integers(-100, 10**5).map(lambda cents: cents / 100))
st.register_type_strategy(str, st.text("abAB 1,.-/", max_size=8) | st.text())
hints = typing.get_type_hints(getattr(fixed, case["name"]))
kinds = {name: st.from_type(hints[name]) for name in hints if name != "return"}
kinds = {name: kind | st.just(witness[name]) if name in witness else kind for name, kind in kinds.items()}
many = settings(max_examples=1000, deadline=None, database=None, derandomize=True, suppress_health_check=HealthCheck)
many(given(st.fixed_dictionaries(kinds))(check))()
"""


def investigate(folder: Path, function: str, file: str, case: dict[str, Any]) -> Measured:
    command = [str(BUGGY), "investigate", function, "--file", file, "--json"]
    command += [f"--pre={each}" for each in case["preconditions"]]
    command += [f"--post={each}" for each in case["postconditions"]]
    command += [f"--param={each['name']}:{each['type']}" for each in case.get("parameters", ())]
    return measure(command, folder)


def prepare(case: dict[str, Any], side: str, folder: Path) -> tuple[Path, str, str]:
    if "package" not in case:
        file = case.get("file", "subject.py")
        for name, text in {file: case[f"{side}_source"], **case.get("other_files", {})}.items():
            (folder / name).write_text(text, encoding="utf-8")
        if "tests" in case:
            (folder / "test_subject.py").write_text(case["tests"], encoding="utf-8")
        return folder, case["name"], file
    pin = f"{case['package']}=={case[f'{side}_version']}"
    release = platformdirs.user_cache_path("bugs-buddy") / "benchmark" / pin
    if not release.exists():
        command = [find_uv_bin(), "pip", "install", "--quiet", "--no-deps", "--target", str(release)]
        subprocess.run([*command, pin, *case["requires"]], check=True)
    as_package = case["file"].removesuffix(".py") + "/__init__.py"  # A module may have become one.
    return release, case["function"], as_package if (release / as_package).exists() else case["file"]


def matches_fixed(case: dict[str, Any], folder: Path) -> bool:
    subject = folder / case.get("file", "subject.py")
    command = [sys.executable, "-c", _SAME_AS_FIXED, json.dumps(case)]
    if subject.suffix == ".py":
        (folder / "fixed.py").write_text(case["fixed_source"], encoding="utf-8")
    else:
        (folder / "fixed").mkdir()
        fixed = prepare(case, "fixed", folder / "fixed")[0]
        command = [*_DENO, json.dumps(case), str(subject), str(fixed / subject.name)]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, timeout=120).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def hypothesis_finds(file: str, case: dict[str, Any]) -> bool:
    """Also checks that the case's own input fails on the buggy release, and not on the fixed one."""
    reports = {}
    for side, examples in {"buggy": 1000, "fixed": 0}.items():
        script, release = Path(__file__).with_name("plain_hypothesis.py"), prepare(case, side, Path())[0]
        command = [sys.executable, str(script), str(release), file, case["id"], str(examples)]
        reports[side] = measure(command, quiet=False).report
    if (reports["buggy"]["kind"], reports["fixed"]["kind"]) != (case["kind"], ""):
        sys.exit(f"{case['id']} is not the bug that it claims to be: {reports}")
    return bool(reports["buggy"]["found"])


def main(file: str, *names: str) -> None:
    cases = json.loads(Path(file).read_bytes())
    cases = [each for each in cases if not names or each.get("id", each.get("name")) in names]
    runs: dict[str, list[Measured]] = {"buggy": [], "fixed": []}
    repairs: list[bool] = []
    plain = [hypothesis_finds(file, case) for case in cases if "package" in case]
    for case in cases:
        line = f"{case.get('id') or case['name']:<40}"
        for side, measured in runs.items():
            with tempfile.TemporaryDirectory() as name:
                measured.append(run := investigate(*prepare(case, side, Path(name)), case))
                verdict = run.report.get("status") or f"error: {run.report['error']}"
                if side == "buggy" and run.report.get("approved_patches") and "fixed_source" in case:
                    diff = run.report["approved_patches"][0]["diff"]
                    subprocess.run(["git", "apply"], input=diff.encode(), cwd=name, check=True)
                    repairs.append(matches_fixed(case, Path(name)))
                    verdict = "repaired as fixed" if repairs[-1] else "REPAIRED OTHERWISE"
                line += f" {side}: {verdict:<22} {run.seconds:4.1f} s"
        print(line, flush=True)
    proved, alarms = (sum(bool(each.report.get("proof")) for each in measured) for measured in runs.values())
    print(f"Of {len(cases)}: {proved} proved, and {alarms} alarms on fixed versions.")
    if held_out := [run for case, run in zip(cases, runs["buggy"], strict=True) if case.get("held_out")]:
        print(f"Of the {len(held_out)} held out: {sum(bool(each.report.get('proof')) for each in held_out)} proved.")
    if plain:
        print(f"Plain Hypothesis finds {sum(plain)} of {len(plain)}.")
    if repairs:
        print(f"The best patch matches the fixed version in {sum(repairs)}, and not in {repairs.count(False)}.")
    for side, measured in runs.items():
        seconds, megabytes = statistics.median(e.seconds for e in measured), max(e.megabytes for e in measured)
        print(f"On {side} versions: median {seconds:.2f} s, at most {megabytes:.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
