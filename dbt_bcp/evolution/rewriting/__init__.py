"""Edits of a model's SQL.

They are drafted on the compiled SQL, where names are resolved, and checked by lowering the result.
Only then are they placed in the Jinja that the SQL came from.
"""
