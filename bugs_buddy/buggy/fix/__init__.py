"""`buggy fix`: the debugging agent."""
