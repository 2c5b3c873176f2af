"""The whole pass: every origin is judged, and the rules are minimised."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.contradictions import clashes
from dbt_bcp.propagation.judging import Judge, Verdict
from dbt_bcp.propagation.minimising import minimised
from dbt_bcp.propagation.results import Options, Propagation
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.rule import Rule


def propagate(graph: Graph, options: Options) -> Propagation:
    """Push each selected origin to its earliest points."""
    judge = Judge(graph, options)
    verdicts = [judge.verdict(origin) for origin in judge.origins if is_selected(origin, options)]
    verdicts = [*_with_clashes(verdicts, judge)]
    relations = [
        graph.relation(uid) for uid, node in graph.project.nodes.items() if not node.is_raw
    ]
    return Propagation(
        outcomes=tuple(verdict.outcome for verdict in verdicts),
        rules=minimised((rule for verdict in verdicts for rule in verdict.rules), graph.dialect),
        opaque=tuple(sorted((r.id, r.opaque) for r in relations if r.opaque)),
        doubts=tuple(_doubts(graph, {node for verdict in verdicts for node in verdict.crossed})),
    )


def is_selected(origin: Origin, options: Options) -> bool:
    if options.selected is None or origin.unique_id in options.selected:
        return True
    return origin.kind != "test" and not options.selected.isdisjoint(origin.subjects)


def _with_clashes(verdicts: list[Verdict], judge: Judge) -> Iterator[Verdict]:
    """Tests can clash where they stand, or where their rules meet upstream."""
    subjects = dict.fromkeys(node for verdict in verdicts for node in verdict.outcome.subjects)
    met: dict[str, list[tuple[str, Rule]]] = {}
    for rule in (rule for verdict in verdicts for rule in verdict.rules):
        if rule.strength in ("exact", "necessary"):
            met.setdefault(rule.node, []).append((rule.origins[0], rule.rule))
    stated = ([(o.unique_id, rule) for o, rule in judge.statements.rules_at(n)] for n in subjects)
    found = {
        test: others
        for rules in (*met.values(), *stated)
        for test, others in clashes(rules, judge.graph.dialect).items()
    }
    for verdict in verdicts:
        outcome = verdict.outcome
        if outcome.unique_id in found and outcome.status in ("moved", "partial", "kept"):
            others = found[outcome.unique_id]
            outcome = replace(
                outcome,
                status="contradiction",
                reason=reasons.clash(others, judge.names),
                cites=others,
                stops=(),
                is_sufficient=False,
                is_redundant=False,
            )
            verdict = Verdict(outcome)
        yield verdict


def _doubts(graph: Graph, crossed: Iterable[str]) -> Iterator[str]:
    nodes = graph.project.nodes
    filled = [r for uid in nodes if (r := graph.relation(uid)).placeholders]
    if filled:
        count = sum(len(relation.placeholders) for relation in filled)
        yield (
            f"Macros that look at the warehouse filled {count} column{'s' * (count > 1)} with NULL "
            f"in {reasons.listed(relation.name for relation in filled)}. No rule passes through "
            "those. If the columns exist, compile against a schema that has them."
        )
    shaped = [r for uid in crossed if uid in nodes and (r := graph.relation(uid)).variables]
    if shaped:
        names = reasons.listed(name for relation in shaped for name in relation.variables)
        yield (
            f"Results that pass through {reasons.listed(r.name for r in shaped)} hold for this "
            f"compile's value of the var {names}. Run propagate again when that changes."
        )
