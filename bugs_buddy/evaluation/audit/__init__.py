"""Measures what a pack gives away to shortcuts and cheats, and how often the grader is wrong about a fix."""
