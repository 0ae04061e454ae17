"""The search, at grading time, for a script on which a fix and the reference behave differently."""
