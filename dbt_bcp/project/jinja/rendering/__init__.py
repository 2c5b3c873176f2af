"""Runs a model's Jinja without dbt, and takes what only dbt could know from the compiled code."""
