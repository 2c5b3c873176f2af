"""The rows on which a model's SQL is an error, such as those that a cast cannot read."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from dbt_bcp.checks.stored_models import tables_and_views
from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Axiom, Projection, Scan
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.terms import Call, Column, Term, all_of, any_of, call, number, rewrite, walk
from dbt_bcp.graph.types import SqlType
from dbt_bcp.tracing.demands import Conditions, demands
from dbt_bcp.tracing.evaluation import Evaluation
from dbt_bcp.tracing.plan_sql import COUNT
from dbt_bcp.tracing.probe import Probe, measure
from dbt_bcp.tracing.reading import columns_of
from dbt_bcp.tracing.risks import (
    DIVISIONS,
    PARSES,
    Guard,
    failing,
    forced,
    is_unusual,
    is_usual,
    reached,
)
from dbt_bcp.tracing.steps.moves import fits
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.term_sql import as_called
from dbt_bcp.tracing.warehouse import StuckError


def raising_rows(unique_id: str, probe: Probe) -> list[Suspects]:
    """Each is confirmed: the warehouse refuses to evaluate the expression on those rows.

    First it tries what any warehouse must evaluate. But one may also compute a column that nothing
    reads, a row that a later filter drops, or the right side of an AND before the left.
    """
    query = probe.graph.relation(unique_id)
    assert query.root is not None
    run, obstacles = Evaluation(query, probe.graph), list[StuckError]()
    needed = demands(query.root, probe.graph)

    def confirmed(
        terms: Iterable[tuple[Axiom, Term]], is_risky: Callable[[Term], bool], is_lazy: bool
    ) -> Iterator[Suspects]:
        calls = ((axiom, rewrite(term, as_called)) for axiom, term in terms)
        parts = ((axiom, *part) for axiom, term in calls for part in reached(term, (), is_lazy))
        for axiom, term, guard in dict.fromkeys(part for part in parts if is_risky(part[1])):
            try:
                rows = _reaching(axiom, term, guard, needed if is_lazy else {}, probe)
                if rows and probe.any(rows) and _raises(rows.plan, [term], probe):
                    path = _views_between(unique_id, axiom.node, probe)
                    yield replace(rows, path=path).loosely(not is_lazy)
            except QueryError:  # an error further upstream is found there
                continue
            except StuckError as obstacle:
                obstacles.append(obstacle)

    def first_confirmed(terms: Sequence[tuple[Axiom, Term]], is_lazy: bool) -> list[Suspects]:
        """Each call costs a query, so the many that seldom raise are tried last."""
        others = partial(is_unusual, dialect=probe.dialect)
        return [*confirmed(terms, is_usual, is_lazy)] or [*confirmed(terms, others, is_lazy)]

    if found := first_confirmed([*run.terms], is_lazy=True):
        return found
    if obstacles:
        raise obstacles[0]
    whole = Scan(probe.new_id(), dataclasses.replace(query, kind="subquery"))
    if not _raises(whole, query.schema.owned_by(whole.id).terms, probe):
        raise StuckError("its SELECT raises no error on the rows as they are now")
    every = [(axiom, term) for axiom in run.axioms for term in terms_of(axiom)]
    if found := first_confirmed(every, is_lazy=False):
        return found
    raise StuckError("its SELECT still raises, but no row was found on which one call in it fails")


def _views_between(reader: str, node: str, probe: Probe) -> tuple[str, ...]:
    """The models from the one that raised up to the one that holds the expression."""
    project = probe.graph.project
    read = {reader, *tables_and_views(project, project.parents(reader))}
    between = project.nodes.keys() & read & {node, *project.descendants(node)}
    return tuple(sorted(between, key=lambda uid: (-len(project.ancestors(uid)), uid)))


def _reaching(
    axiom: Axiom, term: Term, guard: Guard, needed: dict[Axiom, list[Conditions]], probe: Probe
) -> Suspects | None:
    """The rows of the axiom's input that are `needed`, and seem to make the term fail."""
    port = next((port for port in axiom.inputs if fits(term, port, probe)), None)
    if port is None or not (rows := _candidates(axiom, port, term, probe)):
        return None

    def is_safe(condition: Term) -> bool:
        return not any(
            part == term or (is_usual(part) and part.columns) for part in walk(condition)
        )

    is_needed = any_of(all_of(filter(is_safe, way)) for way in needed.get(port, [()]))
    own = (each for each in guard if fits(each, port, probe))
    return rows.at(port, (is_needed, *own, *rows.where))


def _candidates(axiom: Axiom, port: Axiom, term: Term, probe: Probe) -> Suspects | None:
    model, logic = probe.label(axiom), _item_with(term, axiom) or axiom
    if isinstance(term, Call) and term.op in DIVISIONS:
        is_zero = call("EQ", term.args[-1], number(0))
        fault = Fault("violation", (is_zero,), f"and {model} divides by it", logic)
        return Suspects(port, (is_zero,), fault) if is_zero.columns else None
    if not (where := failing(term, probe.dialect)):
        return None
    is_superset = False
    match term:
        case Call("Cast", (value, *_), type=SqlType() as target):
            fault = Fault("value", (value,), f"cannot be cast to {_name(target)} in {model}", logic)
            is_superset = probe.dialect.name == "postgres" and target.is_time
        case Call(op, (value, *_)) if op in PARSES:
            fault = Fault("value", (value,), f"cannot be read as {PARSES[op]} in {model}", logic)
        case _:
            effect = f"goes into {probe.words(term)}, which raises an error in {model}"
            fault = Fault("value", columns_of(term), effect, logic)
    return Suspects(port, where, fault, is_superset=is_superset)


def _item_with(term: Term, axiom: Axiom) -> Column | None:
    items = axiom.mappings.items() if isinstance(axiom, Projection) else ()
    return next((Column(axiom.id, name) for name, item in items if term in walk(item)), None)


def _name(kind: SqlType) -> str:
    if kind.element:
        return f"a list of {_name(kind.element)}"
    sizes = ", ".join(map(str, kind.parameters))
    return kind.name.lower() + (sizes and f"({sizes})")


def _raises(plan: Axiom, terms: Sequence[Term], probe: Probe) -> bool:
    if probe.dialect.name == "duckdb":
        measures = [measure("Max", forced(term, probe.dialect)) for term in terms]
    else:
        measures = [measure("Count", term) for term in terms]
    try:
        probe.totals(plan, [COUNT, *measures])
    except QueryError:
        return True
    return False
