"""A model's meaning in a form that two states can compare.

CTEs, subqueries, aliases and projections dissolve: each output column becomes one term over the
columns of dbt nodes, and the rows become one term of filters, joins and groupings.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from msgspec.structs import replace

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Relation, compared_schemas, row_terms
from dbt_bcp.graph.column_inputs import clause_of, terms_of
from dbt_bcp.graph.display import phrase
from dbt_bcp.graph.equality import has_one_spelling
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
    unknowns,
    walk,
)
from dbt_bcp.graph.type_inference import family_of, type_of
from dbt_bcp.rules.evaluation_order import raises_itself
from dbt_bcp.rules.solver.values import coercion_of
from dbt_bcp.state_diff.axiom_fields import other_fields
from dbt_bcp.state_diff.canonical_terms import IN_CONTEXT
from dbt_bcp.state_diff.equivalents import Equivalents
from dbt_bcp.state_diff.row_sources import RowSource, has_free_order, may_cut_a_time, restated
from dbt_bcp.state_diff.sides import Sides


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
    is_written: Callable[[str], bool]  # whether a function's schema is the code's, not the target's
    is_head: bool


@dataclass(frozen=True)
class _Combined:
    """A set operation's rows, and its ports in an order that is the same in both states."""

    step: Term
    ports: tuple[int, ...]
    lifted: frozenset[Term]  # the conditions that every branch has, over the operation's columns


class NormalForm:
    """One state of a model: its `rows` and each `column` as terms that can be compared."""

    def __init__(
        self,
        relation: Relation,
        equivalents: Equivalents,
        names: Names,
        text: str,
        lookups: Collection[axioms.Join] = (),
    ) -> None:
        """`text` stands for SQL that is opaque. `lookups` are joins that change no row count."""
        self.schema = relation.schema
        self.facets: list[Facet] = []
        self.undeclared: set[str] = set()  # the functions that may give several rows
        self.equivalents, self._names, self._text = equivalents, names, text
        self._terms, self._dialect = equivalents.terms, equivalents.dialect
        self._axioms = {axiom.id: axiom for axiom in relation.axioms}
        self._rows: dict[str, RowSource] = {}
        self._values: dict[Term, Term] = {}
        self._passed, self._combined = cache(self._conditions_passed), cache(self._combine)
        self._lookups = {join.right.id: join for join in lookups}
        self._sides = Sides(relation.axioms, self._lookups, names.node)
        assert relation.root is not None
        self._last_steps = _last_steps(relation.root)
        self.rows = self._rows_term(relation.root)
        for term in self.schema.terms:  # the head's are matched with those of the base
            self._value(term)

    def column(self, name: str) -> Term:
        return self._value(self.schema.column(name))

    def stars(self) -> frozenset[Term]:
        """The tables that its unknown columns come from."""
        return frozenset(self.stars_in_order())

    def stars_in_order(self) -> list[Term]:
        return list(map(self._terms.plain, self._unlisted(self.schema)))

    def has_swapped_stars(self, other: NormalForm) -> bool:
        """Where two tables share a column's name, the one that comes first keeps it."""
        return self.stars() == other.stars() and self.stars_in_order() != other.stars_in_order()

    def unnamed(self) -> frozenset[Term]:
        """The values of its unknown columns."""
        return frozenset(self._unlisted(self.schema))

    def expression(self, term: Term) -> Term:
        """One of its terms over the columns of dbt nodes, as a person would write it."""
        return self._terms.plain(self._value(term))

    def computed(self) -> set[Term]:
        """All that it computes from columns, down to each part of an expression."""
        return self.items() | {*map(self._terms.plain, [*self._values.values()])}

    def items(self, node: str | None = None) -> set[Term]:
        """What its lists, or those of one `node`, compute, also where no result reads that."""
        reached = [self._axioms[uid] for uid in self._rows if uid in self._axioms]
        reached = [axiom for axiom in reached if node in (None, axiom.node)]
        items = (
            t for a in reached if isinstance(a, axioms.Projection) for t in a.mappings.values()
        )
        values = [*map(self._value, items)]
        sorts = (axiom for axiom in reached if isinstance(axiom, axioms.Sort))
        values += (self._value(key) for sort in sorts for key in sort.keys)
        unions = (axiom for axiom in reached if isinstance(axiom, axioms.SetOperation))
        for schema in (schema for union in unions for schema in union.schemas):
            values.append(self._terms.make("Tuple", *map(self._value, schema.every_column())))
        return {term for term in map(self._terms.plain, values) if term.parts and term.columns}

    def risks(self) -> dict[Term, set[frozenset[Term]]]:
        """Each call that may raise, with the conditions that rows pass before each use of it."""
        found = defaultdict(set)
        for axiom in (self._axioms[uid] for uid in list(self._rows) if uid in self._axioms):
            for part in (part for term in terms_of(axiom) for part in walk(term)):
                if isinstance(part, Call) and part.columns and raises_itself(part, self._dialect):
                    found[self._terms.plain(self._value(part))].add(self._passed(axiom))
        return found

    def _conditions_passed(self, axiom: Axiom) -> frozenset[Term]:
        inputs, own = axiom.inputs, tuple[Term, ...]()
        match axiom:
            case axioms.Scan(relation=Relation(is_inline=True, root=Axiom() as root)):
                inputs = (root,)
            case axioms.Filter(predicate=condition) | axioms.Join(kind="inner", on=condition):
                own = conjuncts(condition)
            case axioms.Sort():
                own = axiom.limits
        values = (self._terms.plain(self._value(term)) for term in own)
        return frozenset(values).union(*map(self._passed, inputs))

    def _unlisted(self, schema: Schema) -> list[Term]:
        return list(map(self._value, schema.unlisted()))

    def _value(self, term: Term) -> Term:
        if term not in self._values:
            value = self._terms.one(self._translated(term))
            self._values[term] = self.equivalents.value(term, value, self._names.is_head)
        return self._values[term]

    def _translated(self, term: Term) -> Term:
        if isinstance(term, Column):
            value, side = self._defined(term), self._sides.labels.get(term.owner)
            if join := self._lookups.get(term.owner):
                value = self._terms.make(IN_CONTEXT, value, self._match(join))
            return value if side is None else self._terms.make(IN_CONTEXT, value, side)
        if isinstance(term, Variable):
            return Unknown("environment", term.jinja, "")
        parts = tuple(map(self._value, term.parts))
        if isinstance(term, (Subquery, Unknown)) and term.plan:
            inner = self._terms.one(Unknown("subquery", "a subquery", "", parts))
            rows = self._rows_term(term.plan)
            return self._terms.make(IN_CONTEXT, inner, type(term).__name__, rows)
        if isinstance(term, Call):
            return self._called(term, parts)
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
        form = tuple(e for e in term.form if e[0] != "schema" or self._names.is_written(e[2]))
        text = term.text.lower() if term.kind == "function" else term.text
        return replace(term, text=text, site="", args=parts, form=form)

    def _called(self, call: Call, parts: tuple[Term, ...]) -> Term:
        """Minds the types: `+` also joins strings, and a CTE makes text of '2024-01-01'."""
        if any(family_of(arg) != "text" for arg in call.args):
            parts = tuple(map(self._as_operand, call.args, parts))
        if call.op == "Add" and all(kind and kind.is_number for kind in map(type_of, call.args)):
            self._terms.equate(call.with_parts(parts), call.with_parts(parts[::-1]))
        return call.with_parts(parts)

    def _as_operand(self, written: Term, value: Term) -> Term:
        match written, value:
            case Column(), Literal("string", text) if coercion_of(text)[0] != "word":
                return self._terms.make(IN_CONTEXT, value, "as text")
        return value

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
                groups = self._row_source(axiom).source  # a filter on its keys changes no group
                return make(IN_CONTEXT, self._value(axiom.measures[name]), groups)
            case axioms.Window():
                return self._window(axiom)
            case axioms.SetOperation():
                combined = self._combined(axiom)
                values = [self._branch(axiom, port, column) for port in combined.ports]
                is_union = axiom.kind == "union"
                every = self._terms.set_of(values) if is_union else make("Tuple", *values)
                one = values[0] if len(set(values)) == 1 else every
                return make(IN_CONTEXT, one, combined.step, *values)
            case axioms.Values():
                return make("Tuple", *(self._value(row[name]) for row in axiom.rows if name in row))
            case axioms.Expand():
                arguments = tuple(map(self._value, axiom.arguments))
                element = self._terms.one(Unknown("expansion", name, "", arguments))
                return make(IN_CONTEXT, element, self._rows_term(axiom))
        return make(IN_CONTEXT, self._terms.one(Column("", name)), self._text if axiom else "")

    def _window(self, axiom: axioms.Window) -> Term:
        terms = self._terms
        frame = phrase(axiom.frame, self._dialect).lower() if axiom.frame else ""
        partition = terms.set_of(map(self._value, axiom.partition))
        order = terms.make("Tuple", *map(self._value, axiom.order))
        parts = self._value(axiom.function), partition, order
        window = terms.one(Unknown("window", frame, "", parts))
        rows = self._row_source(axiom.input)
        seen = self._filtered(rows.without(self._on_keys(rows, axiom.partition)))
        return terms.make(IN_CONTEXT, window, seen, *self._others(axiom))

    def _branch(self, axiom: axioms.SetOperation, port: int, column: Column) -> Term:
        if column.name == ANY:
            return self._terms.make("Tuple", *self._unlisted(axiom.schemas[port]))
        term = axiom.column(port, column)
        if is_unplaced(term):  # it may be any of the branch's columns, and its position says which
            every = self._terms.make("Tuple", *map(self._value, axiom.schemas[port].every_column()))
            names = [getattr(entry, "name", ANY) for entry in axiom.schemas[0].positions]
            position = names.index(column.name) if column.name in names else len(names)
            return self._terms.make(IN_CONTEXT, every, str(position))
        return self._value(term)

    def _rows_term(self, axiom: Axiom) -> Term:
        return self._filtered(self._row_source(axiom))

    def _filtered(self, rows: RowSource) -> Term:
        if not rows.conditions:
            return rows.source
        return self._terms.make("Filtered", rows.source, self._all_of(rows.conditions))

    def _all_of(self, conditions: Collection[Term]) -> Term:
        return self.equivalents.conditions(conditions, self._names.is_head)

    def _on_keys(self, rows: RowSource, keys: Iterable[Term]) -> frozenset[Term]:
        """The conditions that keep or drop all the rows of a group together."""
        exact = (key for key in keys if has_one_spelling(type_of(key), self._dialect))
        values = {value: value for value in map(self._value, exact)}
        return frozenset(c for c in rows.conditions if values and restated(c, values, self._terms))

    def _row_source(self, axiom: Axiom) -> RowSource:
        if axiom.id not in self._rows:
            rows = self._derived(axiom)
            is_silent = isinstance(axiom, (axioms.Window, axioms.Sort)) and self._keeps_rows(axiom)
            if not is_silent and (others := self._others(axiom)):
                rows = RowSource(self._terms.make("With", rows.source, *others), rows.conditions)
            self._rows[axiom.id] = rows
        return self._rows[axiom.id]

    def _others(self, axiom: Axiom) -> tuple[Term, ...]:
        return other_fields(axiom, self._terms, self._value)

    def _derived(self, axiom: Axiom) -> RowSource:
        match axiom:
            case axioms.Scan(relation=relation) if relation.is_inline:
                assert relation.root is not None
                return self._row_source(relation.root)
            case axioms.Scan():
                node = self._names.node(axiom.relation.id)
                self.facets.append(Facet("from", node))
                return RowSource(self._terms.make("Scan", node))
            case axioms.Filter():
                below, conditions = self._row_source(axiom.input), self._conditions(axiom.predicate)
                self.facets += (Facet(clause_of(axiom), "", (c,)) for c in conditions)
                return RowSource(below.source, below.conditions.union(conditions))
            case axioms.Join() if self._sides.is_lookup(axiom):
                self.facets.append(Facet("lookup", axiom.operation, self._on(axiom)))
                return self._row_source(axiom.left)
            case axioms.Join():
                return self._joined(axiom)
        if isinstance(axiom, axioms.Expand) and axiom.is_undeclared_function:
            self.undeclared.add(axiom.name.lower())
        if self._keeps_rows(axiom):
            return self._row_source(axiom.inputs[0])
        inputs = [self._row_source(port) for port in axiom.inputs]
        words, terms = self._operation(axiom)
        if isinstance(axiom, axioms.Sort):
            self.facets += self._sort_facets(axiom)
        elif isinstance(axiom, axioms.Aggregate) and axiom.grouping_sets:
            self.facets.append(Facet("group by", "", tuple(map(self._value, axiom.grouping_sets))))
        elif words or terms or not isinstance(axiom, axioms.Values):
            self.facets.append(Facet(clause_of(axiom), words, terms))
        if isinstance(axiom, axioms.SetOperation):
            return self._combined_rows(axiom)
        lifted = self._on_keys(inputs[0], keys) if (keys := _group_keys(axiom)) else frozenset()
        read = (self._filtered(rows.without(lifted)) for rows in inputs)
        operation = "aggregate" if isinstance(axiom, axioms.Distinct) else axiom.operation
        return RowSource(self._terms.make("Step", operation, words, *terms, *read), lifted)

    def _combined_rows(self, axiom: axioms.SetOperation) -> RowSource:
        combined = self._combined(axiom)
        columns = {column for condition in combined.lifted for column in condition.columns}
        values: dict[Term, Term] = {c: self._defined(Column(axiom.id, c.name)) for c in columns}
        lifted = (restated(condition, values, self._terms) for condition in combined.lifted)
        return RowSource(combined.step, frozenset(filter(None, lifted)))

    def _combine(self, axiom: axioms.SetOperation) -> _Combined:
        terms, ports = self._terms, [*range(len(axiom.branches))]
        sources, lifted = [*map(self._row_source, axiom.branches)], frozenset[Term]()
        if is_free := has_free_order(axiom, self._dialect):
            stated = [self._over_columns(axiom, port) for port in ports]
            lifted = frozenset(stated[0].values()).intersection(*(s.values() for s in stated))
            sources = [
                rows.without([own for own in each if each[own] in lifted])
                for rows, each in zip(sources, stated, strict=True)
            ]
        inputs = [*map(self._filtered, sources)]
        if is_free:
            columns = [Column(axiom.id, name) for name in sorted(axiom.mappings[0])]
            given = [(inputs[p], *(self._branch(axiom, p, c) for c in columns)) for p in ports]
            ports.sort(key=lambda port: [*map(terms.rank, given[port])])
        words, compared = self._operation(axiom)
        step = terms.make("Step", axiom.operation, words, *compared, *(inputs[p] for p in ports))
        return _Combined(step, tuple(ports), lifted)

    def _over_columns(self, union: axioms.SetOperation, port: int) -> dict[Term, Term]:
        """Each condition of a branch that reads only what it gives, over the union's columns."""
        columns = {
            self._value(term): self._terms.one(Column("union", name))
            for name, term in union.mappings[port].items()
            if len({type_of(mapping[name]) for mapping in union.mappings}) == 1
        }
        conditions = self._row_source(union.branches[port]).conditions
        stated = {c: found for c in conditions if (found := restated(c, columns, self._terms))}
        return {c: found for c, found in stated.items() if not may_cut_a_time(found, union)}

    def _sort_facets(self, sort: axioms.Sort) -> Iterator[Facet]:
        if sort.order:
            yield Facet("order by", "", tuple(map(self._value, sort.order)))
        bounds = ("LIMIT", sort.count), ("OFFSET", sort.offset), *(("", o) for o in sort.options)
        yield from (Facet("limit", word, (self._value(term),)) for word, term in bounds if term)

    def _keeps_rows(self, axiom: Axiom) -> bool:
        match axiom:
            case axioms.Sort():  # a table has no order, but `string_agg` or a LIMIT may see one
                is_limited = not all(map(_is_of_the_run, axiom.limits))
                return not is_limited and (axiom.id in self._last_steps or not axiom.order)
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
            case axioms.Opaque(ports=(axioms.SetOperation() as union,)):
                # In a recursion, any column may decide the next round's rows and other columns.
                columns = (term for schema in union.schemas for term in schema.every_column())
                return "", tuple(map(self._value, columns))
        return "", values

    def _conditions(self, predicate: Term) -> list[Term]:
        """Its conjuncts, but for those that Jinja prints in some runs only, compared as text."""
        values = (self._value(c) for c in conjuncts(predicate) if not _is_of_the_run(c))
        return [value for value in values if not _is_padding(value)]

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

    def _joined(self, join: axioms.Join) -> RowSource:
        terms, left, right = self._terms, self._row_source(join.left), self._row_source(join.right)
        conditions = terms.ordered(set(self._conditions(join.on)))
        self.facets.append(Facet("join", join.operation, conditions))
        if unknowns(join.on, "construct"):  # ASOF chooses its match among the rows that it is given
            sides = self._rows_term(join.left), self._rows_term(join.right)
            return RowSource(terms.make("Join", join.kind, *sides, terms.set_of(conditions)))
        if join.kind in ("inner", "cross") and not self._sides.twins(join):
            # Their conditions mean the same in ON and in WHERE.
            factors = (*_factors(left.source), *_factors(right.source))
            product = terms.make("Product", *terms.ordered(factors))
            return RowSource(product, left.conditions.union(right.conditions, conditions))
        if join.kind == "full":
            sides = self._filtered(left), self._filtered(right)
            return RowSource(terms.make("Join", join.kind, *sides, self._all_of(conditions)))
        own = self._right_only(join)
        candidates = self._filtered(RowSource(right.source, right.conditions.union(own.values())))
        on = self._all_of([condition for condition in conditions if condition not in own])
        return RowSource(
            terms.make("Join", join.kind, left.source, candidates, on), left.conditions
        )

    def _right_only(self, join: axioms.Join) -> dict[Term, Term]:
        """Each condition of an ON that could be a filter of the right side, as that filter."""
        if not isinstance(join.right, axioms.Scan):
            return {}

        def inside(term: Term) -> Term:
            if isinstance(term, Column):
                return self._terms.one(self._defined(term))
            if not term.columns:
                return self._value(term)
            value = self._terms.one(term.with_parts(tuple(map(inside, term.parts))))
            return self.equivalents.value(term, value, self._names.is_head)

        return {
            self._value(term): inside(term)
            for term in conjuncts(join.on)
            if {column.owner for column in term.columns} == {join.right.id}
            if not (term.unknown or term.has_subquery)
        }


def _group_keys(axiom: Axiom) -> tuple[Term, ...]:
    """What the rows that it merges into one have in common."""
    if isinstance(axiom, axioms.Aggregate) and not axiom.grouping_sets:
        return tuple(axiom.keys.values())
    return axiom.schema.terms if isinstance(axiom, axioms.Distinct) else ()


def _last_steps(root: Axiom) -> set[str]:
    """The axioms after which the order of the rows decides nothing."""
    match root:
        case axioms.Scan(relation=Relation(is_inline=True, root=Axiom() as below)):
            return _last_steps(below)
        case axioms.Sort() if not all(map(_is_of_the_run, root.limits)):
            return set()
        case axioms.Sort() | axioms.Projection() | axioms.Filter() | axioms.Opaque(ports=(_,)):
            return {root.id} | _last_steps(root.inputs[0])
    return set()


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
