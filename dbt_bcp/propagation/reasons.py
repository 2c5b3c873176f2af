"""Why a test has its status, in a sentence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.placing import Placement, node_of
from dbt_bcp.propagation.proofs import Proof
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import Status, Stop

_MOST_NAMES = 4
_UNNAMED_OPERATIONS = ("source", "seed", "model", "test", "project", "scan", "opaque")


def proof(found: Proof, project: Project, names: Mapping[str, str]) -> str:
    if found.cites:
        return f"guaranteed by {abridged(names[test] for test in found.cites)}"
    if axiom := found.discarded_by:
        return f"{_operation(axiom, project)} discards the rows that would fail"
    if found.place is None:
        return "the SQL upstream guarantees it"
    where = project.label(node_of(found.place))
    return f"in {where}, {found.note}" if found.note else f"the SQL of {where} guarantees it"


def contradiction(found: Proof, project: Project, names: Mapping[str, str]) -> Reason:
    if found.cites:
        rows = f"passes {abridged(names[test] for test in found.cites)}"
    elif axiom := found.discarded_by:
        rows = f"passes {_operation(axiom, project)}"
    else:
        rows = f"arrives from {project.label(node_of(found.place))}" if found.place else "arrives"
    return Reason("always_violated", f"every row that {rows} violates it")


def clash(node: str, others: Iterable[str], project: Project, names: Mapping[str, str]) -> str:
    tests = abridged(names[test] for test in others)
    return f"no row of {project.label(node)} can satisfy it together with {tests}"


def movement(
    status: Status,
    is_sufficient: bool,
    placements: Sequence[Placement],
    stops: Sequence[Stop],
    project: Project,
) -> Reason:
    """For a test that is `moved`, `partial` or `kept`. The first stop speaks for the others."""
    places = abridged(project.label(placed.node) for placed in placements)
    if status == "moved":
        return Reason("tested_upstream", f"tested at {places}")
    stop = _stop(stops[0], project) if stops else Reason("at_source", "it is on a source already")
    if status == "kept":
        return stop
    if is_sufficient and not all(placed.path.is_necessary for placed in placements):
        words = f"stricter rules at {places} catch all its failures, and may warn when it passes"
        return Reason("stricter_rules", words)
    if is_sufficient and (late := once_stored(placements, stops)):
        words = f"tested at {places}, but only once the rows are stored: {late.reason}"
        return Reason("keeps_history", words)
    return Reason(stop.code, f"partly tested at {places}; the rest {stop.words}")


def once_stored(placements: Sequence[Placement], stops: Sequence[Stop]) -> Stop | None:
    """Why a rule is tested on a table that keeps history, too late to keep a bad row out of it."""
    tested = {placed.node for placed in placements}
    return next((s for s in stops if s.code == "keeps_history" and s.node in tested), None)


def resting_on(reason: Reason, nodes: Iterable[str], project: Project) -> Reason:
    """A claim by induction says nothing new of the rows that these nodes hold already."""
    if not (labels := abridged(map(project.label, nodes))):
        return reason
    return Reason(reason.code, f"{reason.words}, provided that the last run of {labels} passed")


def _stop(stop: Stop, project: Project) -> Reason:
    assert stop.code is not None
    at = "" if stop.operation in _UNNAMED_OPERATIONS else f" at the {stop.operation}"
    return Reason(stop.code, f"stops{at} in {project.label(stop.node)}: {stop.reason}")


def abridged(names: Iterable[str]) -> str:
    """The distinct names in order, as a phrase of at most four parts.

    >>> abridged("dcba"), abridged("edcba")
    ('a, b, c and d', 'a, b, c and 2 more')
    """
    found = sorted(set(names))
    if len(found) > _MOST_NAMES:
        found[_MOST_NAMES - 1 :] = [f"{len(found) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))


def _operation(axiom: Axiom, project: Project) -> str:
    return f"the {axiom.operation} in {project.label(axiom.node)}"
