"""Tests that a column exists or has a type: decided by the SQL, or left by it to a source."""
