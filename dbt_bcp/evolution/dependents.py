"""Findings in what reads a node without SQL: unit tests, semantic models, metrics, exposures."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.event_resolution import normalized
from dbt_bcp.evolution.findings import Finding, describe_change, effect_if_certain, yaml_finding
from dbt_bcp.evolution.messages import (
    UNBOUND,
    ColumnEffect,
    Message,
    ResolvedEvent,
    effect_on,
    strongest,
)
from dbt_bcp.evolution.results import PathStep
from dbt_bcp.evolution.rewriting.placement import in_code, word
from dbt_bcp.evolution.unit_tests import unit_test_findings
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.project.project import Project, post_order
from dbt_bcp.project.resources import Exposure, Metric, Resource, SemanticModel

Sent = Mapping[str, Message]  # by the node that sent it

_STATED_BY = {
    "not_null": ("not_null",),
    "unique": ("unique", "unique_combination_of_columns"),
    "primary_key": ("not_null", "unique", "unique_combination_of_columns"),
    "foreign_key": ("relationships", "relationships_where"),
    "accepted_values": ("accepted_values",),
}


def dependent_findings(
    project: Project, change: ResolvedEvent, sent: Sent
) -> Iterator[tuple[Resource, list[Finding]]]:
    for unit_test in project.unit_tests.values():
        yield unit_test, list(unit_test_findings(unit_test, change, sent, project))
    reached: dict[str, list[Finding]] = {}
    for semantic in project.semantic_models.values():
        reached[semantic.unique_id] = list(_semantic_model(semantic, change, sent))
        yield semantic, reached[semantic.unique_id]
    metrics = project.metrics
    for uid in post_order(metrics, lambda m: (p for p in metrics[m].depends_on if p in metrics)):
        reached[uid] = list(_metric(metrics[uid], change, sent, reached, project))[:1]
        yield metrics[uid], reached[uid]
    for exposure in project.exposures.values():
        yield exposure, list(_exposure(exposure, change, sent, reached))


def may_state(test: DataTest, constraint: ev.ConstraintType) -> bool:
    """Whether a generic test is of the kind that checks such a constraint."""
    if constraint == "check":
        return not any(test.generic in names for names in _STATED_BY.values())
    return test.generic in _STATED_BY[constraint]


def states_the_constraint(test: DataTest, change: ResolvedEvent, dialect: Dialect) -> bool:
    """Whether a generic test checks the very constraint that the event is about."""
    event = change.event
    if not isinstance(event, ev.ConstraintEvent) or test.subject != change.node.unique_id:
        return False
    is_kind = may_state(test, event.constraint)
    listed = test.arguments.get("combination_of_columns") or [test.column_name or ""]
    tested = {normalized(str(name), dialect) for name in listed}
    wanted = {normalized(name, dialect) for name in event.columns}
    if event.constraint == "check" and not test.column_name:
        return is_kind and all(mentions(test.arguments, name) for name in wanted)
    return is_kind and (tested <= wanted if test.generic == "not_null" else tested == wanted)


def _semantic_model(
    semantic: SemanticModel, change: ResolvedEvent, sent: Sent
) -> Iterator[Finding]:
    message = sent.get(semantic.model or "", Message()).with_fields()
    for element in semantic.elements:
        read = (_read_by(element.sql, name, cause) for name, cause in message.columns.items())
        if cause := strongest(cause for cause in read if cause and cause.kind != "added"):
            reason = f"{cause.path[-1]} {describe_change(cause, change)}"
            if cause.kind in UNBOUND:
                yield yaml_finding(cause, reason, element.name, element.kind)
            else:
                effect = effect_if_certain(cause, "changes")
                yield Finding(cause, effect, "column_changes", reason, element.name, element.kind)
    if cause := message.rows or message.others:
        yield _rows_change(cause)


def _read_by(sql: str, name: str, cause: ColumnEffect) -> ColumnEffect | None:
    """In doubt if it is only named as in `geo.lat` or `doc:lat`, where a field is more likely."""
    before = {sql[: found.start()].rstrip('"`')[-1:] for found in in_code(word(name), sql)}
    if not before:
        return None
    return cause.doubted() if before <= {".", ":"} else cause


def _metric(
    metric: Metric,
    change: ResolvedEvent,
    sent: Sent,
    reached: Mapping[str, list[Finding]],
    project: Project,
) -> Iterator[Finding]:
    """The worst first. A rename is absorbed by the semantic model, whose names stay."""
    found = []
    filtered = {name for text in metric.filters for name in re.findall(r"__(\w+?)['\"]", text)}
    models = [
        project.semantic_models[p].model for p in metric.depends_on if p in project.semantic_models
    ]
    for parent in (*metric.depends_on, *models):
        for name, cause in sent.get(parent or "", Message()).with_fields().having(*UNBOUND).items():
            if mentions(metric.expressions, name):
                reason = f"{cause.path[-1]} {describe_change(cause, change)}"
                found.append(yaml_finding(cause, reason, name, "expr"))
    for uid, findings in reached.items():
        semantic = project.semantic_models.get(uid)
        needed = {*metric.measures, semantic.time_dimension} if semantic else set()
        for finding in findings:
            is_input = uid in metric.depends_on and (
                semantic is None or finding.column is None or finding.column in needed
            )
            is_filter = semantic and finding.column in filtered
            if (is_input or is_filter) and finding.cause.kind != "renamed":
                name = (semantic or project.metrics[uid]).name
                step = PathStep(uid, name, finding.column if semantic else None)
                cause, effect = finding.cause.through(step), finding.effect
                reason = f"it is built on {step}"
                advice = f"remove it, or define it without {step}" if effect == "breaks" else None
                found.append(Finding(cause, effect, "affected_input", reason, instruction=advice))
    yield from sorted(found, key=lambda finding: finding.effect != "breaks")


def _exposure(
    exposure: Exposure, change: ResolvedEvent, sent: Sent, reached: Mapping[str, list[Finding]]
) -> Iterator[Finding]:
    """Nobody knows which columns an exposure reads, so a changed column is only `possible`."""
    for parent in exposure.depends_on:
        message = sent.get(parent, Message())
        if parent == change.node.unique_id and change.event.kind.endswith("_table"):
            cause, reason = effect_on(change.node, "dropped"), f"it reads {change.node.label}"
            advice = f"adapt it to `{change.event}`"
            yield Finding(cause, "breaks", "missing_table", reason, instruction=advice)
        elif message.rows:
            yield _rows_change(message.rows)
        elif read := strongest(effect for effect in message.effects if effect.kind != "added"):
            reason = f"it may read {read.path[-1]}, which {describe_change(read, change)}"
            yield Finding(read, "possible", "column_changes", reason)
        for finding in reached.get(parent, ()):
            if finding.cause.kind != "renamed":
                reason = "it reads a metric that is affected"
                yield Finding(finding.cause, finding.effect, "affected_input", reason)


def _rows_change(cause: ColumnEffect) -> Finding:
    reason = f"the rows of {cause.path[-1].name} change"
    return Finding(cause, effect_if_certain(cause, "changes"), "rows_change", reason)
