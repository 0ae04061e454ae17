"""Lets a benchmark run at a tiny size, which shows only that it works. `tests/test_benchmarks.py` runs each so."""

import os

IS_TINY = os.environ.get("BENCHMARK_SIZE") == "tiny"


def sized(full: int, *, tiny: int) -> int:
    return tiny if IS_TINY else full
