"""Edits to the user's YAML and SQL that leave every other byte alone."""
