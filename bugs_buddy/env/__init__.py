"""Episodes: their tools, steps and rewards."""
