"""Incremental models and snapshots, lowered as what one run does to their tables."""
