"""Rules on the one row of each partition that a deduplication keeps.

A bad row matters only if it is the one that survives:

    id  version  amount     qualify row_number() over (partition by id order by version desc) = 1
    1   1        NULL       harmless: a good row sorts before it
    1   2        10
    2   1        NULL       arrives

So the rule takes the guard that no *rival* exists: a good row of the partition that may sort before
it. A bad row is thus never its own rival, and whichever row wins a tie among bad ones is bad.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dbt_bcp.graph.axioms import Axiom, Window
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import (
    FALSE,
    TRUE,
    Call,
    Column,
    Term,
    all_of,
    any_of,
    call,
    columns_in_order,
    is_not_null,
    is_null,
    rewrite,
    substitute,
)
from dbt_bcp.graph.type_inference import family_of
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, guarded
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.keys import determines
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule

# The test scans a table against itself, so it must be a plain join.
_MOST_SORT_KEYS, _LARGEST_RIVAL = 2, 70
_OWN = "own "  # before the owners of the bad row's columns, which its rival has too
_WRAPPER = (("this", "constant", "as a whole"), ("expressions", "many", 2))

_UNDECIDED = Reason("window_function", "a tie or a NULL key may decide which row it keeps")


def unrivalled(
    window: Window, rule: RowRule, keeps_ties: bool, context: StepContext
) -> Iterator[Step]:
    """The step for a rule, over the window's input, that is asked of each partition's first row."""
    dialect, partition = context.dialect, tuple(dict.fromkeys(window.partition))
    order = [key for key in window.order if not determines(partition, key.parts[0], dialect)]
    keys = tuple(key.parts[0] for key in order)
    if not (alone := no_rival(window.input, rule, partition, context, order, keeps_ties)):
        return
    guard = (*rule.guard, *alone)
    shared = tuple(term for term in rule.terms if determines(partition, term, dialect))
    doubts: list[Rule] = [guarded(rule, [is_null(key)]) for key in partition]
    doubts += (RowRule((is_null(key),), shared) for key in keys)
    if not keeps_ties:
        decided = (*partition, *keys)
        doubts.append(KeyRule(decided, (*shared, *map(is_not_null, decided))))
    yield Step(
        (
            Branch(Goal(window.input, RowRule(rule.violation, guard))),
            *(Branch(Goal(window.input, doubt), "proof", _UNDECIDED) for doubt in doubts),
        )
    )


def no_rival(
    rows: Axiom,
    rule: Rule,
    partition: Sequence[Term],
    context: StepContext,
    order: Sequence[Term] = (),
    keeps_ties: bool = False,
) -> list[Term]:
    """The guard that a bad one of the rows has no rival; empty, if that cannot be said."""
    dialect, keys = context.dialect, [key.parts[0] for key in order]
    bad = [term for term in rule.terms if not determines(partition, term, dialect)]
    if not (_is_plain(partition, keys, dialect) and all(_is_safe(t, dialect) for t in bad)):
        return []
    if any(can_raise(term, dialect) for term in rule.terms):
        return []  # what protects it may hold of this row, and not of the one that survives
    if not all(map(rows.reads, columns_in_order(*rule.terms, *partition, *keys))):
        return []  # it is part of another rule's subquery
    same = [call("EQ", key, _own(key)) for key in partition]
    ahead = _may_precede(order, when_tied=FALSE if keeps_ties else TRUE)
    # Inside a function that nobody knows, its ORs are not split into a subquery each.
    whole = [] if ahead == TRUE else [Call("Anonymous", (ahead, _own(partition[0])), _WRAPPER)]
    is_good = not_true(all_of(bad), dialect)
    rival = _unwrapped(context.exists(rows, [*same, *whole, is_good]))
    if rival.unknown or rival.exists_count > 1 or rival.size > _LARGEST_RIVAL:
        return []
    # `=` can be hashed, where a comparison that matches NULLs may not be.
    return [*map(is_not_null, partition), call("Not", _restored(rival))]


def _is_plain(partition: Sequence[Term], keys: Sequence[Term], dialect: Dialect) -> bool:
    """Whether `=` and `<` say cheaply how the window groups and sorts its rows."""
    return (
        dialect.correlation
        and bool(partition)
        and len(keys) <= _MOST_SORT_KEYS
        and all(isinstance(key, Column) and family_of(key) != "float" for key in partition)
        and all(family_of(key) not in ("other", "variant") for key in (*partition, *keys))
        and all(_is_safe(key, dialect) for key in keys)
        and all(column.name != ANY for column in columns_in_order(*keys))
    )


def _is_safe(term: Term, dialect: Dialect) -> bool:
    """Whether it can be computed for the rows that the model discards, and without a subquery."""
    return not (term.unknown or term.exists_count or term.has_subquery or can_raise(term, dialect))


def _may_precede(order: Sequence[Term], when_tied: Term) -> Term:
    """Whether the rival may sort first. A NULL decides nothing: a setting says where it sorts."""
    if not order:
        return when_tied
    first, *rest = order
    assert isinstance(first, Call)
    pair = first.args[0], _own(first.args[0])
    before, or_tied = ("GT", "GTE") if first.flag("desc") else ("LT", "LTE")
    later = _may_precede(rest, when_tied)
    if later == TRUE:
        return any_of([call(or_tied, *pair), *map(is_null, pair)])
    return any_of([call(before, *pair), *map(is_null, pair), all_of([call("EQ", *pair), later])])


def _unwrapped(term: Term) -> Term:
    return rewrite(
        term, lambda t: t.args[0] if isinstance(t, Call) and t.form == _WRAPPER else None
    )


def _own(term: Term) -> Term:
    return substitute(term, lambda c: Column(_OWN + c.owner, c.name, c.type))


def _restored(term: Term) -> Term:
    return substitute(term, lambda c: Column(c.owner.removeprefix(_OWN), c.name, c.type))
