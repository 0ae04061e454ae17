"""Runs `tasks write`: a model plays writing episodes on a project, and the bugs that are proved go into a pack."""
