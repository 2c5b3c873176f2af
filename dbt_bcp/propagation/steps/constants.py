"""Rules on constant rows: VALUES, and a SELECT without FROM."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from dbt_bcp.graph.axioms import Values
from dbt_bcp.graph.coercion import in_union
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import (
    ROW,
    Column,
    Exists,
    Literal,
    Term,
    Unknown,
    all_of,
    columns_in_order,
    conjuncts,
    opened,
)
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, dead_end, proof, through
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify

_MOST_BAD_ROWS = 8  # each takes a test


def values(axiom: Values, rule: Rule, context: StepContext) -> Iterator[Step]:
    rows = [simplify(row, context.dialect) for row in on_each_row(axiom, rule, context.dialect)]
    left: list[Rule] = [row for row in dict.fromkeys(rows) if row is not None]
    if not left or (isinstance(rule, KeyRule) and have_distinct_keys(axiom.id, axiom.rows, rule)):
        yield proof("its constant rows satisfy the rule")
        return
    goals = [_on_its_match(row, context) for row in left[: _MOST_BAD_ROWS + 1]]
    if len(goals) <= _MOST_BAD_ROWS and all(goals):
        yield Step(tuple(map(Branch, filter(None, goals))))
    else:
        yield dead_end(Reason("constant_rows", _why_undecided(left)))


def on_each_row(axiom: Values, rule: Rule, dialect: Dialect) -> list[Rule]:
    own = [column for column in columns_in_order(*rule.terms) if column.owner == axiom.id]
    cells = {c: in_union([_constant(row, c) for row in axiom.rows], dialect) for c in own}
    rows = ({column: cells[column][n] for column in own} for n in range(len(axiom.rows)))
    return [through(rule, axiom.id, row.__getitem__) for row in rows]


def have_distinct_keys(owner: str, rows: Sequence[Mapping[str, Term]], rule: KeyRule) -> bool:
    """Whether literals in the key's columns tell all the rows apart."""

    def spelling(row: Mapping[str, Term], term: Term) -> object:
        value = row.get(term.name) if isinstance(term, Column) and term.owner == owner else None
        if not isinstance(value, Literal):
            return None
        return number_of(value) if value.kind == "number" else value.text.casefold().rstrip()

    spelled = [[spelling(row, term) for row in rows] for term in rule.key]
    # Beside a number, '01' is 1.
    alike = (column for column in spelled if None not in column and len({*map(type, column)}) == 1)
    keys = {*zip(*alike, strict=True)}
    return len(rows) == max(len(keys), 1)


def _constant(row: Mapping[str, Term], column: Column) -> Term:
    return row.get(column.name) or Unknown("missing", column.name, column.owner)


def _on_its_match(rule: Rule, context: StepContext) -> Goal | None:
    """A constant row that is bad if a source has a match for it: that match is the bad row.

    With `join (values ('eu', null)) v(region, rate)`, not_null(rate) forbids the region 'eu'.
    """
    match rule.terms:
        case (Exists(at_least=1) as found,) if isinstance(rule, RowRule) and not found.columns:
            source = context.raw_relation(found.node)
            return Goal(source, RowRule(conjuncts(opened(found, ROW)))) if source else None
    return None


def _why_undecided(rules: Sequence[Rule]) -> str:
    if isinstance(rules[0], KeyRule):
        return "its constant rows are not shown to differ"
    if not all(rule.terms for rule in rules):
        return "one of its constant rows breaks the rule"
    conditions = all_of(term for rule in rules for term in rule.terms)
    if conditions.exists_count:
        return "whether one of its constant rows breaks the rule depends on other tables"
    return "its constant rows are not shown to satisfy the rule"
