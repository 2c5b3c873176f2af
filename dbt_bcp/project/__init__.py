"""A dbt project's artifacts and config, typed. No other layer knows how dbt's versions differ."""
