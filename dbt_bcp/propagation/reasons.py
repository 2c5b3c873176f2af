"""Why a test has its status, in a sentence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.placing import Placement, node_of
from dbt_bcp.propagation.proofs import Proof
from dbt_bcp.propagation.results import Status, Stop

_MOST_NAMES = 4


def proof(found: Proof, project: Project, names: Mapping[str, str]) -> str:
    if found.cites:
        return f"guaranteed by {listed(names[test] for test in found.cites)}"
    if axiom := found.discarded_by:
        return f"{_operation(axiom, project)} discards the rows that would fail"
    if found.place is None:
        return "the SQL upstream guarantees it"
    where = _label(node_of(found.place), project)
    return f"in {where}, {found.note}" if found.note else f"the SQL of {where} guarantees it"


def contradiction(found: Proof, project: Project, names: Mapping[str, str]) -> str:
    if found.cites:
        return f"every row that passes {listed(names[test] for test in found.cites)} violates it"
    if axiom := found.discarded_by:
        return f"every row that passes {_operation(axiom, project)} violates it"
    where = f" from {_label(node_of(found.place), project)}" if found.place else ""
    return f"every row that arrives{where} violates it"


def clash(node: str, others: Iterable[str], project: Project, names: Mapping[str, str]) -> str:
    tests = listed(names[test] for test in others)
    return f"no row of {_label(node, project)} can satisfy it together with {tests}"


def movement(
    status: Status,
    is_sufficient: bool,
    placements: Sequence[Placement],
    stops: Sequence[Stop],
    project: Project,
) -> str:
    places = listed(_label(placed.node, project) for placed in placements)
    if status == "moved":
        return f"tested at {places}"
    stop = _stop(stops[0], project) if stops else "it is on a source already"
    if status == "kept":
        return stop
    if is_sufficient and not all(placed.path.is_necessary for placed in placements):
        return f"stricter rules at {places} catch all its failures, and may warn when it passes"
    return f"partly tested at {places}; the rest {stop}"


def _stop(stop: Stop, project: Project) -> str:
    is_inside = stop.operation not in (
        "source",
        "seed",
        "model",
        "test",
        "project",
        "scan",
        "opaque",
    )
    operation = f" at the {stop.operation}" if is_inside else ""
    return f"stops{operation} in {_label(stop.node, project)}: {stop.reason}"


def listed(names: Iterable[str]) -> str:
    found = sorted(set(names))
    if len(found) > _MOST_NAMES:
        found[_MOST_NAMES - 1 :] = [f"{len(found) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))


def _operation(axiom: Axiom, project: Project) -> str:
    return f"the {axiom.operation} in {_label(axiom.node, project)}"


def _label(unique_id: str, project: Project) -> str:
    if unique_id in project.nodes:
        return project.nodes[unique_id].label
    return project.tests[unique_id].name if unique_id in project.tests else unique_id
