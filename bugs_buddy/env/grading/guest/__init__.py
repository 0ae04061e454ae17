"""The search, at grading time, for a script on which a fix and the reference behave differently.

It is a coverage-guided fuzzer. `search.py` holds its loop, `observing.py` runs one script on both versions, `corpus.py`
keeps the useful scripts, and `findings.py` confirms a difference. New scripts come from `systematic_changes.py`,
`random_changes.py` and `splicing.py`.
"""
