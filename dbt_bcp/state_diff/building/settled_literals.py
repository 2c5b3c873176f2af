"""A NULL or a quoted literal takes the type of what it meets, but only within its own SELECT.

    select amount from orders union all select null               a number
    select amount from orders union all select * from nulls       on PostgreSQL, a number and text

The normal form dissolves CTEs and models, and so cannot tell these apart.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbt_bcp.graph.axioms import Axiom, Distinct, Projection, Relation, Scan, SetOperation
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import NULL, Call, Column, Term, walk
from dbt_bcp.graph.type_inference import family_of, is_quoted
from dbt_bcp.rules.solver.values import coercion_of
from dbt_bcp.state_diff.building.origins import Origins

_ANY_TYPE, _NO_TYPE = "any", "none"  # of a literal that still adapts; of one stored as who knows
_TAKE_ANY_TYPE = ("Cast", "TryCast", "Is", "Count", "Concat", "ConcatWs", "DPipe")


class Clash(NamedTuple):
    """A literal that has a type by the time it meets a value which may have another."""

    column: str
    is_certain: bool


class _Value(NamedTuple):
    family: str | None
    is_settled: bool = False  # it is a literal, whose type is the warehouse's default


def clashes(relation: Relation, dialect: Dialect) -> Iterator[Clash]:
    values = _Values(relation, dialect)
    for axiom in relation.axioms:
        if isinstance(axiom, SetOperation):
            for name in axiom.mappings[0]:
                yield from _among(name, values.of_branches(axiom, name), dialect.strict_types)
        calls = (p for term in terms_of(axiom) for p in walk(term) if isinstance(p, Call))
        for call in (call for call in calls if call.op not in _TAKE_ANY_TYPE):
            for column in (arg for arg in call.args if isinstance(arg, Column)):
                if values.of(column).is_settled:
                    operands = (a for a in call.args if family_of(a) != "boolean" or not a.parts)
                    yield from _among(column.name, [*map(values.of, operands)], is_strict=False)


def _among(name: str, values: Sequence[_Value], is_strict: bool) -> Iterator[Clash]:
    settled = {value.family for value in values if value.is_settled}
    families = {value.family for value in values} - {_ANY_TYPE}
    if settled and len(families) > 1:
        others = families & {"integer", "decimal", "float", "date", "timestamp", "boolean"}
        yield Clash(name, is_strict and settled == {"text"} and bool(others))


class _Values:
    def __init__(self, relation: Relation, dialect: Dialect) -> None:
        self._origins, self._dialect = Origins(relation), dialect
        self._unions: dict[Column, _Value] = {}

    def of_branches(self, union: SetOperation, name: str) -> list[_Value]:
        branches = zip(union.branches, union.mappings, strict=True)
        values = [self._of_branch(branch, mapping[name]) for branch, mapping in branches]
        if self._dialect.types_unions_in_pairs and values[:2] == [_Value(_ANY_TYPE)] * 2:
            values[0] = _Value("text", is_settled=True)
        return values

    def _of_branch(self, branch: Axiom, term: Term) -> _Value:
        if isinstance(branch, Distinct) and not self._dialect.types_unions_in_pairs:
            branch = branch.input
        is_own = isinstance(branch, Projection) and isinstance(term, Column)
        written = branch.definition(term) if is_own and isinstance(term, Column) else None
        return self.of(written if written and branch.defines(term) else term)

    def of(self, term: Term) -> _Value:
        *steps, (axiom, last) = self._origins.trail(term)
        if isinstance(axiom, SetOperation) and isinstance(last, Column):
            return self._of_union(axiom, last)
        if last != NULL and not is_quoted(last):
            return _Value(family_of(term))
        if not steps:
            return _Value(_ANY_TYPE)
        if last != NULL:
            is_word = coercion_of(getattr(last, "text", ""))[0] == "word"  # or an enum's label
            adapted = self._dialect.union_with_text == "other" and self._dialect.strict_types
            is_text = is_word and not self._dialect.types_unions_in_pairs
            return _Value("text", is_settled=adapted and not is_text)
        is_stored = any(isinstance(a, Scan) and a.relation.is_node for a, _ in steps)
        family = self._dialect.family_of_null(is_stored) or _NO_TYPE
        return _Value(family, is_settled=family != _ANY_TYPE)

    def _of_union(self, union: SetOperation, column: Column) -> _Value:
        if column not in self._unions:
            is_known = column.name in union.mappings[0]
            values = self.of_branches(union, column.name) if is_known else []
            typed = {value for value in values if value.family != _ANY_TYPE}
            self._unions[column] = typed.pop() if len(typed) == 1 else _Value(family_of(column))
        return self._unions[column]
