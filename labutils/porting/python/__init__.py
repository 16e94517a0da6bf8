"""Python files and cells: their syntax trees, the edits to them, and their rules."""
