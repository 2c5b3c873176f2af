"""Joins. The blame goes to the side that gave the value, or the repeat; not to what joined to it.

    orders left join customers, where name is null

is the customer's fault if its name is NULL, and otherwise that of a missing match.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.terms import Term, conjuncts, is_not_null, is_null
from dbt_bcp.tracing.plan_sql import COUNT, presence
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import columns_from, outer_columns
from dbt_bcp.tracing.steps.missing import equalities, missing_match, other_side
from dbt_bcp.tracing.steps.moves import fits, made_of, moved, repeated, repeats, share
from dbt_bcp.tracing.suspects import Fault, Suspects


def join(axiom: Join, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """For an inner, cross, left or full join. `subqueries.py` makes the others one of these."""
    for padded in _padded_sides(axiom):
        if _blames_padding(axiom, padded, rows.fault):
            absent = is_null(presence(axiom, padded))
            if lacking := side(rows.among(absent), other_side(axiom, padded), probe):
                yield from missing_match(axiom, lacking, probe)
                if rows.fault.kind == "repeat":
                    yield from _would_repeat(axiom, lacking, probe)
                rows = rows.among(is_not_null(presence(axiom, padded)))
    if rows.fault.kind == "repeat":
        yield from _repeat(axiom, rows, probe)
        return
    for port in axiom.inputs[: 1 if rows.fault.spares_joined and axiom.kind != "full" else 2]:
        is_blamed = rows.fault.is_lineage or _reads(axiom, port, rows.fault.columns)
        if is_blamed and (found := side(rows, port, probe)) and not _is_idle(rows, found, probe):
            yield found.blamed(share(rows.fault, port, probe, axiom))


def side(rows: Suspects, port: Axiom, probe: Probe) -> Suspects | None:
    """The rows of one input that went into these rows of a join."""
    axiom = rows.axiom
    assert isinstance(axiom, Join)
    if port in _padded_sides(axiom):
        rows = rows.among(is_not_null(presence(axiom, port)))
    is_kept = axiom.kind == "full" or (axiom.kind == "left" and port is axiom.left)
    if is_kept and all(fits(term, port, probe) for term in rows.where):
        return rows.at(port)
    by = [axiom.on, *outer_columns(axiom.right)]
    return moved(rows, port, probe, by)


def join_key(rows: Suspects, port: Axiom, probe: Probe) -> tuple[Term, ...]:
    """The terms of one input that the other's must equal, by the join's ON or by a filter."""
    axiom = rows.axiom
    assert isinstance(axiom, Join)
    pairs = equalities((*conjuncts(axiom.on), *rows.where), port, other_side(axiom, port), probe)
    return tuple(dict.fromkeys(own for own, _ in pairs))


def _is_idle(rows: Suspects, found: Suspects, probe: Probe) -> bool:
    """Whether rows were only looked up, once each, and so change nothing in a count."""
    axiom, port = rows.axiom, found.axiom
    assert isinstance(axiom, Join)
    if not rows.fault.is_counted or axiom.kind == "full" or axiom.is_lateral or port is axiom.left:
        return False
    is_tested = any(map(port.reads, rows.where))
    return not is_tested and not repeats(found, join_key(rows, port, probe), probe)


def _padded_sides(axiom: Join) -> tuple[Axiom, ...]:
    return {"left": (axiom.right,), "full": axiom.inputs}.get(axiom.kind, ())


def _reads(axiom: Join, port: Axiom, terms: tuple[Term, ...]) -> bool:
    return any(presence(axiom, port) in t.columns for t in terms) or bool(columns_from(port, terms))


def _blames_padding(axiom: Join, padded: Axiom, fault: Fault) -> bool:
    """Whether a row that lacks this side is wrong for that very reason."""
    parts: list[tuple[Term, ...]] = (
        [(term,) for term in fault.terms] if fault.kind == "violation" else [fault.terms]
    )
    other = other_side(axiom, padded)
    return any(_reads(axiom, padded, terms) and not _reads(axiom, other, terms) for terms in parts)


def _would_repeat(axiom: Join, lacking: Suspects, probe: Probe) -> Iterator[Suspects]:
    """Rows that look for the same partner would still be a repeat if they found it."""
    port = lacking.axiom
    key = tuple(
        own for own, _ in equalities(conjuncts(axiom.on), port, other_side(axiom, port), probe)
    )
    if key and (found := repeated(lacking.among(*map(is_not_null, key)), key, probe)):
        effect = f"so a join in {probe.label(axiom)} would fan out"
        yield found.blamed(Fault("repeat", key, effect, axiom))


def _repeat(axiom: Join, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """A side repeats the key if it holds all of it. Otherwise it repeats what it is joined on."""
    fault, conditions = rows.fault, (*conjuncts(axiom.on), *rows.where)
    spanning = [t for t in conjuncts(axiom.on) if all(port.reads(t) for port in axiom.inputs)]
    is_split = all(columns_from(port, fault.terms) for port in axiom.inputs)
    parts: list[Term] = []
    for port in axiom.inputs:
        own = columns_from(port, fault.terms)
        pairs = equalities(conditions, port, other_side(axiom, port), probe)
        if own and not is_split:
            blame = Fault("repeat", fault.terms, fault.effect, fault.logic)
        else:
            key = tuple(dict.fromkeys((*own, *(term for term, _ in pairs))))
            blame = Fault("repeat", key, f"so a join in {probe.label(axiom)} fans out", axiom)
        parts += blame.terms
        if (found := side(rows, port, probe)) and (found := repeated(found, blame.terms, probe)):
            # Under a join on a range, rows with one key need not have met the same row.
            is_loose = blame.logic is axiom and len(pairs) < len(spanning)
            yield found.blamed(blame).loosely(is_loose)
    if is_split:  # rows that differ on both sides may still give one key
        groups, keys, _ = probe.grouped(rows.plan, [*fault.terms, *parts], [COUNT])
        if pin := repeats(Suspects(groups), keys[: len(fault.terms)], probe):
            blame = made_of(fault, fault.columns, probe, axiom)
            yield from join(axiom, rows.pinned(pin, fault.terms).blamed(blame), probe)
