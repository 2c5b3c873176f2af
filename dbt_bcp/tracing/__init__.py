"""`why`: from a failing test to the rows that made it fail."""
