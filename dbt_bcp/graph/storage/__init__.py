"""How a node's table may differ from its SELECT: by its config, its hooks and its contract."""
