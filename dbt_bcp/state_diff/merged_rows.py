"""The operations that leave one row for each value of a key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.graph.terms import Column, Term, conjuncts, replace_terms
from dbt_bcp.propagation.steps.windows import only_first


class Merged(NamedTuple):
    rows: Axiom
    keys: tuple[Term, ...]  # over `rows`


def merged_rows(axiom: Axiom, by_id: Mapping[str, Axiom]) -> Merged | None:
    """What a GROUP BY, a DISTINCT, a pivot or a `row_number() = 1` merges, if it is one."""
    match axiom:
        case axioms.Aggregate():  # a ROLLUP's subtotals are rows of their own
            return Merged(axiom.input, (*axiom.keys.values(), *axiom.grouping_sets))
        case axioms.Distinct():
            return Merged(axiom.input, axiom.schema.every_column())
        case axioms.Expand(makes=axioms.Grouped(keys=keys)):
            return Merged(axiom.input, keys)
        case axioms.Filter():
            windows = (_first_of(term, by_id) for term in conjuncts(axiom.predicate))
            if window := next((w for w in windows if w and _leads_to(axiom.input, w)), None):
                return Merged(window.input, window.partition)
    return None


def _first_of(condition: Term, by_id: Mapping[str, Axiom]) -> axioms.Window | None:
    """The `row_number()` of which a condition keeps the first row."""
    if len(condition.columns) != 1:
        return None
    (written,) = condition.columns
    column: Term | None = written
    while isinstance(column, Column) and (owner := by_id.get(column.owner)):
        if isinstance(owner, axioms.Window) and getattr(owner.function, "op", "") == "RowNumber":
            is_first = replace_terms(condition, {written: owner.column}) in only_first(owner)
            return owner if is_first else None
        column = owner.definition(column)
    return None


def _leads_to(axiom: Axiom, window: axioms.Window) -> bool:
    """Whether nothing between the two adds rows."""
    match axiom:
        case axioms.Scan(relation=axioms.Relation(is_inline=True, root=Axiom() as root)):
            return _leads_to(root, window)
        case axioms.Projection() | axioms.Filter() | axioms.Window() | axioms.Sort():
            return axiom is window or _leads_to(axiom.input, window)
    return False
