"""The job that tries drafts of bugs on a few recorded scripts. It costs far less than a search for hidden checks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from ...checks.guest.comparison import matches
from ...checks.guest.watching import Trial, Watcher
from ...languages.python.guest.swapping import Replacement, Swapper
from .corpus import RECORDER_FAULTS, budget_for
from .many_runs import prepare_for_many_runs
from .messages import ScreenedDraft, Screening, ScreeningResult

_FEW, _ORDINARY_SHARE = 2, 0.5
_MOST_TRIED_AGAIN = 6
_MISWRITTEN = ("TypeError", "AttributeError", *RECORDER_FAULTS)


def screen(request: Screening) -> list[ScreeningResult]:
    prepare_for_many_runs()
    screener = _Screener(request)
    return [screener.result(draft) for draft in request.drafts]


def _breaks_ordinary_use(showing: Sequence[int], reaching: Sequence[int]) -> bool:
    return len(showing) > max(_FEW, _ORDINARY_SHARE * len(reaching))


def _is_miswritten(healthy: Trial, buggy: Trial) -> bool:
    """Whether the first step that differs is a crash on a wrong type or name."""
    steps = zip(healthy.outcomes, buggy.outcomes, strict=False)
    first = next((theirs for ours, theirs in steps if not matches(ours, theirs)), None)
    return bool(first and first[0] == "crashed" and first[1] in _MISWRITTEN)


class _Broken(Exception):
    """The code hangs or crashes with a draft in it, so no kind has a use for that draft."""


class _Screener:
    def __init__(self, request: Screening) -> None:
        self._scripts, self._path = request.scripts, request.spans[0][0]
        self._watcher, self._swapper = Watcher(request.spans, request.modules, request.skipped_runs), Swapper()
        self._healthy: dict[int, Trial] = {}
        self._lines = {each.sites[0]: set(each.lines) for each in request.drafts if each.lines}
        self._shown: dict[tuple[tuple[Replacement, ...], tuple[int, ...]], list[int] | None] = {}

    def result(self, draft: ScreenedDraft) -> ScreeningResult:
        try:
            return self._by_its_rule(draft)
        except _Broken:
            return ScreeningResult("blatant")

    def _by_its_rule(self, draft: ScreenedDraft) -> ScreeningResult:
        sites, reaching = draft.sites, draft.scripts[0]
        showing = self._showing(sites[:1] if draft.rule in ("each alone", "cancelling") else sites, reaching)
        if not showing:
            return ScreeningResult("unseen")
        if draft.rule == "cancelling":
            return self._cancelling(draft, showing)
        if _breaks_ordinary_use(showing, reaching):
            return ScreeningResult("blatant")
        if draft.rule == "each alone":
            return self._each_alone(draft)
        if draft.rule == "delayed":
            showing = [at for at in showing[:_MOST_TRIED_AGAIN] if self._is_delayed(sites, at)]
        elif draft.rule == "indirect":
            showing = [at for at in showing if self._path not in self._healthy[at].entered]
        return ScreeningResult("fit", showing) if showing else ScreeningResult("unseen")

    def _each_alone(self, draft: ScreenedDraft) -> ScreeningResult:
        """Every site must show by itself, and some script must show only one, as a report would."""
        shown = []
        for site, reaching in zip(draft.sites, draft.scripts, strict=True):
            shown.append(self._showing([site], reaching))
            if not shown[-1] or _breaks_ordinary_use(shown[-1], reaching):
                return ScreeningResult("blatant" if shown[-1] else "unseen")
        everywhere = [at for each in shown for at in each]
        if all(everywhere.count(at) > 1 for at in everywhere):
            return ScreeningResult("unseen")
        return ScreeningResult("fit", sorted(set(everywhere)))

    def _cancelling(self, draft: ScreenedDraft, by_first: list[int]) -> ScreeningResult:
        """The second fault must break nothing more while the first is there, and something else once that is mended."""
        shared = [at for at in by_first if at in draft.scripts[1]][:_MOST_TRIED_AGAIN]
        if self._showing(draft.sites, shared) == shared:
            return ScreeningResult("unseen")
        reaching = list(dict.fromkeys(at for each in draft.scripts for at in each))
        by_both = self._showing(draft.sites, reaching)
        by_first, by_second = (self._showing([site], reaching) for site in draft.sites)
        woken, cured = set(by_second) - set(by_both), set(by_both) - set(by_second)
        if not woken or not cured or not set(by_both) <= set(by_first):
            return ScreeningResult("unseen")
        if _breaks_ordinary_use(by_both, reaching):
            return ScreeningResult("blatant")
        return ScreeningResult("fit", by_both + by_second)

    def _is_delayed(self, sites: list[Replacement], script: int) -> bool:
        """Whether the faulty code has already run, with nothing to see, before the step that shows the bug."""
        healthy = self._healthy[script]
        with self._applied(sites):
            buggy = self._run(script)
        if healthy.agrees_with(buggy) or not buggy.behaviour or not healthy.positions:
            return False
        steps = range(min(healthy.positions) + 1)
        return all(matches(healthy.outcomes[at], buggy.outcomes[at]) for at in steps if at < len(healthy.outcomes))

    def _showing(self, sites: list[Replacement], scripts: list[int]) -> list[int]:
        """Returns the scripts that go differently with these changes. Raises `_Broken` if the code no longer runs."""
        key = tuple(sites), tuple(scripts)
        if key not in self._shown:
            usable = [at for at in scripts if self._is_usable(at)]
            if len(sites) == 1 and (lines := self._lines.get(sites[0])):
                usable = [at for at in usable if any(line in lines for _, line in self._healthy[at].arcs)]
            if not usable:
                return []
            self._shown[key] = None
            with contextlib.suppress(SyntaxError, ValueError), self._applied(sites):
                self._shown[key] = self._differing(usable)
        if (showing := self._shown[key]) is None:
            raise _Broken
        return showing

    def _differing(self, scripts: list[int]) -> list[int] | None:
        """Returns None if the code hangs, or fails in a way that any use of it would show."""
        found = []
        for at in scripts:
            healthy, trial = self._healthy[at], self._run(at)
            if not healthy.agrees_with(trial):
                if trial.behaviour is None or _is_miswritten(healthy, trial):
                    return None
                found.append(at)
        return found

    def _is_usable(self, script: int) -> bool:
        if script not in self._healthy:
            self._healthy[script] = self._watcher.watch(self._scripts[script])
            self._healthy[script].names = {}
        return self._healthy[script].behaviour is not None

    def _run(self, script: int) -> Trial:
        return self._watcher.run(self._scripts[script], budget_for(self._healthy[script]))

    @contextlib.contextmanager
    def _applied(self, sites: Iterable[Replacement]) -> Iterator[None]:
        with self._swapper.applied(list(sites)) as swapped:
            if not swapped:
                self._watcher.load()
            yield
