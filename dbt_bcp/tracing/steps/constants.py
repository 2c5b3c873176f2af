"""A key that a model gives to all its rows. If it has no match, no row upstream is at fault.

select *, 32827 as type_id from ...         lacks its type whatever the sources hold
"""

from __future__ import annotations

from contextlib import suppress

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Axiom, Distinct, Filter, Projection, Scan, Sort, Window
from dbt_bcp.graph.terms import Column, Term, all_of, any_of, call, is_null
from dbt_bcp.tracing.pins import is_not_true
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import columns_of, defined_by
from dbt_bcp.tracing.steps.stored import computed
from dbt_bcp.tracing.suspects import Fault, Suspects


def constant_key(scan: Scan, rows: Suspects, probe: Probe) -> Suspects | None:
    """The same rows, blamed on the model's SQL, if that is where their whole key is written."""
    fault = rows.fault
    if not fault.lacks_match or not fault.columns:
        return None
    query = computed(scan, probe)
    written = [found for column in fault.columns if (found := _constant(query, column))]
    if len(written) < len(fault.columns):
        return None
    values, items = zip(*written, strict=True)
    with suppress(QueryError):  # some types cannot be compared
        is_held = all_of(map(_same, fault.columns, values))
        if not probe.any(rows.among(is_not_true(is_held))):  # or the SQL has changed since
            effect = f"is always {probe.words(*values)}, which {fault.effect}"
            return rows.blamed(Fault("value", fault.columns, effect, items[0]))
    return None


def _constant(axiom: Axiom, term: Term) -> tuple[Term, Column] | None:
    """Its value, and the item that gives it.

    It must be written after any join or union, which could give some rows another value.
    """
    below = defined_by(axiom, term)
    if not columns_of(below):
        return None if below.unknown or below.has_subquery else (below, columns_of(term)[0])
    if isinstance(axiom, Scan) and axiom.relation.is_inline and axiom.relation.root:
        return _constant(axiom.relation.root, below)
    if isinstance(axiom, (Projection, Filter, Sort, Distinct, Window)):
        return _constant(axiom.input, below)
    return None


def _same(one: Term, other: Term) -> Term:
    return any_of([call("EQ", one, other), all_of([is_null(one), is_null(other)])])
