"""Each axiom of a node with the SQL that it came from.

A term has lost its aliases and its spelling, and the graph keeps no trees. So the node is lowered
once more here, to see which query makes which axioms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

from sqlglot import exp

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Relation
from dbt_bcp.graph.column_inputs import clause_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lowering.context import Ctes, Lowered, LoweringContext, NotUnderstoodError
from dbt_bcp.graph.lowering.queries import lower_query
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.schema import Schema, UnknownColumns
from dbt_bcp.graph.terms import Term, Unknown, string
from dbt_bcp.lineage.clauses import Clauses
from dbt_bcp.project.jinja.provenance import provenance

_A = TypeVar("_A", bound=Axiom)
_FindTable = Callable[[exp.Table], Relation]
_ORDER = ("order", "cluster", "distribute", "sort", "limit", "offset")


class Written(NamedTuple):
    """An axiom as the model's author knows it."""

    axiom: Axiom
    operation: str  # `union all`, `right join`
    sql: str | None  # or, where it has none, why it is there

    @property
    def inputs(self) -> Sequence[Axiom]:
        """In the order in which they are written."""
        return self.axiom.inputs[::-1] if self.operation == "right join" else self.axiom.inputs


class WrittenNode(NamedTuple):
    root: Axiom | None
    axioms: tuple[Written, ...]  # inputs first


def written(graph: Graph, unique_id: str) -> WrittenNode:
    """Of a node, or a test."""
    known = _known(graph)
    if unique_id not in known:
        relation, found = _lowered(graph, unique_id)
        each = (found.get(axiom.id) or _without_sql(axiom) for axiom in relation.axioms)
        known[unique_id] = WrittenNode(relation.root, tuple(each))
    return known[unique_id]


@cached_on_argument
def _known(graph: Graph) -> dict[str, WrittenNode]:
    return {}


def _lowered(graph: Graph, uid: str) -> tuple[Relation, dict[str, Written]]:
    project, makers = graph.project, dict[str, exp.Expr]()
    resource, plain = project.tests.get(uid) or project.nodes[uid], graph.relation(uid)

    def lower(
        context: LoweringContext, query: exp.Expr, ctes: Ctes, outer: Scope | None
    ) -> Lowered:
        before = len(context.axioms)
        plan = lower_query(context, query, ctes, outer)
        for axiom in context.axioms[before:]:
            makers.setdefault(axiom.id, query)  # the innermost query comes first
        return plan

    if plain.root is None:
        return plain, {}
    context = graph.context(uid, resource.compiled_code or "", provenance(resource, project))
    context = replace(context, lower_query=lower, find_table=_apart_from(plain, context.find_table))
    try:
        tree = graph.parsed(resource, context)
    except NotUnderstoodError:
        return plain, {}
    with _numbered(tree) as windows:
        relation = graph.lowered(resource, context, tree)
    parts = {i: n for i, n in relation.positions.expansions.items() if isinstance(n, exp.Expr)}
    for axiom in relation.axioms:
        if isinstance(axiom, axioms.Window):
            parts.update((axiom.id, windows[key]) for key in axiom.partition if key in windows)
    made: dict[int, list[Axiom]] = {}
    for axiom in (axiom for axiom in relation.axioms if axiom.id in makers):
        made.setdefault(id(makers[axiom.id]), []).append(axiom)
    clauses = Clauses(context.sql, tree, graph.dialect)
    queries = (_Query(makers[own[0].id], own, parts, clauses, graph) for own in made.values())
    return relation, {each.axiom.id: each for query in queries for each in query.written()}


def _apart_from(own: Relation, find: _FindTable) -> _FindTable:
    """`{{ this }}` is the table that the last run left, and not the result of this one."""
    uid = f"external.{own.id}"
    stored = Relation(uid, "external", "{{ this }}", Schema((UnknownColumns(uid, uid),)))
    return lambda table: stored if (found := find(table)).id == own.id else found


@contextmanager
def _numbered(tree: exp.Expr) -> Iterator[dict[Term, exp.Expr]]:
    """Nothing else tells which window an axiom is, so for a while each has its number as a key."""
    windows = (node for node in tree.find_all(exp.Window) if node.arg_key != "windows")
    numbered = {f"\0{number}": window for number, window in enumerate(windows)}
    for key, window in numbered.items():
        window.append("partition_by", exp.Literal.string(key))
    yield {string(key): window for key, window in numbered.items()}
    for window in numbered.values():
        window.args["partition_by"].pop()


def _without_sql(axiom: Axiom) -> Written:
    match axiom:
        case axioms.Opaque():
            return Written(axiom, axiom.operation, axiom.reason)
        case axioms.Scan():
            return Written(axiom, axiom.operation, axiom.relation.name)
        case axioms.Filter(predicate=Unknown(text=label)):
            return Written(axiom, "not compiled", f"{label} may add SQL that this compile lacks")
    return Written(axiom, axiom.operation, None)


class _Query:
    """One SELECT or set operation, and the axioms that it makes itself.

    `parts` has the node of each window, and of each expansion in FROM, by the axiom's id.
    """

    def __init__(
        self,
        tree: exp.Expr,
        made: Sequence[Axiom],
        parts: dict[str, exp.Expr],
        clauses: Clauses,
        graph: Graph,
    ) -> None:
        self._tree, self._made, self._parts = tree, made, parts
        self._clauses, self._dialect = clauses, graph.dialect
        self._joins = self._paired_joins()

    def written(self) -> Iterator[Written]:
        for axiom in self._made:
            if not isinstance(axiom, (axioms.Scan, axioms.Opaque)):
                yield Written(axiom, self._operation(axiom), self._sql(axiom))

    def _operation(self, axiom: Axiom) -> str:
        if isinstance(axiom, axioms.SetOperation):
            return f"{axiom.kind} all" if axiom.keeps_duplicates else axiom.kind
        if isinstance(axiom, axioms.Sort) and not _sorts_or_counts(axiom):
            return "final" if getattr(axiom.options[0], "text", None) == "FINAL" else "sample"
        join = self._joins.get(axiom.id)
        is_right = axiom.operation == "left join" and join is not None and join.side == "RIGHT"
        return "right join" if is_right else axiom.operation

    def _sql(self, axiom: Axiom) -> str | None:
        if part := self._parts.get(axiom.id) or self._joins.get(axiom.id) or self._on(axiom):
            return self._text("over" if isinstance(axiom, axioms.Window) else "from", [part])
        match axiom:
            case axioms.SetOperation():
                return self._operation(axiom) + " by name" * axiom.by_name
            case axioms.Distinct(input=axioms.SetOperation() as operation):
                return self._sql(operation)
            case axioms.Filter() if not self._is_distinct_on(axiom):
                clause = clause_of(axiom)
                keys = ("prewhere", "where") if clause == "where" else (clause,)
                return self._clause(clause, *keys)
            case axioms.Aggregate() if self._tree.args.get("group"):
                return self._clause("group", "group")
            case axioms.Sort() if _sorts_or_counts(axiom):
                return self._clause("order", *_ORDER)
            case axioms.Values(rows=rows) if not rows[0]:
                return None  # the one row that a SELECT without FROM reads
            case axioms.Values():
                return self._among(axiom, axioms.Values, exp.Values)
            case axioms.Expand() if axiom.name.endswith("pivot"):
                return self._among(axiom, axioms.Expand, exp.Pivot)
            case axioms.Join() | axioms.Sort() | axioms.Expand(name="match_recognize"):
                return self._tables()
        return self._text("select", self._tree.expressions) if self._is_select else self._printed()

    @property
    def _is_select(self) -> bool:
        return isinstance(self._tree, exp.Select)

    def _text(self, kind: str, parts: Sequence[exp.Expr]) -> str:
        """sqlglot prints the few clauses that cannot be found, as when they name nothing."""
        if found := self._clauses.text(kind, parts, self._tree):
            return found
        if kind == "select":
            distinct = self._tree.args.get("distinct")
            items = [part.copy() for part in parts]
            return self._printed(
                exp.Select(expressions=items, distinct=distinct and distinct.copy())
            )
        return self._printed(*parts)

    def _printed(self, *parts: exp.Expr) -> str:
        dialect = self._dialect.sqlglot
        return " ".join(p.sql(dialect, comments=False).strip() for p in parts or [self._tree])

    def _clause(self, kind: str, *keys: str) -> str:
        return self._text(kind, [*filter(None, map(self._tree.args.get, keys))])

    def _tables(self) -> str:
        """All of FROM, for what cannot be placed within it."""
        parts = [self._tree.args.get("from_"), *(self._tree.args.get("joins") or ())]
        if self._tree.args.get("sample") or self._tree.args.get("match") or not parts[0]:
            parts = [self._tree.args.get(key) for key in ("sample", "match")]
        return "\n".join(self._text("from", [part]) for part in parts if part) or self._printed()

    def _among(self, axiom: Axiom, kind: type[Axiom], node: type[exp.Expr]) -> str:
        """The text of a VALUES or a pivot: the nth of them in FROM makes the nth such axiom."""
        alike = [a for a in self._of(kind) if a.operation.endswith(node.key) and not _is_unit(a)]
        nodes = self._in_from(node)
        if len(nodes) != len(alike):
            return self._tables()
        return self._text("from", [nodes[alike.index(axiom)]])

    def _of(self, kind: type[_A]) -> list[_A]:
        return [axiom for axiom in self._made if isinstance(axiom, kind)]

    def _in_from(self, kind: type[exp.Expr]) -> list[exp.Expr]:
        """Its own nodes of a kind, in the order of the text."""

        def is_inner(node: exp.Expr) -> bool:
            return isinstance(node, (exp.Select, exp.SetOperation))

        args = self._tree.args
        tables = (
            [args.get("from_"), *(args.get("joins") or ())] if self._is_select else [self._tree]
        )
        found = (node for table in tables if table for node in table.dfs(prune=is_inner))
        return [node for node in found if isinstance(node, kind)]

    def _paired_joins(self) -> dict[str, exp.Join]:
        """Tables are lowered in the order of the text, so a join goes by the table after JOIN."""
        numbers = {axiom.id: number for number, axiom in enumerate(self._made)}

        def first_table(axiom: Axiom) -> int:
            return min(map(first_table, axiom.inputs), default=numbers.get(axiom.id, -1))

        expanding = [join for axiom in self._of(axioms.Expand) if (join := self._expanding(axiom))]
        nodes = [n for n in self._in_from(exp.Join) if not any(n is join for join in expanding)]
        joins = sorted(self._of(axioms.Join), key=lambda j: max(map(first_table, j.inputs)))
        if len(nodes) != len(joins):
            return {}
        return {j.id: n for j, n in zip(joins, nodes, strict=True) if isinstance(n, exp.Join)}

    def _expanding(self, axiom: Axiom) -> exp.Join | None:
        """The `join unnest(a)` that an axiom stands for, with no `Join` beside it."""
        if not isinstance(axiom, axioms.Expand) or axiom.id not in self._parts:
            return None
        join = self._parts[axiom.id].parent
        return join if isinstance(join, exp.Join) and not _is_unit(axiom.input) else None

    def _on(self, axiom: Axiom) -> exp.Join | None:
        """That join, if the axiom is its ON."""
        is_left = isinstance(axiom, axioms.Expand)
        join = (
            self._expanding(axiom.inputs[0])
            if is_left or isinstance(axiom, axioms.Filter)
            else None
        )
        on = join.args.get("on") if join and is_left == (join.side == "LEFT") else None
        return None if on in (None, exp.true(), exp.Literal.number(1).eq(1)) else join

    def _is_distinct_on(self, axiom: Axiom) -> bool:
        distinct = self._tree.args.get("distinct")
        return bool(distinct and distinct.args.get("on")) and axiom is self._of(axioms.Filter)[-1]


def _is_unit(axiom: Axiom) -> bool:
    return isinstance(axiom, axioms.Values) and not axiom.rows[0]


def _sorts_or_counts(sort: axioms.Sort) -> bool:
    """Any other picks some rows of a table, as a sample does."""
    return bool(sort.order or sort.count or sort.offset or not sort.options)
