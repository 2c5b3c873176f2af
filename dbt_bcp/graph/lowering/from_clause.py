"""FROM: its tables and subqueries, put together by joins and expansions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from sqlglot import exp

from dbt_bcp.graph.axioms import Axiom, Expand, Filter, Join, Relation, Values
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.accounting import TABLES, account_for
from dbt_bcp.graph.lowering.context import (
    Ctes,
    Lowered,
    LoweringContext,
    NotUnderstoodError,
    place_of,
)
from dbt_bcp.graph.lowering.expansions import expands, lower_expansion
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.joins import bound_tighter, is_comma, kind_of, lower_condition, words_of
from dbt_bcp.graph.lowering.ordering import sampled
from dbt_bcp.graph.lowering.pivots import lower_pivot
from dbt_bcp.graph.lowering.row_patterns import lower_match
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.lowering.shapes import reads_rows
from dbt_bcp.graph.schema import Field, Schema, own_fields
from dbt_bcp.graph.sql_positions import ColumnList, TableUse
from dbt_bcp.graph.terms import TRUE, Term, Unknown

_ALWAYS = exp.Literal.number(1).eq(1)


def lower_from(context: LoweringContext, select: exp.Expr, ctes: Ctes, scope: Scope) -> Axiom:
    """Lower a SELECT's inputs, and fill `scope` with their names."""
    clause = FromClause(Expressions(context, ctes, scope, "join"))
    source = select.args.get("from_")
    plan = clause.item(source.this) if source else clause.unit()
    if match := select.args.get("match"):
        plan = clause.matched(plan, match)
    plan = clause.joined(plan, select)
    scope.star = plan.schema
    return plan.axiom


def renamed(context: LoweringContext, schema: Schema, alias: exp.Expr | None) -> Schema:
    """Apply the column list of `as t(a, b)`."""
    columns = alias.args.get("columns") if isinstance(alias, exp.TableAlias) else None
    if not columns:
        return schema
    names = [context.dialect.name_of(column) for column in columns]
    listed = tuple((name, *place_of(column)) for name, column in zip(names, columns, strict=True))
    context.positions.column_lists.append(ColumnList(listed, schema))
    placed = schema.leading[: len(names)]
    fields = [
        Field(name, field.term if field else Unknown("ambiguous", name, context.new_id()))
        for name, field in zip_longest(names, placed)
    ]
    kept = [entry for entry in schema.entries if not any(entry is field for field in placed)]
    return Schema((*fields, *kept))


class FromClause:
    """Lowers the tables, joins and unnests of one FROM, and adds their aliases to the scope."""

    def __init__(self, expressions: Expressions) -> None:
        self.term = expressions
        self.context, self.scope = expressions.context, expressions.scope

    def unit(self) -> Lowered:
        """One row without columns, which a SELECT without FROM reads."""
        return Lowered(self.context.add(Values(self.context.new_id(), ({},))), Schema())

    def joined(self, plan: Lowered, node: exp.Expr) -> Lowered:
        joins, done = node.args.get("joins") or (), 0
        while done < len(joins):
            join, done = joins[done], done + 1
            tighter = bound_tighter(joins[done:], self.context.dialect) if is_comma(join) else ()
            plan, done = self._join(plan, join, tighter), done + len(tighter)
        for lateral in node.args.get("laterals") or ():
            self.scope.star = plan.schema
            plan = self._expand(plan, lateral, is_outer=False)
        return plan

    def matched(self, plan: Lowered, match: exp.Expr) -> Lowered:
        select = match.parent
        if select and (select.args.get("joins") or select.args.get("laterals")):
            raise NotUnderstoodError("MATCH_RECOGNIZE beside a join")  # sqlglot loses their order
        axiom, schema = lower_match(self.term, plan, match)
        schema = renamed(self.context, schema, match.args.get("alias"))
        self.scope.tables.update(dict.fromkeys(self.scope.tables, schema))
        self._name(match, schema)
        return Lowered(axiom, schema)

    def item(self, node: exp.Expr) -> Lowered:
        """A table or subquery, with its sample, pivots and any joins that hang on it."""
        if type(node) not in TABLES:
            raise NotUnderstoodError(f"{node.key} in FROM")
        account_for(node, TABLES)
        if isinstance(node, exp.Final):
            final = Unknown("construct", "FINAL", self.context.new_id())
            return self._other_rows(self.item(node.this), final, "FINAL may merge its rows")
        if expands(node, self.context.dialect):
            plan = lower_expansion(self.term, self.unit(), node, is_outer=False)
        else:
            plan = self._relation(node)
            plan = Lowered(plan.axiom, renamed(self.context, plan.schema, node.args.get("alias")))
        self._name(node, plan.schema)
        plan = self._restricted(plan, node)
        for pivot in node.args.get("pivots") or ():
            self.scope.star = plan.schema
            plan = lower_pivot(self.term, plan, pivot)
            plan = Lowered(plan.axiom, renamed(self.context, plan.schema, pivot.args.get("alias")))
            self._name(pivot if pivot.alias else node, plan.schema)
        return self.joined(plan, node)

    def _restricted(self, plan: Lowered, node: exp.Expr) -> Lowered:
        """Apply the clauses that say which of a table's rows are read."""
        for key in ("when", "version", "changes"):
            if state := node.args.get(key):
                plan = self._other_rows(plan, self.term(state), "it reads an older state")
        if node.args.get("only"):
            only = Unknown("construct", "ONLY", self.context.new_id())
            plan = plan._replace(axiom=sampled(self.context, plan.axiom, only))
        if sample := node.args.get("sample"):
            how = replace(self.term, scope=replace(self.scope, star=plan.schema))(sample)
            plan = plan._replace(axiom=sampled(self.context, plan.axiom, how))
        return plan

    def _other_rows(self, plan: Lowered, how: Term, reason: str) -> Lowered:
        """The table's columns, but not the rows that a test of it sees."""
        axiom = sampled(self.context, plan.axiom, how)
        return Lowered(self.context.barrier(axiom, reason), plan.schema)

    def _name(self, node: exp.Expr, schema: Schema) -> None:
        alias = node.args.get("alias")
        identifier = alias.this if isinstance(alias, exp.TableAlias) else alias
        if identifier is None and isinstance(node, exp.Table):
            identifier = node.parts[-1] if node.parts else None
        if identifier is not None:
            self.scope.tables[self.context.dialect.name_of(identifier)] = schema

    def _relation(self, node: exp.Expr) -> Lowered:
        if isinstance(node, exp.Table):
            return self._table(node)
        if isinstance(node, exp.Values):
            return lower_values(self.term, node)
        if isinstance(node, exp.Subquery) and _is_bracketed_table(node):
            return self.item(node.this)
        visible = replace(self.scope, is_qualified_only=isinstance(node, exp.Subquery))
        plan = self.context.query(node.this, self.term.ctes, visible)
        self.scope.was_read |= visible.was_read
        name = node.alias or "subquery"
        subquery = Relation(self.context.new_id(), "subquery", name, plan.schema, plan.axiom)
        return self.context.scan(subquery)

    def _table(self, node: exp.Table) -> Lowered:
        if isinstance(node.this, exp.Values):  # `((values (1)) as v(a) join t ...)`
            return self.item(node.this)
        if not _is_table_name(node.this, self.context.dialect):
            raise NotUnderstoodError(f"{node.this.key} in FROM")
        if node.this.args.get("temporary") or node.this.args.get("global_"):
            raise NotUnderstoodError("a temporary table")
        if cte := self.context.find_cte(node, self.term.ctes):
            return self.context.scan(cte)
        relation = self.context.find_table(node)
        self.context.positions.tables.append(TableUse(relation.id, *place_of(node.this or node)))
        plan = self.context.scan(relation)
        span = self.context.span_at(node.this)
        if span is not None and span.kind == "environment":
            reason = f"the table it reads depends on {span.label}"
            return plan._replace(axiom=self.context.barrier(plan.axiom, reason))
        return plan

    def _join(self, left: Lowered, join: exp.Join, tighter: Sequence[exp.Join] = ()) -> Lowered:
        """`tighter` are the joins that make its right side, with its own table."""
        self.scope.star = left.schema
        is_array = "ARRAY" in words_of(join) or self._unnests_a_column(join.this)
        makes_rows = is_array or expands(join.this, self.context.dialect)
        if makes_rows and _only_expands(join) and not tighter:
            return self._expanding_join(left, join)
        if is_array:
            raise NotUnderstoodError("this join of an array")
        was_read, self.scope.was_read = self.scope.was_read, False
        right = self.item(join.this)
        for inner in tighter:
            right = self._join(right, inner)
        is_lateral, kind = self.scope.was_read, kind_of(join)
        self.scope.was_read |= was_read
        schema, on = lower_condition(self.term, left.schema, right.schema, join)
        if kind == "inner" and on == TRUE:
            kind = "cross"
        if join.side == "RIGHT":
            left, right = right, left
        axiom = Join(self.context.new_id(), kind, left.axiom, right.axiom, on, is_lateral)
        return Lowered(self.context.add(axiom), left.schema if kind in ("semi", "anti") else schema)

    def _unnests_a_column(self, node: exp.Expr) -> bool:
        """Whether this is `from t, t.items`, which is not a table in a schema named t."""
        if not isinstance(node, exp.Table) or len(node.parts) < 2:
            return False
        is_alias = self.context.dialect.name_of(node.parts[0]) in self.scope.tables
        return is_alias and not self.context.find_table(node).is_node

    def _expanding_join(self, left: Lowered, join: exp.Join) -> Lowered:
        on = join.args.get("on")
        plan = left
        # Without an ON, Snowflake's LEFT JOIN LATERAL is not known to keep a row that makes none.
        is_standard = on is not None or not isinstance(join.this, (exp.Lateral, exp.TableFromRows))
        is_outer = is_standard and join.side in ("LEFT", "FULL")
        is_whole = join.side != "LEFT" or (is_standard and on in (None, exp.true(), _ALWAYS))
        for node in [join.this, *join.expressions]:
            plan = self._expand(plan, node, is_outer, is_whole)
        self.scope.star = plan.schema
        if on is not None and on != _ALWAYS and (condition := self.term(on)) != TRUE:
            axiom: Axiom = Filter(self.context.new_id(), plan.axiom, condition)
            if join.side == "LEFT":
                axiom = Expand(axiom.id, plan.axiom, "unnest", (condition,), "some")
            plan = plan._replace(axiom=self.context.add(axiom))
        if join.side in ("RIGHT", "FULL"):
            side = Unknown("construct", f"{join.side} JOIN", self.context.new_id())
            plan = self._other_rows(plan, side, "an outer join of unnest")
        return plan

    def _expand(
        self, left: Lowered, node: exp.Expr, is_outer: bool, is_whole: bool = True
    ) -> Lowered:
        if type(node) in TABLES:
            account_for(node, TABLES)
        if isinstance(node, exp.Lateral) and not expands(node, self.context.dialect):
            raise NotUnderstoodError("a LATERAL subquery without a join")
        axiom, made = lower_expansion(self.term, left, node, is_outer, is_whole)
        kept = left.schema
        if isinstance(node, (exp.Column, exp.Alias)):
            kept = kept.without([field.name for field in made.fields])
        if isinstance(node, exp.Column):  # ARRAY JOIN replaces the array, also as `t.items`
            (element,) = made.fields
            for alias, schema in self.scope.tables.items():
                if schema.known(element.name) or schema.possible(element.name):
                    self.scope.tables[alias] = schema.replacing(
                        element.name, element.name, element.term
                    )
        self._name(node, made)
        if self.context.dialect.tables_shadow_columns:  # as in `from t, unnest(tags) as tags`
            aliases = {*map(self.context.dialect.normalize, node.alias_column_names)}
            self.scope.elements |= {f.name: f.term for f in made.fields if f.name in aliases}
        return Lowered(axiom, Schema(kept.entries + made.entries))


def _is_table_name(node: exp.Expr, dialect: Dialect) -> bool:
    """A name, a file, a stage or a function of constants: a source may be any of these."""
    spellings = (exp.Identifier, exp.Dot, exp.Literal, exp.Var, exp.Func)
    return isinstance(node, spellings) and not reads_rows(node, dialect, exp.Query, exp.Table)


def _only_expands(join: exp.Join) -> bool:
    """Whether nothing but an ON stands between the rows that it makes and the result."""
    is_plain = words_of(join) <= {"ARRAY", "CROSS", "INNER", "OUTER", "LEFT", "RIGHT", "FULL"}
    has_more = any(map(join.this.args.get, ("sample", "pivots", "joins", "laterals")))
    return is_plain and not has_more and not join.args.get("using")


def lower_values(term: Expressions, node: exp.Values) -> Lowered:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    if len(set(map(len, rows))) != 1:
        raise NotUnderstoodError("VALUES with rows of different widths")
    owner = term.context.new_id()
    names = [*map(term.context.dialect.column_of_values, range(len(rows[0])))]
    values = tuple(dict(zip(names, map(term, row), strict=True)) for row in rows)
    return Lowered(term.context.add(Values(owner, values)), Schema(own_fields(owner, names)))


def _is_bracketed_table(node: exp.Subquery) -> bool:
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return _is_bracketed_table(inner) or bool(inner.args.get("joins") or inner.alias)
    is_sorted = any(map(inner.args.get, ("order", "limit", "offset")))
    return isinstance(inner, (exp.Table, exp.Values)) and not is_sorted
