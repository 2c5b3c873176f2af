"""A change of grain as a reviewer reads it: the clause, its line, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from dbt_bcp.evolution.rewriting.placement import Template, in_code, word
from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.column_inputs import clause_of, terms_of
from dbt_bcp.graph.display import phrase
from dbt_bcp.graph.terms import Column, Term, all_of, conjuncts
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.state_diff.changes import GrainChange, GrainKind, Inflated
from dbt_bcp.state_diff.grain import Grains, tables_in, tables_of
from dbt_bcp.state_diff.merged_rows import merged_rows
from dbt_bcp.state_diff.models import ModelComparison
from dbt_bcp.state_diff.rewiring import reads_a_table_twice

_AS_ERROR = ", with severity error"


class GrainWords:
    """SQL is quoted in the model's own aliases, and a test is asked for on a node's columns."""

    def __init__(self, comparison: ModelComparison, before: Grains, after: Grains) -> None:
        self._comparison, self._before, self._after = comparison, before, after
        self._dialect = after.query.graph.dialect
        self._aliases = {
            owner: alias
            for select in after.query.relation.positions.selects
            for alias, schema in select.tables.items()
            for owner in tables_of(*schema.every_column(stale=True))
        }

    def fan_out(
        self,
        cause: Axiom,
        is_sure: bool,
        has_repeats: bool,
        key: tuple[str, ...],
        inflated: tuple[Inflated, ...],
    ) -> GrainChange:
        """`has_repeats` says that they reach the model's rows, and not only a sum inside it."""
        if isinstance(cause, Join):
            reason, remedies = self._of_join(cause, is_sure)
        else:
            reason, remedies = self._of_step(cause), ()
        found = self._at(cause, "fan_out" if is_sure else "possible", reason, remedies)
        return replace(found, key=key, has_repeats=has_repeats, inflated=inflated)

    def row_loss(self, join: Join, side: Side) -> GrainChange:
        table, kept = self._name(side.own), self._name(side.other)
        reason = f"a row of {kept} is dropped if it has no match in {table}"
        is_right = side.own is join.right
        remedies = ["Use a left join." if is_right else f"Select from {kept}, and left join to it."]
        pairs = side.equalities(self._after.conditions(join))
        if join.kind == "left" and is_right:
            reason += ", since a WHERE reads that table"
            remedies = ["Move that condition into the ON."]
        elif len(pairs) == 1 and (column := self._tested([pairs[0][1]])):
            remedies.append(f"Or test that there is one: not_null and relationships on {column}.")
        return self._at(join, "row_loss", reason, tuple(remedies))

    def _of_join(self, join: Join, is_sure: bool) -> tuple[str, tuple[str, ...]]:
        side, after = Side(join.right, join.left), self._after
        earlier = tables_in(self._before.output.parts)
        had_left, had_right = (earlier & tables_in(after.at(each).known) for each in join.inputs)
        side = side.swapped() if had_right and not had_left else side
        table, conditions = self._name(side.own), after.conditions(join)
        reason = f"nothing shows that it matches at most one row of {table}"
        if not is_sure:
            reason = f"it can match rows that it did not, and {reason}"
        if not (key := [own for own, _ in side.equalities(conditions)]):
            return reason, (f"Aggregate {table} first, or keep one match for each row.",)
        remedies = [f"Aggregate {table} to one row for each {self._sql(key)} before the join."]
        grain = after.at(side.own)
        # A test of the table under a GROUP BY or a join would demand too much of it.
        if len(grain.parts) == 1 and not grain.keys and (columns := self._tested(key)):
            test = "a unique test" if len(key) == 1 else "a test of the combination"
            own = [*map(after.form.expression, filter(side.only_own, conditions))]
            where = f", where {self._sql([all_of(own)])}" if own else ""
            remedies.append(f"Or, if it has only one, add {test} on {columns}{where}{_AS_ERROR}.")
        return reason, tuple(remedies)

    def _of_step(self, cause: Axiom) -> str:
        is_new = self._after.has(cause)
        if merged := merged_rows(cause, (self._after if is_new else self._before).axioms):
            rows = f"one row for each {self._sql(merged.keys)}" if merged.keys else "just one row"
            return f"it now keeps {rows}" if is_new else f"it no longer keeps {rows}"
        if isinstance(cause, axioms.SetOperation):
            if reads_a_table_twice(cause, self._after):
                return "several branches of the union read one table"
            return "a branch of the union gives other rows, which another may have too"
        if isinstance(cause, axioms.Expand):
            return "it gives a row for each element"
        return "nothing shows any more that its key is unique"

    def _at(
        self, cause: Axiom, kind: GrainKind, reason: str, remedies: tuple[str, ...]
    ) -> GrainChange:
        query, is_new = self._after.query, self._after.has(cause)
        project = query.graph.project
        holder = project.nodes[cause.node] if is_new else query.node
        start = self._start(cause, holder.compiled_code or "") if is_new else -1
        return GrainChange(
            unique_id=query.node.unique_id,
            name=query.node.label,
            kind=kind,
            clause=clause_of(cause),
            sql=self._join_sql(cause) if isinstance(cause, Join) else None,
            file=holder.path or None,
            line=Template.of(holder, project).line(start),
            reason=reason,
            remedies=remedies,
        )

    def _join_sql(self, join: Join) -> str:
        start = f"{join.operation} {self._name(join.right)}"
        on = phrase(join.on, self._dialect, lambda owner: self._aliases.get(owner, ""))
        return f"{start} on {on}" if conjuncts(join.on) else start

    def _start(self, cause: Axiom, sql: str) -> int:
        """Its place in the compiled SQL: its keyword, or the first name that it reads."""
        relation = self._after.query.graph.relation(cause.node)
        read = {(c.owner, c.name) for term in terms_of(cause) for c in term.columns}
        uses = [u for u in relation.uses if any((c.owner, c.name) in read for c in u.columns)]
        if not isinstance(cause, Join):
            first = min((use.start for use in uses), default=-1)
            groups = in_code(word("group"), sql) if isinstance(cause, axioms.Aggregate) else ()
            return next((each.start() for each in groups if each.start() > first >= 0), first)
        on = [
            u.start for u in uses if u.clause == "join" and any(map(cause.right.reads, u.columns))
        ]
        if joins := in_code(word("join"), sql[: max(min(on, default=0), 0)]):
            return joins[-1].start()
        scanned = cause.right.relation.id if isinstance(cause.right, axioms.Scan) else None
        return max(
            (t.start for t in relation.positions.tables if t.relation == scanned), default=-1
        )

    def _name(self, side: Axiom) -> str:
        """A table or a CTE by its name, and anything else by the tables whose rows it has."""
        if isinstance(side, axioms.Scan) and side.relation.kind != "subquery":
            return side.relation.name
        if isinstance(side, Join):
            return self._name(side.left)
        tables = sorted(map(self._comparison.label, tables_in(self._after.at(side).parts)))
        return " and ".join(tables) or "the subquery"

    def _tested(self, terms: Iterable[Term]) -> str | None:
        """As columns of one dbt node, if they are that."""
        columns = [*map(self._after.form.expression, terms)]
        if len(tables_of(*columns)) != 1 or not all(isinstance(c, Column) for c in columns):
            return None
        return ", ".join(self._comparison.phrase(column, is_qualified=True) for column in columns)

    def _sql(self, terms: Iterable[Term]) -> str:
        return ", ".join(phrase(term, self._dialect) for term in terms)
