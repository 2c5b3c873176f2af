"""Backwards constraint propagation and schema-change simulation for dbt projects."""
