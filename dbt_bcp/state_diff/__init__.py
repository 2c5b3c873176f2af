"""The difference between two compiled states of a project, as events."""
