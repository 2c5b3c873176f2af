"""GROUP BY: its keys, and the grouping sets that it makes of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from dbt_bcp.graph.lowering.context import NotUnderstoodError
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.ordering import key_of
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.terms import Call, Term, unknowns

_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets)


class Grouping(NamedTuple):
    """The `keys` and the `grouping_sets` of an `Aggregate`."""

    keys: Sequence[Term] = ()
    sets: tuple[Term, ...] = ()


def lower_group(term: Expressions, group: exp.Expr, items: Schema) -> Grouping:
    keys: list[Term] = []

    def lowered(node: exp.Expr) -> Term:
        if isinstance(node, exp.Paren):
            return lowered(node.this)
        if isinstance(node, (exp.Tuple, *_SETS)):
            return _listed(type(node).__name__, [*map(lowered, node.expressions)])
        keys.append(key_of(term, node, items))
        return keys[-1]

    written = list(group.iter_expressions())
    suffixes = [node for node in written if isinstance(node, _SETS) and not node.expressions]
    sets = [lowered(node) for node in written if node not in suffixes]
    if group.args.get("all"):
        if keys:  # in T-SQL, it brings back the groups that WHERE left empty
            raise NotUnderstoodError("GROUP BY ALL with keys")
        keys += (t for t in items.terms if t.columns and not unknowns(t, "aggregate", "window"))
        sets += keys
    for suffix in suffixes:  # WITH ROLLUP
        sets = [_listed(type(suffix).__name__, sets)]
    if group.args.get("totals"):
        sets = [_listed("GroupingSets", [_listed("Tuple", sets), _listed("Tuple", [])])]
    if group.args.get("all") is False:
        sets = [_listed("Distinct", sets)]
    has_sets = group.args.get("totals") or group.find(*_SETS)
    return Grouping(keys, tuple(sets) if has_sets else ())


def _listed(op: str, parts: list[Term]) -> Term:
    return Call(op, tuple(parts), (("expressions", "many", len(parts)),))
