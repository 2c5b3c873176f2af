"""What `metrics` and `graph` make of column lineage: rankings, unused columns and views."""
