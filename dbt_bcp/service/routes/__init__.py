"""The HTTP API, a topic to a file."""
