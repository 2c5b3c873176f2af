"""Compiled SQL becomes axioms, with names resolved on the way.

Lowering is total: a name that does not bind becomes an `Unknown`, and a query that is not
understood becomes an `Opaque`, so one odd model never stops a run.
"""
