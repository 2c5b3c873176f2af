"""Runs a pipeline on DuckDB, and checks every claim that propagation makes about it."""

import re
from functools import cache

import duckdb
import jinja2

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.sql import query_sql
from tests.propagation.pipelines import COLUMNS, SOURCES

_JINJA = jinja2.Environment()
_JINJA.globals |= {"ref": lambda name: name, "source": lambda _, table: table}


@cache
def _warehouse():
    return duckdb.connect(config={"threads": 1})


def false_claims(pipeline, datasets):
    """Yields a description of each claim that some dataset refutes."""
    project = pipeline.project()
    graph = Graph(project)
    results = [propagate(graph, Options(strict=strict)) for strict in (False, True)]
    queries = {f"test.shop.{name}": _bare(sql) for name, sql in pipeline.queries.items()}
    for result in results:
        for rule in result.rules:
            sql = query_sql(project.nodes[rule.node], rule.rule, project)
            queries[rule.node, rule.rule] = _JINJA.from_string(sql).render()
        for outcome in result.outcomes:
            if outcome.code == "conflicting_tests":
                (table,) = (n for n in project.nodes.values() if n.label in outcome.reason.split())
                queries[outcome] = f"select 1 from {table.name}"
            elif outcome.code == "always_violated" and outcome.name in pipeline.scopes:
                queries[outcome] = _bare(pipeline.scopes[outcome.name])
    for rows in datasets:
        if (fails := _run(pipeline, rows, queries)) is None:
            continue
        for result, is_strict in zip(results, (False, True), strict=True):
            for claim in _refuted(result, fails, is_strict, queries):
                yield f"{claim}\nstrict: {is_strict}\n{pipeline}\n{rows}"


def _refuted(result, fails, is_strict, queries):
    severity = {outcome.unique_id: outcome.severity for outcome in result.outcomes}
    for rule in result.rules:
        sql, is_necessary = queries[rule.node, rule.rule], rule.strength in ("exact", "necessary")
        if not is_strict and not is_necessary:
            yield f"a rule that is not necessary: {sql}"
        if fails[rule.node, rule.rule] and not any(fails[test] for test in rule.assumes):
            failed = [test for test in rule.origins if fails[test]]
            if is_necessary and len(failed) < len(rule.origins):
                yield f"false alarm for {rule.origins}: {sql}"
            if rule.severity == "error" and "error" not in map(severity.get, failed):
                yield f"too severe for {rule.origins}: {sql}"
    for outcome in result.outcomes:
        uid = outcome.unique_id
        if any(fails[test] for test in outcome.cites):
            continue
        own = [rule for rule in result.rules if uid in (*rule.origins, *rule.catches)]
        caught = [rule.severity for rule in own if fails[rule.node, rule.rule]]
        claims_all = outcome.is_sufficient or outcome.status in ("moved", "proven", "covered")
        if fails[uid] and claims_all and not caught:
            tried = [queries[rule.node, rule.rule] for rule in own]
            yield f"{uid} is {outcome.status}, yet failed alone: {tried}"
        elif fails[uid] and outcome.is_redundant and not {outcome.severity, "error"} & {*caught}:
            yield f"{uid} is redundant, yet failed more severely"
        if outcome.status == "contradiction" and fails.get(outcome) and not fails[uid]:
            yield f"{uid} is a contradiction, yet passed on some rows"


def _run(pipeline, rows, queries):
    """Which queries find rows. None if the pipeline itself cannot run on this data."""
    db = _warehouse()
    statements = [f"create or replace table {table} as {_values(rows[table])}" for table in SOURCES]
    statements += [f"create or replace table {m} as {_bare(q)}" for m, q in pipeline.models.items()]
    try:
        db.execute(";".join(statements))
    except (duckdb.ConversionException, duckdb.NotImplementedException):
        return None
    distinct = [*dict.fromkeys(queries.values())]
    try:
        found = {sql: bool(db.execute(sql).fetchall()) for sql in distinct}
    except duckdb.Error as error:
        raise AssertionError(f"a test crashed: {error}\n{pipeline}\n{rows}\n{distinct}") from error
    return {key: found[sql] for key, sql in queries.items()}


def _values(rows):
    def literal(value):
        return "null" if value is None else repr(value)

    listed = ", ".join(f"({', '.join(map(literal, row))})" for row in rows or [(0, 0, "")])
    columns = ", ".join(f"{name}::{kind} as {name}" for name, kind in COLUMNS.items())
    return f"select {columns} from (values {listed}) v(a, b, s) limit {len(rows)}"


def _bare(sql):
    return re.sub(r"@(\w+)", r"\1", sql)
