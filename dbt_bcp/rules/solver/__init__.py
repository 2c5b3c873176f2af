"""What implication, inversion and examples are built on.

`encoding` restates SQL predicates as a problem over numbers and NULL. `search` looks for a
solution among likely values, which is quick and usually succeeds. `smt` asks z3 for a proof that
there is none.
"""
