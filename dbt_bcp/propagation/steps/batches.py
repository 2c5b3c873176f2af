"""From a rule on a table that keeps history to the same on its batch."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from dbt_bcp.graph.axioms import Batch, Materialize, Relation
from dbt_bcp.graph.coercion import converted
from dbt_bcp.graph.storage.contracts import as_stored
from dbt_bcp.graph.terms import (
    FALSE,
    ROW,
    TRUE,
    Column,
    IfIncremental,
    Term,
    all_of,
    call,
    exists,
    is_not_null,
    is_null,
    rewrite,
    stored,
    substitute,
)
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.deduplication import no_rival
from dbt_bcp.propagation.steps.rowwise import mapped
from dbt_bcp.propagation.steps.step import (
    Branch,
    Goal,
    Role,
    Step,
    StepContext,
    guarded,
    with_guard,
    without,
)
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule, Terms

Branches = tuple[Branch, ...]

_OLD = "old row"
_OTHER_BRANCH = Reason(
    "other_branch",
    "a filter of the kind of run that was not compiled is unknown; compile against a target in "
    "which its table exists, or with --full-refresh if it did",
)
OUTLIVED = Reason("keeps_history", "rows from earlier runs may come to break the rule")


def history(words: str) -> Reason:
    return Reason("keeps_history", words)


def on_batch(axiom: Materialize, rule: Rule) -> Branches:
    """The rule on the rows that a run's SELECT gives, whichever kind of run it is."""
    goals = (mapped(batch.query, _in(batch, axiom, rule)) for batch in axiom.batches)
    return _branches(axiom, goals)


def on_unrivalled(axiom: Materialize, rule: Rule, key: Terms, context: StepContext) -> Branches:
    """The same, without the rows in whose place a merge may take a good one with their key.

    It is empty if that cannot be said.
    """
    goals = []
    for batch in axiom.batches:
        root, given = batch.query.root, partial(_given, batch.query)
        assert root is not None
        own = _in(batch, axiom, rule).map(given)
        if batch.is_incremental is not False:
            parts = [given(_as_stored(batch, axiom, part)) for part in key]
            if not (alone := no_rival(root, own, parts, context)):
                return ()
            own = with_guard(own, [*own.guard, IfIncremental(axiom.node, all_of(alone), TRUE)])
        goals.append(Goal(root, own))
    return _branches(axiom, goals)


def _given(query: Relation, term: Term) -> Term:
    return substitute(term, lambda c: query.schema.column(c.name) if c.owner == ROW else None)


def _branches(axiom: Materialize, goals: Iterable[Goal]) -> Branches:
    found = map(Branch, goals)
    return weakened(found, "proof", _OTHER_BRANCH) if axiom.lacks_a_part else tuple(found)


def _as_stored(batch: Batch, axiom: Materialize, term: Term) -> Term:
    def stored_value(column: Column) -> Term | None:
        return converted(column) if column.owner == ROW and column.name in batch.retyped else None

    term = as_stored(term, axiom.casts)
    return substitute(term, stored_value) if batch.retyped else term


def _in(batch: Batch, axiom: Materialize, rule: Rule) -> Rule:
    node, rule = axiom.node, rule.map(partial(_as_stored, batch, axiom))
    if batch.is_incremental is None:
        return rule

    def chosen(term: Term) -> Term | None:
        if isinstance(term, IfIncremental) and term.node == node:
            return term.then if batch.is_incremental else term.otherwise
        return None if term.reads_a_run else term

    run = IfIncremental(node, *((TRUE, FALSE) if batch.is_incremental else (FALSE, TRUE)))
    return guarded(rule.map(lambda term: rewrite(term, chosen)), [run])


def weakened(branches: Iterable[Branch], role: Role, loss: Reason) -> Branches:
    return tuple(branch.weakened(role, loss) for branch in branches)


def is_local(term: Term) -> bool:
    """Whether a stored row alone decides it, so that it is the same at every run."""
    return not term.exists_count and not term.reads_a_run


def local_part(axiom: Materialize, rule: Rule) -> Rule:
    """A stricter rule that induction can carry. `relationships` has none: a parent may go later."""
    return without(Branch(Goal(axiom, rule)), lambda t: not is_local(t), OUTLIVED).goal.rule


def by_induction(axiom: Materialize, branches: Iterable[Branch]) -> Step:
    return Step(tuple(branches), rests_on=axiom.node)


def proof_by_induction(axiom: Materialize, *rules: Rule) -> Step:
    """A step for proofs alone: the table passes if each batch passes these."""
    branches = (branch for rule in rules for branch in on_batch(axiom, rule))
    return by_induction(axiom, weakened(branches, "proof", OUTLIVED))._replace(assumes_more=True)


def old(term: Term) -> Term:
    """The term over a stored row, for `is_stored` and `is_new`."""
    return substitute(term, lambda c: Column(_OLD, c.name, c.type) if c.owner == ROW else None)


def same(key: Terms) -> list[Term]:
    return [call("EQ", old(part), part) for part in key]


def is_stored(axiom: Materialize, conditions: Iterable[Term]) -> Term:
    """Whether the run finds such an `old` row in the table."""
    return IfIncremental(axiom.node, _found(axiom, conditions), FALSE)


def is_new(axiom: Materialize, conditions: Iterable[Term]) -> Term:
    return IfIncremental(axiom.node, call("Not", _found(axiom, conditions)), TRUE)


def _found(axiom: Materialize, conditions: Iterable[Term]) -> Term:
    return exists(stored(axiom.node), all_of(conditions), _OLD)


def is_unique(key: Terms) -> KeyRule:
    return KeyRule(key, tuple(map(is_not_null, key)))


def has_values(key: Terms, among: Terms) -> list[Rule]:
    """No part of the key is NULL on these rows."""
    return [RowRule((is_null(part),), among) for part in key]
