"""The whole pass: every origin gets its status, and the rules of all are minimised together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.project import Project
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.doubts import doubts
from dbt_bcp.propagation.job_order import turns
from dbt_bcp.propagation.jobs import (
    FindClashesAmong,
    FindClashesAt,
    Job,
    JudgeKey,
    Minimise,
    Propagate,
    Summarise,
)
from dbt_bcp.propagation.results import (
    DerivedRule,
    Options,
    OriginResult,
    Outcome,
    Progress,
    Propagation,
)
from dbt_bcp.propagation.runner import PLAINLY, Means, Runner, running
from dbt_bcp.propagation.twins import same_table
from dbt_bcp.propagation.unique_keys import unique_keys
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.render.forms import RuleForms
from dbt_bcp.rules.schema_rules import SchemaRule


def propagate(
    graph: Graph,
    options: Options,
    means: Means = PLAINLY,
    *,
    surveys: bool = True,
    judges_keys: bool = False,
) -> Propagation:
    """Push each selected origin to its earliest points.

    Unless it `surveys` the models for `opaque` and `doubts`, it lowers only what the origins read.
    If it `judges_keys`, it says what guarantees each selected `unique_key`.
    """
    project = graph.project
    with running(graph, options, means) as runner:
        propagator = runner.propagator
        keys = [origin for origin in propagator.keys if _is_selected(origin, options)]
        chosen = [origin for origin in propagator.origins if _is_selected(origin, options)]
        chosen += keys if options.unique_keys else []
        keyed = {origin.subjects for origin in keys if judges_keys}
        judged = [origin for origin in propagator.keys if origin.subjects in keyed]
        surveyed = _surveyed(project, chosen, options) if surveys else []
        _run_node_by_node(runner, chosen, judged, surveyed, means.progress)
        results = _with_clashes(runner, chosen)
        forms = _fewest(runner, results)
    found = {result.outcome.unique_id: result.outcome for result in results}
    verdicts = {origin.unique_id: runner[JudgeKey(origin.unique_id)] for origin in judged}
    models = {uid: runner[Summarise(uid)] for uid in surveyed}
    return Propagation(
        outcomes=tuple(found.values()),
        rules=tuple(sorted((rule for rule, _ in forms), key=lambda rule: rule.node)),
        forms=dict(forms),
        opaque=tuple(sorted((uid, model.opaque) for uid, model in models.items() if model.opaque)),
        clashes={r.outcome.unique_id: r.clash_at for r in results if r.clash_at},
        unique_keys=tuple(unique_keys(verdicts, found, propagator.by_id, project)),
        doubts=tuple(doubts(project, models, results)),
    )


def outcomes(graph: Graph, selected: frozenset[str], means: Means = PLAINLY) -> tuple[Outcome, ...]:
    """Of some tests, and of all on some nodes. Unlike a whole pass, it generates no tests."""
    with running(graph, Options(), means) as runner:
        known = runner.propagator.origins
        chosen = [o for o in known if not selected.isdisjoint((o.unique_id, *o.subjects))]
        _run_node_by_node(runner, chosen, (), (), means.progress)
        return tuple(result.outcome for result in _with_clashes(runner, chosen))


def _is_selected(origin: Origin, options: Options) -> bool:
    if options.selected is None or origin.unique_id in options.selected:
        return True
    return origin.kind != "test" and not options.selected.isdisjoint(origin.subjects)


def _surveyed(project: Project, chosen: Iterable[Origin], options: Options) -> list[str]:
    """The models that a report speaks of: all, or those that the selected origins rest on."""
    tested = {uid for origin in chosen for uid in origin.subjects}
    within = project.nodes if options.selected is None else tested | project.ancestors(*tested)
    return [uid for uid, node in project.nodes.items() if uid in within and not node.is_raw]


def _run_node_by_node(
    runner: Runner,
    chosen: Sequence[Origin],
    judged: Sequence[Origin],
    surveyed: Iterable[str],
    progress: Progress,
) -> None:
    """All the jobs that lower SQL, with those of each node soon after those of its parents."""
    at: dict[str, list[Job[Any]]] = {uid: [Summarise(uid)] for uid in surveyed}
    for kind, origins in ((Propagate, chosen), (JudgeKey, judged)):
        for origin in origins:
            at.setdefault(next(iter(origin.subjects), ""), []).append(kind(origin.unique_id))
    for uid in {uid for origin in chosen for uid in origin.subjects}:
        at.setdefault(uid, []).append(FindClashesAt(uid))
    project, done = runner.propagator.project, count(1)

    def on_done(job: Job[Any]) -> None:
        if isinstance(job, (Propagate, JudgeKey)):
            progress(next(done), len(chosen) + len(judged))

    in_turn = sorted(at, key=lambda uid: turns(project).get(uid, -1))
    runner.recall_notes(at)
    runner.run([job for uid in in_turn for job in at[uid]], on_done)


def _with_clashes(runner: Runner, chosen: Sequence[Origin]) -> list[OriginResult]:
    """Their results. Tests can clash where they stand, or where their rules meet upstream."""
    results = [runner[Propagate(origin.unique_id)] for origin in chosen]
    among = {node: _clashes_among(rules) for node, rules in _by_node(results).items()}
    among = {node: job for node, job in among.items() if len(job.rules) > 1}
    runner.run([*among.values()])
    subjects = dict.fromkeys(node for origin in chosen for node in origin.subjects)
    places = [(node, runner[job]) for node, job in among.items()]
    places += [(node, runner[FindClashesAt(node)]) for node in subjects]
    found = {test: (node, others) for node, each in places for test, others in each}

    def checked(result: OriginResult) -> OriginResult:
        outcome, propagator = result.outcome, runner.propagator
        if outcome.unique_id not in found or outcome.status not in ("moved", "partial", "kept"):
            return result
        node, others = found[outcome.unique_id]
        outcome = replace(
            outcome,
            status="contradiction",
            reason=reasons.clash(node, others, propagator.project, propagator.names),
            code="conflicting_tests",
            cites=others,
            stops=(),
            is_sufficient=False,
            is_redundant=False,
            rests_on=(),
        )
        return OriginResult(outcome, clash_at=node)

    return [*map(checked, results)]


def _clashes_among(derived: Iterable[DerivedRule]) -> FindClashesAmong:
    necessary = (r for r in derived if r.strength in ("exact", "necessary"))
    rules = ((r.origins[0], r.rule) for r in necessary if not isinstance(r.rule, SchemaRule))
    return FindClashesAmong(tuple(rules))


def _fewest(runner: Runner, results: Iterable[OriginResult]) -> list[tuple[DerivedRule, RuleForms]]:
    """The rules to test. A seed and a source that are one table share theirs."""
    project, tables = runner.propagator.project, dict[object, list[DerivedRule]]()
    for node, rules in sorted(_by_node(results).items()):
        for rule in rules:
            tables.setdefault((same_table(node, project), rule.window), []).append(rule)
    runner.run(jobs := [Minimise(tuple(rules)) for rules in tables.values()])
    return [pair for job in jobs for pair in runner[job]]


def _by_node(results: Iterable[OriginResult]) -> dict[str, list[DerivedRule]]:
    rules: dict[str, list[DerivedRule]] = {}
    for result in results:
        for rule in result.rules:
            rules.setdefault(rule.node, []).append(rule)
    return rules
