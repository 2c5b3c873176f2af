"""Running derived rules in the user's warehouse, through the user's dbt, and their handlers."""
