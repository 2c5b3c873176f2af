"""Any axiom as a query, so that the warehouse can be asked about the inside of a model.

Each axiom is told which columns are needed of it, and adds its clause to its input's SELECT. Only
where SQL has no room for that clause does the input become a subquery.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from sqlglot import exp

from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Distinct,
    Expand,
    Filter,
    Join,
    Opaque,
    Projection,
    Scan,
    SetOperation,
    Sort,
    Values,
    Window,
)
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import (
    FALSE,
    NULL,
    TRUE,
    Call,
    Column,
    Subquery,
    Term,
    Unknown,
    call,
    conjuncts,
    number,
    replace_terms,
    walk,
)
from dbt_bcp.project.jinja.relation_names import redirected
from dbt_bcp.rules.evaluation_order import can_raise, in_order
from dbt_bcp.rules.render.formatting import verbatim
from dbt_bcp.tracing.list_sql import list_sql
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.pins import Queried, key_name
from dbt_bcp.tracing.reading import columns_of, may_expand, outer_columns, plans_in
from dbt_bcp.tracing.supposing import Supposing
from dbt_bcp.tracing.term_sql import UnprintableError, term_sql

Names = Mapping[Column, str]
Needed = tuple[Column, ...]

_LONGEST_CTE = 100_000  # characters; CTEs that are each read twice double at every level


def presence(join: Join, side: Axiom) -> Column:
    """A column of the join that is NULL only where that side was padded."""
    return Column(join.id, "left" if side is join.left else "right")


def in_select_list(axiom: Expand) -> bool:
    """Whether it only stands for a call that the projection above it holds."""
    kinds = (exp.Explode, exp.ExplodingGenerateSeries, exp.Stack)
    return axiom.is_undeclared_function or issubclass(exp.EXPR_CLASSES.get(axiom.name, int), kinds)


def select_sql(
    dialect: Dialect,
    items: str,
    source: str,
    where: Sequence[str] = (),
    tail: str = "",
    limit: int | None = None,
) -> str:
    conditions = " and ".join(where)
    rest = f"{source and f' from {source}'}{conditions and f' where {conditions}'}{tail}"
    if limit is None:
        return f"select {items}{rest}"
    # The dialect decides between TOP, LIMIT and FETCH.
    return exp.Select(expressions=[verbatim(items + rest)]).limit(limit).sql(dialect.sqlglot)


@dataclass(frozen=True)
class _Select:
    """A SELECT whose list is still to be chosen."""

    source: str
    names: Names  # the SQL of each column, and of the outer query's
    where: tuple[str, ...] = ()
    tail: str = ""
    is_table: bool = False  # just a table or a subquery
    is_closed: bool = False  # a WHERE or a JOIN would come too early in it


class PlanSql:
    """Writes one query, and notes what it `reads`: pairs of a dbt node and a column's name."""

    def __init__(self, graph: LiveGraph) -> None:
        self._graph, self._dialect = graph, graph.dialect
        self._aliases = (f"bcp_t{index}" for index in count(1))
        self._instead: Mapping[Axiom, Axiom] = {}
        self.reads: set[tuple[str, str]] = set()

    def query(
        self,
        axiom: Axiom,
        items: Sequence[Term],
        order: Sequence[Term] = (),
        limit: int | None = None,
    ) -> str:
        """The items are named by `key_name`."""
        rows = self._open(axiom, columns_of(*items, *order), {})
        listed = self._items(items, rows.names, map(key_name, count()))
        tail = self._clause(" order by ", order, rows.names)
        return select_sql(self._dialect, listed, rows.source, rows.where, tail, limit)

    def listing(self, table: str, where: Term, order: Sequence[Term], limit: int | None) -> str:
        """Whole rows of one table, as a person would ask for them."""
        names = {column: self._name(column.name) for column in columns_of(where, *order)}
        tail = self._clause(" order by ", order, names)
        return select_sql(self._dialect, "*", table, self._conditions(where, names), tail, limit)

    def table(self, scan: Scan) -> str:
        """The name of a table or a view, or the SQL of an ephemeral model in brackets."""
        project, relation = self._graph.project, scan.relation
        if (node := project.nodes.get(relation.id)) is None:
            return ".".join(map(self._name, relation.name.split(".")))
        if not node.relation_name:
            return f"(\n{node.compiled_code}\n)"
        reader = project.nodes.get(scan.node) or project.tests.get(scan.node)
        others = redirected(reader, project) if reader else {}
        return next(
            (n for n, to in others.items() if to.unique_id == relation.id), node.relation_name
        )

    def _rows(self, axiom: Axiom, needed: Needed, outer: Names) -> _Select:
        match axiom := self._instead.get(axiom, axiom):
            case Supposing():
                return self._supposing(axiom, needed, outer)
            case Scan():
                return self._scan(axiom, _own(axiom, needed), outer)
            case Values():
                return self._values(axiom, _own(axiom, needed), outer)
            case Projection():
                return self._projection(axiom, needed, outer)
            case Filter():
                rows = self._open(axiom.input, (*needed, *columns_of(axiom.predicate)), outer)
                return _filtered(rows, *self._conditions(axiom.predicate, rows.names))
            case Join():
                return self._join(axiom, needed, outer)
            case Aggregate():
                return self._aggregate(axiom, _own(axiom, needed), outer)
            case Window():
                return self._window(axiom, needed, outer)
            case Distinct():
                return self._distinct(axiom, needed, outer)
            case SetOperation():
                return self._set_operation(axiom, _own(axiom, needed), outer)
            case Sort():
                return self._sort(axiom, needed, outer)
            case Expand():
                return self._expand(axiom, needed, outer)
        raise UnprintableError(axiom.reason if isinstance(axiom, Opaque) else axiom.operation)

    def _supposing(self, axiom: Supposing, needed: Needed, outer: Names) -> _Select:
        around, self._instead = self._instead, axiom.instead
        try:
            return self._rows(axiom.input, needed, outer)
        finally:
            self._instead = around

    def _scan(self, axiom: Scan, own: Needed, outer: Names) -> _Select:
        relation = axiom.relation
        if relation.is_inline and relation.root:
            try:
                terms = [axiom.column(column) for column in own]
                sql = self._subquery(relation.root, terms, outer)
                if len(sql) <= _LONGEST_CTE or not self._graph.own_sql(relation):
                    return self._derived(sql, own, outer)
            except UnprintableError:
                if not self._graph.own_sql(relation):
                    raise
            table = f"(\n{self._graph.own_sql(relation)}\n)"
            parents = self._graph.project.parents(relation.id.partition("#")[0])
            self.reads.update((parent, ANY) for parent in parents)
        else:
            table = self.table(axiom)
            self.reads.update((relation.id, name) for name in ("", *(c.name for c in own)))
        alias = next(self._aliases)
        names = {column: f"{alias}.{self._name(column.name)}" for column in own}
        return _Select(f"{table} {alias}", {**outer, **names}, is_table=True)

    def _values(self, axiom: Values, own: Needed, outer: Names) -> _Select:
        rows = (self._items([row[column.name] for column in own], outer) for row in axiom.rows)
        return self._derived(" union all ".join(f"select {row}" for row in rows), own, outer)

    def _projection(self, axiom: Projection, needed: Needed, outer: Names) -> _Select:
        expanding = [
            name for name, term in axiom.mappings.items() if may_expand(term, self._dialect)
        ]
        unread = [
            Column(axiom.id, n) for n in expanding if n not in {c.name for c in _own(axiom, needed)}
        ]
        terms = {c: axiom.mappings[c.name] for c in (*_own(axiom, needed), *unread)}
        rows = self._under(terms.values(), axiom.input, needed, outer)
        names = {column: self._operand(term, rows.names) for column, term in terms.items()}
        rows = replace(rows, names={**rows.names, **names}, is_table=rows.is_table and not names)
        return self._wrapped(rows, axiom, (*needed, *unread), outer) if expanding else rows

    def _join(self, axiom: Join, needed: Needed, outer: Names) -> _Select:
        read = (*needed, *columns_of(axiom.on), *outer_columns(axiom.right))
        if axiom.kind in ("semi", "anti"):
            found: Term = Subquery(axiom.right, axiom.on)
            found = found if axiom.kind == "semi" else call("Not", found)
            return self._rows(Filter(axiom.id, axiom.left, found), needed, outer)

        def side(port: Axiom, is_padded: bool, outer: Names) -> _Select:
            marks = [mark for mark in [presence(axiom, port)] if mark in needed]
            rows = self._open(port, read, outer)
            rows = replace(rows, names={**rows.names, **dict.fromkeys(marks, "1")})
            is_fit = (rows.is_table and not marks) or (port is axiom.left and not is_padded)
            return rows if is_fit else self._wrapped(rows, port, read, outer, marks)

        left = side(axiom.left, axiom.kind == "full", outer)
        right = side(axiom.right, True, left.names if axiom.is_lateral else outer)
        names = {**left.names, **right.names}
        on = "" if axiom.kind == "cross" else f" on {self._condition(axiom.on, names)}"
        lateral = "lateral " if axiom.is_lateral else ""
        return _Select(
            f"{left.source} {axiom.kind} join {lateral}{right.source}{on}", names, left.where
        )

    def _aggregate(self, axiom: Aggregate, own: Needed, outer: Names) -> _Select:
        measures = {c: axiom.measures[c.name] for c in own if c.name in axiom.measures}
        read = columns_of(*measures.values())
        if not axiom.keys:
            rows = self._open(axiom.input, read, outer)
            # Without an aggregate in its list, it would give a row for each of the input's.
            measures = measures or {Column(axiom.id, "rows"): COUNT}
            names = {column: self._term(term, rows.names) for column, term in measures.items()}
            rows = replace(rows, names={**outer, **names}, is_table=False, is_closed=True)
            return rows if own else self._wrapped(rows, axiom, tuple(measures), outer)
        # The keys are computed first: in GROUP BY, a constant would be taken for a position.
        keys = {term: Column(axiom.id, f"by {name}") for name, term in axiom.keys.items()}
        passed = tuple(column for column in read if column not in keys and column not in outer)
        sql = self._subquery(axiom.input, [*keys, *passed], outer)
        rows = self._derived(sql, (*keys.values(), *passed), outer)
        inner = {
            **rows.names,
            **{k: rows.names[c] for k, c in keys.items() if isinstance(k, Column)},
        }

        def grouped(term: Term) -> Term:
            is_of_keys = isinstance(term, Call) and term.op == "Grouping"
            return replace_terms(term, keys) if is_of_keys else term

        names = {
            c: self._term(_portable(grouped(term), self._dialect), inner)
            for c, term in measures.items()
        }
        names |= {c: inner[keys[axiom.keys[c.name]]] for c in own if c not in measures}
        sets = [replace_terms(term, keys) for term in axiom.grouping_sets]
        tail = self._clause(" group by ", sets or list(keys.values()), inner)
        return _Select(rows.source, {**outer, **names}, tail=tail, is_closed=True)

    def _window(self, axiom: Window, needed: Needed, outer: Names) -> _Select:
        if axiom.column not in needed:
            return self._rows(axiom.input, needed, outer)
        read = (*needed, *columns_of(axiom.function, *axiom.keys))
        rows = self._open(axiom.input, read, outer)
        rows = rows if rows.is_table else self._wrapped(rows, axiom.input, read, outer)
        over = self._clause(" partition by ", axiom.partition, rows.names)
        over += self._clause(" order by ", axiom.order, rows.names)
        over += self._clause(" ", [axiom.frame] if axiom.frame else (), rows.names)
        value = f"{self._term(axiom.function, rows.names)} over ({over.strip()})"
        return _Select(rows.source, {**rows.names, axiom.column: value}, is_closed=True)

    def _distinct(self, axiom: Distinct, needed: Needed, outer: Names) -> _Select:
        below, compared = axiom.input, axiom.schema.terms
        copied = below.mappings.values() if isinstance(below, Projection) else ()
        columns = tuple(dict.fromkeys(c for c in needed if c.owner in axiom.owners))
        if axiom.schema.is_open or any(c not in compared and c not in copied for c in columns):
            raise UnprintableError("the columns of its DISTINCT are not known")
        items = [*columns, *(term for term in compared if term not in columns)]
        return self._derived(self._subquery(below, items, outer, "distinct "), columns, outer)

    def _set_operation(self, axiom: SetOperation, own: Needed, outer: Names) -> _Select:
        word = f"{axiom.kind} all"
        if axiom.kind != "union":
            if any(schema.is_open for schema in axiom.schemas):
                raise UnprintableError(f"the columns of its {axiom.kind.upper()} are not known")
            others = (n for n in axiom.mappings[0] if n not in {c.name for c in own})
            own = (*own, *(Column(axiom.id, name) for name in others))
            is_implied = self._dialect.sqlglot.SET_OP_DISTINCT_BY_DEFAULT[exp.Except]
            word = (
                word if axiom.keeps_duplicates else axiom.kind + ("" if is_implied else " distinct")
            )
        branches = (
            self._subquery(branch, [axiom.column(port, column) for column in own], outer)
            for port, branch in enumerate(axiom.branches)
        )
        return self._derived(f" {word} ".join(branches), own, outer)

    def _sort(self, axiom: Sort, needed: Needed, outer: Names) -> _Select:
        if not axiom.is_limited:
            return self._rows(axiom.input, needed, outer)
        if axiom.options:
            raise UnprintableError("it keeps a sample of its rows")
        rows = self._open(axiom.input, (*needed, *columns_of(*axiom.order)), outer)
        columns = tuple(dict.fromkeys(c for c in needed if c.owner in axiom.owners))
        order = self._clause(" order by ", axiom.order, rows.names)
        sql = select_sql(
            self._dialect, self._items(columns, rows.names), rows.source, rows.where, order
        )
        tree = exp.Select(expressions=[verbatim(sql.removeprefix("select "))])
        if axiom.count:
            tree.set("limit", exp.Limit(expression=verbatim(self._term(axiom.count, outer))))
        if axiom.offset:
            tree.set("offset", exp.Offset(expression=verbatim(self._term(axiom.offset, outer))))
        return self._derived(tree.sql(self._dialect.sqlglot), columns, outer)

    def _expand(self, axiom: Expand, needed: Needed, outer: Names) -> _Select:
        if in_select_list(axiom):
            return self._rows(axiom.input, needed, outer)
        written = self._graph.relation(axiom.node).positions.expansions.get(axiom.id)
        if isinstance(written, Term):
            (element,) = _own(axiom, needed) or [Column(axiom.id, "element")]
            computed = Projection(axiom.id, axiom.input, {element.name: written})
            return self._projection(computed, needed, outer)
        if not isinstance(written, (exp.Unnest, exp.Lateral, exp.Table, exp.TableFromRows)):
            raise UnprintableError(f"its {axiom.name} cannot be written as a query")
        rows = self._open(axiom.input, (*needed, *columns_of(*axiom.arguments)), outer)
        table = self._term(axiom.arguments[0], rows.names)
        if not isinstance(written, exp.Unnest):
            tree = written.copy()
            tree.set("this", verbatim(table))
            tree.set("db", None)
            table = tree.sql(self._dialect.sqlglot)
        join = written.parent
        if isinstance(join, exp.Join) and join.side == "LEFT":
            table = f"left join {table}{' on true' if join.args.get('on') else ''}"
        elif not written.args.get("view") and written.args.get("cross_apply") is None:
            table = f"cross join {table}"
        alias = written.args.get("alias")
        prefix = f"{alias.this.sql(self._dialect.sqlglot)}." if alias and alias.this else ""
        names = {c: prefix + self._name(c.name.partition(":")[0]) for c in _own(axiom, needed)}
        return _Select(f"{rows.source} {table}", {**rows.names, **names}, rows.where)

    def _open(self, axiom: Axiom, needed: Needed, outer: Names) -> _Select:
        rows = self._rows(axiom, needed, outer)
        return self._wrapped(rows, axiom, needed, outer) if rows.is_closed else rows

    def _under(
        self, items: Collection[Term], axiom: Axiom, needed: Needed, outer: Names
    ) -> _Select:
        """Rows for a select list. A subquery in it cannot hold their windows or aggregates."""
        select = self._open if any(map(_has_query, items)) else self._rows
        return select(axiom, (*needed, *columns_of(*items)), outer)

    def _wrapped(
        self, rows: _Select, axiom: Axiom, needed: Needed, outer: Names, more: Sequence[Column] = ()
    ) -> _Select:
        columns = tuple(dict.fromkeys((*(c for c in needed if c.owner in axiom.owners), *more)))
        items = self._items(columns, rows.names)
        sql = select_sql(self._dialect, items, rows.source, rows.where, rows.tail)
        return self._derived(sql, columns, outer)

    def _subquery(self, axiom: Axiom, terms: Sequence[Term], outer: Names, word: str = "") -> str:
        rows = self._under(terms, axiom, (), outer)
        items = word + self._items(terms, rows.names)
        return select_sql(self._dialect, items, rows.source, rows.where, rows.tail)

    def _derived(self, sql: str, columns: Needed, outer: Names) -> _Select:
        alias = next(self._aliases)
        names = {column: f"{alias}.bcp_c{index}" for index, column in enumerate(columns, 1)}
        return _Select(f"({sql}) {alias}", {**outer, **names}, is_table=True)

    def _items(self, terms: Sequence[Term], names: Names, aliases: Iterable[str] = ()) -> str:
        pairs = zip(terms or [number(1)], aliases or (f"bcp_c{i}" for i in count(1)), strict=False)
        return ", ".join(f"{self._term(term, names)} as {alias}" for term, alias in pairs)

    def _clause(self, words: str, terms: Sequence[Term], names: Names) -> str:
        return words + ", ".join(self._term(term, names) for term in terms) if terms else ""

    def _conditions(self, predicate: Term, names: Names) -> list[str]:
        return [self._condition(term, names) for term in _protected(predicate, self._dialect)]

    def _condition(self, term: Term, names: Names) -> str:
        if term in (TRUE, FALSE):
            return f"1 = {int(term == TRUE)}"
        if listed := self._list(term, names):
            return listed
        sql = self._term(term, names)
        return f"({sql})" if isinstance(term, Call) and term.op == "Or" else sql

    def _list(self, term: Term, names: Names) -> str | None:
        return list_sql(term, self._dialect, lambda subject: self._operand(subject, names))

    def _operand(self, term: Term, names: Names) -> str:
        sql = self._term(term, names)
        return sql if isinstance(term, Column) else f"({sql})"

    def _name(self, name: str) -> str:
        return self._dialect.identifier(name).sql(self._dialect.sqlglot)

    def _term(self, term: Term, names: Names) -> str:
        def known(part: Term) -> str | None:
            match part:
                case Column() if part in names:
                    return names[part]
                case Column():
                    raise UnprintableError(f"it is not known where {part.name} comes from")
                case Queried():
                    return self._queried(part, names)
                case Subquery():
                    rows = Filter("", part.plan, part.predicate)
                    return f"exists ({self._subquery(rows, (), names)})"
                case Call(
                    "Case", (Subquery(plan, Call("EQ", (item, value))), _, Subquery(), _, _)
                ) if part.args[1::2] == (TRUE, NULL) and part.args[-1] == FALSE:
                    query = self._subquery(plan, [item], names)
                    return f"({self._operand(value, names)} in ({query}))"
                case Unknown(kind="subquery", args=(item,), plan=Axiom() as plan):
                    return f"({self._subquery(plan, [item], names)})"
                case Call() if listed := self._list(part, names):
                    return f"({listed})"
            return None

        return known(term) or term_sql(term, self._dialect, known)

    def _queried(self, term: Queried, names: Names) -> str:
        alias, tests = next(self._aliases), []
        for index, (part, has_nulls) in enumerate(zip(term.terms, term.has_nulls, strict=True)):
            own, key = self._operand(part, names), f"{alias}.{key_name(index)}"
            if not has_nulls:
                tests.append(f"{key} = {own}")
            elif self._dialect.hashes_null_safe_joins:
                tests.append(f"{key} is not distinct from {own}")
            else:
                tests.append(f"({key} = {own} or ({key} is null and {own} is null))")
        return f"exists ({select_sql(self._dialect, '1', f'({term.sql}) {alias}', tests)})"


COUNT = Call("Count", (number(1),), (("this", "one", 1),))


def _own(axiom: Axiom, needed: Needed) -> Needed:
    return tuple(dict.fromkeys(column for column in needed if column.owner == axiom.id))


def _filtered(rows: _Select, *conditions: str) -> _Select:
    return replace(rows, where=(*rows.where, *conditions), is_table=False)


def _has_query(term: Term) -> bool:
    return any(plans_in(term)) or any(isinstance(part, Queried) for part in walk(term))


def _portable(measure: Term, dialect: Dialect) -> Term:
    """PostgreSQL lets a query select a column that its keys determine, but has no `any_value`."""
    is_bare = isinstance(measure, Call) and measure.op == "AnyValue"
    is_missing = is_bare and dialect.ungrouped_columns == "determined"
    return Call("Min", measure.parts, (("this", "one", 1),)) if is_missing else measure


def _protected(predicate: Term, dialect: Dialect) -> Iterator[Term]:
    """Its conjuncts. One that can raise is kept from the rows that those before it reject.

    That takes a CASE, so it is done only among the conditions on one table: a join's stay in sight.
    """
    tables: dict[str, list[Term]] = {}
    for term in conjuncts(predicate):
        owners = {column.owner for column in term.columns}
        if len(owners) == 1 and not _has_query(term):
            tables.setdefault(owners.pop(), []).append(term)
        else:
            yield term
    for terms in tables.values():
        risky = [index for index, term in enumerate(terms) if can_raise(term, dialect)]
        yield from (term for index, term in enumerate(terms) if index not in risky)
        if risky:
            yield in_order(terms[: risky[-1] + 1], dialect)
