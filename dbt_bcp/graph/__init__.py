"""Relation and axiom nodes, and the lowering of SQL into them."""
