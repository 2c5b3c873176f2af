"""The DuckDB file that keeps analyses, check runs, exceptions and saved scenarios."""
