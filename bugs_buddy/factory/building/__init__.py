"""Runs `tasks build`: plans the work on each project, shares it among cores and machines, and writes the pack."""
