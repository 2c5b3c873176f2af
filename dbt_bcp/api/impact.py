"""The `impact` command: what a branch breaks, from its compiled state and that of its base."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence, Set
from pathlib import Path

from msgspec.structs import replace

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.means import means_for
from dbt_bcp.api.options import options_for, selection
from dbt_bcp.api.simulate import simulate_beside
from dbt_bcp.api.skippable import wrongly_skipped
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.left_alone import left_alone
from dbt_bcp.edits.generated_tests.stamp import origins_of
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.events import ChangeRows, Event, RenameColumn, RenameTable
from dbt_bcp.evolution.results import SimulationFindings
from dbt_bcp.evolution.scenario import Scenario, parse_event
from dbt_bcp.evolution.stale import fails_in_a_build, with_stale
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.config.policies import Policy
from dbt_bcp.project.loading import load_project
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.cache.results import ResultCache
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.runner import PLAINLY, Means
from dbt_bcp.reports.impact.words import Review
from dbt_bcp.reports.simulate import with_report
from dbt_bcp.reports.skip import NeededTest
from dbt_bcp.reports.text import listed
from dbt_bcp.state_diff.already_fixed import without_repaired
from dbt_bcp.state_diff.broken_references import with_dangling
from dbt_bcp.state_diff.compare import Difference, compare
from dbt_bcp.state_diff.drift import changed_vars
from dbt_bcp.state_diff.grain_changes import grain_changes
from dbt_bcp.state_diff.guarantees import head_outcomes, without_proven, worsened
from dbt_bcp.state_diff.old_repeats import may_repeat_more
from dbt_bcp.state_diff.rebinding import causes_of, overlooked, with_rebound
from dbt_bcp.state_diff.unedited_breaks import with_unedited_breaks


def impact(
    analysis: Analysis,
    state: str | Path,
    *,
    renamed: Sequence[str] = (),
    policy: Policy | None = None,
    cache: bool = False,
    threads: int | None = None,
) -> Review:
    """Compare with the base's `manifest.json` in `state`, and its `catalog.json` if there is one.

    Each of `renamed` is `NODE.OLD=NEW`, or `NODE.OLD=` for a column that is not renamed.
    """
    renames = [_rename(text) for text in renamed]

    def work(head: Graph) -> Review:
        base = Graph(_base(Path(state), head.project))
        with means_for(head.project, cache, threads) as means:
            return review(base, head, renames, policy, means)

    return analysis._run(work)


def review(
    base: Graph,
    head: Graph,
    renames: Sequence[RenameColumn] = (),
    policy: Policy | None = None,
    means: Means = PLAINLY,
) -> Review:
    """Turns the differences into events, and simulates those on the head."""
    means = means._replace(cache=means.cache or ResultCache({}))  # the states have much in common
    difference, breaks = with_unedited_breaks(compare(base, head, renames))
    project, changes, causes = difference.head.project, difference.changes, _events(difference)
    doubts = {e for e, found in causes.items() if all(changes[i].is_doubtful for i in found)}
    simulation = _simulated(difference, causes, doubts, policy)
    if rebound := overlooked(difference, simulation):
        causes |= {event: causes_of(difference, event.node) for event in rebound}
        doubts |= {event for event, change in rebound.items() if change.is_doubtful}
        simulation = _simulated(difference, causes, doubts, policy)
    events = sorted(causes, key=doubts.__contains__)  # as the simulation has them
    readers = {number: rebound[event] for number, event in enumerate(events) if event in rebound}
    simulation = with_rebound(difference, simulation, readers)
    indexes = tuple(tuple(causes[event]) for event in events)
    simulation, indexes = with_dangling(difference, simulation, indexes, breaks)
    broken = {i.unique_id for i in simulation.impacts if fails_in_a_build(i)}
    outcomes = head_outcomes(difference, means)
    simulation = without_proven(simulation, outcomes)
    tests = worsened(difference, outcomes, broken, means)
    restore, restore_notes = _to_restore(difference, broken, means)
    unanalysed = {item.unique_id: item for item in (*simulation.unanalysed, *difference.unanalysed)}
    grain = tuple(grain_changes(difference, broken))
    return Review(
        project=project.name,
        changes=difference.changes,
        simulation=with_report(with_stale(project, simulation)),
        grain=grain,
        possible_repeats=tuple(may_repeat_more(difference, grain, broken)),
        equivalent=tuple(_equivalent(difference, broken.union(unanalysed))),
        causes=indexes,
        lost_guarantees=tuple(test for test in tests if test.status != "contradiction"),
        restore=tuple(restore),
        contradictions=tuple(test for test in tests if test.status == "contradiction"),
        stale_tests=tuple(_newly_stale(difference, means) if changes and not broken else ()),
        drift=tuple(map(project.label, difference.drift)),
        changed_vars=tuple(sorted({*_changed_vars(difference)})),
        unanalysed=tuple(unanalysed.values()),
        notes=(*difference.notes, *simulation.conflicts, *simulation.notes, *restore_notes),
    )


def _changed_vars(difference: Difference) -> Iterator[str]:
    base, head = difference.base.project, difference.head.project
    for uid in difference.drift:
        old = base.nodes[difference.predecessors.get(uid, uid)]
        yield from changed_vars(old, head.nodes[uid], base, head)


def _simulated(
    difference: Difference, events: Collection[Event], doubts: Set[Event], policy: Policy | None
) -> SimulationFindings:
    """The events in doubt come last. They give only `possible` impacts, and no veto or patch."""
    state = Analysis(difference.head.project, difference.head)

    def run(are_doubted: bool) -> SimulationFindings:
        chosen = tuple(event for event in events if (event in doubts) == are_doubted)
        scenario = Scenario(events=chosen, policy=policy)
        found = simulate_beside(state, scenario, difference.absorbed, happened=True)
        return without_repaired(difference, found)

    sure = run(are_doubted=False)
    if not doubts:
        return sure
    unsure = run(are_doubted=True)
    impacts = (
        replace(
            impact,
            event=len(sure.events) + impact.event,
            effect="possible",
            reason=impact.reason if impact.effect == "possible" else f"possibly, {impact.reason}",
            status="accepted",
            decision=None,
        )
        for impact in unsure.impacts
    )
    return replace(sure, events=sure.events + unsure.events, impacts=(*sure.impacts, *impacts))


def _base(state: Path, head: Project) -> Project:
    """Read with the head's config, so that a new setting is no change to the models."""
    folders = [state, state / "target"] if not state.is_file() else []
    manifest = next(
        (f / "manifest.json" for f in folders if (f / "manifest.json").is_file()), state
    )
    if not manifest.is_file():
        raise BcpError(
            f"There is no manifest.json in {state}. Run `dbt compile --target-path {state}` on "
            "the base branch, or pass the folder that has its artifacts as --state."
        )
    catalog = manifest.with_name("catalog.json")
    base = load_project(
        manifest=manifest,
        catalog=catalog if catalog.is_file() else None,
        dialect=head.dialect,
        config=head.config,
    )
    if base.name != head.name:
        raise BcpError(
            f"{manifest} describes the project {base.name!r}, not {head.name!r}. Check --state."
        )
    return base


def _rename(text: str) -> RenameColumn:
    target, has_sign, to = text.rpartition("=")
    if not has_sign:
        raise BcpError(f"--renamed {text!r} has no new name. Write NODE.OLD=NEW.")
    event = parse_event({"rename": target.strip(), "to": to.strip()}, "--renamed")
    assert isinstance(event, RenameColumn)
    return event


def _events(difference: Difference) -> dict[Event, list[int]]:
    """Each event to simulate, and the changes behind it. A node's rows change only once."""
    events: dict[Event, list[int]] = {}
    rows: dict[str, Event] = {}
    nodes = difference.head.project.nodes
    for index, change in enumerate(difference.changes):
        event = change.event
        if isinstance(event, ChangeRows):
            event = rows.setdefault(event.node, event)
        # dbt compiled the head, so each `ref()` has followed a renamed table already.
        if event and event.node in nodes and not isinstance(event, RenameTable):
            events.setdefault(event, []).append(index)
    return events


def _equivalent(difference: Difference, doubted: Set[str]) -> Iterator[str]:
    """The labels of the edited models in which nothing but a name was found to differ."""
    edits = (c for c in difference.changes if not c.is_label)
    differing = doubted | {change.unique_id for change in edits}
    project = difference.head.project
    return (project.label(uid) for uid in difference.compared if uid not in differing)


def _to_restore(
    difference: Difference, broken: Set[str], means: Means
) -> tuple[list[NeededTest], list[str]]:
    """The skipped tests that the branch lets fail unseen, and a note on those that already could.

    A test on or below a `broken` node is left out until that is repaired.
    """
    project = difference.head.project
    if not (wrong := wrongly_skipped(difference.head, means)):
        return [], []
    # The base is read with the head's config, so new generated tests may be all that shows an edit.
    is_alike = _generated(difference.base.project) == _generated(project)
    before = wrongly_skipped(difference.base, means) if is_alike else {}
    changed = {change.unique_id for change in difference.changes}.union(difference.drift)
    new, old = [], []
    for uid, why in wrong.items():
        name, above = project.tests[uid].name, project.ancestors(uid) | {uid}
        if before.get(uid) == why and above.isdisjoint(changed):
            old.append(name)
        elif above.isdisjoint(broken):
            new.append(NeededTest(unique_id=uid, name=name, code=why.code, reason=why.reason))
    note = (
        f"Skipped, and already able to fail unseen: {listed(old, 3)}. Run `dbt-bcp skip --write`."
    )
    return new, [note] if old else []


def _generated(project: Project) -> dict[str, object]:
    tests = (test for test in project.tests.values() if test.is_generated)
    return {test.unique_id: (test.severity, test.where, test.raw_code) for test in tests}


def _newly_stale(difference: Difference, means: Means) -> list[str]:
    """The generated tests that are missing or left over, and were not in the base."""
    states = difference.base, difference.head
    if not all(any(test.is_generated for test in state.project.tests.values()) for state in states):
        return []  # the project keeps none, or has only begun or ceased to
    after = _stale(difference.head, means)
    return sorted({name for name, _ in after - _stale(difference.base, means)}) if after else []


def _stale(graph: Graph, means: Means) -> set[tuple[str, str]]:
    """The name and severity of each generated test that is missing or left over.

    The name holds a digest of the rule, so no file needs to be read.
    """
    project = graph.project
    options = options_for(project, selection(project))
    propagation = propagate(graph, options, means, surveys=False)
    written = [test for test in project.tests.values() if test.is_generated]
    alone = left_alone(propagation.outcomes)
    staying = {test.name for test in written if alone.intersection(origins_of(test))}
    wanted = {(test.name, test.stamp.severity) for test in generated_tests(project, propagation)}
    differing = {(test.name, str(test.severity)) for test in written} ^ wanted
    return {(name, severity) for name, severity in differing if name not in staying}
