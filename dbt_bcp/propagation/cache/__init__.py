"""Results of earlier runs, and the keys that say when they still hold."""
