"""What may be trusted of a model's SQL, when the question is which columns its table has."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from msgspec import Struct, structs

from dbt_bcp.graph.axioms import Axiom, Relation, Scan
from dbt_bcp.graph.graph import AlteredGraph, Graph
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.project.nodes import DeclaredColumn, Node
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.propagation.results import Stop, stop_of
from dbt_bcp.propagation.schema_tests.templates import Template

_BUILT_FROM_ITS_SELECT = ("view", "table", "incremental", "snapshot", "ephemeral")
# Where dbt creates a table with a contract from its declared columns, in their order.
_CREATES_FROM_CONTRACT = ("duckdb", "postgres", "redshift", "snowflake", "bigquery")


def stop(node: str, code: ReasonCode, words: str) -> Stop:
    return stop_of(node, "model", Reason(code, words))


class Model(Struct, frozen=True, dict=True):
    node: Node
    relation: Relation  # with no source's columns taken from the catalog, which may be stale
    template: Template
    altered: Stop | None  # why its table may have other columns than its SELECT
    contract: tuple[DeclaredColumn, ...]  # the columns without which it does not build
    is_created_from_contract: bool

    @cached_property
    def axioms(self) -> dict[str, Axiom]:
        return {axiom.id: axiom for axiom in self.relation.axioms}

    @property
    def varies(self) -> Stop | None:
        cause = self.template.depends_on
        words = f"its columns may depend on {cause}"
        return stop(self.node.unique_id, "varies_by_run", words) if cause else None


class Models:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.project = graph, graph.project
        self._models: dict[str, Model] = {}
        self._seen: set[str] = set()
        self._again: set[str] = set()
        has_catalog = any(node.catalog for node in self.project.nodes.values())
        self._bare = AlteredGraph(graph, _uncatalogued, self._again) if has_catalog else None

    def __getitem__(self, unique_id: str) -> Model:
        if unique_id not in self._models:
            node = self.project.nodes[unique_id]
            contract = _contract(node)
            is_created = (
                node.materialized != "view" and self.project.adapter in _CREATES_FROM_CONTRACT
            )
            self._models[unique_id] = Model(
                node,
                self._relation(unique_id),
                Template(node, self.project, self.graph.dialect),
                self._altered(node),
                contract,
                bool(contract) and is_created,
            )
        return self._models[unique_id]

    def _relation(self, unique_id: str) -> Relation:
        if self._bare is None:
            return self.graph.relation(unique_id)
        self._mark(unique_id)
        return self._bare.relation(unique_id)

    def _mark(self, unique_id: str) -> None:
        """Only a model whose columns may come through a star is lowered again."""
        if unique_id in self._seen:
            return
        self._seen.add(unique_id)
        relation = self.graph.relation(unique_id)
        if relation.root is not None and not _lists_its_columns(relation):
            self._again.add(unique_id)
            for axiom in relation.axioms:
                if isinstance(axiom, Scan) and axiom.relation.is_node:
                    self._mark(axiom.relation.id)

    def _altered(self, node: Node) -> Stop | None:
        uid, partition = node.unique_id, node.config.get("partition_by")
        if node.materialized not in _BUILT_FROM_ITS_SELECT:
            words = f"with `materialized: {node.materialized}` its columns may not be its SELECT's"
            return stop(uid, "table_config", words)
        if isinstance(partition, dict) and partition.get("time_ingestion_partitioning"):
            return stop(uid, "table_config", "`time_ingestion_partitioning` takes away a column")
        alteration = stored_tables(self.project).alteration(node)
        return alteration and stop(uid, *alteration)


def _contract(node: Node) -> tuple[DeclaredColumn, ...]:
    is_checked = node.materialized in ("view", "table", "incremental") and node.language == "sql"
    return node.columns if node.contract_enforced and is_checked else ()


def _lists_its_columns(relation: Relation) -> bool:
    """Whether each of its columns is an item of a select list, with no input's star in between."""
    selects = relation.positions.selects
    if relation.schema.unknown_columns:
        return False
    if not any(select.stars for select in selects):
        return True
    axioms = {axiom.id: axiom for axiom in relation.axioms}
    items = {(select.project, item.name) for select in selects for item in select.items}

    def is_item(term: Term) -> bool:
        if not isinstance(term, Column):
            return False
        if isinstance(scan := axioms.get(term.owner), Scan):
            return scan.relation.is_inline and is_item(scan.column(term))
        return (term.owner, term.name) in items

    return all(map(is_item, relation.schema.terms))


def _uncatalogued(relation: Relation) -> Relation:
    if relation.root is not None:
        return relation
    runs = (structs.replace(run, is_fallback=False) for run in relation.schema.unknown_columns)
    return replace(relation, schema=Schema(tuple(runs)))
