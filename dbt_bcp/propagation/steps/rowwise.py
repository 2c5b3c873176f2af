"""Axioms that look at one row at a time, or only choose among rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

from dbt_bcp.graph.axioms import (
    Axiom,
    Expand,
    Filter,
    Opaque,
    Projection,
    Relation,
    Scan,
    Sort,
    Spread,
    Values,
)
from dbt_bcp.graph.coercion import in_union, untyped
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.context import OVER_BUDGET
from dbt_bcp.graph.signatures import number_of
from dbt_bcp.graph.terms import (
    NULL,
    ROW,
    Column,
    Literal,
    Term,
    Unknown,
    columns_in_order,
    conjuncts,
    substitute,
)
from dbt_bcp.propagation.reason_codes import Reason, ReasonCode
from dbt_bcp.propagation.steps.step import (
    LARGEST_UNSIMPLIFIED,
    Branch,
    Goal,
    Step,
    StepContext,
    dead_end,
    exact,
    guarded,
    proof,
    sufficient,
    through,
    without,
)
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify


def mapping(axiom: Scan | Projection | Spread, rule: Rule, _: StepContext) -> Iterator[Step]:
    """Most axioms only compute or rename, so a whole run of them is crossed in one step."""
    if isinstance(axiom, Scan) and axiom.relation.kind == "external":
        words = f"it reads {axiom.relation.name}, which is neither a ref() nor a source()"
        yield dead_end(Reason("external_table", words))
    elif isinstance(axiom, Scan) and axiom.relation.kind == "stored":
        yield dead_end(Reason("keeps_history", "it reads its own rows from earlier runs"))
    else:
        yield Step((Branch(mapped(axiom, rule)),))


def mapped(start: Axiom | Relation, rule: Rule) -> Goal:
    """The rule below the scans and projections that begin at `start`."""
    values: dict[Column, Term] = {column: column for term in rule.terms for column in term.columns}
    place = start
    while below := _input_of(place, place is start):
        definition = partial(_definition, place)
        values = {column: substitute(value, definition) for column, value in values.items()}
        place = below
        if any(value.has_subquery for value in values.values()):
            break  # its plan reads columns of this level, which substitution cannot reach
        if any(value.size > LARGEST_UNSIMPLIFIED for value in values.values()):
            break
    return Goal(place, rule.map(lambda term: substitute(term, values.get)))


def _input_of(place: Axiom | Relation, is_start: bool) -> Axiom | Relation | None:
    """What a scan or a projection reads. A run enters a dbt node only if it begins there."""
    if isinstance(place, (Projection, Spread)):
        return place.input
    if isinstance(place, Scan):
        return place.relation if place.relation.is_node else place.relation.root
    return place.root if isinstance(place, Relation) and is_start else None


def _definition(place: Axiom | Relation, column: Column) -> Term | None:
    if isinstance(place, Relation):
        return place.schema.column(column.name) if column.owner == ROW else None
    if column.owner != place.id:
        return None
    is_node = isinstance(place, Scan) and place.relation.is_node
    found = Column(ROW, column.name, column.type) if is_node else place.definition(column)
    # As a column, a bare NULL has a type: text on PostgreSQL, and an integer on DuckDB.
    return untyped(NULL) if found == NULL else found


def on_each_row(axiom: Values, rule: Rule, dialect: Dialect) -> list[Rule]:
    own = [column for column in columns_in_order(*rule.terms) if column.owner == axiom.id]
    cells = {c: in_union([_constant(row, c) for row in axiom.rows], dialect) for c in own}
    rows = ({column: cells[column][n] for column in own} for n in range(len(axiom.rows)))
    return [through(rule, axiom.id, row.__getitem__) for row in rows]


def _constant(row: Mapping[str, Term], column: Column) -> Term:
    return row.get(column.name) or Unknown("missing", column.name, column.owner)


def values(axiom: Values, rule: Rule, context: StepContext) -> Iterator[Step]:
    rows = on_each_row(axiom, rule, context.dialect)
    left = [row for row in rows if simplify(row, context.dialect) is not None]
    if not left or (isinstance(rule, KeyRule) and _have_distinct_keys(axiom, rule)):
        yield proof("its constant rows satisfy the rule")
    else:
        yield dead_end(Reason("constant_rows", "its rows are constants, not data"))


def _have_distinct_keys(axiom: Values, rule: KeyRule) -> bool:
    def spelling(row: Mapping[str, Term], term: Term) -> object:
        value = row.get(term.name) if isinstance(term, Column) and term.owner == axiom.id else None
        if not isinstance(value, Literal):
            return None
        return number_of(value) if value.kind == "number" else value.text.casefold().rstrip()

    spelled = [[spelling(row, term) for row in axiom.rows] for term in rule.key]
    # Beside a number, '01' is 1.
    alike = (column for column in spelled if None not in column and len({*map(type, column)}) == 1)
    keys = {*zip(*alike, strict=True)}
    return len(axiom.rows) == max(len(keys), 1)


def filter_(axiom: Filter, rule: Rule, _: StepContext) -> Iterator[Step]:
    terms = conjuncts(axiom.predicate)
    # Where any row is a violation, as in a singular test, the filter is what says why.
    yield exact(axiom.input, RowRule(terms) if rule == RowRule(()) else guarded(rule, terms))


def sort(axiom: Sort, rule: Rule, _: StepContext) -> Iterator[Step]:
    if isinstance(rule, KeyRule) and axiom.first == 1:
        yield proof("LIMIT 1 leaves one row")
    elif axiom.is_limited and not (axiom.first and rule == RowRule(())):
        loss = Reason("limit", "a limit or a sample may leave the bad rows out")
        yield sufficient(axiom.input, rule, loss)
    else:
        yield exact(axiom.input, rule)


def expand(axiom: Expand, rule: Rule, _: StepContext) -> Iterator[Step]:
    code: ReasonCode = "table_function"
    remedy = ""
    if axiom.is_undeclared_function:
        code = "undeclared_function"
        remedy = "; if not, declare it under `functions` in dbt_bcp.yml"
    loss = Reason(code, f"it reads what {axiom.name} makes")
    branch = without(Branch(Goal(axiom.input, rule)), axiom.defines, loss)
    if axiom.rows == "one" or (axiom.rows == "some" and isinstance(rule, RowRule)):
        yield Step((branch,))
    elif isinstance(rule, RowRule):
        loss = Reason(code, f"{axiom.name} may give no row for a bad one{remedy}")
        yield Step((branch.weakened("sufficient", loss),))
    else:
        is_necessary = axiom.rows == "some" and branch.role == "necessary"
        gap = Reason(code, f"{axiom.name} may give several rows for one{remedy}")
        yield Step((branch,) if is_necessary else (), gap)


def opaque(axiom: Opaque, _rule: Rule, _: StepContext) -> Iterator[Step]:
    code: ReasonCode = "too_complex" if axiom.reason == OVER_BUDGET else "unsupported_sql"
    yield dead_end(Reason(code, axiom.reason))
