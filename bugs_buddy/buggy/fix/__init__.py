"""`buggy fix` reproduces a bug in a developer's project, proposes a fix and verifies it. Start at `fixing.py`."""
