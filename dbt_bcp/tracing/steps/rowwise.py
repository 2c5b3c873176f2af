"""The axioms whose rows each come from one row of one input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Expand, Filter, Projection, Scan, SetOperation, Sort
from dbt_bcp.graph.terms import Column, Term, conjuncts
from dbt_bcp.tracing.plan_sql import in_select_list
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import columns_from, defined_by, in_branch, may_expand
from dbt_bcp.tracing.steps.identity import identity
from dbt_bcp.tracing.steps.moves import fits, made_of, moved, picked, repeated_or_not, share
from dbt_bcp.tracing.steps.subqueries import with_subqueries
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError
from dbt_bcp.tracing.ways import plainly


def inline_scan(axiom: Scan, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    root = axiom.relation.root
    assert root is not None
    if not probe.can_query(root) and (key := identity(axiom, probe.graph)):
        # Inside it nothing can be asked, so the rows take along what tells them apart.
        if not (pin := probe.pin(rows, key)):
            return
        rows = rows.pinned(pin, key)
    yield rows.rewritten(root, partial(defined_by, axiom))


def projection(axiom: Projection, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    below = rows.rewritten(axiom.input, partial(defined_by, axiom))
    if below.fault.is_lineage and not rows.fault.is_lineage:
        effect = f"gets a constant {probe.words(*rows.fault.columns)} in {probe.label(axiom)}"
        if outcome := made_of(rows.fault, (), probe, axiom).effect:
            effect += f", which {outcome}"
        below = below.blamed(Fault(effect=effect, logic=rows.fault.columns[0], spares_joined=True))
    expands = partial(may_expand, dialect=probe.dialect)
    if lost := list(filter(expands, below.where)):
        columns = columns_from(axiom.input, lost)
        if not (pin := probe.pin(rows, columns)):
            return
        below = below.at(axiom.input, (t for t in below.where if t not in lost)).pinned(
            pin, columns
        )
    fault, calls = below.fault, list(filter(expands, axiom.mappings.values()))
    if any(map(expands, (*fault.terms, *filter(None, [fault.weight])))):
        below = below.blamed(made_of(fault, fault.columns, probe, axiom))
    shown = axiom.mappings.values() if below.fault.is_lineage else ()
    for found in with_subqueries(below, shown, probe):
        if calls and found.axiom is axiom.input and found.fault.kind == "repeat":
            yield from repeated_or_not(found, _multiplied(axiom, calls, probe), probe)
        else:
            yield found


def filter_(axiom: Filter, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """A test's own filter says what is wrong. A model's only says which rows."""
    if axiom.node.startswith("test.") and rows.fault.is_lineage:
        rows = rows.blamed(Fault("violation", conjuncts(plainly(axiom.predicate))))
    below = rows.at(axiom.input, (plainly(axiom.predicate), *rows.where))
    return with_subqueries(below, [axiom.predicate] if rows.fault.is_lineage else (), probe)


def sort(axiom: Sort, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    if axiom.options:
        yield rows.at(axiom.input).loosely()
    elif not axiom.is_limited:
        yield rows.at(axiom.input)
    elif found := picked(rows, axiom.input, probe, axiom.order):
        yield found


def set_operation(axiom: SetOperation, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    for port, branch in enumerate(axiom.branches[:1] if axiom.kind == "except" else axiom.branches):
        found = rows.rewritten(branch, partial(in_branch, axiom, port))
        if axiom.kind != "union":
            columns = [Column(axiom.id, name) for name in axiom.mappings[0]]
            if not (pin := probe.pin(rows, columns)):
                return
            yield found.pinned(pin, [axiom.column(port, column) for column in columns])
        elif rows.fault.kind == "repeat":
            effect = f"is also in another branch of a union in {probe.label(axiom)}"
            yield from repeated_or_not(
                found, Fault("value", found.fault.terms, effect, axiom), probe
            )
        elif probe.any(found):
            yield found


def expand(axiom: Expand, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    if in_select_list(axiom):  # the projection above has dealt with it
        yield rows.at(axiom.input)
        return
    found: Suspects | None
    if probe.can_query(axiom):
        found = moved(rows, axiom.input, probe, axiom.arguments)
    elif kept := [term for term in rows.where if fits(term, axiom.input, probe)]:
        found = rows.at(axiom.input, kept).loosely()
    else:
        raise StuckError(f"nothing tells which rows went into its {axiom.name}")
    if not found:
        return
    fault = rows.fault
    if any(map(axiom.defines, fault.terms)):
        read = (
            t for c in fault.columns for t in (axiom.sources(c.name) if axiom.defines(c) else [c])
        )
        values = columns_from(axiom.input, read)
        yield found.blamed(replace(made_of(fault, values, probe, axiom), spares_joined=not values))
    elif fault.kind == "repeat":
        yield from repeated_or_not(found, _multiplied(axiom, axiom.arguments, probe), probe)
    else:
        yield found.blamed(share(fault, axiom.input, probe, axiom))


def _multiplied(axiom: Expand | Projection, terms: Sequence[Term], probe: Probe) -> Fault:
    effect = f"gives several rows in {probe.label(axiom)}"
    return Fault("value", columns_from(axiom.input, terms), effect, axiom)
