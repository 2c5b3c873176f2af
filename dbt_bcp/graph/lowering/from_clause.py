"""FROM: tables, subqueries, joins and the things that expand rows."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from typing import Literal

from sqlglot import exp

from dbt_bcp.graph.axioms import Axiom, Expand, Join, JoinKind, Relation, Values
from dbt_bcp.graph.lowering.context import (
    Ctes,
    Lowered,
    LoweringContext,
    NotUnderstoodError,
    place_of,
)
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.ordering import sampled
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns, own_fields
from dbt_bcp.graph.sql_positions import ColumnList, TableUse
from dbt_bcp.graph.terms import TRUE, Term, Unknown, UnknownKind, all_of, call

_JOIN_KINDS: dict[str, JoinKind] = {
    "SEMI": "semi",
    "ANTI": "anti",
    "LEFT": "left",
    "RIGHT": "left",
    "FULL": "full",
}


def lower_from(context: LoweringContext, select: exp.Expr, ctes: Ctes, scope: Scope) -> Axiom:
    """Lower a SELECT's inputs, and fill `scope` with their names."""
    clause = FromClause(Expressions(context, ctes, scope, "join"))
    source = select.args.get("from_")
    plan = clause.item(source.this) if source else clause.unit()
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
        for join in node.args.get("joins") or ():
            plan = self._join(plan, join)
        for lateral in node.args.get("laterals") or ():
            self.scope.star = plan.schema
            plan = self._expand(plan, lateral, is_outer=bool(lateral.args.get("outer")))
        return plan

    def item(self, node: exp.Expr) -> Lowered:
        """A table or subquery, with its sample, pivots and any joins that hang on it."""
        if isinstance(node, exp.Final):
            plan = self.item(node.this)
            final = Unknown("construct", "FINAL", self.context.new_id())
            return plan._replace(axiom=sampled(self.context, plan.axiom, final))
        if _expands(node):
            return self.joined(self._expand(self.unit(), node, is_outer=False), node)
        plan = self._relation(node)
        plan = plan._replace(schema=renamed(self.context, plan.schema, node.args.get("alias")))
        if node.args.get("when") or node.args.get("version") or node.args.get("changes"):
            plan = plan._replace(axiom=self.context.barrier(plan.axiom, "it reads an older state"))
        self._name(node, plan.schema)
        if sample := node.args.get("sample"):
            how = replace(self.term, scope=replace(self.scope, star=plan.schema))(sample)
            plan = plan._replace(axiom=sampled(self.context, plan.axiom, how))
        for pivot in node.args.get("pivots") or ():
            self.scope.star = plan.schema
            plan = lower_pivot(self.term, plan, pivot)
            self._name(pivot if pivot.alias else node, plan.schema)
        return self.joined(plan, node)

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
        if isinstance(node, (exp.Subquery, exp.Lateral)):
            visible = replace(self.scope, is_qualified_only=isinstance(node, exp.Subquery))
            plan = self.context.query(node.this, self.term.ctes, visible)
            self.scope.was_read |= visible.was_read
            name = node.alias or "subquery"
            subquery = Relation(self.context.new_id(), "subquery", name, plan.schema, plan.axiom)
            return self.context.scan(subquery)
        raise NotUnderstoodError(f"{node.key} in FROM")

    def _table(self, node: exp.Table) -> Lowered:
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

    def _join(self, left: Lowered, join: exp.Join) -> Lowered:
        self.scope.star = left.schema
        if join.kind == "ARRAY" or _expands(join.this) or self._unnests_a_column(join.this):
            return self._expanding_join(left, join)
        self.scope.was_read = False
        right = self.item(join.this)
        is_lateral = self.scope.was_read
        kind = _JOIN_KINDS.get(join.kind) or _JOIN_KINDS.get(join.side) or "inner"
        if join.method == "POSITIONAL":
            kind = "full"
        elif join.this.args.get("cross_apply") is False:
            kind = "left"
        schema, on = self._condition(left.schema, right.schema, join, kind)
        if kind == "inner" and on == TRUE:
            kind = "cross"
        if join.side == "RIGHT":
            left, right = right, left
        axiom = Join(self.context.new_id(), kind, left.axiom, right.axiom, on, is_lateral)
        return Lowered(self.context.add(axiom), left.schema if kind in ("semi", "anti") else schema)

    def _condition(
        self, left: Schema, right: Schema, join: exp.Join, kind: JoinKind
    ) -> tuple[Schema, Term]:
        """The join's columns, and when two rows match."""
        dialect, conditions = self.context.dialect, list[Term]()
        shared = [column.find(exp.Identifier) or column for column in join.args.get("using") or ()]
        if join.method == "NATURAL":
            shared = [dialect.identifier(f.name) for f in left.fields if right.known(f.name)]
        names = [dialect.name_of(identifier) for identifier in shared]
        merged = []
        for name, identifier in zip(names, shared, strict=True):
            pair = self.term.member(left, identifier), self.term.member(right, identifier)
            conditions.append(call("EQ", *pair))
            value = call("Coalesce", *pair) if kind == "full" else pair[join.side == "RIGHT"]
            merged.append(Field(name, value))
        if merged:
            right = right.without(names)
            if dialect.using_first:
                left = Schema((*merged, *left.without(names).entries))
            for field in () if dialect.using_first else merged:
                left = left.replacing(field.name, field.name, field.term)
        schema = self.scope.star = Schema(left.entries + right.entries)
        conditions += [self.term(join.args[key]) for key in _CONDITIONS if join.args.get(key)]
        is_guess = join.method == "NATURAL" and schema.is_open
        if is_guess or join.method in ("ASOF", "POSITIONAL") or join.kind == "ANY":
            # These keep only some of the matches, so the condition says too little.
            text = f"{join.method or join.kind} JOIN"
            reads = tuple(conditions) + (self.term.star(join, schema) if is_guess else ())
            inequalities = join.method == "ASOF" and bool(shared)
            cause: UnknownKind = "row" if join.method == "NATURAL" else "construct"
            unknown = Unknown(cause, text, self.context.new_id(), reads)
            conditions = [unknown] if inequalities else [*conditions, unknown]
        return schema, all_of(conditions)

    def _unnests_a_column(self, node: exp.Expr) -> bool:
        """Whether this is `from t, t.items`, which is not a table in a schema named t."""
        if not isinstance(node, exp.Table) or len(node.parts) < 2:
            return False
        is_alias = self.context.dialect.name_of(node.parts[0]) in self.scope.tables
        return is_alias and not self.context.find_table(node).is_node

    def _expanding_join(self, left: Lowered, join: exp.Join) -> Lowered:
        on = join.args.get("on")
        plan = left
        for node in [join.this, *join.expressions]:
            plan = self._expand(plan, node, is_outer=join.side in ("LEFT", "FULL"))
        self.scope.star = plan.schema
        if on is not None and (condition := self.term(on)) != TRUE:
            rows: Literal["some", "any"] = "some" if join.side == "LEFT" else "any"
            axiom = Expand(self.context.new_id(), plan.axiom, "unnest", (condition,), rows)
            plan = plan._replace(axiom=self.context.add(axiom))
        if join.side in ("RIGHT", "FULL"):
            plan = plan._replace(axiom=self.context.barrier(plan.axiom, "an outer join of unnest"))
        return plan

    def _expand(self, left: Lowered, node: exp.Expr, is_outer: bool) -> Lowered:
        function = node if isinstance(node, (exp.Unnest, exp.Column)) else node.this
        if isinstance(node, exp.Table) and isinstance(function, (exp.Identifier, exp.Dot)):
            function = exp.Column(this=node.parts[1].copy(), table=node.parts[0].copy())
        is_outer |= any(
            flag.name.lower() == "outer" and flag.expression == exp.true()
            for flag in function.find_all(exp.Kwarg)
        )
        owner, term = self.context.new_id(), self.term(function)
        name = function.name.lower() if isinstance(function, exp.Anonymous) else "unnest"
        axiom = Expand(owner, left.axiom, name, (term,), "some" if is_outer else "any")
        schema = self._expanded_columns(node, owner)
        self._name(node, schema)
        if isinstance(node, (exp.Column, exp.Alias)):  # ARRAY JOIN replaces the array
            left = left._replace(schema=left.schema.without([f.name for f in schema.fields]))
        return Lowered(self.context.add(axiom), Schema(left.schema.entries + schema.entries))

    def _expanded_columns(self, node: exp.Expr, owner: str) -> Schema:
        alias = node.args.get("alias")
        identifiers = [*alias.columns] if isinstance(alias, exp.TableAlias) else []
        is_listed = bool(identifiers)
        if isinstance(node, (exp.Column, exp.Alias)):
            identifiers, is_listed = [alias or node.this], True
        if isinstance(node.args.get("offset"), exp.Identifier):
            identifiers.append(node.args["offset"])
        names = [self.context.dialect.name_of(identifier) for identifier in identifiers]
        fields = own_fields(owner, names)
        # An element may be a struct, whose fields are columns too.
        return Schema((*fields, UnknownColumns(owner, owner, is_fallback=is_listed)))


_CONDITIONS = ("on", "match_condition")


def lower_values(term: Expressions, node: exp.Values) -> Lowered:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    owner = term.context.new_id()
    names = [term.context.dialect.normalize(f"column{n + 1}") for n in range(len(rows[0]))]
    values = tuple(dict(zip(names, map(term, row), strict=False)) for row in rows)
    return Lowered(term.context.add(Values(owner, values)), Schema(own_fields(owner, names)))


def lower_pivot(term: Expressions, plan: Lowered, pivot: exp.Expr) -> Lowered:
    """PIVOT groups by every column that it does not name; UNPIVOT passes those through."""
    context, owner = term.context, term.context.new_id()
    is_unpivot = bool(pivot.args.get("unpivot"))
    lists = (pivot.args.get(key) or () for key in ("expressions", "fields", "using"))
    named = [*(part for parts in lists for part in parts), pivot.args.get("group")]
    read = [
        column
        for part in filter(None, named)
        for column in part.find_all(exp.Column)
        if not (is_unpivot and _is_made_by_unpivot(column, pivot))
    ]
    arguments = tuple(map(replace(term, clause="group by"), read))
    if not is_unpivot and not pivot.args.get("group"):
        arguments += replace(term, clause="group by").star(pivot, plan.schema)
    name = "unpivot" if is_unpivot else "pivot"
    axiom = Expand(owner, plan.axiom, name, arguments, "any" if is_unpivot else "merged")
    passed = plan.schema.without([context.dialect.name_of(column.this) for column in read])
    if group := pivot.args.get("group"):
        keys = (pair for pair in zip(read, arguments, strict=True) if pair[0].parent is group)
        passed = Schema(tuple(Field(context.dialect.name_of(c.this), key) for c, key in keys))
    return Lowered(context.add(axiom), Schema((*passed.entries, UnknownColumns(owner, owner))))


def _is_made_by_unpivot(column: exp.Expr, pivot: exp.Expr) -> bool:
    """Whether this is the value or the name in `unpivot (value for name in (a, b))`."""
    if not pivot.args.get("fields"):
        return False
    is_name = isinstance(column.parent, exp.In) and column.arg_key == "this"
    return is_name or column.find_ancestor(exp.In, exp.Pivot) is pivot


def _expands(node: exp.Expr) -> bool:
    if isinstance(node, exp.Lateral):
        return not isinstance(node.this, exp.Query)
    if isinstance(node, exp.Table):
        # A function of constants, such as read_csv('a.csv'), may be how a source is named.
        return isinstance(node.this, exp.Func) and bool(
            node.this.find(exp.Column, exp.GenerateSeries)
        )
    return isinstance(node, (exp.Unnest, exp.TableFromRows))


def _is_bracketed_table(node: exp.Subquery) -> bool:
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return _is_bracketed_table(inner) or bool(inner.args.get("joins") or inner.alias)
    return isinstance(inner, (exp.Table, exp.Values))
