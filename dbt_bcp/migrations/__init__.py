"""An application's migrations as events on the sources that dbt reads."""
