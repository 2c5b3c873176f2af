"""Runs a pipeline in a warehouse, and checks every claim that propagation makes about it."""

import re
from contextlib import ExitStack
from functools import cache

import jinja2

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.sql import query_sql
from tests.propagation.pipelines import SOURCES
from tests.warehouses.engines import duckdb_engine

_JINJA = jinja2.Environment()
_JINJA.globals |= {"ref": lambda name: name, "source": lambda _, table: table}
_OPEN = ExitStack()


@cache
def shared_duckdb():
    return _OPEN.enter_context(duckdb_engine())


def false_claims(pipeline, datasets, engine=None):
    """Yields a description of each claim that some dataset refutes."""
    for refuted in trials(pipeline, datasets, engine):
        yield from refuted


def trials(pipeline, datasets, engine=None):
    """For each dataset on which the pipeline builds, the claims that it refutes.

    The datasets are successive loads. As in `dbt build`, the tests of sources run first, while the
    models are missing or hold the rows of the load before.
    """
    engine = engine or shared_duckdb()
    project = pipeline.project()
    graph = Graph(project)
    results = [propagate(graph, Options(strict=strict)) for strict in (False, True)]
    own = {f"test.shop.{name}": bare(sql) for name, sql in pipeline.queries.items()}
    generated = {}
    for result in results:
        own |= contradicted_rows(result, pipeline, project)
        for rule in result.rules:
            if (rule.node, rule.rule) not in generated:
                sql = query_sql(project.nodes[rule.node], rule.rule, project)
                generated[rule.node, rule.rule] = without_jinja(sql)
    early = {key: sql for key, sql in generated.items() if project.nodes[key[0]].is_raw}
    late = {key: sql for key, sql in generated.items() if key not in early}

    engine.rows(fresh_sources(pipeline))
    for rows in datasets:
        engine.rows(load(rows))
        before = failures(engine, early)
        try:
            engine.rows(_build(pipeline))
        except engine.error:
            continue
        expected = failures(engine, own)
        if any(isinstance(found, Exception) for found in expected.values()):
            continue
        fails = before | expected | failures(engine, late)
        queries = own | generated
        claims = crashes(fails, queries) or [
            f"{claim}\nstrict: {is_strict}"
            for result, is_strict in zip(results, (False, True), strict=True)
            for claim in refuted_claims(result, fails, is_strict, queries)
        ]
        yield [f"{claim}\n{pipeline}\n{rows}" for claim in claims]


def contradicted_rows(result, pipeline, project):
    """For each contradiction, a query for the rows on which its test is said to fail."""
    queries = {}
    for outcome in result.outcomes:
        if outcome.code == "conflicting_tests":
            table = project.nodes[result.clashes[outcome.unique_id]]
            queries[outcome] = f"select 1 from {table.name}"
        elif outcome.code == "always_violated" and outcome.name in pipeline.scopes:
            queries[outcome] = bare(pipeline.scopes[outcome.name])
    return queries


def crashes(fails, queries):
    return [
        f"a generated test crashed: {found}\n{queries[key]}"
        for key, found in fails.items()
        if isinstance(found, Exception)
    ]


def refuted_claims(result, fails, is_strict, queries, excused=()):
    """`fails` says which of the `queries` found rows. The `excused` origins may fail alone."""
    severity = {outcome.unique_id: outcome.severity for outcome in result.outcomes}
    for rule in result.rules:
        sql, is_necessary = queries[rule.node, rule.rule], rule.strength in ("exact", "necessary")
        if not is_strict and not is_necessary:
            yield f"a rule that is not necessary: {sql}"
        if fails[rule.node, rule.rule] and not any(fails[test] for test in rule.assumes):
            failed = [test for test in rule.origins if fails[test]]
            if is_necessary and len(failed) < (1 if rule.is_shared else len(rule.origins)):
                yield f"false alarm for {rule.origins}: {sql}"
            if rule.severity == "error" and "error" not in map(severity.get, failed):
                yield f"too severe for {rule.origins}: {sql}"
    for outcome in result.outcomes:
        uid = outcome.unique_id
        if uid in excused or any(fails[test] for test in outcome.cites):
            continue
        own = rules_of(outcome, result)
        caught = [rule.severity for rule in own if fails[rule.node, rule.rule]]
        if fails[uid] and claims_all(outcome) and not caught:
            tried = [queries[rule.node, rule.rule] for rule in own]
            yield f"{uid} is {outcome.status}, yet failed alone: {tried}"
        elif fails[uid] and outcome.is_redundant and not {outcome.severity, "error"} & {*caught}:
            yield f"{uid} is redundant, yet failed more severely"
        if outcome.status == "contradiction" and fails.get(outcome) and not fails[uid]:
            yield f"{uid} is a contradiction, yet passed on some rows"


def rules_of(outcome, result):
    return [rule for rule in result.rules if outcome.unique_id in (*rule.origins, *rule.catches)]


def claims_all(outcome):
    """Whether the origin is said not to fail alone."""
    return outcome.is_sufficient or outcome.status in ("moved", "proven", "covered")


def failures(engine, queries):
    """Whether each query finds rows, or the error that it gives."""
    found = {}
    for sql in dict.fromkeys(queries.values()):
        try:
            found[sql] = bool(engine.rows(sql))
        except engine.error as error:
            found[sql] = error
    return {key: found[sql] for key, sql in queries.items()}


def fresh_sources(pipeline):
    columns = ", ".join(f"{name} {kind}" for name, kind in pipeline.columns.items())
    drops = [f"drop table if exists {table}" for table in (*SOURCES, *pipeline.models)]
    return ";".join([*drops, *(f"create table {table} ({columns})" for table in SOURCES)])


def load(rows):
    def row(values):
        return ", ".join("null" if value is None else f"'{value}'" for value in values)

    inserts = (
        f"insert into {table} values ({'), ('.join(map(row, listed))})"
        for table, listed in rows.items()
        if listed
    )
    return ";".join([*(f"delete from {table}" for table in rows), *inserts])


def _build(pipeline):
    return ";".join(
        f"drop table if exists {name}; create table {name} as {bare(sql)}"
        for name, sql in pipeline.models.items()
    )


def without_jinja(sql):
    return _JINJA.from_string(sql).render()


def bare(sql):
    return re.sub(r"@(\w+)", r"\1", sql)
