"""Python source: its statements, calls and mutations, and how its tests are run."""
