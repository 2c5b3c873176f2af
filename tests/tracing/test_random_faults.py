"""Faults are planted in random pipelines, and the reported rows compared with two oracles.

Each model has a twin that carries along the ids of the source rows behind each row: its lineage.
And a planted row *matters* if it is in the failing rows' lineage, and repairing it changes them.

    PIPELINES=500 pytest tests/tracing/test_random_faults.py
"""

import os
import random
from contextlib import contextmanager, nullcontext
from typing import NamedTuple
from unittest.mock import patch

from tests.projects import REFERENCE, singular
from tests.tracing.lab import Lab
from tests.warehouses.engines import duckdb_engine

SOURCES = ("t1", "t2", "t3")
PLANTED = 900


class Fault(NamedTuple):
    value: str  # the planted row's v
    fails: str  # the test, of the model `{}`
    repair: str


FAULTS = (
    Fault("-1000000", "select k, g, v from {} where v < -1000", "update {} set v = 1"),
    Fault("null", "select k, g from {} where v is null", "update {} set v = 1"),
    Fault("v", "select k, count(*) from {} group by k having count(*) > 1", "delete from {}"),
)


def random_model(rng, left, right):
    """SQL with a hole for one more item, and the item that fills it in the twin.

    Every relation has two keys, `k` and `g`, a value `v`, and a unique text `o` to order by.
    """
    pick = rng.choice
    key, other = rng.sample(["k", "g"], 2)
    own = "l.k, l.g, l.v, l.o"
    over = f"partition by l.{key} order by l.o {pick(['', 'desc'])}"
    frame = pick(["", "rows between 1 preceding and 1 following", "rows 2 preceding"])
    shift = f"{pick(['lag', 'lead'])}(%s) over ({over})"
    match = f"from {right} r where r.{key} = l.{pick('kg')}"
    partners = f"(select flatten(list(r.ids)) {match})"
    join = (
        f"select {pick(['l.k', 'l.k', 'r.k'])} as k, {pick(['l.g', 'r.g'])} as g,"
        f" {pick(['l.v', 'r.v', 'l.v + r.v', 'coalesce(r.v, l.v)'])} as v,"
        f" md5(concat(l.o, '-', r.o)) as o {{}} from {left} l"
        f" {pick(['', '', 'left', 'left', 'full'])} join {right} r on r.{key} = l.{pick('kg')}"
        f" {pick(['', '', 'and r.g <> 2', 'and l.o <= r.o'])}",
        "list_concat(l.ids, r.ids)",
    )
    group = (
        f"select l.{key} as k, max(l.{other}) as g, {pick(['sum', 'sum', 'min'])}(l.v) as v,"
        f" min(l.o) as o {{}} from {left} l group by 1 {pick(['', 'having count(*) < 4'])}",
        "flatten(list(l.ids))",
    )
    return pick(
        [
            *[join] * 4,
            *[group] * 2,
            (f"select l.{key} as k, l.{other} as g, l.v * 2 as v, l.o {{}} from {left} l", "l.ids"),
            (f"select {own} {{}} from {left} l where l.{key} {pick(['<> 1', '< 4'])}", "l.ids"),
            (
                f"select l.k, l.g, l.v, l.o || 'a' as o {{0}} from {left} l"
                f" union all select l.k, l.g, l.v, l.o || 'b' {{0}} from {right} l",
                "l.ids",
            ),
            (f"select {own} {{}} from {left} l qualify row_number() over ({over}) = 1", "l.ids"),
            (f"select {own} {{}} from {left} l order by l.o limit 4", "l.ids"),
            (
                f"select l.k, l.g, l.v + coalesce({shift % 'l.v'}, 0) as v, l.o {{}} from {left} l",
                f"list_concat(l.ids, {shift % 'l.ids'})",
            ),
            (
                f"select l.k, l.g, sum(l.v) over ({over} {frame}) as v, l.o {{}} from {left} l",
                f"flatten(list(l.ids) over ({over} {frame}))",
            ),
            (
                f"select {own} {{}} from {left} l where exists (select 1 {match})",
                f"list_concat(l.ids, {partners})",
            ),
            (f"select {own} {{}} from {left} l where not exists (select 1 {match})", "l.ids"),
            (
                f"select l.k, l.g, (select sum(r.v) {match}) as v, l.o {{}} from {left} l",
                f"list_concat(l.ids, {partners})",
            ),
        ]
    )


def random_data(rng, fault, planted_in):
    def key():
        return "null" if rng.random() < 0.08 else rng.randint(1, 3)

    for number, table in enumerate(SOURCES, 1):
        ids = range(100 * number, 100 * number + 5)
        rows = (f"({i}, {i % 100 + 1}, {key()}, {rng.randint(1, 9)}, md5('{i}'))" for i in ids)
        yield f"create table raw.{table} (id int, k int, g int, v bigint, o text)"
        yield f"insert into raw.{table} values {', '.join(rows)}"
    yield (
        f"insert into raw.{planted_in} select {PLANTED}, k, g, {fault.value}, md5('{rng.random()}')"
        f" from raw.{planted_in} where k = {rng.randint(1, 3)}"
    )


@contextmanager
def as_if_many_rows():
    """Takes the ways that are meant for long lists of keys, which these small tables never give."""
    with (
        patch("dbt_bcp.tracing.list_sql._SHORT", 0),
        patch("dbt_bcp.tracing.probe._FEW_VALUES", 0),
    ):
        yield


def trial(engine, seed):
    """Returns whether a planted row mattered."""
    rng = random.Random(seed)
    fault, names, models = rng.choice(FAULTS), [rng.choice(SOURCES)], {}
    twins = [f"{table} as (select *, [id] as ids from raw.{table})" for table in SOURCES]
    for name in (f"m{index}" for index in range(rng.randint(1, 4))):
        sql, ids = random_model(rng, f"@{names[-1]}", f"@{rng.choice([*SOURCES, *names])}")
        models[name] = sql.format("")
        twins.append(f"{name} as ({REFERENCE.sub(lambda m: m[1], sql.format(f', {ids} as ids'))})")
        names.append(name)
    mart, twin = names[-1], f"with {', '.join(twins)} "
    planted_in = rng.choice([names[0], names[0], *SOURCES])
    asked = f"k = {rng.randint(1, 3)}"
    tests = [
        singular("t", fault.fails.format(f"@{mart}")),
        singular("w", f"select * from @{mart} where {asked}", unique_id="where.w"),
    ]
    options = {
        "materialized": {name: rng.choice(["view", "table", "ephemeral"]) for name in models},
        # Then no value may leave the warehouse, so each pin is a subquery.
        "config": {"handlers": {"sample": 0}} if rng.random() < 0.2 else None,
    }
    data = ";\n".join(random_data(rng, fault, planted_in))

    def lineage(where):
        return {i for (i,) in engine.rows(f"{twin} select unnest(ids) from {mart} where {where}")}

    def reported(causes):
        return {i for c in causes for (i,) in engine.rows(f"select id from ({c.query})")}

    def failing():
        return sorted(engine.rows(twin + fault.fails.format(mart)), key=repr)

    with Lab(engine, models, tests, SOURCES, data, **options) as lab:
        assert not lab.build()
        with as_if_many_rows() if seed % 2 else nullcontext():
            (failure, row), _ = lab.why()
        context = f"seed {seed}: {models} {options} {tests[0].raw_code}\n{failure}\n{row}"
        assert not any(each.stopped for each in (failure, row, *failure.causes, *row.causes)), (
            context
        )
        assert not any(cause.is_superset for cause in row.causes), context
        assert reported(row.causes) == lineage(asked), context

        repeats = f"select 1 from {mart} m where m.k is not distinct from {mart}.k"
        where = fault.fails.partition(" where ")[2] or f"(select count(*) from ({repeats})) > 1"
        behind = lineage(where)
        # A would-be partner is in no row's lineage: that is what is wrong with it.
        exact = [c for c in failure.causes if not c.is_superset and "is missing" not in c.reason]
        assert reported(exact) <= behind, context

        blamed, before = reported(failure.causes), failing()
        engine.rows(f"{fault.repair.format(f'raw.{planted_in}')} where id = {PLANTED}")
        matters = PLANTED in behind and failing() != before
        assert PLANTED in blamed or not matters, context
        return matters


def test_planted_rows_that_matter_are_reported_and_nothing_outside_the_lineage():
    first, count = int(os.environ.get("FIRST_SEED", 0)), int(os.environ.get("PIPELINES", 12))
    with duckdb_engine() as engine:
        mattered = sum(trial(engine, seed) for seed in range(first, first + count))
    print(f"{mattered} of {count} planted rows mattered")
    assert mattered >= count / 4
