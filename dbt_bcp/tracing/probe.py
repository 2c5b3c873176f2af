"""The questions that a step may ask of the warehouse. No answer grows with a table."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Aggregate, Axiom, Filter, ordered
from dbt_bcp.graph.terms import Call, Column, Term, all_of
from dbt_bcp.tracing.limits import Limits
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.pins import Pin, Queried, listed_texts, literal, survives
from dbt_bcp.tracing.plan_sql import COUNT, PlanSql
from dbt_bcp.tracing.suspects import Suspects
from dbt_bcp.tracing.term_sql import UnprintableError, in_words
from dbt_bcp.tracing.warehouse import StuckError, Warehouse

MOST_VALUES = 200  # that one pin writes as literals
_FEW_VALUES = 20
MOST_QUERIES = 1000  # for one failure
_LONGEST_QUERY = 500_000  # characters


def measure(op: str, value: Term) -> Term:
    """Such as `max(value)`."""
    return Call(op, (value,), (("this", "one", 1),))


class Probe:
    """Serves the trace of one failure. If that `samples`, a pin keeps only its first values."""

    def __init__(
        self, graph: LiveGraph, warehouse: Warehouse, limits: Limits, samples: bool = False
    ) -> None:
        self.graph, self.dialect = graph, graph.dialect
        self._warehouse, self._limits, self._samples = warehouse, limits, samples
        self._ids, self._queries = count(1), 0

    def new_id(self) -> str:
        """For an axiom that no model has."""
        return f"#{next(self._ids)}"

    def words(self, *terms: Term, joiner: str = ", ") -> str:
        return joiner.join(in_words(self.graph.spelled_out(term), self.dialect) for term in terms)

    def label(self, axiom: Axiom) -> str:
        """What people call the model that an axiom is in."""
        project = self.graph.project
        return "the test" if axiom.node in project.tests else project.label(axiom.node)

    def can_query(self, axiom: Axiom, terms: Sequence[Term] = ()) -> bool:
        try:
            PlanSql(self.graph).query(axiom, terms)
        except UnprintableError:
            return False
        return True

    def any(self, rows: Suspects) -> bool:
        return bool(self._fetch(rows.plan, (), limit=1))

    def distinct(self, rows: Suspects, flags: Sequence[Term]) -> Sequence[Sequence[Any]]:
        """The combinations of some flags, which tell nothing of any row."""
        groups, keys, _ = self.grouped(rows.plan, flags, ())
        return self._fetch(groups, keys)

    def count(self, rows: Suspects) -> int:
        return int(self.totals(rows.plan, [COUNT])[0])

    def totals(self, plan: Axiom, measures: Sequence[Term]) -> Sequence[Any]:
        whole, _, values = self.grouped(plan, (), measures)
        return self._fetch(whole, values)[0]

    def grouped(
        self, plan: Axiom, keys: Sequence[Term], measures: Sequence[Term]
    ) -> tuple[Axiom, list[Column], list[Column]]:
        """A GROUP BY on top of a plan, the columns of its keys, and those of its measures."""
        owner = self.new_id()
        by = {f"key {index}": term for index, term in enumerate(keys)}
        values = {f"measure {index}": term for index, term in enumerate(measures)}
        columns = ([Column(owner, name) for name in names] for names in (by, values))
        return Aggregate(owner, plan, by, values), next(columns), next(columns)

    def pin(self, rows: Suspects, terms: Sequence[Term]) -> Pin | None:
        """The values that the terms have on these rows; None if there is no row."""
        if not terms:
            total = self.count(rows)
            return Pin(((),), total) if total else None
        if (found := self._values(rows, terms)) is not None:
            if not found:
                return None
            if pin := self._written(rows, terms, found):
                return pin
        return self.queried(rows, terms)

    def are_many_and_alike(self, one: Suspects, other: Suspects, terms: Sequence[Term]) -> bool:
        """Whether a pin would be long, and both have its values, each as often.

        Past the values that a pin keeps, only the number of rows is compared.
        """
        found = self._values(one, terms) or ()
        is_cut = len(found) > MOST_VALUES
        if len(found) <= _FEW_VALUES or (is_cut and not self._samples):
            return False
        if sorted(map(repr, found)) != sorted(map(repr, self._values(other, terms) or ())):
            return False
        return not is_cut or self.count(one) == self.count(other)

    def queried(self, rows: Suspects, terms: Sequence[Term]) -> Pin | None:
        """A pin whose values stay in the warehouse."""
        groups, keys, _ = self.grouped(rows.plan, terms, ())
        total, *present = self.totals(rows.plan, [COUNT, *(measure("Count", t) for t in terms)])
        has_nulls = tuple(number < total for number in present)
        sql = PlanSql(self.graph).query(groups, keys)
        return Pin(Queried((), sql, has_nulls), int(total)) if total else None

    def _values(self, rows: Suspects, terms: Sequence[Term]) -> Sequence[Sequence[Any]] | None:
        """The first of their values, each with its number of rows; None if they are secret."""
        groups, keys, (size,) = self.grouped(rows.plan, terms, [COUNT])
        order = [ordered(key, False, False) for key in keys] if self._samples else []
        writer = PlanSql(self.graph)
        sql = writer.query(groups, [*keys, size], order, MOST_VALUES + 1)
        is_secret = any(self._limits.is_secret(*read) for read in writer.reads)
        return None if is_secret else self._run(sql, writer)

    def _written(
        self, rows: Suspects, terms: Sequence[Term], found: Sequence[Sequence[Any]]
    ) -> Pin | None:
        """The pin as literals, if these are shown to find the rows that they came from."""
        is_cut, found = len(found) > MOST_VALUES, found[:MOST_VALUES]
        values = [tuple(filter(None, map(literal, row[:-1]))) for row in found]
        if (is_cut and not self._samples) or any(len(row) < len(terms) for row in values):
            return None
        pin = Pin(tuple(sorted(values, key=repr)), sum(int(row[-1]) for row in found), is_cut)
        picked_by = [listed_texts(rows.where, term) for term in terms]
        pairs = (pair for row in found for pair in zip(row, picked_by, strict=False))
        if all(survives(value) or value in texts for value, texts in pairs):
            return pin
        with suppress(QueryError):
            again = Filter(self.new_id(), rows.plan, all_of(pin.on(terms)))
            if self.totals(again, [COUNT])[0] == pin.total:
                return pin
        return None

    def _fetch(
        self, plan: Axiom, items: Sequence[Term], limit: int | None = None
    ) -> Sequence[Sequence[Any]]:
        writer = PlanSql(self.graph)
        return self._run(writer.query(plan, items, limit=limit), writer)

    def _run(self, sql: str, writer: PlanSql) -> Sequence[Sequence[Any]]:
        self._limits.allow(node for node, _ in writer.reads)
        self._queries += 1
        if self._queries > MOST_QUERIES:
            raise StuckError(f"it would take more than {MOST_QUERIES:,} queries")
        if len(sql) > _LONGEST_QUERY:
            raise StuckError("the query for them would be too long")
        return self._warehouse(sql)[1]
