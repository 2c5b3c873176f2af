"""The type of a table's column: one that the SQL or a contract states, or that of a source's."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.graph.axioms import Aggregate, Scan, SetOperation, Window
from dbt_bcp.graph.operators import COMPARISONS
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.terms import Call, Column, Term
from dbt_bcp.graph.types import BIGINT, BOOLEAN, SqlType, parse_type
from dbt_bcp.propagation.results import Stop
from dbt_bcp.propagation.schema_tests.models import Model, Models, stop
from dbt_bcp.propagation.schema_tests.reported_types import reported_type

_RETURNS = {
    **dict.fromkeys(("Count", "RowNumber", "Rank", "DenseRank"), BIGINT),
    **dict.fromkeys(("And", "Or", "Not", "IsNull", "In", *COMPARISONS), BOOLEAN),
}
_OTHER_FORMATS = ("table_format", "catalog_name")  # an Iceberg table has types of its own


class Copy(NamedTuple):
    """A column of a source or a seed."""

    node: str
    column: str


class Typing(NamedTuple):
    type: str | Copy | Stop  # a name as the adapter reports it, or why none is known
    crossed: frozenset[str] = frozenset()  # the models whose SQL says so


class ColumnTypes:
    def __init__(self, models: Models) -> None:
        self._models, self._project, self._dialect = models, models.project, models.graph.dialect
        self._typings: dict[Column, Typing] = {}

    def of(self, unique_id: str, name: str) -> Typing:
        """`name` is normalized."""
        column = Column(unique_id, name)
        if self._project.nodes[unique_id].is_raw:
            return Typing(Copy(unique_id, name))
        if column not in self._typings:
            found = self._of_table(self._models[unique_id], name)
            self._typings[column] = found._replace(crossed=found.crossed | {unique_id})
        return self._typings[column]

    def _of_table(self, model: Model, name: str) -> Typing:
        uid = model.node.unique_id
        if model.altered:
            return Typing(model.altered)
        if key := next(filter(model.node.config.get, _OTHER_FORMATS), None):
            return Typing(stop(uid, "table_config", f"its config `{key}` may change its types"))
        if model.contract and model.node.materialized != "view":
            declared = (c for c in model.contract if c.name.lower() == name.lower())
            text = next((column.data_type for column in declared), None)
            return self._named(model, parse_type(text, self._dialect.name) if text else None)
        if len(self._models.graph.relation(uid).schema.known(name)) > 1:
            return Typing(stop(uid, "unresolved_column", f"it has two columns named {name}"))
        if model.varies:
            return Typing(model.varies)
        return self._of_term(model, model.relation.schema.column(name))

    def _of_term(self, model: Model, term: Term | None) -> Typing:
        if isinstance(term, Call):
            is_cast = term.op in ("Cast", "TryCast")
            return self._named(model, term.type if is_cast else _RETURNS.get(term.op))
        if not isinstance(term, Column) or is_pseudo_column(term.name, self._dialect.name):
            return self._named(model, None)
        if term not in self._typings:
            self._typings[term] = self._of_column(model, term)
        return self._typings[term]

    def _of_column(self, model: Model, column: Column) -> Typing:
        match axiom := model.axioms.get(column.owner):
            case Scan() if axiom.relation.is_node:
                return self.of(axiom.relation.id, column.name)
            case Aggregate() if column.name in axiom.measures:
                return self._of_term(model, axiom.measures[column.name])
            case Window():
                return self._of_term(model, axiom.function)
            case SetOperation():
                branches = (axiom.column(port, column) for port in range(len(axiom.branches)))
                return self._of_union(model, [self._of_term(model, term) for term in branches])
        return self._of_term(model, axiom.definition(column) if axiom else None)

    def _of_union(self, model: Model, branches: list[Typing]) -> Typing:
        first = branches[0].type
        if any(branch.type != first for branch in branches):
            words = "the branches of a union are not known to give it one type"
            return Typing(stop(model.node.unique_id, "set_operation", words))
        return Typing(first, frozenset().union(*(branch.crossed for branch in branches)))

    def _named(self, model: Model, kind: SqlType | None) -> Typing:
        if name := reported_type(kind, self._project):
            return Typing(name)
        words = "no cast or contract states the column's type"
        words = f"the adapter's name for {kind.name} is not known" if kind else words
        return Typing(stop(model.node.unique_id, "unknown_type", words))
