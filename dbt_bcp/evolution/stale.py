"""What a break leaves out of date: dbt skips all that lies behind it."""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.evolution.decisions import owners
from dbt_bcp.evolution.results import Impact, SimulationFindings, Stale
from dbt_bcp.project.project import Project, reach


def fails_in_a_build(impact: Impact) -> bool:
    """dbt builds no source, so a broken `loaded_at_field` fails only `dbt source freshness`."""
    return impact.effect == "breaks" and impact.resource_type != "source"


def with_stale(project: Project, simulation: SimulationFindings) -> SimulationFindings:
    """The simulation with its `downstream` and its `stale` worked out from its impacts."""
    reached = {impact.unique_id for impact in simulation.impacts}
    broken = dict.fromkeys(i.unique_id for i in simulation.impacts if fails_in_a_build(i))
    behind: dict[str, str] = {}
    for cause in sorted(broken, key=project.tests.__contains__):
        if cause not in behind:
            behind = dict.fromkeys(_skipped_after(project, cause), project.label(cause)) | behind
    resources = (project.by_id[uid] for uid in sorted(behind.keys() - broken))
    stale = (
        Stale(uid, each.label, uid.partition(".")[0], owners(each), behind[uid])
        for each in resources
        if (uid := each.unique_id) in project.exposures or (uid in project.nodes and owners(each))
    )
    downstream = tuple(sorted(project.descendants(*broken) - reached))
    return replace(simulation, downstream=downstream, stale=tuple(stale))


def _skipped_after(project: Project, uid: str) -> frozenset[str]:
    """A test that cannot run stops the models that descend from all of its parents."""
    if uid not in project.tests:
        return reach([uid], project.dependents)
    below = [project.descendants(parent) for parent in project.parents(uid)]
    skipped = frozenset.intersection(*below) if below else frozenset()
    return skipped | reach(skipped, project.dependents)
