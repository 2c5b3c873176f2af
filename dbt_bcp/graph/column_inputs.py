"""Follows the columns inside one node's SQL back to the dbt nodes that it reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Distinct,
    Expand,
    Filter,
    Join,
    Opaque,
    Projection,
    Relation,
    Scan,
    SetOperation,
    Sort,
    Values,
    Window,
    compared_schemas,
    row_terms,
)
from dbt_bcp.graph.fields import Path, members, passed_on, read_of
from dbt_bcp.graph.schema import ANY, Schema
from dbt_bcp.graph.terms import Column, Term, Unknown, is_unplaced


class ColumnInput(NamedTuple):
    """A column of a dbt node that some SQL reads."""

    node: str
    column: str
    is_certain: bool = True
    is_value: bool = True  # rather than a key that partitions or orders a window
    field: Path = ()  # the part of it that is read

    @property
    def label(self) -> str:
        """`geo.lat`."""
        return ".".join((self.column, *self.field))


ColumnInputs = frozenset[ColumnInput]
_NONE: ColumnInputs = frozenset()


def clause_of(axiom: Axiom) -> str:
    """The clause in which a person would look for an operation."""
    if isinstance(axiom, Filter):
        below = axiom.input
        if isinstance(below, Window) or (isinstance(below, Filter) and clause_of(below) != "where"):
            return "qualify"
        return "having" if isinstance(below, Aggregate) else "where"
    return _CLAUSES.get(type(axiom), "select")


_CLAUSES: dict[type[Axiom], str] = {
    Join: "join",
    Aggregate: "group by",
    Distinct: "distinct",
    SetOperation: "set operation",
    Sort: "order by",
    Expand: "expand",
    Window: "window",
    Opaque: "opaque",
}


def terms_of(axiom: Axiom) -> tuple[Term, ...]:
    """The expressions that an axiom evaluates."""
    match axiom:
        case Projection():
            return tuple(axiom.mappings.values())
        case Aggregate():
            return (*axiom.keys.values(), *axiom.measures.values())
        case Window():
            return (axiom.function, *axiom.keys)
        case Expand():
            return axiom.arguments
    return row_terms(axiom)


class InputFinder:
    """Finds the `ColumnInput`s of any term in one node's SQL, through its CTEs and subqueries."""

    def __init__(self, relation: Relation) -> None:
        self.relation = relation
        self._axioms = {axiom.id: axiom for axiom in relation.axioms}
        self._traced: dict[tuple[str, str, Path], ColumnInputs] = {}

    def output(self, name: str, field: Path = ()) -> ColumnInputs:
        """What one of the node's own columns, or a field of it, is computed from."""
        return self.term(self.relation.schema.column(name), field)

    def term(self, term: Term, field: Path = ()) -> ColumnInputs:
        if isinstance(term, Column):
            key = term.owner, term.name, field
            if key not in self._traced:
                self._traced[key] = self._column(term, field)
            return self._traced[key]
        if not term.columns:
            return _NONE
        if isinstance(term, Unknown) and term.kind == "ambiguous":
            return _doubted(self.terms(term.parts, field))
        if read := read_of(term):
            return self.term(read.whole, read.path + field)
        if not field:
            return self.terms(term.parts)
        named = [value for name, value in members(term).items() if name.lower() == field[0]]
        if named:
            return self.terms(named, field[1:])
        results = passed_on(term)
        return self.terms(results, field) | self.terms(p for p in term.parts if p not in results)

    def terms(self, terms: Iterable[Term], field: Path = ()) -> ColumnInputs:
        return _NONE.union(*[self.term(term, field) for term in terms])

    def stars(self, schemas: Iterable[Schema]) -> ColumnInputs:
        """What all the columns of these schemas are computed from."""
        return self.terms(term for schema in schemas for term in schema.every_column(stale=True))

    def row_inputs(self) -> Iterator[tuple[str, ColumnInputs]]:
        """The columns that decide which rows there are, by clause."""
        for axiom in self.relation.axioms:
            if found := self._deciding(axiom):
                yield clause_of(axiom), found

    def _deciding(self, axiom: Axiom) -> ColumnInputs:
        if isinstance(axiom, Opaque) and not axiom.is_deliberate:
            return self._unseen(axiom)
        return self.terms(row_terms(axiom)) | self.stars(compared_schemas(axiom))

    def _column(self, column: Column, field: Path) -> ColumnInputs:
        axiom, name = self._axioms.get(column.owner), column.name
        match axiom:
            case Scan() if axiom.relation.is_node:
                return frozenset((ColumnInput(axiom.relation.id, name, field=field),))
            case Scan() if axiom.relation.is_inline and name == ANY:
                return self.terms(axiom.relation.schema.unlisted(stale=True))
            case Axiom() if definition := axiom.definition(column):
                return self.term(definition, field)
            case Aggregate():
                return self.term(axiom.measures[name], field)
            case Window():
                keys = {key._replace(is_value=False) for key in self.terms(axiom.keys)}
                return self.term(axiom.function, field) | keys
            case SetOperation():
                ports = len(axiom.branches) if axiom.kind == "union" else 1
                field = field if field and axiom.names_fields_alike(name) else ()
                return _NONE.union(*(self._branch(axiom, n, column, field) for n in range(ports)))
            case Expand() if part := axiom.part(name):
                return self.term(part.whole, part.path + field)
            case Expand():
                return self.terms(axiom.sources(name))
            case Values():
                return self.terms(row[name] for row in axiom.rows if name in row)
            case Opaque():
                return self._unseen(axiom)
        return _NONE

    def _branch(self, axiom: SetOperation, port: int, column: Column, field: Path) -> ColumnInputs:
        schema = axiom.schemas[port]
        if column.name == ANY:
            return self.terms(schema.unlisted(stale=True))
        term = axiom.column(port, column)
        if not is_unplaced(term):
            return self.term(term, field)
        # Stars whose order is unknown: most often the columns of one name line up.
        return _doubted(
            self.terms(schema.candidates(column.name) or schema.every_column(stale=True))
        )

    def _unseen(self, axiom: Opaque) -> ColumnInputs:
        """SQL that is not understood may read any column of what it scans, and what it names."""
        read = [port.relation for port in axiom.ports if isinstance(port, Scan)]
        inner = self.stars(relation.schema for relation in read if relation.is_inline)
        nodes = {ColumnInput(r.id, ANY) for r in read if r.is_node}
        return _doubted(inner | nodes | self.terms(axiom.outer))


def _doubted(inputs: ColumnInputs) -> ColumnInputs:
    return frozenset(found._replace(is_certain=False) for found in inputs)
