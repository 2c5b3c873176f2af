"""A model's meaning in a form that two states can compare.

CTEs, subqueries, aliases and projections dissolve: each output column becomes one term over the
columns of dbt nodes, and the rows become one term of filters, joins and groupings.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Relation, compared_schemas, row_terms
from dbt_bcp.graph.column_inputs import clause_of
from dbt_bcp.graph.schema import ANY, Schema
from dbt_bcp.graph.terms import (
    Call,
    Column,
    Literal,
    Subquery,
    Term,
    Unknown,
    Variable,
    conjuncts,
    is_unplaced,
)
from dbt_bcp.state_diff.canonical_terms import IN_CONTEXT, CanonicalTerms
from dbt_bcp.state_diff.unlowered_clauses import UnloweredClauses


@dataclass(frozen=True)
class Facet:
    """One thing that decides the rows, as a reviewer would name it."""

    clause: str
    words: str = ""
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True)
class Names:
    """How one state's references translate into what both states call them."""

    node: Callable[[str], str]
    column: Callable[[str, str], str]
    missing: Mapping[str, Column]  # names that an input has lost
    attested: frozenset[tuple[str, str]]  # columns that either state names beyond doubt


@dataclass(frozen=True)
class _RowSource:
    """The rows of `source` on which all the `conditions` hold, in whichever clause they stand."""

    source: Term
    conditions: frozenset[Term] = frozenset()


class NormalForm:
    """One state of a model: its `rows` and each `column` as terms that can be compared."""

    def __init__(
        self,
        relation: Relation,
        terms: CanonicalTerms,
        names: Names,
        unlowered: UnloweredClauses,
        text: str,
        lookups: Collection[axioms.Join] = (),
    ) -> None:
        """`text` stands for SQL that is opaque. `lookups` are joins that change no row count."""
        self.schema = relation.schema
        self.facets = [Facet(clause, sql) for clause, sql in unlowered.rows]
        self._terms, self._names, self._unlowered, self._text = terms, names, unlowered, text
        self._axioms = {axiom.id: axiom for axiom in relation.axioms}
        self._rows: dict[str, _RowSource] = {}
        self._values: dict[Term, Term] = {}
        self._scans: dict[str, Counter[str]] = {}
        self._sides: dict[str, str] = {}
        self._lookups = {join.right.id: join for join in lookups}
        for axiom in relation.axioms:
            if isinstance(axiom, axioms.Join) and not self._is_lookup(axiom):
                self._label_sides(axiom)
        assert relation.root is not None
        extra = terms.make("Tuple", *(terms.make("Residue", *entry) for entry in unlowered.rows))
        self.rows = terms.make("Rows", self._rows_term(relation.root), extra)

    def column(self, name: str) -> Term:
        return self._value(self.schema.column(name))

    def stars(self) -> frozenset[Term]:
        """The tables that its unknown columns come from."""
        return frozenset(map(self._terms.plain, self.unnamed()))

    def unnamed(self) -> frozenset[Term]:
        """The values of its unknown columns."""
        return frozenset(self._unlisted(self.schema))

    def _unlisted(self, schema: Schema) -> list[Term]:
        return list(map(self._value, schema.unlisted()))

    def _value(self, term: Term) -> Term:
        if term not in self._values:
            self._values[term] = self._terms.one(self._translated(term))
        return self._values[term]

    def _translated(self, term: Term) -> Term:
        if isinstance(term, Column):
            value, side = self._defined(term), self._sides.get(term.owner)
            if join := self._lookups.get(term.owner):
                value = self._terms.make(IN_CONTEXT, value, self._match(join))
            return value if side is None else self._terms.make(IN_CONTEXT, value, side)
        if isinstance(term, Variable):
            return Unknown("environment", term.jinja, "")
        plan = term.plan if isinstance(term, (Subquery, Unknown)) else None
        if plan:
            self._label_correlated(plan, term)
        rows = self._rows_term(plan) if plan else None
        parts = tuple(map(self._value, term.parts))
        if rows is not None:
            inner = self._terms.one(Unknown("subquery", "a subquery", "", parts))
            return self._terms.make(IN_CONTEXT, inner, rows)
        if not isinstance(term, Unknown):
            return term.with_parts(parts)
        if term.kind == "missing" and term.text in self._names.missing:
            return self._names.missing[term.text]
        is_an_inputs = all(isinstance(a, Column) and a.name == term.text for a in term.args)
        if term.kind == "ambiguous" and is_an_inputs:  # the other state may say which is meant
            known = self._names.attested
            meant = [p for p in parts if all((c.owner, c.name) in known for c in p.columns)]
            if len(meant) == 1:
                return meant[0]
        return Unknown(term.kind, self._unlowered.qualified(term.text.lower()), "", parts)

    def _defined(self, column: Column) -> Term:
        axiom, name, make = self._axioms.get(column.owner), column.name, self._terms.make
        match axiom:
            case axioms.Scan() if axiom.relation.is_inline and name == ANY:
                values = self._unlisted(axiom.relation.schema)
                return values[0] if len(values) == 1 else make("Tuple", *values)
            case Axiom() if definition := axiom.definition(column):
                return self._value(definition)
            case axioms.Scan():
                node = self._names.node(axiom.relation.id)
                return self._terms.one(Column(node, self._names.column(node, name)))
            case axioms.Aggregate():
                return make(IN_CONTEXT, self._value(axiom.measures[name]), self._rows_term(axiom))
            case axioms.Window():
                return self._window(axiom)
            case axioms.SetOperation():
                ports = range(len(axiom.branches))
                values = [self._branch(axiom, port, column) for port in ports]
                one = values[0] if len(set(values)) == 1 else make("Tuple", *values)
                return make(IN_CONTEXT, one, self._rows_term(axiom))
            case axioms.Values():
                return make("Tuple", *(self._value(row[name]) for row in axiom.rows if name in row))
            case axioms.Expand():
                arguments = tuple(map(self._value, axiom.arguments))
                return self._terms.one(Unknown("expansion", name, "", arguments))
        return make(IN_CONTEXT, self._terms.one(Column("", name)), self._text if axiom else "")

    def _window(self, axiom: axioms.Window) -> Term:
        terms, frames = self._terms, self._unlowered.frames_of(axiom.function)
        partition = terms.set_of(map(self._value, axiom.partition))
        order = terms.make("Tuple", *map(self._value, axiom.order))
        parts = self._value(axiom.function), partition, order
        window = terms.one(Unknown("window", " ".join(frames), "", parts))
        return terms.make(IN_CONTEXT, window, self._rows_term(axiom.input))

    def _branch(self, axiom: axioms.SetOperation, port: int, column: Column) -> Term:
        if column.name == ANY:
            return self._terms.make("Tuple", *self._unlisted(axiom.schemas[port]))
        term = axiom.column(port, column)
        if is_unplaced(term):  # it may be any of the branch's columns
            return self._terms.make("Tuple", *map(self._value, axiom.schemas[port].every_column()))
        return self._value(term)

    def _rows_term(self, axiom: Axiom) -> Term:
        rows = self._row_source(axiom)
        if not rows.conditions:
            return rows.source
        return self._terms.make("Filtered", rows.source, self._terms.set_of(rows.conditions))

    def _row_source(self, axiom: Axiom) -> _RowSource:
        if axiom.id not in self._rows:
            self._rows[axiom.id] = self._derived(axiom)
        return self._rows[axiom.id]

    def _derived(self, axiom: Axiom) -> _RowSource:
        match axiom:
            case axioms.Scan(relation=relation) if relation.is_inline:
                assert relation.root is not None
                return self._row_source(relation.root)
            case axioms.Scan():
                node = self._names.node(axiom.relation.id)
                self.facets.append(Facet("from", node))
                return _RowSource(self._terms.make("Scan", node))
            case axioms.Filter():
                below, conditions = self._row_source(axiom.input), self._conditions(axiom.predicate)
                self.facets += (Facet(clause_of(axiom), "", (c,)) for c in conditions)
                return _RowSource(below.source, below.conditions.union(conditions))
            case axioms.Join() if self._is_lookup(axiom):
                self.facets.append(Facet("lookup", axiom.operation, self._on(axiom)))
                return self._row_source(axiom.left)
            case axioms.Join():
                return self._joined(axiom)
        if self._keeps_rows(axiom):
            return self._row_source(axiom.inputs[0])
        inputs = [self._rows_term(port) for port in axiom.inputs]
        words, terms = self._operation(axiom)
        if words or terms or not isinstance(axiom, axioms.Values):
            self.facets.append(Facet(clause_of(axiom), words, terms))
        source = self._terms.make("Step", axiom.operation, words, *terms, *inputs)
        return _RowSource(source)

    def _keeps_rows(self, axiom: Axiom) -> bool:
        match axiom:
            case axioms.Sort():  # a LIMIT that only some targets have is not in `unlowered`
                is_fixed = any(clause == "limit" for clause, _ in self._unlowered.rows)
                return not (axiom.is_limited and is_fixed)
            case axioms.Expand():  # a function that nobody declares is taken for a value
                return axiom.rows == "one" or axiom.is_undeclared_function
            case axioms.Opaque():
                return axiom.is_deliberate
        return isinstance(axiom, (axioms.Projection, axioms.Window))

    def _operation(self, axiom: Axiom) -> tuple[str, tuple[Term, ...]]:
        """The words and the values that tell it from another operation of its kind."""
        compared = compared_schemas(axiom) or _unaligned_branches(axiom)
        terms = (*row_terms(axiom), *(t for schema in compared for t in schema.every_column()))
        values = tuple(map(self._value, terms))
        match axiom:
            case axioms.Aggregate() | axioms.Distinct():
                return "", self._terms.ordered(set(values))
            case axioms.SetOperation():
                return f"{axiom.kind} all" if axiom.keeps_duplicates else axiom.kind, values
            case axioms.Expand():
                return f"outer {axiom.name}" if axiom.rows == "some" else axiom.name, values
            case axioms.Values():
                return f"{len(axiom.rows)} rows" if any(axiom.rows) else "", ()
            case axioms.Opaque() if all(isinstance(port, axioms.Scan) for port in axiom.ports):
                return self._text, ()
        return "", values

    def _conditions(self, predicate: Term) -> list[Term]:
        """Its conjuncts, but for those that Jinja prints in some runs only, compared as text."""
        values = (self._value(c) for c in conjuncts(predicate) if not _is_of_the_run(c))
        return [value for value in values if not _is_padding(value)]

    def _is_lookup(self, join: axioms.Join) -> bool:
        return self._lookups.get(join.right.id) is join

    def _match(self, lookup: axioms.Join) -> Term:
        """What decides which row a lookup finds."""
        return self._terms.set_of([self._rows_term(lookup.right), *self._on(lookup)])

    def _on(self, lookup: axioms.Join) -> tuple[Term, ...]:
        """A lookup's ON conditions, which read any candidate row rather than the match."""

        def value(term: Term) -> Term:
            if not lookup.right.reads(term):
                return self._value(term)
            if isinstance(term, Column):
                return self._terms.make(IN_CONTEXT, self._defined(term), "candidate")
            return self._terms.one(term.with_parts(tuple(map(value, term.parts))))

        return self._terms.ordered(set(map(value, conjuncts(lookup.on))))

    def _joined(self, join: axioms.Join) -> _RowSource:
        terms, left, right = self._terms, self._row_source(join.left), self._row_source(join.right)
        conditions = terms.ordered(set(self._conditions(join.on)))
        self.facets.append(Facet("join", join.operation, conditions))
        if join.kind in ("inner", "cross") and not self._twins(join):
            # Their conditions mean the same in ON and in WHERE.
            factors = (*_factors(left.source), *_factors(right.source))
            product = terms.make("Product", *terms.ordered(factors))
            return _RowSource(product, left.conditions.union(right.conditions, conditions))
        matches = self._rows_term(join.right), terms.set_of(conditions)
        if join.kind == "full":
            return _RowSource(terms.make("Join", join.kind, self._rows_term(join.left), *matches))
        return _RowSource(terms.make("Join", join.kind, left.source, *matches), left.conditions)

    def _label_sides(self, join: axioms.Join) -> None:
        """A join may pad a side's columns, or read the same table on both sides."""
        padded = {"left": [join.right], "full": [join.left, join.right]}.get(join.kind, [])
        labels = [(side, "padded") for side in padded]
        labels += [(join.right, f"twin {twins}")] if (twins := self._twins(join)) else []
        for side, label in labels:
            for owner in side.owners:
                self._sides[owner] = f"{self._sides.get(owner, '')} {label}"

    def _label_correlated(self, plan: Axiom, subquery: Term) -> None:
        """A subquery may compare a table's row with the outer query's row of the same table."""
        inside = [self._axioms[owner] for owner in plan.owners & self._axioms.keys()]
        terms = [subquery, *(a.predicate for a in inside if isinstance(a, axioms.Filter))]
        terms += (axiom.on for axiom in inside if isinstance(axiom, axioms.Join))
        outer = {column.owner for term in terms for column in term.columns} - plan.owners
        tables = {t for o in outer & self._axioms.keys() for t in self._scanned(self._axioms[o])}
        for scan in inside:
            if isinstance(scan, axioms.Scan) and not tables.isdisjoint(self._scanned(scan)):
                side = self._sides.get(scan.id, "").removesuffix(" inner")
                self._sides[scan.id] = f"{side} inner"

    def _twins(self, join: axioms.Join) -> int:
        """How many scans on its left read a table that its right reads too."""
        return sum(self._scanned(join.left)[node] for node in self._scanned(join.right))

    def _scanned(self, axiom: Axiom) -> Counter[str]:
        if axiom.id not in self._scans:
            if isinstance(axiom, axioms.Join) and self._is_lookup(axiom):
                found = self._scanned(axiom.left)
            elif not isinstance(axiom, axioms.Scan):
                found = sum(map(self._scanned, axiom.inputs), Counter[str]())
            elif axiom.relation.is_node or axiom.relation.root is None:
                found = Counter([axiom.relation.id])
            else:
                found = self._scanned(axiom.relation.root)
            self._scans[axiom.id] = found
        return self._scans[axiom.id]


def _unaligned_branches(axiom: Axiom) -> tuple[Schema, ...]:
    """A union's branches whose values land in unknown columns, and so count among its rows."""
    if not isinstance(axiom, axioms.SetOperation) or axiom.by_name or not axiom.schemas[0].is_open:
        return ()
    return tuple(s for s, fits in zip(axiom.schemas, axiom.aligned, strict=True) if not fits)


def _factors(source: Term) -> tuple[Term, ...]:
    return source.args if isinstance(source, Call) and source.op == "Product" else (source,)


def _is_padding(condition: Term) -> bool:
    """`1 = 1`, which lets every real condition begin with AND."""
    if not (isinstance(condition, Call) and condition.op == "EQ"):
        return False
    one, other = condition.args
    return one == other and isinstance(one, Literal) and one.kind == "number"


def _is_of_the_run(condition: Term) -> bool:
    """Whether every name and constant in it comes from the run or the target."""

    def kinds(term: Term) -> set[str]:
        if isinstance(term, Unknown) and term.kind in ("environment", "subquery", "volatile"):
            return {term.kind}
        return set().union(*map(kinds, term.parts)) if term.parts else {"fixed"}

    return "environment" in (found := kinds(condition)) and "fixed" not in found
