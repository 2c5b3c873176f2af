"""A node of a sqlglot tree that is lowered to a given term, for what SQL has no syntax for."""

from __future__ import annotations

from sqlglot import exp

from dbt_bcp.graph.terms import Term

_TERM = "stands_for"


def stand_in(term: Term, *parts: exp.Expr) -> exp.Expr:
    """`parts` are lowered in the place of the term's own. Equal terms give equal nodes."""
    node = exp.Anonymous(this=repr(term).encode().hex(), expressions=list(parts))
    node.meta[_TERM] = term
    return node


def stood_for(node: exp.Expr) -> Term | None:
    term = node.meta_get(_TERM)
    return term if isinstance(term, Term) else None
