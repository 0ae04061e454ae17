"""Opens a developer's project on disk: its files, settings, database and call graph."""
