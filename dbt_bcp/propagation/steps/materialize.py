"""Rules through one run of an incremental model: `table := apply(strategy, table, batch)`.

    table  id  amount      batch  id  amount      test: amount is not null
           1   10                 2   NULL        fails after the run, as the batch's row gets in

A batch row that breaks a rule and gets in breaks it in the table, so that branch is necessary. It
is sufficient by induction: the table passed after the last run, and a run only adds rows of the
batch and takes rows away. That fails for a rule that reads other tables, for a row that a merge
puts together from two runs, and for a key that a new row can share with an old one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dbt_bcp.graph.axioms import Materialize
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.storage.strategies import (
    Append,
    DeleteInsert,
    InsertOverwrite,
    Merge,
    Microbatch,
    Snapshot,
)
from dbt_bcp.graph.terms import Column, Term, all_of, call, conjuncts, is_not_null
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps import snapshots
from dbt_bcp.propagation.steps.batches import (
    OUTLIVED,
    by_induction,
    has_values,
    history,
    is_new,
    is_stored,
    is_unique,
    local_part,
    old,
    on_batch,
    on_unrivalled,
    proof_by_induction,
    same,
    weakened,
)
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, guarded, without
from dbt_bcp.rules.keys import determines, fixed_by
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule, Terms

_MIXED = history("a merge takes the rule's columns from different runs")
_PICKED = history("its `unique_key` may repeat in a batch, and then a merge takes either row")
_NARROWED = history("`incremental_predicates` let a new row stand beside an old one with its key")
_APPENDS_ALL = history("it has no incremental filter, so each run appends the same rows again")
_OTHER_KEY = history("a new row may repeat an old one that has another `unique_key`")
_OTHER_PARTITION = history("a new row may repeat one in a partition that the run leaves alone")
_NULL_KEY = history(
    "a NULL in its `unique_key` or partition matches no row, so a run may repeat it"
)
_BY_PERIOD = Reason("varies_by_run", "which periods a microbatch loads depends on the clock")


def materialize(axiom: Materialize, rule: Rule, context: StepContext) -> Iterator[Step]:
    strategy = axiom.strategy
    if isinstance(strategy, Snapshot):
        return snapshots.snapshot(axiom, strategy, rule, context.dialect)
    if isinstance(strategy, Microbatch):
        return _microbatch(axiom, strategy, rule, context)
    if strategy == InsertOverwrite(partition=()):  # nothing of the table is left
        return iter([Step(on_batch(axiom, rule))])
    if isinstance(rule, RowRule):
        return _row(axiom, rule, context)
    return _key(axiom, rule, context.dialect)


def _row(axiom: Materialize, rule: RowRule, context: StepContext) -> Iterator[Step]:
    merge, local = axiom.strategy, local_part(axiom, rule)
    gap = None if local == rule else OUTLIVED
    enough = [local]
    if isinstance(merge, Merge) and (stale := _columns(rule, merge, are_set=False)):
        fresh = _columns(rule, merge, are_set=True)
        enough = [_without(axiom, local, fresh), _without(axiom, local, stale)]
        gap = gap or (_MIXED if fresh or merge.is_narrowed or merge.may_match_null else None)
    loaded = on_batch(axiom, _among_loaded(axiom, rule))
    if isinstance(merge, Merge) and _may_pick(merge, rule) and not stale:
        # Every row gets in if no other has its key. Otherwise a good one may take its place.
        single = KeyRule(merge.key) if merge.may_match_null else is_unique(merge.key)
        premises = weakened(on_batch(axiom, single), "proof", _PICKED)
        rests_on = None if gap else axiom.node
        yield Step(on_batch(axiom, rule), gap, rests_on=rests_on, premises=premises)
        if unrivalled := on_unrivalled(axiom, rule, merge.key, context):
            yield Step(unrivalled, _PICKED)
        yield Step(loaded, _PICKED)
    else:
        yield Step(loaded, gap) if gap else by_induction(axiom, loaded)
    if gap:
        yield from (proof_by_induction(axiom, stricter) for stricter in enough)


def _among_loaded(axiom: Materialize, rule: Rule) -> Rule:
    """With a guard for the batch's rows whose values surely get in: a new key's always do."""
    merge = axiom.strategy
    if not isinstance(merge, Merge):
        return rule
    if not _may_pick(merge, rule) and not _columns(rule, merge, are_set=False):
        return rule
    present = map(is_not_null, merge.key) if merge.may_match_null else ()
    return guarded(rule, [*present, is_new(axiom, same(merge.key))])


def _may_pick(merge: Merge, rule: Rule) -> bool:
    """Whether it matters which of two rows that match a stored one the merge takes."""
    matters = isinstance(rule, KeyRule) or bool(_columns(rule, merge, are_set=True))
    return merge.picks_one and matters


def _columns(rule: Rule, merge: Merge, *, are_set: bool) -> set[Column]:
    """The rule's columns that a match sets, or leaves. The key is the same either way."""
    columns = all_of(rule.terms).columns.difference(merge.key)
    return {column for column in columns if merge.sets(column.name) == are_set}


def _without(axiom: Materialize, rule: Rule, columns: set[Column]) -> Rule:
    branch = Branch(Goal(axiom, rule))
    return without(branch, lambda term: not columns.isdisjoint(term.columns), _MIXED).goal.rule


def _key(axiom: Materialize, rule: KeyRule, dialect: Dialect) -> Iterator[Step]:
    """Two rows repeat a key within the batch, or one of them is old."""
    strategy, local = axiom.strategy, local_part(axiom, rule)
    assert isinstance(local, KeyRule)
    within = on_batch(axiom, _among_loaded(axiom, rule))
    if isinstance(strategy, Append):
        if axiom.reloads_all:  # a test against the stored rows would fail after each sound build
            yield Step(within, _APPENDS_ALL)
        elif local == rule:
            yield by_induction(
                axiom, (*within, *on_batch(axiom, _repeats_an_old_row(axiom, rule, dialect)))
            )
        else:
            yield Step(within, OUTLIVED)
            yield proof_by_induction(axiom, local, _repeats_an_old_row(axiom, local, dialect))
        return

    replaced = _replaced_by(strategy)
    if isinstance(replaced, Reason):
        yield Step(within, replaced)
    elif not _all_follow([*local.key, *fixed_by(local.guard)], replaced, dialect):
        yield Step(
            within, _OTHER_PARTITION if isinstance(strategy, InsertOverwrite) else _OTHER_KEY
        )
    else:
        present = has_values(replaced, local.guard)
        # A merge makes twins of two old rows that share its key, though the rule told them apart.
        may_make_twins = isinstance(strategy, Merge) and not _all_follow(
            replaced, local.terms, dialect
        )
        if local == rule and not may_make_twins:
            conditions = (branch for each in present for branch in on_batch(axiom, each))
            yield by_induction(axiom, (*within, *weakened(conditions, "sufficient", _NULL_KEY)))
            return
        yield Step(within, OUTLIVED if local != rule else _OTHER_KEY)
        yield proof_by_induction(axiom, is_unique(replaced) if may_make_twins else local, *present)
        return
    if not isinstance(strategy, Merge):  # as in an append, an anti-join may keep old keys out
        yield proof_by_induction(axiom, local, _repeats_an_old_row(axiom, local, dialect))


def _replaced_by(strategy: object) -> Terms | Reason:
    """The terms on which no old row agrees with a new one after the run, NULLs aside."""
    if isinstance(strategy, (DeleteInsert, Merge)):
        return _NARROWED if strategy.is_narrowed else strategy.key
    assert isinstance(strategy, InsertOverwrite)
    return _OTHER_PARTITION if strategy.partition is None else strategy.partition


def _all_follow(known: Terms | list[Term], terms: Terms, dialect: Dialect) -> bool:
    return all(determines(known, term, dialect) for term in terms)


def _repeats_an_old_row(axiom: Materialize, rule: KeyRule, dialect: Dialect) -> RowRule:
    present = {part for term in rule.guard for part in non_null_when_true(term, dialect)}
    agree = (call("EQ" if part in present else "NullSafeEQ", old(part), part) for part in rule.key)
    return RowRule((is_stored(axiom, [*map(old, rule.guard), *agree]),), rule.guard)


def _microbatch(
    axiom: Materialize, strategy: Microbatch, rule: Rule, context: StepContext
) -> Iterator[Step]:
    """Each period is a run of its own, which stores its rows as `writes` says."""
    each = replace(axiom, strategy=strategy.writes or InsertOverwrite((strategy.event_time,)))
    if axiom.period is None or not _spares_other_periods(strategy, context.dialect):
        yield Step(gap=history("a microbatch's rows depend on how its periods fall"))
    else:
        recent = guarded(_among_loaded(each, rule), conjuncts(axiom.period))
        yield Step(on_batch(axiom, recent), _BY_PERIOD)
    if axiom.period is None and strategy.writes is None:
        each = replace(axiom, strategy=InsertOverwrite(None))  # a row may be outside its period
    for step in materialize(each, rule, context):
        if step.is_sufficient:
            found = by_induction(axiom, weakened(step.branches, "proof", _BY_PERIOD))
            yield found._replace(assumes_more=step.assumes_more)


def _spares_other_periods(strategy: Microbatch, dialect: Dialect) -> bool:
    """Whether the rows of one period outlast the later periods of the same run."""
    writes = strategy.writes
    if writes is None or isinstance(writes, Append):
        return True
    replaced = writes.partition if isinstance(writes, InsertOverwrite) else writes.key
    return determines(replaced or (), strategy.event_time, dialect)
