"""The graph of what the warehouse holds now, rather than of what any target might hold."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.checks.stored_models import is_stored
from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Aggregate, Axiom, Relation, Scan, Window, row_terms
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lowering.context import LoweringContext, place_of
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.schema import Schema, is_unnamed
from dbt_bcp.graph.terms import Column, Term, substitute
from dbt_bcp.project.jinja.branches import branches
from dbt_bcp.project.jinja.provenance import Provenance
from dbt_bcp.project.jinja.relation_names import align
from dbt_bcp.project.nodes import CatalogEntry, DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.tracing.reading import columns_of
from dbt_bcp.tracing.warehouse import Warehouse


class LiveGraph(Graph):
    """Each source has the columns that the warehouse reports, so no name is ambiguous.

    What Jinja printed is taken as it stands. An incremental model has the SQL of a full run, which
    makes all its rows, unless it is one of `as_compiled`.
    """

    def __init__(
        self, project: Project, warehouse: Warehouse, as_compiled: Collection[str] = ()
    ) -> None:
        super().__init__(project)
        self._warehouse, self._as_compiled = warehouse, as_compiled
        self._sql: dict[str, str] = {}
        self._ctes: dict[tuple[str, str], int] = {}  # where each outermost one's name stands

    def stored_schema(self, node: Node) -> Schema:
        with suppress(QueryError):
            if node.relation_name:
                names, _ = self._warehouse(f"select * from {node.relation_name} where 1 = 0")
                types = dict(node.catalog.columns if node.catalog else ())
                columns = tuple((name, types.get(name, "")) for name in names)
                node = replace(node, catalog=CatalogEntry(columns))
        return super().stored_schema(node)

    def _query(self, resource: Node | DataTest) -> Relation:
        uid, sql = resource.unique_id, resource.compiled_code or ""
        is_incremental = isinstance(resource, Node) and resource.materialized == "incremental"
        if isinstance(resource, Node) and is_incremental and uid not in self._as_compiled:
            found = branches(resource, self.project)
            sql = sql if isinstance(found, str) else found.full.sql
        self._sql[uid] = sql
        return self.lowered(resource, self.context(uid, sql, Provenance()))

    def parsed(self, resource: Node | DataTest, context: LoweringContext) -> exp.Expr:
        tree = super().parsed(resource, context)
        context.provenance = Provenance()
        names = [cte.alias for cte in tree.find_all(exp.CTE)]
        for cte in tree.ctes if isinstance(tree, exp.Query) else ():
            if names.count(cte.alias) == 1:
                self._ctes[resource.unique_id, cte.alias] = place_of(cte.args["alias"].this)[0]
        return tree

    def condition(self, tree: exp.Expr, unique_id: str) -> Term:
        """A condition on the rows of a query, over the columns of its root."""
        scope = Scope(unique_id, star=self.relation(unique_id).schema)
        return Expressions(self.context(unique_id, "", Provenance()), {}, scope, "where")(tree)

    def owner(self, column: Column) -> Axiom | None:
        """None for a column that a model's table has and its SQL lacks."""
        node = column.owner.rpartition("#")[0]
        axioms = self.relation(node).axioms if node else ()
        return next((each for each in axioms if each.id == column.owner), None)

    def runs_sql(self, scan: Scan) -> bool:
        """Whether it reads a CTE, a view or the like, rather than stored rows."""
        if scan.relation.is_inline:
            return True
        uid = scan.relation.id
        return uid in self.project.nodes and not is_stored(self.project, uid)

    def own_sql(self, relation: Relation) -> str | None:
        """A query for a model or one of its CTEs, in the model's own words."""
        if relation.id in self._sql:
            return self._sql[relation.id]
        node = relation.id.rpartition("#")[0]
        if relation.kind != "cte" or (start := self._ctes.get((node, relation.name), -1)) < 0:
            return None
        sql, depth, has_body = self._sql[node], 0, False
        name, *tokens = (t for t in self.dialect.sqlglot.tokenize(sql) if t.start >= start)
        for token in tokens:
            kind = token.token_type
            has_body |= kind == TokenType.ALIAS
            depth += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
            if has_body and kind == TokenType.R_PAREN and not depth:
                return f"{sql[: token.end + 1]}\nselect * from {sql[name.start : name.end + 1]}"
        return None

    def spelled_out(self, term: Term) -> Term:
        """With what each column stands for whose name was made up in lowering, as `measure:1`."""

        def meaning(column: Column) -> Term | None:
            is_made_up = ":" in column.name or is_unnamed(column.name)
            match axiom := self.owner(column) if is_made_up else None:
                case Aggregate() if column.name in axiom.measures:
                    return self.spelled_out(axiom.measures[column.name])
                case Window():
                    return self.spelled_out(axiom.function)
                case Axiom() if definition := axiom.definition(column):
                    return self.spelled_out(definition)
            return None

        return substitute(term, meaning)

    def place(self, logic: Axiom | Column) -> tuple[str, int | None]:
        """The file and line of an axiom's clause, or of an item in a select list."""
        node = logic.node if isinstance(logic, Axiom) else logic.owner.rpartition("#")[0]
        resource, relation = self._resource(node), self.relation(node)
        # The last one, since an earlier join may name the same column.
        start, end = max(_spans(logic, relation), default=(-1, -1))
        if start < 0 or self._sql[node][:end] != (resource.compiled_code or "")[:end]:
            return resource.path, None
        origin = align(resource, self.project).locate(start, end)
        return resource.path, origin.place.line if origin.place else None


def _spans(logic: Axiom | Column, relation: Relation) -> list[tuple[int, int]]:
    """Where an item has its name, or where a clause of the axiom's kind names its columns."""
    if isinstance(logic, Column):
        selects = (each for each in relation.positions.selects if each.project == logic.owner)
        return [(i.start, i.end) for each in selects for i in each.items if i.name == logic.name]
    clauses, read = _CLAUSES.get(type(logic).__name__, ()), {*columns_of(*row_terms(logic))}
    uses = (use for use in relation.uses if use.clause in clauses)
    return [(use.start, use.end) for use in uses if read.intersection(use.columns)]


_CLAUSES = {"Join": ("join",), "Filter": ("where", "having", "qualify"), "Aggregate": ("group by",)}
