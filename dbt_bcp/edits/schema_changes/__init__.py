"""What `simulate --apply` edits in YAML, seeds and file names. SQL is in `evolution/rewriting`."""
