"""The graph's nodes: relations, and the operations between them.

An axiom defines the columns that carry its `id` as their owner. Most let their inputs' columns
pass through as they are, so a filter or a join needs no mappings, and no list of columns either.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dbt_bcp.caching import cached
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import Read
from dbt_bcp.graph.schema import ANY, Schema
from dbt_bcp.graph.sql_positions import SqlPositions
from dbt_bcp.graph.storage.strategies import Strategy, name_of
from dbt_bcp.graph.syntax import field_of
from dbt_bcp.graph.terms import NULL, Call, Column, Term, Unknown, unknowns
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import SqlType
from dbt_bcp.graph.uses import Use

RelationKind = Literal[
    "source", "seed", "model", "snapshot", "test", "cte", "subquery", "external", "stored"
]
JoinKind = Literal["inner", "left", "full", "cross", "semi", "anti"]
SetKind = Literal["union", "except", "intersect"]


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """A dbt node, a named result inside one, an undeclared table, or `{{ this }}`: `stored`."""

    id: str  # a dbt node's unique_id
    kind: RelationKind
    name: str
    schema: Schema  # its names, for the columns of `root`; without a root, for its own
    root: Axiom | None = None
    # These are set on dbt nodes, and cover their CTEs and subqueries.
    axioms: tuple[Axiom, ...] = ()  # inputs first
    uses: tuple[Use, ...] = ()
    faults: tuple[str, ...] = ()  # why the SQL cannot bind, other than by a use
    placeholders: tuple[str, ...] = ()  # columns that an introspecting macro filled with NULL
    variables: tuple[str, ...] = ()  # the `var()`s that shaped the SQL and cannot be kept
    positions: SqlPositions = field(default_factory=SqlPositions)

    @property
    def scanned(self) -> list[Relation]:
        """The tables, CTEs and subqueries that its SQL reads."""
        return [axiom.relation for axiom in self.axioms if isinstance(axiom, Scan)]

    @property
    def is_node(self) -> bool:
        """Whether it is a dbt node that `ref()` or `source()` can name."""
        return self.kind in ("source", "seed", "model", "snapshot")

    @property
    def is_inline(self) -> bool:
        """Whether it is a CTE or a subquery, whose axioms belong to the node that reads it."""
        return self.kind in ("cte", "subquery")

    @property
    def opaque(self) -> str | None:
        """Why some of it is not understood, if so."""
        reasons = (a.reason for a in self.axioms if isinstance(a, Opaque) and not a.is_deliberate)
        return next(reasons, None)


@dataclass(frozen=True, eq=False, repr=False)
class Axiom:
    """One relational operation in a node's SQL, such as a scan, a filter or a join."""

    id: str  # `<unique_id>#<number>`

    @property
    def node(self) -> str:
        """The dbt node whose SQL it is part of."""
        return self.id.rpartition("#")[0]

    @property
    def operation(self) -> str:
        return type(self).__name__.lower()

    @property
    def inputs(self) -> tuple[Axiom, ...]:
        """Its input ports, in order."""
        return ()

    @cached
    def owners(self) -> frozenset[str]:
        """The axioms whose columns it may put out. Any other column is an outer query's."""
        return frozenset((self.id,)).union(*(port.owners for port in self.inputs))

    def reads(self, term: Term) -> bool:
        """Whether the term needs a column that this axiom puts out."""
        return not self.owners.isdisjoint(term.owners)

    def defines(self, term: Term) -> bool:
        """Whether the term needs a column that this very axiom defines."""
        return self.id in term.owners

    def definition(self, column: Column) -> Term | None:
        """The term that one of its own columns stands for, over one row of its input.

        A scan of a CTE or subquery, a projection and a group key have one. A dbt node's column
        has none, and neither has one that takes several rows or branches, such as `sum(x)`.
        """
        return None


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Axiom):
    """An operation with one input."""

    input: Axiom

    @property
    def inputs(self) -> tuple[Axiom, ...]:
        return (self.input,)


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Axiom):
    """Reads a relation. Each scan has columns of its own, so a self-join has two sets."""

    relation: Relation

    def column(self, column: Column) -> Term:
        return self.relation.schema.column(column.name)

    def definition(self, column: Column) -> Term | None:
        return self.column(column) if self.relation.is_inline else None


@dataclass(frozen=True, eq=False, repr=False)
class Values(Axiom):
    """A scan of constant rows. A select without FROM reads one row of no columns."""

    rows: tuple[Mapping[str, Term], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Projection(Unary):
    """Computes the items of a select list. A star's columns pass through it."""

    mappings: Mapping[str, Term]

    @property
    def operation(self) -> str:
        return "project"

    def definition(self, column: Column) -> Term | None:
        return self.mappings.get(column.name)


@dataclass(frozen=True, eq=False, repr=False)
class Filter(Unary):
    """WHERE, HAVING or QUALIFY: keeps the rows on which `predicate` is TRUE."""

    predicate: Term


@dataclass(frozen=True, eq=False, repr=False)
class Join(Axiom):
    """A right join is a left join with its ports swapped."""

    kind: JoinKind
    left: Axiom
    right: Axiom
    on: Term
    is_lateral: bool = False  # the right side reads the left's columns

    @property
    def operation(self) -> str:
        return f"{self.kind} join"

    @property
    def inputs(self) -> tuple[Axiom, ...]:
        return (self.left, self.right)


@dataclass(frozen=True, eq=False, repr=False)
class Aggregate(Unary):
    """GROUP BY `keys`, with aggregate calls as `measures`. Without keys it gives one row."""

    keys: Mapping[str, Term]
    measures: Mapping[str, Term]
    # If it has a ROLLUP, CUBE or GROUPING SETS: its items in order, as calls over the keys' terms.
    grouping_sets: tuple[Term, ...] = ()

    def definition(self, column: Column) -> Term | None:
        return self.keys.get(column.name)


@dataclass(frozen=True, eq=False, repr=False)
class Window(Unary):
    """Adds one column. DISTINCT ON is a `row_number` and a filter."""

    column: Column
    function: Term
    partition: tuple[Term, ...]
    order: tuple[Term, ...]  # each is `ordered`
    frame: Term | None = None  # a WindowSpec call over its offsets

    @property
    def keys(self) -> tuple[Term, ...]:
        """The expressions that decide which rows the function sees."""
        return (*self.partition, *self.order, *(self.frame.parts if self.frame else ()))


@dataclass(frozen=True, eq=False, repr=False)
class Distinct(Unary):
    """Keeps one of each set of equal rows."""

    schema: Schema  # the columns that it compares


@dataclass(frozen=True, eq=False, repr=False)
class SetOperation(Axiom):
    """UNION, EXCEPT or INTERSECT. Where the SQL has no ALL, a `Distinct` follows it."""

    kind: SetKind
    branches: tuple[Axiom, ...]
    schemas: tuple[Schema, ...]
    # For each branch, what it gives for each known column, before any implicit cast.
    mappings: tuple[Mapping[str, Term], ...]
    # For each branch, whether its open columns are known to line up with the first branch's.
    aligned: tuple[bool, ...]
    keeps_duplicates: bool = True
    by_name: bool = False

    @property
    def operation(self) -> str:
        return self.kind

    @property
    def inputs(self) -> tuple[Axiom, ...]:
        return self.branches

    @cached
    def owners(self) -> frozenset[str]:
        return frozenset((self.id,))

    def column(self, port: int, column: Column) -> Term:
        """What one branch gives for one of its columns."""
        if column.name in self.mappings[port]:
            return self.mappings[port][column.name]
        if self.aligned[port]:
            return self.schemas[port].column(column.name)
        return Unknown("ambiguous", column.name, self.id)

    def names_fields_alike(self, name: str) -> bool:
        """False if the branches' structs are known to differ, and so may be matched by position."""
        terms = (mapping.get(name, NULL) for mapping in self.mappings)
        return len({kind.innermost.field_names for kind in map(type_of, terms) if kind}) < 2


@dataclass(frozen=True, eq=False, repr=False)
class Sort(Unary):
    """ORDER BY, LIMIT, or a sample."""

    order: tuple[Term, ...]  # each is `ordered`
    count: Term | None = None
    offset: Term | None = None
    options: tuple[Term, ...] = ()  # what else picks rows: PERCENT, WITH TIES, BY, a sample
    first: int | None = None  # n, if it keeps the first n rows and no others

    @property
    def limits(self) -> tuple[Term, ...]:
        return tuple(term for term in (self.count, self.offset, *self.options) if term is not None)

    @property
    def is_limited(self) -> bool:
        return bool(self.limits)

    @property
    def keys(self) -> tuple[Term, ...]:
        """What it sorts by, and those of its limits that read data."""
        reading = (term for term in self.limits if term.columns or unknowns(term, "subquery"))
        return (*(key.parts[0] for key in self.order), *reading)

    @property
    def operation(self) -> str:
        return "limit" if self.is_limited else "sort"


@dataclass(frozen=True, eq=False, repr=False)
class Elements:
    """One row for each element of an array, or for each value of a series."""

    array: Term
    values: frozenset[str]  # the names of the column that holds it
    index: str | None = None  # the column that holds its position, counted from `first`
    first: int = 1
    may_be_object: bool = False  # the input may be one, and then has rows though `array` is NULL
    has_fields: bool = False  # any other column is a field of the element


@dataclass(frozen=True, eq=False, repr=False)
class Listed:
    """Rows that the SQL spells out, over the input's columns: `unnest([a, b])`, or UNPIVOT."""

    rows: tuple[Mapping[str, Term], ...]
    label: str | None = None  # a column that holds another constant in each
    required: str | None = None  # a row is left out if this column is NULL


@dataclass(frozen=True, eq=False, repr=False)
class Grouped:
    """PIVOT's one row for each group."""

    keys: tuple[Term, ...]
    is_open: bool  # the input's unknown columns are keys too
    measures: Mapping[str, Term]  # of the columns whose names are known


@dataclass(frozen=True, eq=False, repr=False)
class Expand(Unary):
    """Unnest, flatten, a table function or a pivot. Its own columns come from `arguments`."""

    name: str
    arguments: tuple[Term, ...]
    # How many rows each input row gives. A pivot merges rows instead.
    rows: Literal["one", "some", "any", "merged"]
    # A function in a select list that nobody declares. It may return many rows, or just a value.
    is_undeclared_function: bool = False
    makes: Elements | Listed | Grouped | None = None  # what `arguments` mean, if that is known

    @property
    def operation(self) -> str:
        return self.name

    def sources(self, name: str) -> tuple[Term, ...]:
        """What one of its own columns is computed from."""
        match self.makes:
            case Listed(rows) if name in rows[0]:
                return tuple(row[name] for row in rows)
            case Grouped(measures=measures) if name in measures:
                return (measures[name],)
        return self.arguments

    def part(self, name: str) -> Read | None:
        """The part of an array that one of its own columns holds: an element, or a field of it."""
        made = self.makes
        if not isinstance(made, Elements) or name in (made.index, ANY):
            return None
        if name in made.values:
            return Read(made.array, ())
        return Read(made.array, (name.lower(),)) if made.has_fields else None


@dataclass(frozen=True, eq=False, repr=False)
class Spread(Expand):
    """`geo.*`: a column for each field of its one argument, also for those that nobody lists."""

    dialect: Dialect = field(kw_only=True)

    def definition(self, column: Column) -> Term | None:
        if column.name == ANY:
            return None
        return field_of(self.arguments[0], self.dialect.identifier(column.name))


@dataclass(frozen=True, eq=False, repr=False)
class Opaque(Axiom):
    """SQL that is not understood. No rule is pushed through it, and nothing is known of it."""

    ports: tuple[Axiom, ...]
    reason: str
    # The SQL is understood and its columns pass through, but it holds only for this compile.
    is_deliberate: bool = False
    outer: tuple[Term, ...] = ()  # the columns of enclosing queries that it may name

    @property
    def inputs(self) -> tuple[Axiom, ...]:
        return self.ports


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """The rows that a run gives to its strategy."""

    query: Relation
    is_incremental: bool | None = None  # the runs that it is for; None for all
    retyped: frozenset[str] = frozenset()  # the columns to which a full run gives another type


@dataclass(frozen=True, eq=False, repr=False)
class Materialize(Axiom):
    """`table := apply(strategy, table, batch)`: one run of an incremental model or a snapshot.

    It stands between the node's table and its SELECT, so its rules read the table's own columns.
    """

    strategy: Strategy
    batches: tuple[Batch, ...]
    casts: Mapping[str, SqlType]  # by column, what a contract does to the batch's values
    lacks_a_part: bool = False  # some of its SQL is unknown, which the other compile would show
    period: Term | None = None  # of a microbatch: rows that the run surely loads, if that is known
    reloads_all: bool = False  # every run has the SELECT of the first

    @property
    def inputs(self) -> tuple[Axiom, ...]:
        return tuple(batch.query.root for batch in self.batches if batch.query.root)

    @property
    def operation(self) -> str:
        return name_of(self.strategy)


def ordered(key: Term, is_descending: bool, nulls_first: bool) -> Call:
    """A key of an ORDER BY with its direction, which `Call.flag` reads."""
    flags = ("desc", "constant", is_descending or None), ("nulls_first", "constant", nulls_first)
    return Call("Ordered", (key,), (("this", "one", 1), *flags))


def row_terms(axiom: Axiom) -> tuple[Term, ...]:
    """The expressions that decide which rows an axiom gives, or in which order.

    Only column lineage counts the keys of an ORDER BY without LIMIT. Simulation and the comparison
    of states leave such a `Sort` out.
    """
    match axiom:
        case Filter():
            return (axiom.predicate,)
        case Join():
            return (axiom.on,)
        case Aggregate():
            return tuple(axiom.keys.values())
        case Sort():
            return axiom.keys
        case Expand() if axiom.rows != "one":
            return axiom.arguments
    return ()


def compared_schemas(axiom: Axiom) -> tuple[Schema, ...]:
    """The inputs whose whole rows it compares, so that each of their columns decides its rows."""
    if isinstance(axiom, Distinct):
        return (axiom.schema,)
    return axiom.schemas if isinstance(axiom, SetOperation) and axiom.kind != "union" else ()
