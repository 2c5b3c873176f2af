"""Rules through one run of a snapshot.

id  status  dbt_valid_to     A run opens a version for each row of the batch that is new or
1   open    2024-03-01       changed, and closes the one before. Nothing else in a stored row
1   paid    NULL             ever changes, so a rule on the batch's columns holds by induction.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.axioms import Materialize
from dbt_bcp.graph.coercion import untyped
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.storage.strategies import Snapshot
from dbt_bcp.graph.terms import (
    NULL,
    ROW,
    Column,
    Term,
    Unknown,
    all_of,
    any_of,
    call,
    columns_in_order,
    is_not_null,
    is_null,
    string,
    substitute,
)
from dbt_bcp.propagation.steps.batches import (
    OUTLIVED,
    by_induction,
    has_values,
    history,
    is_new,
    is_unique,
    local_part,
    old,
    on_batch,
    proof_by_induction,
    same,
    weakened,
)
from dbt_bcp.propagation.steps.step import Step, guarded
from dbt_bcp.rules.keys import determines, fixed_by
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify

_VERSIONS = history("it keeps several versions of a row, and loads only those that changed")
_BAD_KEY = history("its `unique_key` may repeat or be NULL, and then it loads other rows too")


def snapshot(axiom: Materialize, spec: Snapshot, rule: Rule, dialect: Dialect) -> Iterator[Step]:
    local = local_part(axiom, rule)
    opened = _opened(spec, rule)
    if isinstance(local, KeyRule):
        yield Step(on_batch(axiom, guarded(opened, _is_loaded(axiom, spec, dialect))), _VERSIONS)
        if conditions := _for_key(spec, local, dialect):
            yield proof_by_induction(axiom, *conditions)
        return

    later = [found for each in _later(spec, local) if (found := simplify(each, dialect))]
    if _is_compared(spec, rule):  # a row that is not loaded has an equal one in the table
        conditions, loaded = [], guarded(opened, _stays_open(axiom, spec, rule))
    else:
        conditions = [is_unique(spec.key), *has_values(spec.key, opened.terms)]
        loaded = guarded(opened, _is_loaded(axiom, spec, dialect))
    if local != rule or later or (conditions and not _is_predictable(spec)):
        yield Step(on_batch(axiom, loaded), OUTLIVED if local != rule else _VERSIONS)
    else:
        needed = (branch for each in conditions for branch in on_batch(axiom, each))
        yield by_induction(axiom, (*on_batch(axiom, loaded), *weakened(needed, "proof", _BAD_KEY)))
    if not any(_is_deleted(spec, each) for each in later):
        yield proof_by_induction(axiom, _opened(spec, local), *later)


def _opened(spec: Snapshot, rule: Rule, **changed: Term) -> Rule:
    """The rule on a row of the batch, as the version that it opens. `changed` is by field."""
    values = {
        spec.scd_id: _made(spec.scd_id),
        spec.updated: spec.updated_at or _made(spec.updated),
        spec.valid_from: spec.updated_at or _made(spec.valid_from),
        spec.valid_to: spec.valid_to_current or untyped(NULL),
        spec.is_deleted: string("False"),
    } | {getattr(spec, field): value for field, value in changed.items()}
    return rule.map(
        lambda t: substitute(t, lambda c: values.get(c.name) if c.owner == ROW else None)
    )


def _made(column: str) -> Term:
    return Unknown("volatile", column, "snapshot", never_null=True)


def _later(spec: Snapshot, rule: Rule) -> Iterator[Rule]:
    """The rule on what else a row of the batch may become: a closed version, or a deleted one."""
    reads_end = any(column.name == spec.valid_to for column in all_of(rule.terms).columns)
    if reads_end and not _is_about_open_versions(spec, rule):
        is_dated = spec.strategy == "timestamp" or spec.updated_at is None
        yield _opened(spec, rule, valid_to=Unknown("volatile", spec.valid_to, "end", (), is_dated))
    if spec.hard_deletes == "new_record":
        marks = [term for term in rule.terms if {c.name for c in term.columns} == {spec.is_deleted}]
        yield _opened(spec, RowRule((), (*marks, _DELETED)), is_deleted=string("True"))


# Some versions of dbt leave all the other columns of a deleted row NULL, so nothing is known of it.
_DELETED = Unknown("volatile", "a deleted row", "snapshot")


def _is_deleted(spec: Snapshot, rule: Rule) -> bool:
    return _DELETED in rule.terms


def is_open(spec: Snapshot) -> Term:
    end = Column(ROW, spec.valid_to)
    return call("EQ", end, spec.valid_to_current) if spec.valid_to_current else is_null(end)


def _is_about_open_versions(spec: Snapshot, rule: Rule) -> bool:
    return is_open(spec) in (rule.guard if isinstance(rule, KeyRule) else rule.terms)


def _is_compared(spec: Snapshot, rule: Rule) -> bool:
    """Whether the `check` strategy sees a change in each column that the rule reads."""
    if spec.strategy != "check" or spec.updated_at:
        return False
    own = {spec.scd_id, spec.updated, spec.valid_from, spec.is_deleted}
    read = [column for column in all_of(rule.terms).columns if column.name != spec.valid_to]
    compared = {*spec.key, *(read if spec.check_cols is None else spec.check_cols)}
    is_plain = all(column in compared and column.name not in own for column in read)
    return is_plain and spec.hard_deletes != "new_record"


def _stays_open(axiom: Materialize, spec: Snapshot, rule: Rule) -> list[Term]:
    """A guard against a row that is stored already: a second row with its key would close it."""
    read = columns_in_order(*rule.terms)
    if all(column.name != spec.valid_to for column in read):
        return []
    values = (c for c in read if c.name != spec.valid_to and c not in spec.key)
    equal = (call("NullSafeEQ", old(column), column) for column in values)
    return [is_new(axiom, [*same(spec.key), old(is_open(spec)), *equal])]


def _is_loaded(axiom: Materialize, spec: Snapshot, dialect: Dialect) -> list[Term]:
    """A guard for the rows that surely open a version: no stored one makes them old news."""
    stale = same(spec.key)
    if spec.strategy == "timestamp" and spec.updated_at:
        is_newer = call("LT", old(Column(ROW, spec.valid_from)), spec.updated_at)
        stale.append(not_true(is_newer, dialect))
    elif not spec.updated_at:  # otherwise a version's id may be taken, by one that is closed too
        stale.append(old(any_of([is_null(Column(ROW, spec.valid_to)), is_open(spec)])))
        stale += [call("NullSafeEQ", old(part), part) for part in spec.check_cols or ()]
    return [*map(is_not_null, spec.key), is_new(axiom, stale)]


def _is_predictable(spec: Snapshot) -> bool:
    """Whether `_is_loaded` holds of every row that is loaded, given a sound key."""
    if spec.strategy == "timestamp":
        return spec.hard_deletes == "ignore"
    return spec.updated_at is None and spec.check_cols is not None


def _for_key(spec: Snapshot, rule: KeyRule, dialect: Dialect) -> list[Rule]:
    """Rules on the batch under which each key has one open version, and one from each moment."""
    known = [*rule.key, *fixed_by(rule.guard)]
    if spec.hard_deletes == "new_record" or not all(
        determines(known, k, dialect) for k in spec.key
    ):
        return []
    is_by_time = spec.strategy == "timestamp" and spec.hard_deletes == "ignore"
    is_by_time &= determines(known, Column(ROW, spec.valid_from), dialect)
    if not is_by_time and not _is_about_open_versions(spec, rule):
        return []
    on_key = [term for term in rule.guard if term.columns <= all_of(spec.key).columns]
    ends = [spec.updated_at] if spec.strategy == "check" and spec.updated_at else []
    return [is_unique(spec.key), *has_values(spec.key, (*on_key,)), *has_values((*ends,), ())]
