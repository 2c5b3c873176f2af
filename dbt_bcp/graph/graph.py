"""The project as one graph of relation and axiom nodes, lowered as far as it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate

from msgspec import structs
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token

from dbt_bcp.errors import BUGS, raise_if_asked
from dbt_bcp.graph.axioms import Filter, Opaque, Relation
from dbt_bcp.graph.brackets import DEPTHS_WITH_CASE
from dbt_bcp.graph.deferred import deferred
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.functions import definitions
from dbt_bcp.graph.jinja_values import overlooked, with_placed_intervals
from dbt_bcp.graph.lowering.context import (
    Lowered,
    LoweringContext,
    NotUnderstoodError,
    TooLargeError,
)
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.lowering.invalid_sql import semicolons, stray_commas
from dbt_bcp.graph.lowering.opaque import record_words
from dbt_bcp.graph.lowering.packed_rows import unpack_rows
from dbt_bcp.graph.lowering.pipes import with_pipes_in_order
from dbt_bcp.graph.lowering.queries import lower_query
from dbt_bcp.graph.lowering.scope import Scope
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns, own_fields
from dbt_bcp.graph.sql_positions import SqlPositions
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.graph.storage.contracts import in_contract_order
from dbt_bcp.graph.storage.snapshot_config import meta_columns
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.table_names import TableNames
from dbt_bcp.graph.target_literals import target_literals
from dbt_bcp.graph.terms import Column, Term, Unknown
from dbt_bcp.graph.types import catalog_type
from dbt_bcp.project.jinja.cuts import CTE_PREFIX
from dbt_bcp.project.jinja.provenance import Provenance, provenance
from dbt_bcp.project.jinja.spans import Span
from dbt_bcp.project.jinja.variables import reads_templated_var
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

MAX_SQL_CHARACTERS = 5_000_000
MAX_NESTING = 500


class Graph:
    """A project's SQL as `Relation`s, each lowered when it is first asked for.

    Lowering a node lowers its ancestors first, by recursion: see `with_deep_stack`.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.dialect = dialect_named(project.dialect)
        with quiet_sqlglot():
            self._functions = definitions(project.config.functions, self.dialect)
        self._tables = TableNames(project, self.dialect)
        self._relations: dict[str, Relation] = {}
        self._in_progress: set[str] = set()
        self.has_cut_a_cycle = False
        self.lowered_models: list[Relation] = []  # in the order in which they were finished
        # The models whose columns may be had without their SQL: see `deferred.py`.
        self.known_schemas: dict[str, Callable[[], Schema | None]] = {}

    def relation(self, unique_id: str) -> Relation:
        """The relation of a source, seed, model or snapshot, or the query of a test."""
        if unique_id not in self._relations:
            self._relations[unique_id] = self._deferred(unique_id) or self._lower(unique_id)
        return self._relations[unique_id]

    def _deferred(self, unique_id: str) -> Relation | None:
        known, node = self.known_schemas.pop(unique_id, None), self.project.nodes.get(unique_id)
        if known is None or node is None or node.is_raw:
            return None
        with self._working_on(unique_id):
            schema = known()
        return deferred(node, schema, partial(self._lower, unique_id)) if schema else None

    def _lower(self, unique_id: str) -> Relation:
        with self._working_on(unique_id):
            relation = self._lowered(unique_id)
        if relation.kind == "model":
            self.lowered_models.append(relation)
        return relation

    @contextmanager
    def _working_on(self, unique_id: str) -> Iterator[None]:
        """Hard-coded names can form a cycle, which is cut where it meets a node in progress."""
        self._in_progress.add(unique_id)
        try:
            yield
        finally:
            self._in_progress.discard(unique_id)

    def expression(self, tree: exp.Expr, unique_id: str, reader: str) -> Term:
        """An expression that `reader`, such as a test, states over a node's columns."""
        context = self.context(reader, "", Provenance())
        relation, node = self.relation(unique_id), self.project.nodes[unique_id]
        schema = relation.schema.as_row
        scope = Scope(reader, tables={self.dialect.normalize(node.identifier): schema}, star=schema)
        return Expressions(context, {}, scope, "where")(tree)

    def stored_schema(self, node: Node) -> Schema:
        """What the catalog and the YAML say of a node's table."""
        uid, dialect = node.unique_id, self.dialect
        hints = frozenset(dialect.normalize(column.name, column.quote) for column in node.columns)
        fields = [
            Field(name, Column(uid, name, catalog_type(data_type, dialect.name)))
            for stored, data_type in (node.catalog.columns if node.catalog else ())
            if (name := dialect.normalize(stored, quoted=True))
        ]
        return Schema((*fields, UnknownColumns(uid, uid, hints=hints, is_fallback=bool(fields))))

    def _resource(self, unique_id: str) -> Node | DataTest:
        return self.project.tests.get(unique_id) or self.project.nodes[unique_id]

    def _provenance(self, resource: Node | DataTest) -> Provenance:
        return provenance(resource, self.project)

    def _lowered(self, unique_id: str) -> Relation:
        node = self._resource(unique_id)
        if isinstance(node, DataTest):
            return self._query(node)
        if node.is_raw:
            return Relation(unique_id, node.resource_type, node.label, self.stored_schema(node))
        relation = self._query(node)
        if node.resource_type == "snapshot":
            return replace(relation, schema=self._with_snapshot_columns(node, relation.schema))
        relation = replace(relation, schema=in_contract_order(relation.schema, node, self.dialect))
        if stored_tables(self.project).may_add_columns(node):
            added = UnknownColumns(unique_id, unique_id, is_fallback=True)
            return replace(relation, schema=Schema((*relation.schema.entries, added)))
        return relation

    def _with_snapshot_columns(self, node: Node, schema: Schema) -> Schema:
        names = [*meta_columns(node, self.dialect).values()]
        return Schema((*schema.entries, *own_fields(node.unique_id, names)))

    def _query(self, resource: Node | DataTest) -> Relation:
        sql, origin = resource.compiled_code or "", self._provenance(resource)
        return self.lowered(resource, self.context(resource.unique_id, sql, origin))

    def lowered(
        self, resource: Node | DataTest, context: LoweringContext, tree: exp.Expr | None = None
    ) -> Relation:
        """The query of `context`, which need not be the compiled one. `tree` spares its parse."""
        origin = context.provenance
        try:
            plan = context.query(tree or self.parsed(resource, context), {}, None)
        except (NotUnderstoodError, TooLargeError) as error:
            plan = self._opaque(context, resource, str(error))
        except BUGS as error:
            raise_if_asked(error)
            # sqlglot accepts SQL that no warehouse does, and such a model must not stop the run.
            plan = self._opaque(context, resource, "its SQL has a shape that is not understood")
        for span in origin.spans:  # see `optional_filters.py` for what more it may do
            if span.marks_optional_sql:
                unseen = Unknown("environment", span.label, context.new_id())
                plan = plan._replace(
                    axiom=context.add(Filter(context.new_id(), plan.axiom, unseen))
                )
        if labels := [span.label for span in context.overlooked if self._may_vary(span)]:
            plan = plan._replace(
                axiom=context.barrier(plan.axiom, f"its SQL depends on {labels[0]}")
            )
        frozen = [*(span for span in origin.spans if span.jinja is None), *context.overlooked]
        flagged = [span.label for span in frozen if span.kind == "variable"]
        return Relation(
            resource.unique_id,
            resource.resource_type if isinstance(resource, Node) else "test",
            resource.label if isinstance(resource, Node) else resource.name,
            plan.schema,
            plan.axiom,
            tuple(context.axioms),
            tuple(context.uses),
            tuple(context.faults),
            tuple(context.placeholders),
            tuple(dict.fromkeys([*origin.variables, *flagged])),
            context.positions,
        )

    def _may_vary(self, span: Span) -> bool:
        """Whether a test must not freeze what it printed, as it may a `var()` with one value."""
        return span.kind == "environment" or reads_templated_var(span.jinja or "", self.project)

    def parsed(self, resource: Node | DataTest, context: LoweringContext) -> exp.Expr:
        """The tree of the context's SQL. Also notes there what of it came from the target."""
        if isinstance(resource, Node) and resource.language != "sql":
            raise NotUnderstoodError(f"it is a {resource.language.title()} model")
        sql = context.sql
        if not sql or sql.isspace():
            raise NotUnderstoodError("the manifest has no compiled SQL for it")
        if len(sql) > MAX_SQL_CHARACTERS:
            raise NotUnderstoodError(f"its SQL is over {MAX_SQL_CHARACTERS:,} characters long")
        try:
            context.tokens = tokens = self.dialect.sqlglot.tokenize(sql)
            if "|>" in sql:
                tokens = with_pipes_in_order(tokens)
            if _is_too_deep(tokens, sql):
                raise NotUnderstoodError(f"its SQL is nested over {MAX_NESTING} levels deep")
            spans = context.provenance.spans
            statements = parse(sql, self.dialect, with_placed_intervals(tokens, spans, sql))
        except SqlglotError as error:
            raise NotUnderstoodError(f"its SQL does not parse{_place(error)}") from error
        if literals := tuple(target_literals(tokens, resource, self.project)):
            context.provenance = context.provenance.with_spans(literals)
        if len(statements) != 1:
            raise NotUnderstoodError(f"its SQL has {len(statements)} statements")
        context.faults += stray_commas(tokens)
        materialized = resource.materialized if isinstance(resource, Node) else None
        context.faults += semicolons(tokens, materialized, self.project.adapter)
        context.overlooked += overlooked(context.provenance.spans, tokens, statements[0])
        if self.dialect.tables_shadow_columns and "array_agg" in sql.lower():
            unpack_rows(statements[0])
        return statements[0]

    def _opaque(self, context: LoweringContext, resource: Node | DataTest, reason: str) -> Lowered:
        """Forget what was lowered, and make the whole node one `Opaque` over its parents."""
        del context.axioms[:], context.uses[:], context.faults[:]
        context.positions = SqlPositions()
        parents = self.project.parents(context.node)
        inputs = [context.scan(self.relation(p)) for p in parents if p not in self._in_progress]
        axiom = context.add(Opaque(context.new_id(), tuple(plan.axiom for plan in inputs), reason))
        if getattr(resource, "language", "sql") == "sql" and len(context.sql) <= MAX_SQL_CHARACTERS:
            record_words(context, inputs, axiom.id)
        if isinstance(resource, DataTest):
            return Lowered(axiom, Schema())
        return Lowered(axiom, self.stored_schema(resource).owned_by(axiom.id))

    def context(self, unique_id: str, sql: str, origin: Provenance) -> LoweringContext:
        reader = self.project.tests.get(unique_id) or self.project.nodes.get(unique_id)

        def find_table(table: exp.Table) -> Relation:
            node = self._tables.find(table, reader)
            if node is not None and node.unique_id not in self._in_progress:
                return self.relation(node.unique_id)
            self.has_cut_a_cycle |= node is not None and node.unique_id != unique_id
            name = ".".join(self._tables.name_of(table))
            uid = f"external.{name}"
            return Relation(uid, "external", name, Schema((UnknownColumns(uid, uid),)))

        ephemeral = partial(self._ephemeral, unique_id)
        functions = self._functions
        return LoweringContext(
            unique_id, sql, self.dialect, functions, origin, find_table, ephemeral, lower_query
        )

    def _ephemeral(self, reader: str, cte: str) -> Relation | None:
        """The ephemeral model that dbt pasted into `reader` as this CTE. The graph has it once."""
        resource = self.project.nodes.get(reader) or self.project.tests.get(reader)
        if resource is None or not cte.startswith(CTE_PREFIX):
            return None
        for uid in (*resource.depends_on, *resource.injected_ctes):
            node = self.project.nodes.get(uid)
            is_pasted = node and node.materialized == "ephemeral" and node.compiled_code
            if node and is_pasted and cte.removeprefix(CTE_PREFIX) in (node.identifier, node.name):
                return self.relation(uid)
        return None


class AlteredGraph(Graph):
    """The graph if some relations had other columns, or some nodes other SQL.

    Only the nodes in `again` are lowered anew. Every relation then goes through `alter`.
    """

    def __init__(
        self,
        base: Graph,
        alter: Callable[[Relation], Relation],
        again: Collection[str],
        sql: Mapping[str, str] | None = None,
    ) -> None:
        self.project, self.dialect = base.project, base.dialect
        self._functions, self._tables = base._functions, base._tables
        self._relations, self._in_progress = {}, set()
        self.lowered_models, self.known_schemas, self.has_cut_a_cycle = [], {}, False
        self._base, self._alter, self._again, self._sql = base, alter, again, sql or {}

    def _lowered(self, unique_id: str) -> Relation:
        lower = super()._lowered if unique_id in self._again else self._base.relation
        return self._alter(lower(unique_id))

    def _resource(self, unique_id: str) -> Node | DataTest:
        resource = super()._resource(unique_id)
        sql = self._sql.get(unique_id)
        return resource if sql is None else structs.replace(resource, compiled_code=sql)

    def _provenance(self, resource: Node | DataTest) -> Provenance:
        found = super()._provenance(super()._resource(resource.unique_id))
        return structs.replace(found, spans=()) if resource.unique_id in self._sql else found


def _is_too_deep(tokens: list[Token], sql: str) -> bool:
    """The compiled parser recurses in C, where too deep a query would end the process."""
    if sum(map(sql.lower().count, ("(", "[", "{", "case"))) <= MAX_NESTING:
        return False
    return (
        max(accumulate([DEPTHS_WITH_CASE.get(t.token_type, 0) for t in tokens]), default=0)
        > MAX_NESTING
    )


def _place(error: SqlglotError) -> str:
    if not isinstance(error, ParseError) or not error.errors:
        return ""
    first = error.errors[0]
    return f" at line {first['line']} of the compiled code, near {first['highlight'][:40]!r}"
