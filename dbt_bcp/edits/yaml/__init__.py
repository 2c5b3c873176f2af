"""Reading and editing YAML so that comments, quotes and indentation stay as they are."""
