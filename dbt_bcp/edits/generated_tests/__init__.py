"""What `propagate --write` puts into a project."""
