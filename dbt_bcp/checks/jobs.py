"""Rules as jobs: the queries that `jobs.sql` runs on one connection, one after another.

The row rules of a table share a scan, which counts the violations of each. A rule that reads
another table is only screened there, by its conjuncts that do not. Its join runs if some row
passes the screen, and as a query of its own, since warehouses plan a subquery well only in WHERE.
The rules of one batch share a scan of their own, with the incremental filter in its WHERE.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.checks.ephemerals import Ephemeral, ephemerals_of
from dbt_bcp.checks.handlers import Handlers
from dbt_bcp.checks.stored_models import StoredModels, is_stored, tables_and_views
from dbt_bcp.graph.dialects import Dialect, dialect_named
from dbt_bcp.graph.terms import Term, nodes_searched, runs_read
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import DerivedRule
from dbt_bcp.rules.evaluation_order import can_raise, has_exists
from dbt_bcp.rules.render.aliases import alias_for
from dbt_bcp.rules.render.dbt_test import failures_sql
from dbt_bcp.rules.render.partitions import read_unfiltered, requires_filter
from dbt_bcp.rules.render.schema_test import schema_query
from dbt_bcp.rules.render.sql import (
    is_shadowed,
    key_sql,
    predicate_sql,
    reads_pseudo_column,
    relation_sql,
    rows_sql,
    windowed,
)
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.schema_rules import SchemaRule

KEY_PREFIX = "bcp_key_"  # of the columns that `_repeated_rows` adds
_WIDEST_SCAN = 200


class Check(Struct, frozen=True, kw_only=True):
    """A rule to run."""

    name: str
    derived: DerivedRule
    handlers: Handlers
    stored: StoredModels

    @property
    def runs(self) -> tuple[str, ...]:
        """The incremental models and snapshots whose next batch it reads."""
        return runs_read(*self.derived.rule.terms)


class Task(Struct, frozen=True, kw_only=True):
    """One rule's part of a job. SQL is Jinja here, until dbt has rendered it."""

    name: str
    screen: str | None  # the condition whose rows the shared scan counts
    count: str | None  # a query, unless that number is the answer
    rows: str  # a query for the violating rows
    order: str = ""  # an ORDER BY for the sample
    sample: int
    quarantine: bool


class Ceiling(Struct, frozen=True, kw_only=True):
    """A table's `max_rows`. A job that reads a larger table is skipped."""

    label: str
    table: str | None  # what follows `from`; None if the warehouse would refuse to count it
    rows: int


class Job(Struct, frozen=True, kw_only=True):
    """The rules that share one scan of a table, or one rule that needs a query of its own."""

    table: str  # what follows `from`
    ceilings: tuple[Ceiling, ...]
    ephemerals: tuple[Ephemeral, ...]
    tasks: tuple[Task, ...] = ()


def jobs_for(project: Project, checks: Sequence[Check]) -> list[Job]:
    """The cheapest come first: shared scans, and among those the scans of small stored tables."""

    def cost(check: Check) -> tuple[bool, bool, int]:
        node = project.nodes[check.derived.node]
        rows = node.catalog.rows if node.catalog else None
        joins = any(map(has_exists, check.derived.rule.terms))
        return not is_stored(project, node.unique_id), joins, rows or 0

    scans: dict[Job, list[Task]] = defaultdict(list)
    others = []
    for check in sorted(checks, key=cost):
        job, task = _empty_job(project, check.derived), _task(project, check)
        if task.screen:
            scans[job].append(task)
        else:
            others.append(replace(job, tasks=(task,)))
    shared = [
        replace(job, tasks=tuple(tasks[start : start + _WIDEST_SCAN]))
        for job, tasks in scans.items()
        for start in range(0, len(tasks), _WIDEST_SCAN)
    ]
    return shared + others


def nodes_read(derived: DerivedRule) -> set[str]:
    return {derived.node, *nodes_searched(*derived.rule.terms)}


def _empty_job(project: Project, derived: DerivedRule) -> Job:
    read = nodes_read(derived)
    return Job(
        table=_scanned(project, derived),
        ceilings=() if isinstance(derived.rule, SchemaRule) else tuple(_ceilings(project, read)),
        ephemerals=ephemerals_of(project, read),
    )


def _scanned(project: Project, derived: DerivedRule) -> str:
    """The table, or those of its rows that are in the rule's window and batch."""
    node, rule, window = project.nodes[derived.node], derived.rule, derived.window
    if isinstance(rule, RowRule) and (batch := _batch_filter(rule)):
        return f"(\n{failures_sql(node, RowRule((), batch), project, window)}\n) batch"
    table = relation_sql(node, project, window)
    return f"{table} windowed" if window else table


def _batch_filter(rule: Rule) -> tuple[Term, ...]:
    return tuple(term for term in rule.terms if term.reads_a_run)


def _task(project: Project, check: Check) -> Task:
    node, rule, window = project.nodes[check.derived.node], check.derived.rule, check.derived.window
    if isinstance(rule, SchemaRule):
        rows = schema_query(node, rule, project, is_test=False)
    else:
        rows = failures_sql(node, rule, project, window)
    count: str | None = f"select count(*) as failures from (\n{rows}\n) violations"
    screen, order = None, ""
    dialect = dialect_named(project.dialect)
    is_plain = partial(_is_plain, dialect=dialect)
    if isinstance(rule, KeyRule):
        rows, order = _repeated_rows(project, node, rule, window)
    elif isinstance(rule, SchemaRule):
        pass  # it reads no row
    elif requires_filter(node) or reads_pseudo_column(rule.terms, project):
        pass  # the shared scan has no filter, and may read from `(select * ...)`
    elif is_shadowed(node, rule, project):
        pass  # nor does it qualify its columns
    elif any(can_raise(term, dialect) for term in _batch_filter(rule)):
        pass  # the filter may need the rule's other conjuncts before it
    elif not any(map(has_exists, rest := [t for t in rule.terms if not t.reads_a_run])):
        screen, count = predicate_sql(rest, project), None
    elif any(map(is_plain, rule.violation)):
        screen = predicate_sql(filter(is_plain, rest), project)
    return Task(
        name=check.name,
        screen=screen,
        count=count,
        rows=rows,
        order=order,
        sample=check.handlers.sample,
        quarantine="quarantine" in check.handlers.names,
    )


def _is_plain(term: Term, dialect: Dialect) -> bool:
    """Whether it can be evaluated on any row, with no other table or conjunct."""
    return not has_exists(term) and not can_raise(term, dialect)


def _repeated_rows(
    project: Project, node: Node, rule: KeyRule, window: str | None
) -> tuple[str, str]:
    """The whole rows behind the values that repeat, and an order that puts them side by side."""
    alias = alias_for(node, rule, project)
    parts = key_sql(rule, project, alias)
    names = [f"{KEY_PREFIX}{number}" for number, _ in enumerate(parts.key, 1)]
    values = "".join(f", {sql} as {name}" for sql, name in zip(parts.key, names, strict=True))
    key = ", ".join(names)
    table, filter_ = rows_sql(node, rule, project, alias, window)
    rows = f"""select * from (
    select keyed.*, count(*) over ({f"partition by {key}" if key else ""}) as {KEY_PREFIX}rows
    from (
        select {alias}.*{values}
        from {table}
        where {windowed(parts.among, filter_) or "1 = 1"}
    ) keyed
) counted
where {KEY_PREFIX}rows > 1"""
    return rows, f"order by {key}" if key else ""


def _ceilings(project: Project, read: set[str]) -> Iterator[Ceiling]:
    """The tables that have a `max_rows` and no size in the catalog, so must be counted first.

    Propagation already keeps rules off those that the catalog shows to be too large. A view is as
    large as the tables under it.
    """
    for unique_id in tables_and_views(project, read):
        node, most = project.nodes[unique_id], project.settings(unique_id).max_rows
        is_sized = node.catalog is not None and node.catalog.rows is not None
        if most is not None and not is_sized and node.materialized != "ephemeral":
            yield Ceiling(label=node.label, table=_countable(project, node), rows=int(most))


def _countable(project: Project, node: Node) -> str | None:
    """BigQuery may refuse to read a table without its window, which is the partition filter."""
    if not dialect_named(project.dialect).needs_plain_partition_filters:
        return relation_sql(node, project)
    window = project.settings(node.unique_id).where
    if read_unfiltered(node, RowRule(()), project, window):
        return None
    return relation_sql(node, project, window)
