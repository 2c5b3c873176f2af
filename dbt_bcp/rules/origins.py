"""Everything that states a rule: data tests, model constraints, target rules and `unique_key`s."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.storage.by_target import varying_storage
from dbt_bcp.graph.storage.strategy_config import keyed_strategy
from dbt_bcp.project.config.lookup import key_names
from dbt_bcp.project.config.settings import TargetRule
from dbt_bcp.project.nodes import Constraint, DataTest, Node, Severity
from dbt_bcp.project.other_targets import enabled_by
from dbt_bcp.project.project import Project
from dbt_bcp.rules.by_target import has_varying_severity, why_it_varies

_Kind = Literal["test", "constraint", "rule", "unique_key"]


class Origin(Struct, frozen=True, kw_only=True):
    """Where a rule to propagate comes from."""

    unique_id: str
    kind: _Kind
    name: str
    subjects: tuple[str, ...]  # the nodes that it tests
    columns: tuple[str, ...]  # as written
    severity: Severity
    gives_facts: bool  # dbt stops when it is violated, so downstream nodes may rely on it
    test: DataTest  # any other kind is restated as the test that checks it
    varies: str | None = None  # why another target may ask less, so that no test may stand for it
    may_be_error: bool = False  # it warns on some targets only

    @property
    def is_run_by_dbt(self) -> bool:
        return self.kind in ("test", "constraint")


@cached_on_argument
def origins(project: Project) -> tuple[Origin, ...]:
    """The project's origins, sorted by unique_id. Generated tests and keys are not among them."""
    found = [_of_test(test, project) for test in project.tests.values() if not test.is_generated]
    found += [
        origin for node in project.nodes.values() for origin in _of_constraints(node, project)
    ]
    found += [_of_rule(rule, project) for rule in project.config.rules]
    return tuple(sorted({o.unique_id: o for o in found}.values(), key=lambda o: o.unique_id))


@cached_on_argument
def key_origins(project: Project) -> tuple[Origin, ...]:
    """Two for each `unique_key` that a run matches by: in a batch it is unique, and not NULL."""
    return tuple(o for uid in sorted(project.nodes) for o in _of_key(project.nodes[uid], project))


def is_ignored(origin: Origin, project: Project) -> bool:
    by_name = project.config.tests.get(origin.name) if origin.kind == "unique_key" else None
    settings = (project.settings(uid) for uid in (origin.unique_id, *origin.subjects))
    return any(each and each.ignore for each in (by_name, *settings))


def _of_key(node: Node, project: Project) -> Iterator[Origin]:
    if not (strategy := keyed_strategy(node, project)) or enabled_by(node, project):
        return
    key = node.config["unique_key"]
    columns = tuple(map(str, key if isinstance(key, (list, tuple)) else [key]))
    for half, name in key_names(node).items():
        # A delete+insert by day replaces all of a day's rows, so its key may be meant to repeat.
        severity: Severity = "warn" if (strategy, half) == ("delete+insert", "unique") else "error"
        test = _restated(f"unique_key.{node.unique_id}.{half}", name, node, half, {}, severity)
        yield _origin(test, "unique_key", test.depends_on, columns, gives_facts=False)


def _of_test(test: DataTest, project: Project) -> Origin:
    parents = tuple(uid for uid in test.depends_on if uid in project.nodes)
    listed = test.arguments.get("combination_of_columns") or test.arguments.get("column_list")
    columns = [test.column_name] if test.column_name else listed if isinstance(listed, list) else []
    subjects = (test.subject,) if test.subject and test.subject in project.nodes else parents
    varies, may_be_error = why_it_varies(test, project), has_varying_severity(test, project)
    severity: Severity = "warn" if may_be_error else test.severity
    gives_facts = severity == "error" and not (test.has_threshold or varies)
    origin = _origin(test, "test", subjects, tuple(map(str, columns)), gives_facts)
    if not (varies or may_be_error):
        return origin
    return structs.replace(origin, severity=severity, varies=varies, may_be_error=may_be_error)


def _of_constraints(node: Node, project: Project) -> Iterator[Origin]:
    for number, constraint in enumerate(node.constraints):
        is_enforced = constraint.enforced and not varying_storage(node, project)
        for generic, columns, arguments in _tests_for(constraint):
            suffix = "_".join(columns) or constraint.name or str(number)
            name = f"{node.name}_{suffix}_{generic}_constraint"
            # One that the warehouse ignores has never stopped a build, so neither do its rules.
            severity: Severity = "error" if is_enforced else "warn"
            uid = f"constraint.{node.unique_id}.{generic}.{suffix}"
            test = _restated(uid, name, node, generic, arguments, severity=severity)
            origin = _origin(test, "constraint", test.depends_on, columns, is_enforced)
            yield structs.replace(origin, varies=why_it_varies(test, project))


def _tests_for(constraint: Constraint) -> Iterator[tuple[str, tuple[str, ...], dict[str, object]]]:
    columns = constraint.columns
    if constraint.type in ("not_null", "primary_key"):
        for column in columns:
            yield "not_null", (column,), {"columns": [column]}
    if constraint.type in ("unique", "primary_key") and columns:
        yield "unique", columns, {"columns": [*columns]}
    if constraint.type == "check" and constraint.expression:
        yield "check", columns, {"expression": constraint.expression}
    if constraint.type == "foreign_key" and constraint.to and columns:
        target = {"to": constraint.to, "to_columns": [*constraint.to_columns]}
        yield "foreign_key", columns, {"columns": [*columns], **target}


def _of_rule(rule: TargetRule, project: Project) -> Origin:
    node = project.find_node(rule.model)
    arguments: dict[str, object] = (
        {"expression": rule.holds} if rule.holds else {"columns": [*rule.unique]}
    )
    generic, uid = "check" if rule.holds else "unique", f"rule.{project.name}.{rule.name}"
    test = _restated(uid, rule.name, node, generic, arguments, rule.severity, rule.where)
    return _origin(test, "rule", test.depends_on, rule.unique, gives_facts=False)


SQL_CONSTRAINT = "sql"
"""The namespace of restated tests, which have the semantics of SQL's own constraints."""


def _restated(
    unique_id: str,
    name: str,
    node: Node,
    generic: str,
    arguments: dict[str, object],
    severity: Severity,
    where: str | None = None,
) -> DataTest:
    return DataTest(
        unique_id=unique_id,
        name=name,
        package=node.package,
        generic=generic,
        namespace=SQL_CONSTRAINT,
        arguments=arguments,
        subject=node.unique_id,
        where=where,
        severity=severity,
        depends_on=(node.unique_id,),
    )


def _origin(
    test: DataTest,
    kind: _Kind,
    subjects: tuple[str, ...],
    columns: tuple[str, ...],
    gives_facts: bool,
) -> Origin:
    return Origin(
        unique_id=test.unique_id,
        kind=kind,
        name=test.name,
        subjects=subjects,
        columns=columns,
        severity=test.severity,
        gives_facts=gives_facts,
        test=test,
    )
