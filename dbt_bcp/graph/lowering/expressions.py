"""Scalar expressions become terms. An aggregate or window is an `Unknown`, for `Stages` to lift."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from dbt_bcp.graph import lambdas
from dbt_bcp.graph.fields import IMPLIED, READS, field_name, read_of
from dbt_bcp.graph.functions import NILADIC, Definition
from dbt_bcp.graph.lowering import shapes
from dbt_bcp.graph.lowering.context import (
    Ctes,
    Lowered,
    LoweringContext,
    NotUnderstoodError,
    place_of,
)
from dbt_bcp.graph.lowering.invalid_sql import UNEVEN_IN
from dbt_bcp.graph.lowering.method_calls import receiver_of
from dbt_bcp.graph.lowering.scope import Resolution, Scope, unlisted
from dbt_bcp.graph.lowering.stand_ins import stood_for
from dbt_bcp.graph.lowering.windows import lower_over
from dbt_bcp.graph.schema import ANY, Schema
from dbt_bcp.graph.spelling import BUILT_IN, GARBLED
from dbt_bcp.graph.syntax import TEXTS, counts_rows, field_of, to_term, to_term_below
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Column,
    Literal,
    Subquery,
    Term,
    Unknown,
    UnknownKind,
    Variable,
    all_of,
    any_of,
    call,
    is_null,
    string,
)
from dbt_bcp.graph.type_inference import results_of, type_of
from dbt_bcp.graph.types import USER_DEFINED
from dbt_bcp.graph.uses import Binding, Clause, Use
from dbt_bcp.graph.volatility import always_has_value, is_unlisted, is_volatile, with_relative_dates
from dbt_bcp.project.jinja.spans import RELATION_NAME

_AGGREGATE_WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_EXPANSIONS = (exp.Explode, exp.Unnest, exp.ExplodingGenerateSeries, exp.Inline, exp.Stack)


@dataclass(frozen=True)
class Expressions:
    """Lowers the expressions of one clause."""

    context: LoweringContext
    ctes: Ctes
    scope: Scope
    clause: Clause
    aliases: Mapping[str, Term] = field(default_factory=dict)
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    item: str | None = None
    variables: Mapping[str, exp.Identifier] = field(default_factory=dict)  # of enclosing lambdas

    def __call__(self, node: exp.Expr) -> Term:
        term = self.context.paid_for(to_term(node, self._special))
        return with_relative_dates(term) if self.context.dialect.reads_relative_dates else term

    def record(
        self, node: exp.Expr, name: str, found: Resolution, table: str | None = None
    ) -> None:
        """Note a use of `name`, which `node` spells."""
        columns = tuple(c for term in found.terms for c in sorted(term.columns, key=_column_order))
        place = self.clause, *place_of(node), self.scope.query, self.item
        marks = found.is_sort_key, found.is_contested
        self.context.uses.append(Use(name, found.binding, columns, *place, table, None, *marks))

    def record_field(self, node: exp.Expr, term: Term) -> Term:
        """Note a use of a field, if the term reads one. `node` spells its name, or stands near."""
        if (read := read_of(term)) and read.path:
            name = self.context.dialect.name_of(node) if field_name(term) else read.path[-1]
            place = self.clause, *place_of(node), self.scope.query, self.item
            self.context.positions.fields.append(Use(name, "field", (), *place, read=term))
        return term

    def member(self, schema: Schema, identifier: exp.Expr, table: str | None = None) -> Term:
        """The column that an identifier names in one schema."""
        name = self.context.dialect.name_of(identifier)
        known = schema.known(name)
        found = Resolution("column", known[:1]) if known else unlisted(schema, name)
        return self._bound(identifier, name, found, table)

    def star(self, node: exp.Expr, schema: Schema, table: str | None = None) -> tuple[Term, ...]:
        """Note a use of all the columns of a schema, and return them."""
        self.record(node, ANY, Resolution("star", schema.terms), table)
        return schema.every_column()

    def excluding(self, schema: Schema, column: exp.Expr) -> Schema:
        """What is left of a star's columns after `exclude column`."""
        identifier = column.this if isinstance(column, exp.Column) else column
        name = self.context.dialect.name_of(identifier)
        if column.args.get("table"):
            return schema.without_column(name, self(column))
        self.member(schema, identifier)
        return schema.without({name})

    def _special(self, node: exp.Expr) -> Term | None:
        if isinstance(node, exp.Column):
            if shapes.names_an_argument(node, self.context.dialect):
                return string(node.name)
            return self._labelled(node, self._column(node))
        if isinstance(node, TEXTS):
            return self._literal(node)
        if isinstance(node, exp.Anonymous) and (term := stood_for(node)):
            return term.with_parts(tuple(map(self, node.expressions)))
        if isinstance(node, exp.Is) and self.context.dialect.tests_fields_for_null:
            return self._null_test(node)
        if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
            return Subquery(self._subquery(node.this, is_correlated=True).axiom, TRUE)
        if isinstance(node, exp.In) and node.args.get("query"):
            found = self._in(node.this, node.args["query"])
            if node.args.get("is_global"):  # a plain IN may see only its own shard's rows
                return Unknown("construct", "GLOBAL IN", self.context.new_id(), (found,))
            return found
        if quantified := _quantified_query(node):
            found = self._in(node.this, quantified)
            return found if isinstance(node, exp.EQ) else call("Not", found)
        if isinstance(node, exp.Query):
            return self._value_of(self._subquery(node, is_correlated=True))
        if isinstance(node, lambdas.BINDERS):
            return self._binder(node)
        if isinstance(node, exp.Window):
            return self._window(node)
        if _is_aggregate(node):
            inside = replace(self, aliases={}) if self.clause == "having" else self
            return Unknown("aggregate", "an aggregate", "", (inside._function(node),))
        return self._other(node)

    def _other(self, node: exp.Expr) -> Term | None:
        if isinstance(node, exp.Anonymous):
            return self.record_field(shapes.field_label(node), self._anonymous(node, node))
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
            names = {*self.aliases, *self.variables}
            if (receiver := receiver_of(node, self.scope, names, self.context.dialect)) is None:
                return self._anonymous(node, node.expression)
            arguments = tuple(map(self, (receiver, *node.expression.expressions)))
            name = f"{node.expression.name}()"
            return Unknown("function", name, self.context.new_id(), arguments)
        if isinstance(node, _EXPANSIONS) and node.arg_key != "unnest":  # not `x in unnest(xs)`
            return self._unknown("expansion", node, node.key)
        if shapes.picks_a_column(node):
            return self._whole_row(node, self.scope.star, to_term_below(node, self._special))
        if is_volatile(node):
            name = node.sql(self.context.dialect.sqlglot).lower()
            never_null = not node.this and always_has_value(node.key)
            return self._unknown("volatile", node, name, never_null)
        if isinstance(node, exp.Columns):
            whole = self.scope.star
            columns = *self.star(node, whole), _names(whole), to_term_below(node, self._special)
            return Unknown("columns", "columns()", self.context.new_id(), columns)
        if isinstance(node, exp.Star) and not counts_rows(node):
            return self._whole_row(node, self.scope.star)
        if isinstance(node, exp.Alias) and self.scope.hoisted:
            name = self.context.dialect.name_of(node.args["alias"])
            value = self.scope.hoisted.define(name, node, self)
            is_field = isinstance(node.parent, exp.Struct)
            return Unknown("construct", name, "", (value,)) if is_field else value
        if text := shapes.lookalike(node, self.context.dialect):
            return self._unknown("construct", node, text, shapes.ends_in_a_value(node))
        if isinstance(node, exp.Func) and is_unlisted(node):
            name = node.sql_name().lower()
            if name not in self.context.functions:
                return self._unknown("function", node, f"{name}()")
        if type(node).__name__ in READS:
            return self.record_field(shapes.field_label(node), to_term_below(node, self._special))
        return None

    def _unknown(
        self, kind: UnknownKind, node: exp.Expr, text: str, never_null: bool = False
    ) -> Unknown:
        term = to_term_below(node, self._special)
        parts = (term,) if kind == "construct" else term.parts  # a collation's name is no operand
        form = term.form if isinstance(term, Call) else ()
        return Unknown(kind, text, self.context.new_id(), parts, never_null, form=form)

    def _null_test(self, node: exp.Is) -> Term:
        """Of a composite value, `is null` and `is not null` are not each other's negation."""
        term = to_term_below(node, self._special)
        test = term.parts[0] if node.args.get("negate") else term
        is_composite = isinstance(node.expression, exp.Null) and _may_be_composite(test.parts[0])
        if not is_composite or shapes.only_filters(node):
            return term
        text = f"a test for NULL of {node.this.sql(self.context.dialect.sqlglot)}"
        return Unknown(
            "construct", f"{text}, which may be composite", self.context.new_id(), (term,), True
        )

    def _binder(self, node: exp.Expr) -> Term:
        declared = {self.context.dialect.name_of(name): name for name in lambdas.variables(node)}
        inside = replace(self, variables={**self.variables, **declared})

        def special(part: exp.Expr) -> Term | None:
            is_outside = part.parent is node and part.arg_key == "iterator"
            return to_term(part, (self if is_outside else inside)._special)

        return to_term_below(node, special)

    def _anonymous(self, node: exp.Expr, function: exp.Anonymous) -> Term:
        arguments = tuple(map(self, function.expressions))
        if function.meta_get(GARBLED):
            text = f"{function.name}, which cannot be written again as it stands"
            return Unknown("construct", text, self.context.new_id(), arguments)
        built_in = Definition() if function.meta_get(BUILT_IN) else None
        definition = built_in or self.context.functions.get(function.name.lower())
        if definition is None:
            schema = () if node is function else (("schema", "constant", node.this.sql().lower()),)
            name, site = f"{function.name}()", self.context.new_id()
            return Unknown("function", name, site, arguments, form=schema)
        spelled = function.name if node is function else f"{node.this.sql()}.{function.name}"
        form = (("this", "constant", spelled), ("expressions", "many", len(arguments)))
        return definition.applied_to(arguments) or Call("Anonymous", arguments, form)

    def _literal(self, node: exp.Expr) -> Term | None:
        span = self.context.span_at(node)
        if span is None:
            return None
        value = to_term_below(node, self._special)
        start, end = place_of(node)
        if span.kind == "variable":
            if span.jinja is None:
                return value
            is_inside = start <= span.start and span.end <= end
            around = self.context.sql[start : span.start], self.context.sql[span.end : end]
            if is_inside and isinstance(value, Literal) and "{" not in "".join(around):
                return Variable(span.jinja.join(around), value)
        # Unless the quotes are the template's own, another run may print `null` here.
        is_text = start < span.start or span.label == RELATION_NAME
        return Unknown("environment", span.label, self.context.new_id(), never_null=is_text)

    def _column(self, node: exp.Column) -> Term:
        parts, dialect = shapes.parts_of(node), self.context.dialect
        names = [dialect.name_of(part) for part in parts]
        if node.args.get("join_mark"):
            raise NotUnderstoodError("an outer join by (+)")
        if any(part.args.get("temporary") or part.args.get("global_") for part in parts):
            raise NotUnderstoodError("a name that begins with #")
        if variable := self.variables.get(names[0]):
            return self._fields(to_term(variable), parts[1:])
        for index, table in enumerate(names[:-1]):
            if (schema := self.scope.table(table)) is not None:
                if not isinstance(parts[index + 1], exp.Identifier):  # `t.*`, or `t.$1`
                    return self._whole_row(parts[index + 1], schema, string(names[index + 1]))
                self.scope.attested.add(names[index + 1])
                column = self.member(schema, parts[index + 1], table)
                self.scope.qualified.add(column)
                return self._fields(column, parts[index + 2 :])
        name = names[0]
        if is_volatile(node) and not self.scope.star.known(name):
            return Unknown("volatile", ".".join(names).lower(), self.context.new_id(), (), True)
        if dialect.reserves_user and shapes.is_keyword(node, "user"):
            return Unknown("volatile", "user", self.context.new_id(), (), True)
        is_alias = name in self.aliases or self.scope.hoists(name)
        if len(parts) == 1 and not self.scope.star.known(name) and not is_alias:
            if name.lower() in NILADIC and not parts[0].args.get("quoted"):
                return Unknown(
                    "volatile", name.lower(), self.context.new_id(), (), always_has_value(name)
                )
            if row := self._row_named(node, name):
                return row
        is_item = shapes.is_item(node, dialect)
        found = self.scope.resolve(name, self.clause, self.aliases, is_item, dialect)
        if is_item and self.clause == "order by":
            found = self.scope.output_first(name, found)._replace(is_sort_key=True)
        if found.binding == "missing" and name == "0x":  # no bytes, which sqlglot takes for a name
            return Unknown("construct", name, self.context.new_id())
        return self._fields(self._bound(parts[0], name, found), parts[1:])

    def _row_named(self, node: exp.Column, name: str) -> Term | None:
        """The `t` of `select to_json(t) from t`. Without a catalog it may be a column instead."""
        scope = self.scope
        schema = next((s.tables[name] for s in scope.enclosing() if name in s.tables), None)
        if schema is None:
            return None
        columns = tuple(c for s in scope.enclosing() for c in s.star.known(name))
        columns = columns or scope.star.possible(name)
        if columns and (not self.context.dialect.has_row_values or scope.surely_has(name)):
            return None
        is_element = all(run.owner == run.table for run in schema.unknown_columns)  # of an unnest
        if columns and (shapes.takes_no_row(node.parent) or (schema.is_open and is_element)):
            return None
        scope.table(name)  # notes that it is read
        row = self._whole_row(node.this, schema)
        if not columns or shapes.takes_a_row(node.parent):
            return row
        self.record(node.this, name, Resolution("ambiguous", columns))
        return Unknown("ambiguous", name, scope.query, (*columns, row))

    def _labelled(self, node: exp.Column, value: Term) -> Term:
        """`struct(a)` as `struct(a as a)`, which keeps the name when `a` is substituted."""
        name = shapes.implied_label(node)
        if name is None or not self.context.dialect.names_fields_after_columns:
            return value
        label = exp.PropertyEQ(this=name.copy(), expression=exp.Null())
        label.set(IMPLIED, True)
        return to_term(label).with_parts((value,))

    def _fields(self, term: Term, path: Sequence[exp.Expr]) -> Term:
        """Fields of a struct column."""
        for part in path:
            if isinstance(part, exp.Star):
                return Unknown("construct", "a struct's star", self.context.new_id(), (term,))
            if (span := self.context.span_at(part)) and span.kind == "environment":
                return Unknown("environment", span.label, self.context.new_id(), (term,))
            term = self.record_field(part, field_of(term, part))
        return term

    def _bound(
        self, identifier: exp.Expr, name: str, found: Resolution, table: str | None = None
    ) -> Term:
        self.record(identifier, name, found, table)
        span = self.context.span_at(identifier)
        if span is not None and span.kind == "environment":
            return Unknown("environment", span.label, self.context.new_id(), found.terms)
        if found.binding in ("column", "alias"):
            return found.terms[0]
        return Unknown(_UNBOUND[found.binding], name, self.scope.query, found.terms)

    def _whole_row(self, node: exp.Expr, schema: Schema, *details: Term) -> Term:
        """A read of columns without their names. `details` tell it from other such reads."""
        if isinstance(node, exp.Star) and any(node.args.values()):
            for column in node.args.get("except_") or ():
                schema = self.excluding(schema, column)
            changes = (node.args.get(key) or () for key in ("replace", "rename"))
            details = string(node.sql()), *(self(c.unalias()) for each in changes for c in each)
        columns = self.star(node, schema)
        details = _names(schema), *details
        return Unknown("row", "a whole row", self.context.new_id(), (*columns, *details))

    def _function(self, node: exp.Expr) -> Term:
        """An aggregate or window function itself, under its FILTER or IGNORE NULLS."""
        own = _unwrapped(node)
        layers = [own]
        while layers[-1] is not node:
            layers.append(layers[-1].parent or node)

        def special(part: exp.Expr) -> Term | None:
            return None if any(part is layer for layer in layers) else self._special(part)

        return to_term_below(node, special)

    def _window(self, node: exp.Window) -> Term:
        inside = replace(self, clause="window") if self.clause == "select" else self
        args = self._function(node.this), *lower_over(inside, node, self.windows)
        return Unknown("window", "a window function", self.context.new_id(), args)

    def _subquery(self, query: exp.Expr, is_correlated: bool) -> Lowered:
        """Lower a subquery, noting whether it must be reading outer columns by bare names."""
        qualifiers = {self.context.dialect.name_of(c.parts[-2]) for c in _qualified(query)}
        outer = {alias for scope in self.scope.enclosing() for alias in scope.tables}
        own = {table.alias_or_name.lower() for table in query.find_all(exp.Table)}
        is_explicit = any(name in outer and name.lower() not in own for name in qualifiers)
        visible = Scope(self.scope.query, self.scope, is_qualified_only=True)
        visible.may_hide_outer_names = (is_correlated and not is_explicit) or _compares_names(query)
        return self.context.query(query, self.ctes, visible)

    def _value_of(self, plan: Lowered, *compared: Term) -> Unknown:
        args = (*compared, *plan.schema.every_column())
        return Unknown("subquery", "a subquery", self.context.new_id(), args, plan=plan.axiom)

    def _in(self, subject: exp.Expr, query: exp.Expr) -> Term:
        """`x in (select y)` is TRUE on a match, else NULL if a comparison is, else FALSE."""
        values = [*map(self, subject.expressions if isinstance(subject, exp.Tuple) else [subject])]
        plan = self._subquery(query, is_correlated=False)
        is_aligned = not plan.schema.is_open and len(plan.schema.fields) == len(values)
        is_struct = any(isinstance(i.unnest(), (exp.Tuple, exp.Struct)) for i in _items(query))
        if len(values) > 1 and not (is_aligned or plan.schema.is_open or is_struct):
            self.context.faults.append(UNEVEN_IN)
        if not is_aligned or self.context.dialect.in_skips_nulls:
            return self._value_of(plan, *values)
        pairs = list(zip(plan.schema.terms, values, strict=True))
        match = all_of(call("EQ", y, x) for y, x in pairs)
        if len(pairs) == 1:
            doubt = any_of(map(is_null, pairs[0]))
        else:
            doubt = all_of(any_of([call("EQ", y, x), is_null(y), is_null(x)]) for y, x in pairs)
        found, unsure = Subquery(plan.axiom, match), Subquery(plan.axiom, doubt)
        return call("Case", found, TRUE, unsure, NULL, FALSE)


_UNBOUND: dict[Binding, UnknownKind] = {
    "ambiguous": "ambiguous",
    "conflict": "ambiguous",
    "missing": "missing",
}


def _quantified_query(node: exp.Expr) -> exp.Expr | None:
    """The query of `= any (...)`, which is IN, or of `<> all (...)`, which is NOT IN."""
    if not isinstance(node, (exp.EQ, exp.NEQ)):
        return None
    is_in = isinstance(node.expression, exp.Any if isinstance(node, exp.EQ) else exp.All)
    return node.expression.this if is_in and isinstance(node.expression.this, exp.Query) else None


def _items(query: exp.Expr) -> list[exp.Expr]:
    return query.selects if isinstance(query, exp.Query) else []


def _may_be_composite(term: Term) -> bool:
    """A catalog does not tell a composite type from an enum or a domain, and lists no fields."""
    if isinstance(term, Call) and term.op in ("Case", "Coalesce"):
        return any(map(_may_be_composite, results_of(term)))
    if isinstance(term, Call) and term.op.startswith(("JSON", "Dot")):
        return False
    return type_of(term) == USER_DEFINED or (isinstance(term, Call) and term.op == "Tuple")


def _names(schema: Schema) -> Term:
    """A column list, as in `t(a, b)`, changes the keys of `to_json(t)` but none of its terms."""
    return string(", ".join(field.name for field in schema.fields))


def _column_order(column: Column) -> tuple[str, str]:
    return column.owner, column.name


def _qualified(query: exp.Expr) -> list[exp.Column]:
    return [column for column in query.find_all(exp.Column) if column.table]


def _compares_names(query: exp.Expr) -> bool:
    """Whether it compares two bare names, one of which may well be the outer query's."""

    def is_bare(operand: exp.Expr) -> bool:
        return any(not column.table for column in operand.find_all(exp.Column))

    comparisons = (p for p in query.find_all(exp.Predicate) if isinstance(p, exp.Binary))
    return any(is_bare(p.this) and is_bare(p.expression) for p in comparisons)


def _unwrapped(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _AGGREGATE_WRAPPERS):
        node = node.this
    return node


def _is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Filter, exp.WithinGroup, exp.Grouping)) or isinstance(
        _unwrapped(node), exp.AggFunc
    )
