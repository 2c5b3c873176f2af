"""DISTINCT, EXCEPT and INTERSECT. `unions.py` has the steps of a union."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from dbt_bcp.graph.axioms import Distinct, SetOperation
from dbt_bcp.graph.coercion import as_written, beside_unplaced_text, in_union
from dbt_bcp.graph.terms import NULL, Column, Term, Unknown, call, is_unplaced, rewrite
from dbt_bcp.graph.type_inference import is_quoted
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.dependencies import determined, of_merged_rows
from dbt_bcp.propagation.steps.joined_back import joined_back
from dbt_bcp.propagation.steps.step import (
    Branch,
    Goal,
    Role,
    Step,
    StepContext,
    exact,
    guarded,
    sufficient,
)
from dbt_bcp.propagation.steps.unions import union_all
from dbt_bcp.rules.fields import line_up, of_another, reads_field
from dbt_bcp.rules.rule import RowRule, Rule


def distinct(axiom: Distinct, rule: Rule, context: StepContext) -> Iterator[Step]:
    if isinstance(rule, RowRule):
        yield Step((of_merged_rows(Branch(Goal(axiom.input, rule)), rule, context.dialect),))
        yield from joined_back(axiom, rule, context.dialect)
        return
    loss = Reason("distinct", "DISTINCT merges equal rows")
    if not axiom.schema.is_open:
        columns = [field.term for field in axiom.schema.fields]
        note = "DISTINCT leaves one row for each key"
        yield from determined(axiom.input, rule, columns, note, loss, context.dialect)
    yield sufficient(axiom.input, rule, loss, "proof")
    yield from joined_back(axiom, rule, context.dialect)


def set_operation(axiom: SetOperation, rule: Rule, context: StepContext) -> Iterator[Step]:
    given = cache(partial(_given, axiom, context))

    def on_branch(port: int, term: Term) -> Term:
        return rewrite(term, lambda part: found[port] if (found := given(part)) else None)

    on_branches = [partial(on_branch, port) for port in range(len(axiom.branches))]
    if axiom.kind == "union":
        yield from union_all(axiom, rule, on_branches, context)
        return
    rules: list[Rule] = [rule.map(on) for on in on_branches]
    if isinstance(rule, RowRule):
        match = _equal_row(axiom, context)
        guard = match if axiom.kind == "intersect" else call("Not", match)
        step = exact(axiom.branches[0], guarded(rules[0], [guard]))
        if axiom.kind == "intersect" or not axiom.keeps_duplicates:
            yield step
        else:
            gap = Reason("set_operation", "EXCEPT ALL removes only as many rows as it finds")
            yield Step(step.branches, gap)
    loss = Reason("set_operation", f"{axiom.kind.upper()} removes rows")
    role: Role = "sufficient" if isinstance(rule, RowRule) else "proof"
    for port in (0, 1) if axiom.kind == "intersect" else (0,):
        yield sufficient(axiom.branches[port], rules[port], loss, role)


def _given(axiom: SetOperation, context: StepContext, term: Term) -> list[Term] | None:
    """What each branch gives for a column or a field of one, in the type that they share."""
    terms = _in_branches(axiom, context, term)
    if terms is None:
        return None
    if any(is_unplaced(each) and _has_quoted(axiom, port) for port, each in enumerate(terms)):
        return in_union(beside_unplaced_text(terms, context.dialect), context.dialect)
    return in_union(terms, context.dialect)


def _has_quoted(axiom: SetOperation, port: int) -> bool:
    items = (as_written(axiom.branches[port], term) for term in axiom.schemas[port].terms)
    return any(map(is_quoted, items))


def _in_branches(axiom: SetOperation, context: StepContext, term: Term) -> list[Term] | None:
    if isinstance(term, Column) and term.owner == axiom.id:
        return [as_written(each, axiom.column(n, term)) for n, each in enumerate(axiom.branches)]
    if not reads_field(term, context.dialect):
        return None
    structs = _in_branches(axiom, context, term.parts[0])
    if structs is None or not line_up(structs):
        return None
    return [NULL if struct == NULL else of_another(term, struct) for struct in structs]


def _equal_row(axiom: SetOperation, context: StepContext) -> Term:
    """Whether the second branch has a row equal to this one of the first, NULLs included."""
    if any(schema.is_open for schema in axiom.schemas):
        return Unknown("ambiguous", "*", axiom.id)
    columns = (Column(axiom.id, name) for name in axiom.mappings[0])
    pairs = filter(None, (_given(axiom, context, column) for column in columns))
    return context.exists(axiom.branches[1], [call("NullSafeEQ", b, a) for a, b in pairs])
