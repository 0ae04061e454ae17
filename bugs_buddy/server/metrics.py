"""Collects the metrics that `/metrics` gives Prometheus. No label holds a client's text, so labels stay few."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bugs_buddy.core.memory import cached_bytes
from bugs_buddy.env.host import Host
from bugs_buddy.env.toolbox import ALL_TOOLS
from bugs_buddy.server.open_episodes import OpenEpisodes

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_SCORES = (0, 0.1, 0.3, 0.6, 0.75, 0.85, 1)


class Metrics:
    def __init__(self, host: Host, open_episodes: OpenEpisodes) -> None:
        self._host, self._open_episodes = host, open_episodes
        self._registry = registry = CollectorRegistry()
        self._resets = Histogram("bugs_buddy_reset_seconds", "Episodes begun.", registry=registry, buckets=_SECONDS)
        steps = Histogram("bugs_buddy_step_seconds", "Steps taken.", ["tool"], registry=registry, buckets=_SECONDS)
        self._steps = {name: steps.labels(name) for name in (*map(str, ALL_TOOLS), "unknown")}
        self._scores = Histogram("bugs_buddy_score", "Submissions graded.", registry=registry, buckets=_SCORES)
        self._unfinished = Counter(
            "bugs_buddy_out_of_steps", "Episodes that ended with no submission.", registry=registry
        )
        self._refusals = Counter("bugs_buddy_refusals", "Requests answered with an error.", ["code"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def record_reset(self, seconds: float) -> None:
        self._resets.observe(seconds)

    def record_step(self, tool: object, seconds: float) -> None:
        self._steps[tool if isinstance(tool, str) and tool in self._steps else "unknown"].observe(seconds)

    def record_ending(self, score: float | None) -> None:
        if score is None:
            self._unfinished.inc()
        else:
            self._scores.observe(score)

    def record_refusal(self, code: str) -> None:
        self._refusals.labels(code).inc()

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Yields the figures that the sandbox, the cache and the other parts count for themselves."""
        dispatch, sandbox = self._host.dispatch, self._host.sandbox
        yield GaugeMetricFamily("bugs_buddy_open_episodes", "Episodes that hold a seat.", self._open_episodes.count)
        yield GaugeMetricFamily(
            "bugs_buddy_queued_steps", "Steps that are running code or waiting to.", dispatch.queued
        )
        yield GaugeMetricFamily("bugs_buddy_sandbox_parents", "Warm parent processes.", len(sandbox.worker_pids))
        yield GaugeMetricFamily("bugs_buddy_cache_bytes", "The result cache's size, estimated.", dispatch.cache.size)
        yield GaugeMetricFamily("bugs_buddy_all_caches_bytes", "The size of every cache, estimated.", cached_bytes())
        yield CounterMetricFamily("bugs_buddy_cache_hits", "Results reused or shared.", dispatch.cache.hits)
        yield CounterMetricFamily("bugs_buddy_cache_misses", "Results worked out.", dispatch.cache.misses)
        runs = CounterMetricFamily("bugs_buddy_sandbox_runs", "Runs of code.", labels=["job", "ending"])
        for labels, count in sorted(sandbox.runs.items()):
            runs.add_metric(labels, count)
        yield runs
