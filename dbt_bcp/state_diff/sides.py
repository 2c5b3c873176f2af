"""Labels for the scans whose columns are more than those of their table.

    from t p join t q on ...         `p.x` and `q.x` are both `t.x`, of different rows
    from t left join (select 1 as one from u) u on ...        `one` may be NULL

A label holds no alias, so it is the same in both states.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from dbt_bcp.graph.axioms import Axiom, Expand, Join, Scan, SetOperation, Values
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.terms import Subquery, Term, Unknown, walk


class Sides:
    """`lookups` are the joins that only add columns, by the id of their right side."""

    def __init__(
        self, axioms: Sequence[Axiom], lookups: Mapping[str, Join], node: Callable[[str], str]
    ) -> None:
        self.labels: dict[str, str] = {}  # by the id of the axiom that owns the columns
        self._axioms, self._lookups, self._node = {a.id: a for a in axioms}, lookups, node
        self._scans: dict[str, Counter[str]] = {}
        self._depths: dict[str, int] = {}
        for axiom in axioms:
            if isinstance(axiom, Join) and not self.is_lookup(axiom):
                self._label_join(axiom)
        for axiom in reversed(axioms):  # a query before its subqueries
            self._find_correlated(axiom)
        for owner, depth in self._depths.items():
            self._label(owner, f"inner {depth}")

    def is_lookup(self, join: Join) -> bool:
        return self._lookups.get(join.right.id) is join

    def twins(self, join: Join) -> int:
        """How many scans on its left read a table that its right reads too."""
        return sum(self._scanned(join.left)[node] for node in self._scanned(join.right))

    def _label(self, owner: str, label: str) -> None:
        self.labels[owner] = f"{self.labels.get(owner, '')} {label}"

    def _label_join(self, join: Join) -> None:
        """A join may pad a side's columns, or read the same table on both sides."""
        padded = {"left": [join.right], "full": [join.left, join.right]}.get(join.kind, [])
        labels = [(side, f"padded {sorted(self._scanned(side))}") for side in padded]
        labels += [(join.right, f"twin {twins}")] if (twins := self.twins(join)) else []
        for side, label in labels:
            for owner in side.owners:
                self._label(owner, label)

    def _find_correlated(self, axiom: Axiom) -> None:
        """A subquery may compare a table's row with the outer query's row of the same table."""
        terms = terms_of(axiom)
        parts = (part for t in terms if t.has_subquery or t.unknown for part in walk(t))
        plans = [(p.plan, p) for p in parts if isinstance(p, (Subquery, Unknown)) and p.plan]
        own = axiom.owners.union(*(plan.owners for plan, _ in plans))
        self._nest(axiom, set(_owners(*terms)) - own)
        for plan, term in plans:
            if isinstance(term, Subquery):
                self._nest(plan, set(_owners(term)) - plan.owners)

    def _nest(self, inner: Axiom, outer: set[str]) -> None:
        for around in sorted(outer & self._axioms.keys()):
            tables = self._scanned(self._axioms[around]).keys()
            for owner in inner.owners & self._axioms.keys():
                source = self._axioms[owner]
                is_table = isinstance(source, (Scan, SetOperation))
                if is_table and not tables.isdisjoint(self._scanned(source)):
                    depth = self._depths.get(around, 0) + 1
                    self._depths[owner] = max(depth, self._depths.get(owner, 0))

    def _scanned(self, axiom: Axiom) -> Counter[str]:
        if axiom.id not in self._scans:
            if isinstance(axiom, Join) and self.is_lookup(axiom):
                found = self._scanned(axiom.left)
            elif not isinstance(axiom, Scan):
                makes_rows = any(axiom.rows) if isinstance(axiom, Values) else _unnests(axiom)
                own = Counter([axiom.operation] if makes_rows else [])
                found = sum(map(self._scanned, axiom.inputs), own)
            elif axiom.relation.is_node or axiom.relation.root is None:
                found = Counter([self._node(axiom.relation.id)])
            else:
                found = self._scanned(axiom.relation.root)
            self._scans[axiom.id] = found
        return self._scans[axiom.id]


def _unnests(axiom: Axiom) -> bool:
    return isinstance(axiom, Expand) and not axiom.is_undeclared_function


def _owners(*terms: Term) -> Iterator[str]:
    return (column.owner for term in terms for column in term.columns)
