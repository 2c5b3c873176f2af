"""The report of `propagate`."""
