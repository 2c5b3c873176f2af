"""Random edits to random models, run on DuckDB: whatever differs there was reported."""

import random

import duckdb

from dbt_bcp.graph.graph import Graph
from dbt_bcp.state_diff.compare import compare
from tests.projects import make_project

COLUMNS = {"id": "int", "x": "int", "y": "int"}
VALUES = ["id", "x", "y", "x + y", "x - y", "y - x", "coalesce(x, 0)", "1"]
FILTERS = ["true", "x > 1", "1 > x", "y is null", "x = y", "id in (select y from @b where x > 1)"]
WINDOWS = ["", "partition by y", "order by id", "order by id desc", "order by id range 1 preceding"]
SIDES = ["p.x", "q.x", "p.y", "q.y", "coalesce(q.x, 0)"]
STEPS = [
    ["select id,", VALUES, "as x,", VALUES, "as y from", "INPUT", "where", FILTERS],
    ["select", ["", "distinct"], "y as id,", VALUES, "as x, y from", "INPUT"],
    ["select y as id,", ["sum(x)", "max(x)", "count(*)"], "as x, y from", "INPUT", "group by y"],
    ["select id, sum(x) over (", WINDOWS, ") as x, y from", "INPUT"],
    ["select * from", "INPUT", "order by id", ["", "desc"], ", x, y limit", ["3", "4"]],
    ["select * from", "INPUT", ["union", "union all", "except"], "select * from", "INPUT"],
    [
        *("select p.id,", SIDES, "as x,", SIDES, "as y from", "INPUT", "p"),
        *(["join", "left join", "right join", "full join"], "INPUT", "q on"),
        ["p.id = q.id", "p.x = q.y", "p.y = q.x", "p.id = q.id and p.x > 1"],
    ],
    [
        *("select p.id,", SIDES, "as x, p.y from", "INPUT", "p left join (select y, max(x) x from"),
        *("INPUT", "where", FILTERS, "group by", ["y", "y", "y, id"], ") q on"),
        ["p.id = q.y", "p.x = q.y", "p.x = q.x", "p.y = q.y and q.x > 1", "p.y > q.y"],
    ],
    [
        *("select * from", "INPUT", "p where exists (select 1 from", "INPUT", "q where"),
        *(SIDES, ">", SIDES, ")"),
    ],
]


def edited_pair(rng):
    """A chain of CTEs, and the same with one choice made again."""
    slots = []
    for number in range(rng.randint(1, 4)):
        inputs = ["@a", "@b", *(f"c{n}" for n in range(number))]
        step = [inputs[-3:] if part == "INPUT" else part for part in rng.choice(STEPS)]
        slots += [f"{',' if number else 'with'} c{number} as (", *step, ")"]
    slots.append(f"select * from c{number}")
    before = [rng.choice(slot) if isinstance(slot, list) else slot for slot in slots]
    after = list(before)
    place = rng.choice([n for n, slot in enumerate(slots) if isinstance(slot, list)])
    after[place] = rng.choice(slots[place])
    return " ".join(before), " ".join(after)


def test_the_columns_that_are_not_reported_hold_the_same_rows():
    rng, connection, compared = random.Random(4), duckdb.connect(config={"threads": 1}), 0
    connection.execute("create schema raw")
    for table in "ab":
        connection.execute(f"create table raw.{table} (id int, x int, y int)")
        rows = [[rng.choice([None, 0, 1, 2, 3]) for _ in COLUMNS] for _ in range(12)]
        connection.executemany(f"insert into raw.{table} values (?, ?, ?)", rows)
    for _ in range(300):
        pair = edited_pair(rng)
        sources = dict.fromkeys("ab", rng.choice([COLUMNS, None]))
        states = [make_project({"m": sql}, sources) for sql in pair]
        changes = compare(*map(Graph, states)).changes
        same = [name for name in COLUMNS if name not in {change.column for change in changes}]
        if same and all(change.part in ("column", "lookup") for change in changes):
            before, after = (
                connection.execute(
                    f"select {', '.join(same)} from ({state.nodes['model.shop.m'].compiled_code})"
                    " order by all"
                ).fetchall()
                for state in states
            )
            assert before == after, pair
            compared += pair[0] != pair[1]
    assert compared > 50
