"""Follows a column to where it is defined, through CTEs and through the models above."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from dbt_bcp.graph.axioms import Axiom, Relation, Scan
from dbt_bcp.graph.terms import Column, Term


class Origins:
    """The axioms of one relation, and of those that a trail has led to."""

    def __init__(self, relation: Relation) -> None:
        self._axioms: dict[str, Axiom] = {}
        self._learn = cache(lambda each: self._axioms.update((a.id, a) for a in each.axioms))
        self._learn(relation)

    def trail(self, term: Term) -> Iterator[tuple[Axiom | None, Term]]:
        """The term, then each that it stands for; with the axiom that owns it, if a column."""
        while True:
            axiom = self._axioms.get(term.owner) if isinstance(term, Column) else None
            yield axiom, term
            if axiom is None or not isinstance(term, Column):
                return
            if isinstance(axiom, Scan) and axiom.relation.root:
                self._learn(axiom.relation)
                term = axiom.column(term)
            elif definition := axiom.definition(term):
                term = definition
            else:
                return
