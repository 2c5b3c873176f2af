"""Edits that make a model's rows depend on a match: an inner join, or a WHERE behind a left one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.terms import NULL, Term, conjuncts, substitute
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.rules.implication import refute
from dbt_bcp.state_diff.changes import GrainChange
from dbt_bcp.state_diff.grain import Grains, tables_in
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.to_one_joins import at_least_one


class _Needs(NamedTuple):
    """What a row must have to arrive."""

    tables: Counter[str]  # a row of each
    joins: tuple[Join, ...] = ()  # that reach the output


def row_losses(before: Grains, after: Grains, words: GrainWords) -> Iterator[GrainChange]:
    """One for each join that newly needs a row of a table, unless tests show that it has one."""
    old, new = _needs(before), _needs(after)
    if not (added := new.tables - old.tables):
        return
    needed = cache(lambda axiom: _needs(after, axiom).tables.keys())
    for join in dict.fromkeys(new.joins):
        sides = [Side(join.right, join.left), Side(join.left, join.right)]
        for side in sides:
            was_there = tables_in(after.at(side.other).known) & old.tables.keys()
            is_needed = side.own is join.left or _needs_its_right(join, after)
            if was_there and is_needed and join.kind != "full" and needed(side.own) & added.keys():
                if not at_least_one(after.query.graph, join, side):
                    yield words.row_loss(join, side)
                added -= Counter(needed(side.own))
                break


def _needs(grains: Grains, start: Axiom | None = None) -> _Needs:
    @cache
    def of(axiom: Axiom) -> _Needs:
        match axiom:
            case axioms.Scan(relation=axioms.Relation(is_inline=True, root=Axiom() as root)):
                return of(root)
            case axioms.Scan():
                return _Needs(Counter(tables_in(grains.at(axiom).parts)))
            case Join(kind="full") | axioms.Values():
                return _Needs(Counter())
        is_one_sided = isinstance(axiom, Join) and not _needs_its_right(axiom, grains)
        inputs = [*map(of, axiom.inputs[:1] if is_one_sided else axiom.inputs)]
        joins = dict.fromkeys(join for each in inputs for join in each.joins)
        own = (axiom,) if isinstance(axiom, Join) else ()
        return _Needs(sum((each.tables for each in inputs), Counter()), (*joins, *own))

    root = start or grains.query.relation.root
    assert root is not None
    return of(root)


def _needs_its_right(join: Join, grains: Grains) -> bool:
    """A semi or an anti join is a filter, which says itself that it drops rows."""
    above = [t for t in grains.conditions(join)[len(conjuncts(join.on)) :] if join.right.reads(t)]
    if join.kind != "left":
        return join.kind == "inner" or (join.kind == "cross" and any(map(join.left.reads, above)))

    def padded(term: Term) -> Term:
        return substitute(term, lambda c: NULL if join.right.reads(c) else None)

    dialect = grains.query.graph.dialect
    is_rejected = above and refute([*map(padded, above)], [], dialect) is not None
    return bool(is_rejected) and not dialect.pads_with_defaults
