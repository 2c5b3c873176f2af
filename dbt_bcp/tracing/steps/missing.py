"""A missing match: the would-be partner that was dropped on its way, or else the row that lacks it.

A key that an axiom does not put out was dropped there if its input has it. So the search goes up
the other side, and asks each input that can lose rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from dbt_bcp.checks.stored_models import is_stored
from dbt_bcp.errors import QueryError
from dbt_bcp.graph.axioms import Aggregate, Axiom, Filter, Join, Scan, SetOperation, Sort, row_terms
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.terms import Call, Term, all_of, conjuncts, is_not_null
from dbt_bcp.tracing.probe import Probe
from dbt_bcp.tracing.reading import columns_from, defined_by, in_branch
from dbt_bcp.tracing.steps.moves import fits
from dbt_bcp.tracing.steps.stored import computed
from dbt_bcp.tracing.suspects import Fault, Suspects
from dbt_bcp.tracing.warehouse import StuckError

Key = tuple[Term, ...]


def other_side(axiom: Join, port: Axiom) -> Axiom:
    return axiom.right if port is axiom.left else axiom.left


def equalities(
    conditions: Iterable[Term], one: Axiom, other: Axiom, probe: Probe
) -> list[tuple[Term, Term]]:
    """The pairs of a term of one input and a term of the other that must be equal."""
    return [
        (own, its)
        for term in conditions
        if isinstance(term, Call) and term.op in ("EQ", "NullSafeEQ")
        for own, its in (term.args, term.args[::-1])
        if own.columns and its.columns and fits(own, one, probe) and fits(its, other, probe)
    ]


def missing_match(axiom: Join, lacking: Suspects, probe: Probe) -> Iterator[Suspects]:
    """`lacking` are rows of one input of the join, for which the other has no match."""
    port = lacking.axiom
    other, conditions = other_side(axiom, port), conjuncts(axiom.on)
    pairs = equalities(conditions, port, other, probe)
    filters = [term for term in conditions if fits(term, other, probe)]
    if pairs and len(pairs) + len(filters) == len(conditions) and not axiom.is_lateral:
        own, its = zip(*pairs, strict=True)
        sought = Filter(axiom.id, other, all_of(filters)) if filters else other
        partners = []
        with suppress(StuckError, QueryError):  # the rows still lack a match, whatever the reason
            wanted = probe.pin(lacking.among(*map(is_not_null, own)), own)
            for dropped, key in _drops(lacking.at(sought, ()), its, probe):
                if wanted is None:
                    break
                dropped = dropped.pinned(wanted, key)
                if found := probe.pin(dropped, key):
                    partners.append(dropped)
                    lacking = lacking.among(found.off(own))
                    wanted = probe.pin(lacking.among(*map(is_not_null, own)), own)
        yield from partners
        if partners and not probe.any(lacking):
            return
    effect = f"has no match in {_name(axiom, other, probe)}"
    logic = None if axiom.node.startswith("test.") else axiom
    values = columns_from(port, conditions)
    yield lacking.blamed(Fault("value", values, effect, logic, lacks_match=True))


def _drops(rows: Suspects, key: Key, probe: Probe) -> Iterator[tuple[Suspects, Key]]:
    """Each input whose rows may be dropped before they reach `rows.axiom`, the nearest first."""
    axiom, project = rows.axiom, probe.graph.project
    if isinstance(axiom, Scan) and not axiom.relation.is_inline:
        if axiom.relation.root is not None:
            made = replace(rows, axiom=computed(axiom, probe), path=(*rows.path, axiom.relation.id))
            if is_stored(project, axiom.relation.id):
                effect = f"is looked for in {axiom.relation.name}, which has not loaded it"
                yield made.blamed(Fault("value", key, effect)), key
            yield from _drops(made, key, probe)
        return
    ports = (axiom.relation.root,) if isinstance(axiom, Scan) else axiom.inputs
    for index, port in enumerate(filter(None, ports)):
        if isinstance(axiom, SetOperation) and axiom.kind != "union" and index:
            return
        is_set = isinstance(axiom, SetOperation)
        rewrite = partial(in_branch, axiom, index) if is_set else partial(defined_by, axiom)  # type: ignore[arg-type]
        below = tuple(map(rewrite, key))
        is_measure = isinstance(axiom, Aggregate) and any(map(axiom.defines, below))
        if is_measure or not all(fits(term, port, probe) for term in below):
            continue
        if how := _how_it_drops(axiom, port, probe):
            tested = row_terms(axiom) or below
            effect = f"fails {how} in {probe.label(axiom)}, so a match is missing"
            yield (
                rows.at(port).blamed(Fault("value", columns_from(port, tested), effect, axiom)),
                below,
            )
        yield from _drops(rows.at(port), below, probe)


def _how_it_drops(axiom: Axiom, port: Axiom, probe: Probe) -> str | None:
    match axiom:
        case Filter():
            return f"the filter {probe.words(axiom.predicate)}"
        case Join(kind="left" | "full") if axiom.kind == "full" or port is axiom.left:
            return None
        case Join():
            other = _name(axiom, other_side(axiom, port), probe)
            return f"the join with {other} on {probe.words(axiom.on)}"
        case Sort() if axiom.is_limited:
            return "the limit"
        case SetOperation() if axiom.kind != "union":
            return f"the {axiom.kind}"
    return None


def _name(axiom: Join, port: Axiom, probe: Probe) -> str:
    """The models or sources that give one side of a join its key, or else the first it reads."""
    graph = probe.graph
    inputs = InputFinder(graph.relation(axiom.node)).terms(columns_from(port, [axiom.on]))
    labels = sorted({graph.project.label(found.node) for found in inputs if found.is_value})
    return " or ".join(labels) or _first_table(port)


def _first_table(axiom: Axiom) -> str:
    if not isinstance(axiom, Scan):
        return _first_table(axiom.inputs[0]) if axiom.inputs else "a list of values"
    relation = axiom.relation
    return _first_table(relation.root) if relation.is_inline and relation.root else relation.name
