"""The job that finds which scripts leave state behind in the library, as one that reconfigures a singleton does."""

from __future__ import annotations

from ...checks.guest.messages import Behaviour
from ...checks.guest.replay import replay
from ...checks.guest.scripts import Script
from ...languages.python.guest.swapping import forget_codebase


def leaving_state(scripts: list[Script], probes: list[Script]) -> list[int]:
    """Returns the positions of the scripts after which a probe gives something else.

    It uses the first probe that does not disturb itself. If all do, as with a counter, no script is to blame.
    """
    for probe in probes:
        forget_codebase()
        if (clean := _run(probe)).agrees_with(_run(probe)):
            break
    else:
        return []
    found = []
    for at, script in enumerate(scripts):
        _run(script)
        if not clean.agrees_with(_run(probe)):
            found.append(at)
            forget_codebase()
            if not clean.agrees_with(_run(probe)):  # The state is outside the library, so the rest can't be judged.
                break
    return found


def _run(script: Script) -> Behaviour:
    return replay([script], 0, 0)[0]
