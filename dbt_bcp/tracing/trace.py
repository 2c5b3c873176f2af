"""The walk from some suspects to the tables that hold their causes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import (
    Aggregate,
    Distinct,
    Expand,
    Filter,
    Join,
    Opaque,
    Projection,
    Scan,
    SetOperation,
    Sort,
    Window,
)
from dbt_bcp.tracing.causes import Finding, Findings
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.steps import constants, groups, joins, rowwise, stored, subqueries, windows
from dbt_bcp.tracing.steps.totals import is_judged_here, miscounted
from dbt_bcp.tracing.suspects import Suspects
from dbt_bcp.tracing.warehouse import StuckError
from dbt_bcp.tracing.ways import by_way

STALE = "its inputs, as they are now, no longer give these rows"
UNEXPLAINED = "no row upstream accounts for them"


def trace_all(each: Iterable[Suspects], probe: Probe, findings: Findings) -> Iterator[Finding]:
    """One way that is blocked does not hide the others. Its obstacle is raised last."""
    obstacles = []
    for rows in each:
        try:
            yield from _trace(rows, probe, findings)
        except (StuckError, QueryError) as obstacle:
            obstacles.append(obstacle)
    if obstacles:
        raise obstacles[0]


def _trace(rows: Suspects, probe: Probe, findings: Findings) -> Iterator[Finding]:
    axiom = rows.axiom
    if isinstance(axiom, Scan) and not axiom.relation.is_inline:
        return _table(axiom, rows, probe, findings)
    return trace_all(_upstream(rows, probe), probe, findings)


def _upstream(rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    for way in by_way(rows, probe) if isinstance(rows.axiom, (Join, Aggregate, Window)) else [rows]:
        causes, rest = miscounted(way, probe) if is_judged_here(way) else ([], way)
        yield from causes
        if rest:
            yield from _step(rest, probe)


def _step(rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    match axiom := rows.axiom:
        case Scan():
            return rowwise.inline_scan(axiom, rows, probe)
        case Projection():
            return rowwise.projection(axiom, rows, probe)
        case Filter():
            return rowwise.filter_(axiom, rows, probe)
        case Sort():
            return rowwise.sort(axiom, rows, probe)
        case SetOperation():
            return rowwise.set_operation(axiom, rows, probe)
        case Expand():
            return rowwise.expand(axiom, rows, probe)
        case Join(kind="semi" | "anti"):
            return subqueries.semi_join(axiom, rows, probe)
        case Join(is_lateral=True):
            return subqueries.lateral_join(axiom, rows, probe)
        case Join():
            return joins.join(axiom, rows, probe)
        case Aggregate():
            return groups.aggregate(axiom, rows, probe)
        case Distinct():
            return groups.distinct(axiom, rows, probe)
        case Window():
            return windows.window(axiom, rows, probe)
        case Opaque():
            raise StuckError(axiom.reason)
    if (rows.fault.spares_joined or not rows.fault.is_lineage) and probe.any(rows):
        raise StuckError("the values are written in its SQL")
    return iter(())


def _table(axiom: Scan, rows: Suspects, probe: Probe, findings: Findings) -> Iterator[Finding]:
    """Where the rows of a model cannot be followed, they are the answer."""
    if axiom.relation.root is None:
        for way in by_way(rows, probe):
            yield from findings.of(way)
        return
    is_explained = False
    try:
        if own := constants.constant_key(axiom, rows, probe):
            yield from findings.of(own)
            return
        for found in stored.model_scan(axiom, rows, probe):
            is_own = found.axiom is axiom
            for finding in findings.of(found, STALE) if is_own else _trace(found, probe, findings):
                is_explained = True
                yield finding
    except (StuckError, QueryError) as error:
        yield from findings.of(rows, findings.excuse(error, axiom.relation.id))
    else:
        if not is_explained:
            yield from findings.of(rows, UNEXPLAINED)
