"""What every other part uses: workspaces, edits, diffs, wire models, settings, errors and git."""
