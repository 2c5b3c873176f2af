"""Rules through the elements of an array. It is a join, with "has an element" for its EXISTS.

id    tags        unnest(tags) drops the first two rows, so not_null(id) goes upstream
null  []          only among the rows that have an element
null  null
1     [a, null]   and not_null(tag) becomes: no row has an element that is NULL
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dbt_bcp.graph.axioms import Elements, Expand
from dbt_bcp.graph.coercion import null_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.elements import has_element
from dbt_bcp.graph.series import Series, day_of, series_of
from dbt_bcp.graph.syntax import field_of
from dbt_bcp.graph.terms import (
    TRUE,
    Call,
    Column,
    Literal,
    Term,
    Variable,
    all_of,
    call,
    columns_in_order,
    is_not_null,
    number,
    substitute,
    walk,
)
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.measures import is_impossible
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, guarded, proof, without
from dbt_bcp.rules.evaluation_order import can_raise, needs_protection
from dbt_bcp.rules.keys import determines
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule, Terms
from dbt_bcp.rules.solver.evaluation import evaluate

_MAY_BE_OBJECT = Reason("table_function", "a test can look into an array, but not into an object")
_NO_SAFE_ORDER = Reason("table_function", "its array and its guard may each fail without the other")


def through_elements(axiom: Expand, made: Elements, rule: Rule, dialect: Dialect) -> Iterator[Step]:
    own = [column for column in columns_in_order(*rule.terms) if column.owner == axiom.id]
    values = [column for column in own if column.name in made.values]
    fields = [c for c in own if dialect.unnests_fields and c.name not in (*made.values, made.index)]
    indexes = [column for column in own if column.name == made.index]
    array = _Array(axiom, made, values, fields, indexes, series_of(made.array), dialect)
    if isinstance(rule, KeyRule):
        yield from array.key_steps(rule)
    elif own or axiom.rows != "some":  # else each row arrives as it is
        yield array.row_step(rule)


@dataclass(frozen=True)
class _Array:
    """An expansion, and the columns by which a rule reads an element, its fields or its place."""

    axiom: Expand
    made: Elements
    values: Sequence[Column]
    fields: Sequence[Column]
    indexes: Sequence[Column]
    series: Series | None
    dialect: Dialect

    def row_step(self, rule: RowRule) -> Step:
        padded = [self._padded(rule)] if self.axiom.rows == "some" else []
        if self._facts and is_impossible(rule, self._facts, self.dialect):
            return Step(tuple(padded), note=self._note)
        branch = self._readable(rule)
        stated = branch.goal.rule
        assert isinstance(stated, RowRule)
        before, test, after = self._around_test(stated.terms)
        if any(map(self.axiom.defines, stated.violation)) or not stated.violation:
            guard = tuple(term for term in before if term in stated.guard)
            moved = RowRule((*before[len(guard) :], test, *after), guard)
        else:
            terms = [term for term in (*before, test, *after) if term not in stated.violation]
            moved = RowRule(stated.violation, tuple(terms))
        matched = branch._replace(goal=Goal(self.axiom.input, moved))
        return Step((matched, *padded), _MAY_BE_OBJECT if self.made.may_be_object else None)

    def key_steps(self, rule: KeyRule) -> Iterator[Step]:
        key = tuple(term for term in rule.key if not self.axiom.defines(term))
        several = Reason("table_function", f"{self.axiom.name} may give several rows for one")
        is_outer = self.axiom.rows == "some"
        if not self._tells_apart(rule.key):
            if key == rule.key and not is_outer:
                yield Step((self._among_arriving(key, rule.guard),), several)
            return
        loss = Reason("table_function", "rows that share the rest of the key may differ in it")
        if is_outer:
            outside = tuple(term for term in rule.guard if not self.axiom.defines(term))
            yield Step((Branch(Goal(self.axiom.input, KeyRule(key, outside)), "proof", loss),))
            return
        if self._facts and is_impossible(rule, self._facts, self.dialect):
            yield proof(self._note)
            return
        branch = self._among_arriving(key, rule.guard)
        is_necessary = self._have_a_common_row(rule)
        yield Step((branch if is_necessary else branch.weakened("sufficient", loss),))

    def _tells_apart(self, key: Terms) -> bool:
        """Whether no two rows that are made of one agree on the key."""
        distinct = [*self.indexes, *(self.values if self.series else ())]
        if self.series and self.series.stride and self.series.stride.is_whole_days:
            key = (*key, *(day for day in map(day_of, key) if day and day in self.values))
        return any(determines(key, column, self.dialect) for column in distinct)

    def _have_a_common_row(self, rule: KeyRule) -> bool:
        """Whether any two rows that arrive have an element in common, as far as the rule reads."""
        read = [term for term in rule.terms if self.axiom.defines(term) and term not in self._facts]
        if not all(column.owner == self.axiom.id for column in all_of(read).columns):
            return False
        if not self.made.array.columns and not self.made.array.unknown:
            return True
        is_of_first = all(term in self.indexes for term in read)
        return is_of_first and not self.dialect.flattens_objects  # which skips NULL elements

    def _among_arriving(self, key: Terms, guard: Terms) -> Branch:
        branch = self._readable(RowRule((), guard))
        before, test, after = self._around_test(branch.goal.rule.guard)
        return branch._replace(goal=Goal(self.axiom.input, KeyRule(key, (*before, test, *after))))

    def _readable(self, rule: RowRule) -> Branch:
        """Without what is true anyway, and what reads more of an element than its value."""

        def is_lost(term: Term) -> bool:
            known = (*self.values, *self.fields)
            return any(c.owner == self.axiom.id and c not in known for c in term.columns)

        rule = rule.map(lambda term: TRUE if term in self._facts else term)
        loss = Reason("table_function", f"it reads what {self.axiom.name} makes")
        branch = without(Branch(Goal(self.axiom.input, rule)), is_lost, loss)
        # An engine may filter before it computes the array, and the model may build only for that.
        if can_raise(self.made.array, self.dialect) and any(map(self._must_wait, rule.guard)):
            return branch.weakened("sufficient", _NO_SAFE_ORDER)
        return branch

    def _must_wait(self, term: Term) -> bool:
        """Whether it reads no element, yet may fail on a row that has none."""
        is_outside = not self.axiom.defines(term) and not _checks_a_type(term)
        return is_outside and needs_protection(term, self.dialect)

    def _padded(self, rule: RowRule) -> Branch:
        """The rule on a row without elements, which an outer join keeps."""
        nulls = {
            column: null_of(column.type) for column in (*self.values, *self.fields, *self.indexes)
        }
        is_empty = call("Not", self._test(()))
        padded = guarded(rule.map(lambda term: substitute(term, nulls.get)), [is_empty])
        if all(map(self.axiom.defines, rule.terms)):  # what is wrong is that it is empty
            padded = RowRule(padded.terms)
        loss = Reason("table_function", f"it reads what {self.axiom.name} makes of no elements")
        branch = without(Branch(Goal(self.axiom.input, padded)), self.axiom.defines, loss)
        return branch.weakened("sufficient", loss) if self.dialect.flattens_objects else branch

    def _around_test(self, terms: Terms) -> tuple[Terms, Term, Terms]:
        """The terms before the test of the array, that test, and the terms after it.

        The pipeline computes nothing on a row without elements, so what can raise comes late.
        """
        is_inside = [self.axiom.defines(term) for term in terms]
        raising = (n for n, term in enumerate(terms) if needs_protection(term, self.dialect))
        first = next((n for n, term in enumerate(terms) if self._must_wait(term)), len(terms))
        last = max((n for n in raising if is_inside[n]), default=0)
        inside = tuple(t for n, t in enumerate(terms) if is_inside[n] or first <= n < last)
        before = tuple(term for term in terms[:first] if term not in inside)
        return before, self._test(inside), tuple(t for t in terms[first:] if t not in inside)

    def _test(self, terms: Terms) -> Term:
        if not terms and self._has_elements:
            return TRUE

        def predicate(element: Term) -> Term:
            present = [is_not_null(element)] if self.dialect.flattens_objects else []
            named = {c: field_of(element, self.dialect.identifier(c.name)) for c in self.fields}
            named |= dict.fromkeys(self.values, element)
            return all_of([*present, *(substitute(term, named.get) for term in terms)])

        kind = self.values[0].type if self.values else None
        return has_element(self.made.array, predicate, kind, self.dialect)

    @property
    def _note(self) -> str:
        return "the series has no such value" if self.series else "no element has such a position"

    @property
    def _direction(self) -> tuple[str, str] | None:
        """How a series' values compare with its start and with its end, if that is known."""
        if self.series is None:
            return None
        start, end, stride, includes_end = self.series
        if stride is None and self.dialect.series_count_down:
            return ("GTE", "LTE") if _always(call("LTE", start, end)) else None
        ends = ("LTE", "GTE") if includes_end else ("LT", "GT")
        return ("GTE", ends[0]) if stride is None or stride.size > 0 else ("LTE", ends[1])

    @property
    def _has_elements(self) -> bool:
        if self.series is None or self._direction is None:
            return False
        return _always(call(self._direction[1], self.series.start, self.series.end))

    @property
    def _facts(self) -> list[Term]:
        """What is TRUE of every element."""
        facts: list[Term] = []
        for index in self.indexes:
            facts += is_not_null(index), call("GTE", index, number(self.made.first))
        for value in self.values if self.series else ():
            facts.append(is_not_null(value))
            if self.series and self._direction:
                bounds = zip(self._direction, (self.series.start, self.series.end), strict=True)
                facts += (call(op, value, bound) for op, bound in bounds if not bound.unknown)
        return facts


def _checks_a_type(term: Term) -> bool:
    """Whether it is `jsonb_typeof(tags) = 'array'`, which keeps the array's call from failing."""
    match term:
        case Call("EQ", (Call("Anonymous") as function, Literal())):
            return str(function.flag("this")).lower() == "jsonb_typeof"
    return False


def _always(condition: Term) -> bool:
    """A `var()` has a value today, but may have another tomorrow."""
    is_fixed = not any(isinstance(part, Variable) for part in walk(condition))
    return is_fixed and evaluate(condition, {}) is True
