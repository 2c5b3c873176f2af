"""Rules through unnest, flatten, UNPIVOT and PIVOT, by what each is known to make of a row."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.axioms import Aggregate, Elements, Expand, Grouped, Listed
from dbt_bcp.graph.coercion import in_choice
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import (
    Column,
    Term,
    Unknown,
    all_of,
    any_of,
    columns_in_order,
    is_not_null,
    substitute,
)
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.propagation.steps import groups
from dbt_bcp.propagation.steps.arrays import through_elements
from dbt_bcp.propagation.steps.constants import have_distinct_keys
from dbt_bcp.propagation.steps.step import (
    Branch,
    Goal,
    Step,
    StepContext,
    exact,
    guarded,
    through,
    without,
)
from dbt_bcp.rules.evaluation_order import needs_protection
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify


def expand(axiom: Expand, rule: Rule, context: StepContext) -> Iterator[Step]:
    match axiom.makes:
        case Listed() as listed if _lists_all(axiom, listed, rule):
            yield from _listed(axiom, listed, rule, context.dialect)
            return
        case Grouped() as grouped if not grouped.is_open or _input_columns(axiom, rule):
            yield from _pivoted(axiom, grouped, rule, context)
            return
        case Elements() as elements:
            yield from through_elements(axiom, elements, rule, context.dialect)
    yield _whatever_it_makes(axiom, rule)


def _whatever_it_makes(axiom: Expand, rule: Rule) -> Step:
    code: ReasonCode = "table_function"
    remedy = ""
    if axiom.is_undeclared_function:
        code = "undeclared_function"
        remedy = "; if not, declare it under `functions` in dbt_bcp.yml"
    loss = Reason(code, f"it reads what {axiom.name} makes")
    branch = without(Branch(Goal(axiom.input, rule)), axiom.defines, loss)
    if axiom.rows == "one" or (axiom.rows == "some" and isinstance(rule, RowRule)):
        return Step((branch,))
    if axiom.rows == "merged":  # without keys, it makes a row of no rows
        return Step(gap=loss)
    if isinstance(rule, RowRule):
        loss = Reason(code, f"{axiom.name} may give no row for a bad one{remedy}")
        return Step((branch.weakened("sufficient", loss),))
    is_necessary = axiom.rows == "some" and branch.role == "necessary"
    gap = Reason(code, f"{axiom.name} may give several rows for one{remedy}")
    return Step((branch,) if is_necessary else (), gap)


def _own_columns(axiom: Expand, rule: Rule) -> list[Column]:
    return [column for column in columns_in_order(*rule.terms) if column.owner == axiom.id]


def _input_columns(axiom: Expand, rule: Rule) -> list[Column]:
    return [column for column in columns_in_order(*rule.terms) if axiom.input.reads(column)]


def _lists_all(axiom: Expand, listed: Listed, rule: Rule) -> bool:
    return all(column.name in listed.rows[0] for column in _own_columns(axiom, rule))


def _listed(axiom: Expand, listed: Listed, rule: Rule, dialect: Dialect) -> Iterator[Step]:
    """It is a union all of one projection for each listed row."""
    if listed.required:
        rule = guarded(rule, [is_not_null(Column(axiom.id, listed.required))])
    cells = {n: in_choice([row[n] for row in listed.rows], dialect) for n in listed.rows[0]}

    def on_rows(stated: Rule) -> list[Rule]:
        own = _own_columns(axiom, stated)
        rows = ({c: cells[c.name][n] for c in own} for n in range(len(listed.rows)))
        return [through(stated, axiom.id, row.__getitem__) for row in rows]

    is_labelled = False
    if isinstance(rule, KeyRule):
        labels = [c for c in _own_columns(axiom, rule) if c.name == listed.label and c in rule.key]
        is_labelled = bool(labels) or have_distinct_keys(axiom.id, listed.rows, rule)
        rule = KeyRule(tuple(term for term in rule.key if term not in labels), rule.guard)
    elif _is_only_guarded(axiom, rule, dialect):  # one test serves for all the rows
        own = RowRule((), tuple(filter(axiom.defines, rule.guard)))
        arrives = any_of(all_of(row.guard) for row in on_rows(own))
        others = (term for term in rule.guard if term not in own.guard)
        yield exact(axiom.input, RowRule(rule.violation, (arrives, *others)))
    live = [each for each in on_rows(rule) if simplify(each, dialect) is not None]
    is_whole = isinstance(rule, RowRule) or is_labelled or len(live) < 2
    gap = Reason("table_function", f"{axiom.name} gives several rows for one")
    branches = tuple(Branch(Goal(axiom.input, each)) for each in live)
    yield Step(branches, None if is_whole else gap, f"no row that {axiom.name} makes can be bad")


def _is_only_guarded(axiom: Expand, rule: RowRule, dialect: Dialect) -> bool:
    """Whether just its guard reads what is made, and in an order that does not matter."""
    is_ordered = any(needs_protection(term, dialect) for term in rule.guard)
    return bool(rule.violation) and not is_ordered and not any(map(axiom.defines, rule.violation))


def _pivoted(axiom: Expand, grouped: Grouped, rule: Rule, context: StepContext) -> Iterator[Step]:
    """It is a GROUP BY. Each column of its input that the rule reads is one of the keys."""
    unlisted = [Unknown("ambiguous", "*", axiom.id)] if grouped.is_open else []
    terms = dict.fromkeys((*grouped.keys, *_input_columns(axiom, rule), *unlisted))
    keys = {f"key:{index}": term for index, term in enumerate(terms)}
    measures = {
        column.name: grouped.measures.get(column.name, Unknown("aggregate", column.name, axiom.id))
        for column in _own_columns(axiom, rule)
    }
    as_keys: dict[Term, Term] = {
        key: Column(axiom.id, name, key.type)
        for name, key in keys.items()
        if isinstance(key, Column)
    }
    on_groups = rule.map(lambda term: substitute(term, as_keys.get))
    return groups.aggregate(Aggregate(axiom.id, axiom.input, keys, measures), on_groups, context)
