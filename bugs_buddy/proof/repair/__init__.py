"""The Repair stage: ranks suspect lines, proposes patches there, and keeps those that work."""
