"""Edits that make a model's rows depend on a match: an inner join, or a WHERE behind a left one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join, row_terms
from dbt_bcp.graph.terms import NULL, Subquery, Term, conjuncts, substitute, walk
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.rules.implication import refute
from dbt_bcp.state_diff.changes import GrainChange
from dbt_bcp.state_diff.grain import Grains, tables_in
from dbt_bcp.state_diff.grain_words import GrainWords
from dbt_bcp.state_diff.moved_joins import lost_rows_before
from dbt_bcp.state_diff.to_one_joins import at_least_one


class _Needs(NamedTuple):
    """What a row must have to arrive."""

    tables: Counter[str]  # a row of each
    joins: tuple[Join, ...] = ()  # that reach the output


def row_losses(
    before: Grains, after: Grains, words: GrainWords
) -> Iterator[tuple[Axiom, GrainChange]]:
    """One for each join that newly needs a row of a table, unless tests show that it has one."""
    old, new = _needs(before), _needs(after)
    added = new.tables - old.tables - _searched(before)
    # The model's own join answers for all that the models behind it need.
    own_first = sorted(new.joins, key=lambda join: join.node != after.query.node.unique_id)
    for join in own_first if added else ():
        for port in (1, 0) if _needs_its_right(join, after) else (0,):
            side = Side(join.inputs[port], join.inputs[1 - port])
            needed = _needs(after, side.own).tables & added
            had_own, had_other = (
                old.tables.keys() & tables_in(after.at(each).known)
                for each in (side.own, side.other)
            )
            # The left of a left join loses rows only by taking the place of the table that led.
            if needed and had_other and not (had_own and port == 0 and join.kind == "left"):
                added -= needed
                if _can_lose(join, port, before, after):
                    yield join, words.row_loss(join, side)


def _can_lose(join: Join, port: int, before: Grains, after: Grains) -> bool:
    built = after.query.as_built(join)
    side = Side(built.inputs[port], built.inputs[1 - port])
    is_old = lost_rows_before(join, before.query, after.query)
    return not (is_old or at_least_one(after.query.graph, built, side))


def _searched(grains: Grains) -> Counter[str]:
    """The tables that a filter asks for a match, as `id in (select ...)` does."""
    terms = (term for axiom in grains.axioms.values() for term in row_terms(axiom))
    found = (part for term in terms if term.has_subquery for part in walk(term))
    plans = [part.plan for part in found if isinstance(part, Subquery)]
    plans += (a.right for a in grains.axioms.values() if isinstance(a, Join) and a.kind == "semi")
    return Counter(tables_in(part for plan in plans for part in grains.at(plan).known))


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
