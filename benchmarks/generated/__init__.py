"""Made-up dbt projects. Every model is valid DuckDB SQL."""
