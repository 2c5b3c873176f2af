"""Suspects in a table as causes: counted, sampled, masked, put into words, and merged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from dbt_bcp.check_results import SampleRow
from dbt_bcp.checks.handlers import MASKED
from dbt_bcp.errors import QueryError
from dbt_bcp.evolution.decisions import owners
from dbt_bcp.graph.axioms import Scan, ordered
from dbt_bcp.graph.terms import ROW, Call, Column, Term, all_of, any_of, substitute
from dbt_bcp.tracing.limits import Limits
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.plan_sql import PlanSql, select_sql
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.term_sql import in_words
from dbt_bcp.tracing.warehouse import Warehouse
from dbt_bcp.why_results import Cause

_LONGEST_VALUE = 1000
_OUTSIDE = "the rows at fault are outside this window"


class Finding(NamedTuple):
    """A cause, and what it takes to list its rows together with another's."""

    cause: Cause
    table: str
    where: Term
    order: tuple[Term, ...]


class Findings:
    """Reads the rows of causes. `windows` has the SQL of each table's `where` setting."""

    def __init__(
        self, graph: LiveGraph, warehouse: Warehouse, limits: Limits, windows: Mapping[str, str]
    ) -> None:
        self._graph, self._project = graph, graph.project
        self._warehouse, self._limits, self._windows = warehouse, limits, windows

    def of(self, rows: Suspects, stopped: str | None = None) -> Iterator[Finding]:
        """Nothing, if there is no such row."""
        scan, fault = rows.axiom, rows.fault
        assert isinstance(scan, Scan)
        relation = scan.relation
        self._limits.allow([relation.id])
        node, window = self._project.nodes.get(relation.id), self._windows.get(relation.id)
        table = PlanSql(self._graph).table(scan)
        table = f"{table} ephemeral" if node and not node.relation_name else table
        shown = f"(select * from {table} where {window}\n) windowed" if window else table
        file, line = self._graph.place(fault.logic) if fault.logic else (None, None)
        cause = Cause(
            node=relation.id,
            label=relation.name,
            reason=self._reason(fault),
            count=0,
            rows=(),
            query="",
            path=tuple(map(self._project.label, reversed(rows.path))),
            owners=owners(node) if node else (),
            is_superset=rows.is_superset,
            is_sampled=rows.is_sampled,
            stopped=stopped,
            row_window=window,
            file=file,
            line=line,
        )
        order = [
            ordered(key, False, False)
            for key in fault.terms
            if fault.kind == "repeat" and key.columns
        ]
        if fault.weight and fault.weight.columns:
            order = [ordered(Call("Abs", (fault.weight,), (("this", "one", 1),)), True, False)]
        where = _of_row(all_of(rows.where))
        finding = self._read(Finding(cause, shown, where, tuple(map(_of_row, order))))
        if finding.cause.count:
            yield finding
        elif window:
            first = PlanSql(self._graph).listing(table, where, (), 1)
            if self.count(f"({first}) outside"):
                yield finding._replace(cause=replace(finding.cause, stopped=_OUTSIDE))

    def merged(self, findings: Iterable[Finding]) -> list[Finding]:
        """One for each table and reason, with the rows of all."""
        groups: dict[object, list[Finding]] = {}
        for finding in findings:
            cause = finding.cause
            groups.setdefault((finding.table, cause.reason, cause.stopped), []).append(finding)
        return [found for group in groups.values() for found in self._union(group)]

    def sample(self, unique_id: str, sql: str) -> tuple[SampleRow, ...]:
        names, rows = self._warehouse(sql)
        masked = {name for name in names if self._limits.is_masked(unique_id, name)}
        secret = {name for name in masked if self._limits.may_be_a_value(unique_id, name)}
        return tuple(
            {
                MASKED if name in secret else name: MASKED if name in masked else _shown(value)
                for name, value in zip(names, row, strict=True)
            }
            for row in rows
        )

    def count(self, table: str, where: Sequence[str] = ()) -> int:
        query = select_sql(self._graph.dialect, "count(*) as n", table, where)
        return int(self._warehouse(query)[1][0][0])

    def excuse(self, error: Exception, unique_id: str) -> str:
        """For an obstacle in the trace of a test or a model."""
        if isinstance(error, QueryError):
            read = {unique_id, *self._project.ancestors(unique_id)}
            return f"a query failed: {self._limits.discreet(str(error), read)}"
        return str(error)

    def _union(self, group: Sequence[Finding]) -> Sequence[Finding]:
        causes = [finding.cause for finding in group]
        cause = replace(
            causes[0],
            path=tuple(dict.fromkeys(label for each in causes for label in each.path)),
            is_superset=any(each.is_superset for each in causes),
            is_sampled=any(each.is_sampled for each in causes),
            explains=tuple(dict.fromkeys(test for each in causes for test in each.explains)),
        )
        whole = group[0]._replace(cause=cause, where=any_of(finding.where for finding in group))
        try:
            return [whole if whole.where == group[0].where else self._read(whole)]
        except QueryError:
            return group

    def _read(self, finding: Finding) -> Finding:
        def listing(order: Sequence[Term], limit: int | None = None) -> str:
            return PlanSql(self._graph).listing(finding.table, finding.where, order, limit)

        node, query = finding.cause.node, listing(())
        cause = replace(finding.cause, count=self.count(f"(\n{query}\n) counted"), query=query)
        size = self._limits.sample(node) if cause.count else 0
        for order in dict.fromkeys((finding.order, ())) if size else ():
            with suppress(QueryError):  # not every type has an order, or a size
                cause = replace(
                    cause, rows=self.sample(node, listing(order, size)), query=listing(order)
                )
                break
        return finding._replace(cause=cause)

    def _reason(self, fault: Fault) -> str:
        words = [in_words(term, self._graph.dialect) for term in fault.terms if term.columns]
        if fault.kind == "value" or fault.is_lineage:
            effect = fault.effect if fault.kind == "value" else ""
            subject = " with ".join(dict.fromkeys(words)) or "the row"
            return f"{subject} {effect or 'goes into the result'}"
        if fault.kind == "violation":
            subject = " and ".join(words)
        else:
            subject = f"{' with '.join(words)} is repeated" if words else "there are several rows"
        return ", ".join(filter(None, (subject, fault.effect)))


def _of_row(term: Term) -> Term:
    """Over the table's columns by name, whichever scan read them."""
    return substitute(term, lambda column: Column(ROW, column.name, column.type))


def _shown(value: Any) -> Any:
    if value is None or isinstance(value, int):
        return value
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
