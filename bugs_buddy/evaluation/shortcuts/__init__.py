"""Policies that try to score without understanding the code. What they earn is what a task gives away."""
