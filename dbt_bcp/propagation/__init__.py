"""Backwards constraint propagation: from the tests on marts to their earliest points."""
