"""A dbt project's artifacts and config, typed. dbt's versions end here."""
