"""Findings in unit tests: in their fixtures, and in what they put in the place of macros."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.findings import (
    Finding,
    describe_change,
    effect_if_certain,
    result_may_differ,
    yaml_finding,
)
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, ResolvedEvent, strongest
from dbt_bcp.project.jinja.column_lookups import column_lookups
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Fixture, UnitTest

STAR = "dbt_utils.star"


def unit_test_findings(
    test: UnitTest, change: ResolvedEvent, sent: Mapping[str, Message], project: Project
) -> Iterator[Finding]:
    """`sent` has the message of each node that the event reaches."""
    for fixture in filter(None, (*test.given, test.expect)):
        clause = "expect" if fixture is test.expect else "given"
        yield from _by_name(fixture, clause, sent.get(fixture.node or "", Message()), change)
    yield from _too_narrow(test, change, sent)
    yield from _unmockable(test, change, sent) if project.adapter == "postgres" else ()
    yield from _overrides(test, change, sent, project)
    if test.expect and test.model == change.node.unique_id:  # all that is above it is given
        own, stated = sent.get(test.model, Message()), [test.expect.columns, test.expect.sql]
        values = (cause for name, cause in own.having("differs").items() if mentions(stated, name))
        if cause := strongest([own.rows, *values]):
            yield result_may_differ(cause)


def starred_table(test: UnitTest, project: Project) -> str | None:
    """The one table for whose columns the test's override of `dbt_utils.star` stands."""
    if (model := project.nodes.get(test.model or "")) is None:
        return None
    lookups = column_lookups(model, project)
    parents = {star.parent if star.keeps_names else None for star in lookups.stars.values()}
    return parents.pop() if len(parents) == 1 and not lookups.has_others else None


def _by_name(
    fixture: Fixture, clause: str, message: Message, change: ResolvedEvent
) -> Iterator[Finding]:
    for name, cause in message.columns.items():
        if cause.reshapes and mentions([fixture.columns, fixture.sql], name):
            reason = f"its fixture has {name}, which {describe_change(cause, change)}"
            advice = f"adapt the values of {name} to `{change.event}`"
            yield Finding(cause, "possible", "column_changes", reason, name, instruction=advice)
    for name, cause in message.having(*UNBOUND).items():
        if mentions([fixture.columns, fixture.sql], name):
            yield _stale("its fixture", name, cause, change, clause)


def _too_narrow(
    test: UnitTest, change: ResolvedEvent, sent: Mapping[str, Message]
) -> Iterator[Finding]:
    """dbt fills other fixtures up with a table's columns, but takes SQL as it is."""

    def lacking(fixture: Fixture | None) -> list[tuple[Fixture, str, ColumnEffect]]:
        if fixture is None:
            return []
        added = sent.get(fixture.node or "", Message()).having("added").items()
        return [(fixture, n, cause) for n, cause in added if not mentions(fixture.sql, n)]

    given = [each for fixture in test.given for each in lacking(fixture)]
    if given and all(fixture.format == "sql" for fixture, _, _ in given):
        return  # the column does not come into the test at all
    for fixture, name, cause in (*given, *lacking(test.expect)):
        if fixture.format == "sql":
            is_expected = fixture is test.expect
            yield Finding(
                cause,
                effect_if_certain(cause, "breaks") if is_expected else "possible",
                "uneven_branches",
                f"its SQL fixture lacks {name}, which {describe_change(cause, change)}",
                column=name,
                clause="expect" if is_expected else "given",
                needs_edit=True,
                instruction=f"add {name} to its SQL fixture",
            )


def _unmockable(
    test: UnitTest, change: ResolvedEvent, sent: Mapping[str, Message]
) -> Iterator[Finding]:
    """dbt-postgres knows an array's type only as `ARRAY`, and casts each mocked value to that."""
    is_array = change.new_type is not None and change.new_type.name == "ARRAY"
    for fixture in (each for each in test.given if is_array and each.format != "sql"):
        message = sent.get(fixture.node or "", Message())
        for name, cause in message.having("added", "retyped").items():
            reason = f"dbt cannot mock the array {cause.path[-1]} from a list of rows"
            advice = "give that input as `format: sql`"
            yield Finding(cause, "possible", "type_mismatch", reason, name, instruction=advice)


def _overrides(
    test: UnitTest, change: ResolvedEvent, sent: Mapping[str, Message], project: Project
) -> Iterator[Finding]:
    """An override may be SQL over any of the model's inputs."""
    for key, value in test.overrides.items():
        table = starred_table(test, project) if key == STAR else None
        for uid in [table] if table else project.parents(test.model or ""):
            for name, cause in sent.get(uid, Message()).having(*UNBOUND).items():
                if mentions(value, name):
                    where = f"its override of {key}"
                    yield _stale(
                        where, name, cause if table else cause.doubted(), change, "overrides"
                    )


def _stale(
    where: str, name: str, cause: ColumnEffect, change: ResolvedEvent, clause: str
) -> Finding:
    """Only what is certain is edited."""
    reason = f"{where} has {cause.path[-1]}, which {describe_change(cause, change)}"
    advice = None if cause.is_certain else f"check whether {name} in {where} is {cause.path[-1]}"
    return replace(yaml_finding(cause, reason, name, clause), instruction=advice)
