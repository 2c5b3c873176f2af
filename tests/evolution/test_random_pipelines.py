"""Random pipelines really gain, lose and rename columns in DuckDB, which judges the simulation."""

import os
import random
import re
from collections import Counter

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.evolution.trial import TABLES, Trial
from tests.projects import make_project

SEEDS = range(int(os.environ.get("DBT_BCP_PIPELINES", 30)))


class Pipeline:
    """Every column that a step can pick is a number, so that any step can follow any other."""

    def __init__(self, seed, length=4):
        self.random = random.Random(seed)
        self.numbers = {
            f"@{table}": [name for name, kind in columns.items() if kind == "integer"]
            for table, columns in TABLES.items()
        }
        self.models, self.count = {}, 0
        for index in range(length):
            sql, columns = self.model()
            self.models[f"m{index}"] = sql
            self.numbers[f"@m{index}"] = columns

    def model(self):
        table = self.random.choice([*self.numbers, *list(self.numbers)[-1:] * 3, "@orders"])
        columns, ctes = self.numbers[table], []
        for index in range(self.random.randint(0, 2)):
            sql, columns = self.step(table, columns)
            ctes.append(f"c{index} as (\n{sql}\n)")
            table = f"c{index}"
        sql, columns = self.step(table, columns)
        return (f"with {', '.join(ctes)}\n{sql}" if ctes else sql), columns

    def step(self, table, columns):
        choice = self.random.choice
        a, b, other = choice(columns), choice(columns), choice(list(self.numbers))
        c, self.count = choice(self.numbers[other]), self.count + 1
        new, some = f"n{self.count}", self.random.sample(columns, max(1, len(columns) - 1))
        listed = choice([", ", ",\n    ", "\n    , "]).join(some)
        own = ", ".join(f"t.{name}" for name in some)
        own, more, pair = f"select {own}", [*some, new], [a, new]
        t, o, rank = f"from {table} t", f"{other} o", f"rank() over (partition by {a} order by {b})"
        union = f"union {choice(['', 'all'])} select {c}, 2 from {other}"
        using = (f"select id, t.{b} as {new} {t} join @legacy l using (id)", ["id", new])
        steps = [
            (f"select * {t}", columns),
            (f"select {listed} {t}", some),
            (f"select t.*, {a} + {b} as {new} {t}", [*columns, new]),
            (f"select {a} as {new}, {listed} {t} order by 2, 1", more),
            (f"select {listed} {t} where {a} > 1 and {b} between 1 and 20", some),
            (f"select distinct {choice(['*', listed])} {t}", some),
            (f"select sum({b}) as {new}, {a} {t} group by {choice([2, a])}", pair),
            (f"select {a}, count(*) as {new} {t} group by all having max({b}) > 1", pair),
            (f"{own}, o.{c} as {new} {t} left join {o} on t.{a} = o.{c}", more),
            (f"{own} {t} where t.{a} in (select o.{c} from {o})", some),
            (f"{own} {t} where exists (select 1 from {o} where o.{c} = t.{a})", some),
            (f"{own}, (select max(o.{c}) from {o}) as {new} {t}", more),
            (f"select {a}, 1 as {new} {t} {union}", pair),
            (f"select {a} {t} except select {c} from {other}", [a]),
            (f"select {listed}, {rank} as {new} {t}", more),
            (f"select {listed} {t} qualify {rank} = 1", some),
            (f"select s.{a} from (select {a}, {b} as {new} {t}) s", [a]),
            (f"select t.{b}, o.{a} as {new} {t} join {table} o using ({a})", [b, new]),
            using if "id" in columns else (f"select 1 as {new}, * {t}", [new, *columns]),
        ]
        return choice(steps)


class CrowdedPipeline(Pipeline):
    """Its steps go by stars, bare names and positions, which a new column can upset."""

    def step(self, table, columns):
        choice = self.random.choice
        self.count += 1
        a, b, new, t = choice(columns), choice(columns), f"n{self.count}", f"from {table} t"
        more, pair = [*columns, new], [a, new]
        side = f"(select id as k{new}, id + 1 as {new} from {choice(['@customers', '@legacy'])}) o"
        join = f"{t} left join {side} on t.{a} = o.k{new}"
        star, rank = choice(["*", "t.*"]), f"dense_rank() over (order by {a})"
        inner = f"select t.{a} as k{new} from {table} t"
        steps = [
            (f"select t.*, o.{new} {join}", more),
            (f"select o.{new}, t.* {join}", more),
            (f"select * {join}", more),
            (f"select {new}, count(*) as c{new} {join} group by {choice([1, new])}", [new]),
            (f"select {new}, {a} {join} order by 1, 2 limit 2", pair),
            (f"select {star}, {rank} as {new} {t} order by 1, {new}", more),
            (f"select * from (select {star}, {rank} as {new} {t}) s where {new} = 1", more),
            (f"select * exclude ({new}) from (select *, {a} * 2 as {new} {t}) s", columns),
            (f"select {a} + 1 as {new}, count(*) as c{new} {t} group by {new}", [new]),
            (f"select {a}, {b} + 1 as {new} {t} where {new} > 2", pair),
            (f"select {a}, -{b} as {new} {t} order by {b}, {a} limit 2", pair),
            (f"select * {t} union all select * {t}", columns),
            (f"select *, 1 as {new} {t} union all select *, 2 {t}", more),
            (f"select *, 1 as {new} {t} union all by name select * {t}", more),
            (f"select {new} from (select *, 0 as {new} {t}) s(p{new}, q{new})", [new]),
            (f"select count(*) as {new} from (select distinct {a}, {b} as x {t}) s", [new]),
            (f"select {a} {t} where exists (select 1 from @customers o where o.id = {a})", [a]),
            (
                f"select {a}, {new} {t} join ({inner}) i on t.{a} = i.k{new} "
                f"left join {side} using (k{new})",
                pair,
            ),
            (
                f"select {a}, {new} from ({inner}) i join {table} t on t.{a} = i.k{new} "
                f"left join {side} using (k{new})",
                pair,
            ),
            (
                f"select {a}, {new} {t} natural join (select id as {a}, 3 as {new} from @legacy) o",
                pair,
            ),
        ]
        return choice(steps) if self.random.random() < 0.8 else super().step(table, columns)


def case(seed):
    pipeline = Pipeline(seed)
    text = " ".join(pipeline.models.values())
    table = pipeline.random.choice([name for name in TABLES if f"@{name}" in text])
    return pipeline.models, table, pipeline.random.choice(pipeline.numbers[f"@{table}"])


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_a_drop_breaks_or_changes_is_reported(seed):
    models, table, column = case(seed)
    event, drop = {"drop": f"raw.{table}.{column}"}, f"alter table raw.{table} drop {column}"
    trial = Trial(models, event, catalog=bool(seed % 2))
    before, after = trial.build(), trial.build(drop)
    blanked = trial.build(f"update raw.{table} set {column} = null")
    assert all(before.values())
    for name, result in after.items():
        if result is None:
            assert trial.effects.get(name) in ("breaks", *["possible"] * (seed % 2 == 0))
    for name in models:
        if before[name] != after.get(name, before[name]) or before[name] != blanked[name]:
            assert name in trial.effects
    first = next((name for name in models if trial.effects.get(name) == "breaks"), None)
    assert after.get(first) is None

    answers = {decision.key: "propagate" for decision in trial.result.decisions}
    trial = Trial(models, event, catalog=bool(seed % 2), scenario={"answers": answers})
    if trial.result.is_complete:
        rewritten = trial.build(drop, rewritten=True)
        assert all(rewritten.get(name) for name in models)
        for name, (columns, rows) in rewritten.items() if not answers else ():
            kept = [before[name][0].index(each) for each in columns]
            expected = [tuple(row[i] for i in kept) for row in before[name][1].elements()]
            assert sorted(rows.elements(), key=repr) == sorted(expected, key=repr)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rows_are_the_same_after_a_rename_is_applied(seed):
    models, table, column = case(seed)
    event = {"rename": f"raw.{table}.{column}", "to": "fresh"}
    for policy, catalog in [("propagate", bool(seed % 2)), ("block", True)]:
        trial = Trial(models, event, policy=policy, catalog=catalog)
        if catalog:
            assert trial.result.is_complete
        elif not trial.result.is_complete:
            continue
        before = trial.build()
        after = trial.build(f"alter table raw.{table} rename {column} to fresh", rewritten=True)
        for name, (columns, rows) in before.items():
            assert after[name][1] == rows
            if policy == "block" or name not in trial.effects:
                assert after[name][0] == columns


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_nothing_changes_after_an_added_column_is_blocked(seed):
    models, table, _ = case(seed)
    name = "country" if table != "customers" else "amount"
    trial = Trial(models, {"add": f"raw.{table}.{name}"}, policy="block")
    add = f"alter table raw.{table} add {name} integer default 7"
    before = trial.build()
    for model, result in trial.build(add).items():
        assert (
            result == before[model]
            or model in Trial(models, {"add": f"raw.{table}.{name}"}).effects
        )
    assert trial.result.is_complete
    assert trial.build(add, rewritten=True) == before


def arrival(seed):
    """A pipeline that builds, and a name that it uses and one of its sources lacks."""
    for attempt in range(100):
        pipeline = CrowdedPipeline(f"{seed}.{attempt}", length=2)
        text, choice = " ".join(pipeline.models.values()), pipeline.random.choice
        table = choice(re.findall(f"@({'|'.join(TABLES)})", text))
        used = re.findall(r"\b(?:k?n\d+|amount|customer_id)\b", text)
        names = [name for name in used if name not in TABLES[table]]
        before = Trial(pipeline.models, {"change_rows": f"raw.{table}"}).build()
        if names and all(before.get(name) for name in pipeline.models):
            column = choice(pipeline.numbers[f"@{table}"])
            return pipeline.models, table, column, choice(names), before
    raise AssertionError("no pipeline builds")


def rows_of(result, columns):
    """Its rows in these columns, or None if it fails or lacks one."""
    if result is None or not set(columns) <= set(result[0]):
        return None
    places = [result[0].index(column) for column in columns]
    return Counter(tuple(row[i] for i in places) for row in result[1].elements())


def assert_reported(simulation, before, after):
    for name, result in after.items():
        effects = {impact.effect for impact in simulation.impacts if impact.name == name}
        if f"model.shop.{name}" in simulation.downstream:
            continue
        if result is None:
            assert effects & {"breaks", "possible"}, name
        elif rows_of(result, before[name][0]) != before[name][1]:
            assert effects, name


@pytest.mark.parametrize("seed", SEEDS)
def test_an_added_column_takes_no_name_or_position_unnoticed(seed):
    models, table, _, name, before = arrival(seed)
    event, add = {"add": f"raw.{table}.{name}"}, f"alter table raw.{table} add {name} int default 7"
    for policy in ("propagate", "block"):
        trial = Trial(models, event, policy=policy, catalog=bool(seed % 3))
        if policy == "propagate":
            after = trial.build(add)
            assert_reported(trial.result, before, after)
        if trial.result.is_complete:
            patched = trial.build(add, rewritten=True)
            for model, (columns, rows) in before.items():
                assert rows_of(patched[model], columns) == rows
                assert policy == "propagate" or patched[model][0] == columns
    gained = {**TABLES, table: {**TABLES[table], name: "integer"}}
    states = (Graph(make_project(models, sources)) for sources in (TABLES, gained))
    assert_reported(review(*states).simulation, before, after)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rename_takes_no_name_unnoticed(seed):
    models, table, column, name, before = arrival(seed)
    event = {"rename": f"raw.{table}.{column}", "to": name}
    rename = f"alter table raw.{table} rename {column} to {name}"
    for policy in ("propagate", "block"):
        trial = Trial(models, event, policy=policy, catalog=bool(seed % 3))
        if policy == "propagate":
            assert_reported(trial.result, before, trial.build(rename))
        if trial.result.is_complete:
            patched = trial.build(rename, rewritten=True)
            for model, (columns, rows) in before.items():
                assert patched[model] and patched[model][1] == rows
                assert policy == "propagate" or patched[model][0] == columns


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_drop_moves_no_position_unnoticed(seed):
    models, table, column, _, before = arrival(seed)
    drop = f"alter table raw.{table} drop {column}"
    trial = Trial(models, {"drop": f"raw.{table}.{column}"}, catalog=bool(seed % 3))
    assert_reported(trial.result, before, trial.build(drop))
    if trial.result.is_complete:
        patched = trial.build(drop, rewritten=True)
        for model, was in before.items():
            assert patched[model] and patched[model][1] == rows_of(was, patched[model][0])
