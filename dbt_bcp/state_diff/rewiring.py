"""Edits that connect the same tables otherwise, so that other rows arrive.

    customers left join orders      becomes      customers full join orders

Nothing shows that the new rows differ from the others, so each is a *possible* fan-out.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import combinations

from dbt_bcp.graph.axioms import Aggregate, Axiom, Filter, Join, SetOperation
from dbt_bcp.graph.terms import conjuncts
from dbt_bcp.state_diff.grain import Grains, is_ranked, tables_in

_FILTERS = ("semi", "anti")
_Sides = tuple[frozenset[str], ...]


def rewired(before: Grains, after: Grains) -> Iterator[Axiom]:
    yield from _widened_joins(before, after)
    if _picks(after) < _picks(before):
        makers = (part.brought_by or part.made_by for part in after.output.parts[1:])
        yield from [*after.output.open_joins, *makers][:1]
    if len(subtotals := _subtotals(after)) > len(_subtotals(before)):
        yield subtotals[-1]
    old, new = _set_operations(before), _set_operations(after)
    if sum(len(each.branches) - 1 for each in old) == sum(len(each.branches) - 1 for each in new):
        known = {_wiring(each, before) for each in old}
        if any(_wiring(each, after) not in known for each in new):
            yield from [each for each in new if each.kind == "union"][-1:]


def reads_a_table_twice(operation: SetOperation, grains: Grains) -> bool:
    return any(one & other for one, other in combinations(_sides(operation, grains), 2))


def _widened_joins(before: Grains, after: Grains) -> Iterator[Join]:
    """Those that may be to-many, and now keep all rows of a side that did not lead."""
    joins = [axiom for axiom in before.axioms.values() if isinstance(axiom, Join)]
    old = [join for join in joins if join in before.output.open_joins or join.kind in _FILTERS]
    for join in after.output.open_joins:
        sides = _sides(join, after)
        twins = [each for each in old if {*_sides(each, before)} == {*sides}]
        if twins and not any(_keeps(each, _sides(each, before), join, sides) for each in twins):
            yield join


def _keeps(old: Join, old_sides: _Sides, new: Join, new_sides: _Sides) -> bool:
    """Whether each side that the new join keeps whole led the old one."""
    if old.kind in ("full", *_FILTERS):
        return old.kind == "full"
    return new.kind != "full" and (new.kind != "left" or old_sides == new_sides)


def _sides(axiom: Axiom, grains: Grains) -> _Sides:
    rows = (grains.at(side) for side in axiom.inputs)
    return tuple(frozenset(tables_in((*each.known, *each.merged))) for each in rows)


def _picks(grains: Grains) -> int:
    """How many conditions keep the first rows of a window, as `rank() over (...) = 1` does."""
    filters = (axiom for axiom in grains.axioms.values() if isinstance(axiom, Filter))
    terms = (term for axiom in filters for term in conjuncts(axiom.predicate))
    return sum(is_ranked(grains.form.expression(term)) for term in terms)


def _subtotals(grains: Grains) -> list[Aggregate]:
    return [a for a in grains.axioms.values() if isinstance(a, Aggregate) and a.grouping_sets]


def _set_operations(grains: Grains) -> list[SetOperation]:
    return [axiom for axiom in grains.axioms.values() if isinstance(axiom, SetOperation)]


def _wiring(operation: SetOperation, grains: Grains) -> Hashable:
    """The rows that an EXCEPT takes away, or the values that keep a union's branches apart."""
    if operation.kind != "union":
        rows = (grains.at(branch).known for branch in operation.branches[1:])
        return operation.kind, frozenset(part.term for parts in rows for part in parts)
    is_merged = not operation.keeps_duplicates and reads_a_table_twice(operation, grains)
    if not (is_merged or any(schema.is_open for schema in operation.schemas)):
        return operation.kind
    values = (map(grains.form.expression, schema.every_column()) for schema in operation.schemas)
    return frozenset(map(tuple, values))
