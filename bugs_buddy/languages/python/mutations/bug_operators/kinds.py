"""The names of the kinds of slip. Packs store them, so they don't change."""

from __future__ import annotations

KINDS = frozenset(
    {
        *("boundary", "off by one", "wrong operator", "wrong grouping", "truthiness"),
        *("wrong variable", "wrong attribute", "wrong key", "swapped arguments", "similar call"),
        *("wrong constant", "wrong unit", "wrong pattern", "wrong exception", "wrong control flow"),
        *("dropped guard", "dropped branch", "dropped return", "dropped update", "dropped argument"),
        *("dropped condition", "dropped call", "dropped term", "dropped item"),
        *("missing copy", "shared default", "stale cache", "reordered statements", "wrong indentation"),
        *("repeated slip", "swapped results"),
    }
)
TEST_ONLY_KINDS = frozenset({"swapped arguments", "truthiness", "wrong indentation", "dropped argument"})
"""Planted only in the `test` split, so that it holds kinds that training never shows."""
