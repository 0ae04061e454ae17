"""Hunts: episodes whose codebase has several faults at once.

`picking.py` chooses the faults, with `fairness.py` and `quiet.py`, which try each by `trials.py`.
`packs/hunt.py` puts them together.
`grading.py` counts those that `lone_faults.py` finds mended, and what `regressions.py` finds broken.
"""
