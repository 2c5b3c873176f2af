"""From a model's table into its SQL. Since the build, the inputs may have changed.

A stored row is followed only if the SQL, run now, gives it again with the same fault. One that it
does not give is itself a cause. And a row that the SQL gives but was never stored is none.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from dbt_bcp.checks.stored_models import is_stored
from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Opaque, Scan
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import as_query, defined_by, reads_only
from dbt_bcp.tracing.steps.drift import drifted
from dbt_bcp.tracing.steps.identity import identity, stable_columns
from dbt_bcp.tracing.steps.moves import repeated
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError


def computed(scan: Scan, probe: Probe) -> Scan:
    """The same columns, from the model's SQL rather than from its table."""
    relation, node = scan.relation, probe.graph.project.nodes[scan.relation.id]
    if isinstance(relation.root, Opaque):
        raise StuckError(relation.root.reason)
    if (
        node.relation_name
        and node.keeps_history
        and node.relation_name in (probe.graph.own_sql(relation) or "")
    ):
        raise StuckError("its SQL reads its own table")
    return as_query(scan)


def model_scan(axiom: Scan, rows: Suspects, probe: Probe) -> Iterator[Suspects]:
    """Rows that no longer follow from the model's inputs come back, still at `axiom`."""
    query = computed(axiom, probe)
    root = query.relation.root
    assert root is not None

    def is_computed(term: Term) -> bool:
        return reads_only(root, defined_by(query, term))

    if added := [column for column in rows.fault.columns if not is_computed(column)]:
        raise StuckError(f"{probe.words(*added)} does not come from its SQL")
    made = rows.at(query, filter(is_computed, rows.where))
    made = replace(made, path=(*rows.path, axiom.relation.id))
    if not is_stored(probe.graph.project, axiom.relation.id):
        yield made
        return
    key = identity(query, probe.graph)
    try:
        found = list(_compared(rows, made, key, probe))
    except QueryError:
        if len(key) < 2:
            raise
        found = list(_compared(rows, made, key[:1], probe))  # some types cannot be compared
    yield from found


def _compared(
    held: Suspects, made: Suspects, key: Sequence[Column], probe: Probe
) -> Iterator[Suspects]:
    if len(key) > 1 and probe.are_many_and_alike(held, made, key):
        # A pin would pick no fewer rows, and a long one of several columns is slow to plan.
        yield from _by_value(held, made, key, probe)
        return
    if not (stored := probe.pin(held, key)):
        return
    all_held, all_made = held, made
    held, made = held.pinned(stored, key), made.pinned(stored, key)
    again = probe.pin(made, key)
    if again is None:
        yield held
        return
    if (again.values, again.total) != (stored.values, stored.total):
        yield held.among(again.off(key))
        held = held.among(*again.on(key))
        surplus = probe.count(held) - again.total
        if surplus > 0 and (copies := repeated(held, key, probe)):
            yield copies.loosely(held.fault.kind != "repeat")
        made = made.loosely(surplus < 0)
        if made.fault.kind == "repeat":
            yield from filter(None, [repeated(made, made.fault.terms, probe)])
            return
    elif stored.is_sampled and probe.count(all_held) == probe.count(all_made):
        held, made = all_held, all_made  # the same rows, as far as the sample and the counts show
    yield from _by_value(held, made, key, probe)


def _by_value(
    held: Suspects, made: Suspects, key: Sequence[Column], probe: Probe
) -> Iterator[Suspects]:
    """Of a row that is blamed for what its values go into, no condition says what those were."""
    scan, fault = made.axiom, made.fault
    assert isinstance(scan, Scan)
    stable = stable_columns(scan, probe.graph)
    values = [c for c in stable if c not in key and (fault == Fault() or c in fault.columns)]
    is_cast = probe.graph.project.nodes[scan.relation.id].contract_enforced
    if fault.kind == "value" and values and not is_cast:
        compared = [*key, *values]
        with suppress(QueryError):  # some types cannot be compared
            now = probe.queried(made, compared)
            if now and probe.any(changed := held.among(now.off(compared))):
                yield changed
                if not fault.is_lineage and (then := probe.queried(held, compared)):
                    made = made.among(*then.on(compared))
    if not is_cast:
        with suppress(QueryError):  # not all that has a sum has a size
            stale, made = drifted(held, made, key, probe)
            yield from filter(None, [stale])
    yield made
