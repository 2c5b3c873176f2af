"""Takes the aggregates, windows and expansions out of a SELECT's terms, and makes them axioms."""

from __future__ import annotations

from dbt_bcp.graph.axioms import Aggregate, Axiom, Expand, Filter, Window
from dbt_bcp.graph.lowering.arrays import array_of, element_type, made_of
from dbt_bcp.graph.lowering.context import LoweringContext, NotUnderstoodError
from dbt_bcp.graph.lowering.grouping import Grouping
from dbt_bcp.graph.schema import Schema, is_unnamed
from dbt_bcp.graph.terms import (
    TRUE,
    Call,
    Column,
    Term,
    Unknown,
    UnknownKind,
    rewrite,
    unknowns,
    walk,
)
from dbt_bcp.graph.type_inference import type_of


class Stages:
    """Stacks one SELECT's GROUP BY, windows and unnests on its FROM. `axiom` is the top so far."""

    def __init__(self, context: LoweringContext, axiom: Axiom) -> None:
        self.context = context
        self.axiom = axiom
        self.is_grouped = False
        self._columns: dict[Term, Term] = {}

    def lifted(self, term: Term) -> Term:
        """The term over the columns that the stages so far put out."""
        return rewrite(term, self._columns.get) if self._columns else term

    def _lifted_parts(self, term: Term) -> Term:
        return term.with_parts(tuple(map(self.lifted, term.parts)))

    def filter(self, predicate: Term) -> None:
        """Add a WHERE, HAVING or QUALIFY, unless it is TRUE."""
        context, predicate = self.context, self.lifted(predicate)
        if predicate == TRUE:
            return
        self.axiom = context.add(Filter(context.new_id(), self.axiom, predicate))
        if context.provenance.introspects and not predicate.columns and not predicate.has_subquery:
            reason = "its filter depends on what the warehouse held at compile"
            self.axiom = context.barrier(self.axiom, reason)

    def aggregate(self, grouping: Grouping, terms: list[Term]) -> None:
        owner, below = self.context.new_id(), self.axiom
        measures: dict[str, Term] = {}

        def define(mappings: dict[str, Term], prefix: str, original: Term, value: Term) -> Term:
            name = value.name if isinstance(value, Column) else f"{prefix}{len(mappings) + 1}"
            name = name if name not in mappings else f"{name}:{len(mappings)}"
            mappings[name] = value
            self._columns[original] = Column(owner, name, type_of(value))
            return self._columns[original]

        def measure(term: Term) -> Term | None:
            if term in self._columns:
                return self._columns[term]
            if isinstance(term, Unknown) and term.kind == "aggregate":
                return define(measures, "measure:", term, term.args[0])
            is_row = isinstance(term, Unknown) and term.kind == "row"
            if (is_row or isinstance(term, Column)) and any(map(below.reads, term.columns)):
                # Allowed where the keys determine it, or where any row's value will do.
                return define(measures, "measure:", term, Call("AnyValue", (term,), _ONE))
            return None

        groups: dict[str, Term] = {}
        for key in dict.fromkeys(grouping.keys):
            define(groups, "key:", key, key)
            if not key.columns and not grouping.sets:
                del self._columns[key]  # a constant means the same in every other term
        for term in terms:
            rewrite(term, measure)
        self.axiom = self.context.add(Aggregate(owner, below, groups, measures, grouping.sets))
        self.is_grouped = True

    def windows(self, terms: list[Term]) -> None:
        for unknown in reversed([found for term in terms for found in unknowns(term, "window")]):
            if unknown not in self._columns:
                function, *over = unknown.args
                if isinstance(over[-1], Unknown):
                    raise NotUnderstoodError(over[-1].text)
                function = self._lifted_parts(function)
                owner = self.context.new_id()
                column = self._columns[unknown] = Column(owner, "window", type_of(function))
                partition, order, *frame = map(self._lifted_parts, over)
                window = Window(
                    owner, self.axiom, column, function, partition.parts, order.parts, *frame
                )
                self.axiom = self.context.add(window)

    def expansions(self, terms: list[Term], items: Schema) -> None:
        """A function that nobody declares may return many rows, where the dialect allows that."""
        may_expand = self.context.dialect.select_list_expands
        kinds: list[UnknownKind] = ["expansion", "function"] if may_expand else ["expansion"]
        written = [*{unknown for term in terms for unknown in unknowns(term, *kinds)}]
        if len(written) == 1 and self._unnested(written[0], items):  # several are zipped
            return
        for unknown in reversed([u for term in terms for u in unknowns(self.lifted(term), *kinds)]):
            owner, is_undeclared = self.context.new_id(), unknown.kind == "function"
            expand = Expand(owner, self.axiom, unknown.text, unknown.args, "any", is_undeclared)
            self.axiom = self.context.add(expand)

    def _unnested(self, function: Unknown, items: Schema) -> bool:
        """Give the elements of one array a column. Without an alias, it may well be a struct."""
        dialect, lifted = self.context.dialect, self._lifted_parts(function)
        is_named = any(function in walk(f.term) for f in items.fields if not is_unnamed(f.name))
        is_staged = any(function in walk(term) for term in self._columns)
        array = array_of(lifted, dialect) if is_named and not is_staged else None
        if array is None or function.text == "posexplode" or dialect.flattens_objects:
            return False
        owner, makes = self.context.new_id(), made_of(array, [_ELEMENT], None, dialect)
        expand = Expand(owner, self.axiom, "unnest", lifted.parts, "any", makes=makes)
        self.axiom = self.context.add(expand)
        self.context.positions.expansions[owner] = lifted
        self._columns[function] = Column(owner, _ELEMENT, element_type(array))
        return True


_ONE = (("this", "one", 1),)
_ELEMENT = "element:0"
