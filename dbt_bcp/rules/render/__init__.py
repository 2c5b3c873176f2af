"""A rule as text: SQL, a dbt test, its name, or English."""
