"""Subqueries, and the joins that are one. Each is restated as a plain join, and followed as that.

where not exists (select 1 from c where c.id = o.customer_id)
o left join c on c.id = o.customer_id, where c is absent
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Aggregate, Axiom, Distinct, Filter, Join, Projection, Scan, Sort
from dbt_bcp.graph.terms import (
    TRUE,
    Call,
    Subquery,
    Term,
    Unknown,
    all_of,
    call,
    conjuncts,
    is_not_null,
    replace_terms,
    rewrite,
)
from dbt_bcp.tracing.plan_sql import presence
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import (
    columns_from,
    columns_of,
    defined_by,
    outer_columns,
    plans_in,
    reads_only,
)
from dbt_bcp.tracing.steps.joins import join, side
from dbt_bcp.tracing.steps.moves import made_of, moved, repeats, share
from dbt_bcp.tracing.steps.totals import miscounted
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError


def with_subqueries(rows: Suspects, shown: Iterable[Term], probe: Probe) -> Iterator[Suspects]:
    """The rows with no subquery left in their terms, and the suspects in those subqueries.

    The subqueries of `shown` are not blamed, but are part of the rows' lineage.
    """
    fault, axiom = rows.fault, rows.axiom
    blamed = _subqueries(fault.terms)
    causes, rest = miscounted(rows, probe) if blamed else ([], rows)
    yield from causes
    if not rest or not (found := moved(rest, axiom, probe, blamed or None)):
        return
    if not blamed:
        yield found
    for subquery in blamed or _subqueries(shown):
        plan, on, values, is_exact = _uncorrelated(subquery)
        joined = Join(f"{axiom.node}{probe.new_id()} joined", "left", axiom, plan, on)
        pairs = found.at(joined).loosely(not is_exact)
        if not blamed:
            yield from filter(None, [side(pairs, plan, probe)])
            continue
        matched = is_not_null(presence(joined, plan))
        terms = [rewrite(term, partial(_as_joined, subquery, matched)) for term in fault.terms]
        if isinstance(subquery, Subquery) and len(blamed) == 1 and fault.kind == "violation":
            yield from join(joined, pairs.blamed(replace(fault, terms=tuple(terms))), probe)
        else:
            own = [c for term in terms for c in term.columns if c.owner in axiom.owners]
            values = (*sorted(own, key=repr), *(values or [presence(joined, plan)]))
            yield from join(joined, pairs.blamed(made_of(fault, values, probe, axiom)), probe)


def semi_join(axiom: Join, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    found = Subquery(axiom.right, axiom.on)
    yield rows.at(
        Filter(axiom.id, axiom.left, found if axiom.kind == "semi" else call("Not", found))
    )


def lateral_join(axiom: Join, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """Its right side can be asked about only beside the left rows that it is computed for."""
    fault = rows.fault
    if fault.kind == "repeat":
        left = side(rows, axiom.left, probe)
        is_left = all(reads_only(axiom.left, term) for term in fault.terms)
        if left and is_left and (pin := repeats(left, fault.terms, probe)):
            yield left.pinned(pin, fault.terms)
            rows = rows.among(pin.off(fault.terms))
        values = (*(() if is_left else fault.columns), presence(axiom, axiom.right))
        rows = rows.blamed(replace(made_of(fault, values, probe, axiom), logic=axiom))
    for found in join(axiom, rows, probe):
        if found.axiom is not axiom.right or not outer_columns(axiom.right):
            yield found
        elif outer := side(rows, axiom.left, probe):
            inner = _peeled(found)
            if columns_from(axiom.left, inner.fault.terms):
                yield outer.blamed(share(inner.fault, axiom.left, probe, axiom))
            joined = Join(axiom.id, "inner", axiom.left, inner.axiom, all_of(inner.where))
            if partners := side(inner.at(joined, outer.where), inner.axiom, probe):
                yield partners.blamed(share(inner.fault, inner.axiom, probe, axiom))


def _subqueries(terms: Iterable[Term]) -> list[Term]:
    """One for each plan: an IN holds a second, about its NULLs."""
    found: dict[Axiom, Term] = {}

    def note(part: Term) -> Term | None:
        if isinstance(part, (Subquery, Unknown)) and part.plan:
            return found.setdefault(part.plan, part)
        return None

    for term in terms:
        if any(plans_in(term)):
            rewrite(term, note)
    return list(found.values())


def _as_joined(subquery: Term, matched: Term, part: Term) -> Term | None:
    is_in = isinstance(part, Call) and part.op == "Case" and part.args[:2] == (subquery, TRUE)
    if part == subquery or (is_in and isinstance(part.parts[2], Subquery)):
        return matched
    return TRUE if isinstance(part, Subquery) else None


def _uncorrelated(subquery: Term) -> tuple[Axiom, Term, tuple[Term, ...], bool]:
    """A plan that reads no outer row, what to join it on, and the values that are taken from it."""
    assert isinstance(subquery, (Subquery, Unknown)) and subquery.plan
    is_test = isinstance(subquery, Subquery)
    where = conjuncts(subquery.predicate) if isinstance(subquery, Subquery) else ()
    inner = _peeled(
        Suspects(subquery.plan, where, Fault("value", () if is_test else subquery.parts))
    )
    return inner.axiom, all_of(inner.where), inner.fault.terms, not inner.is_superset


def _peeled(rows: Suspects) -> Suspects:
    """The same rows, below the axioms that read the outer query. Their filters are in `where`."""
    while outer_columns(axiom := rows.axiom):
        match axiom:
            case Scan() if axiom.relation.root:
                rows = rows.rewritten(axiom.relation.root, partial(defined_by, axiom))
            case Projection():
                rows = rows.rewritten(axiom.input, partial(defined_by, axiom))
            case Filter():
                rows = rows.at(axiom.input, (axiom.predicate, *rows.where))
            case Distinct() | Sort():
                rows = rows.at(axiom.input).loosely(isinstance(axiom, Sort) and axiom.is_limited)
            case Aggregate():
                keyed = rows.rewritten(axiom.input, partial(defined_by, axiom))
                measures = {
                    c: axiom.measures[c.name] for c in keyed.fault.columns if axiom.defines(c)
                }
                values = columns_of(*(replace_terms(t, measures) for t in keyed.fault.terms))  # type: ignore[arg-type]
                where = [term for term in keyed.where if not axiom.defines(term)]
                rows = keyed.at(axiom.input, where).blamed(
                    Fault("value", values, rows.fault.effect)
                )
                rows = rows.loosely(bool(axiom.keys) and len(where) < len(keyed.where))
            case _:
                raise StuckError(f"a subquery reads the outer row inside a {axiom.operation}")
    return rows
