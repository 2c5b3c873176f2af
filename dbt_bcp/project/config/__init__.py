"""`dbt_bcp.yml`, and the same settings in dbt's `meta`."""
