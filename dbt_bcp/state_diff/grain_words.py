"""A change of grain as a reviewer reads it: the clause, its line, and what to do about it."""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.evolution.rewriting.placement import Template, in_code, word
from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.column_inputs import clause_of, terms_of
from dbt_bcp.graph.terms import Term, all_of, conjuncts
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.state_diff.changes import GrainChange, GrainKind, Inflated
from dbt_bcp.state_diff.grain import Grains, tables_in
from dbt_bcp.state_diff.models import ModelComparison


class GrainWords:
    def __init__(self, comparison: ModelComparison, before: Grains, after: Grains) -> None:
        self._comparison, self._before, self._after = comparison, before, after

    def fan_out(
        self,
        cause: Axiom,
        is_sure: bool,
        has_repeats: bool,
        key: tuple[str, ...],
        inflated: tuple[Inflated, ...],
    ) -> GrainChange:
        """`has_repeats` says that they reach the model's rows, and not only a sum inside it."""
        if isinstance(cause, Join) and self._is_in_head(cause):
            reason, remedies = self._of_join(cause, is_sure)
        else:
            reason, remedies = self._of_step(cause), ()
        kind: GrainKind = "fan_out" if is_sure else "possible"
        found = self._at(cause, kind, reason, remedies)
        return replace(found, key=key, has_repeats=has_repeats, inflated=inflated)

    def row_loss(self, join: Join, side: Side) -> GrainChange:
        table, kept = self._tables(side.own), self._tables(side.other)
        reason = f"a row of {kept} is dropped if it has no match in {table}"
        pairs = side.equalities(self._after.conditions(join))
        columns = self._phrases([other for _, other in pairs], is_qualified=True)
        remedies = ["Use a left join."]
        if join.kind == "left" and side.own is join.right:
            reason += ", since the WHERE reads that table"
            remedies = ["Move that condition into the ON."]
        elif len(pairs) == 1:
            remedies.append(f"Or test that there is one: not_null and relationships on {columns}.")
        return self._at(join, "row_loss", reason, tuple(remedies))

    def _of_join(self, join: Join, is_sure: bool) -> tuple[str, tuple[str, ...]]:
        side, after = Side(join.right, join.left), self._after
        earlier = tables_in(self._before.output.parts)
        if not earlier & tables_in(after.at(join.left).known) and join.kind != "cross":
            side = side.swapped() if earlier & tables_in(after.at(join.right).known) else side
        table = self._tables(side.own)
        key = [own for own, _ in side.equalities(after.conditions(join))]
        reason = f"nothing shows that it matches at most one row of {table}"
        if not is_sure:
            reason = f"it can match rows that it did not, and {reason}"
        if not key:
            return reason, (f"Aggregate {table} first, or keep one match for each row.",)
        names = self._phrases(key)
        test = "a unique test" if len(key) == 1 else "a test of the combination"
        return reason, (
            f"Aggregate {table} to one row for each {names} before the join.",
            f"Or, if it has only one, add {test} on {self._phrases(key, is_qualified=True)}.",
        )

    def _of_step(self, cause: Axiom) -> str:
        is_new = self._is_in_head(cause)
        grains = self._after if is_new else self._before
        keys = [part.term for part in grains.at(cause).parts if part.made_by is cause]
        listed = ", ".join(map(self._comparison.phrase, keys))
        if isinstance(cause, axioms.SetOperation):
            return "another branch of the union reads a table that it read already"
        if isinstance(cause, axioms.Expand) and not grains.at(cause).keys:
            return "it gives a row for each element"
        if not is_new:
            return f"it no longer keeps one row for each {listed or 'table'}"
        if grains.at(cause).keys and keys:
            return f"it now keeps one row for each {listed}"
        return "nothing shows any more that its key is unique"

    def _at(
        self, cause: Axiom, kind: GrainKind, reason: str, remedies: tuple[str, ...]
    ) -> GrainChange:
        query, is_new = self._after.query, self._is_in_head(cause)
        project = query.graph.project
        holder = project.nodes[cause.node] if is_new else query.node
        start = self._start(cause, holder.compiled_code or "") if is_new else -1
        return GrainChange(
            unique_id=query.node.unique_id,
            name=query.node.label,
            kind=kind,
            clause=clause_of(cause),
            sql=self._sql(cause) if is_new and isinstance(cause, Join) else None,
            file=holder.path or None,
            line=Template.of(holder, project).line(start),
            reason=reason,
            remedies=remedies,
        )

    def _sql(self, join: Join) -> str:
        on = self._phrases([all_of(conjuncts(join.on))], is_qualified=True)
        start = f"{join.operation} {self._tables(join.right)}"
        return f"{start} on {on}" if conjuncts(join.on) else start

    def _start(self, cause: Axiom, sql: str) -> int:
        """Its place in the compiled SQL: the word JOIN, or the first name that it reads."""
        relation, clause = self._after.query.relation, clause_of(cause)
        read = {column for term in terms_of(cause) for column in term.columns}
        uses = [u for u in relation.uses if u.clause == clause and read.intersection(u.columns)]
        if not isinstance(cause, Join):
            return min((use.start for use in uses), default=-1)
        own = [use for use in uses if any(map(cause.right.reads, use.columns))]
        scanned = cause.right.relation.id if isinstance(cause.right, axioms.Scan) else None
        tables = [t.start for t in relation.positions.tables if t.relation == scanned]
        place = min((use.start for use in own), default=tables[-1] if tables else -1)
        before = in_code(word("join"), sql[: max(place, 0)]) if own else []
        return before[-1].start() if before else place

    def _is_in_head(self, axiom: Axiom) -> bool:
        return any(axiom is each for each in self._after.query.relation.axioms)

    def _tables(self, axiom: Axiom) -> str:
        if isinstance(axiom, axioms.Scan) and axiom.relation.kind == "cte":
            grain = self._after.at(axiom)
            if len(grain.parts) != 1 or grain.keys:
                return axiom.relation.name
        tables = sorted(map(self._comparison.label, tables_in(self._after.at(axiom).parts)))
        return " and ".join(tables) or "the other side"

    def _phrases(self, terms: list[Term], is_qualified: bool = False) -> str:
        values = map(self._after.form.expression, terms)
        return ", ".join(self._comparison.phrase(value, is_qualified) for value in values)
