"""A small shop in two states, reviewed and built. Its awkward rows tell them apart."""

import re
from functools import cache

import duckdb

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.projects import make_project

CATALOG = {
    "orders": {"id": "int", "customer_id": "int", "total": "int", "is_live": "boolean"},
    "customers": {"id": "int", "name": "text", "nick": "text", "score": "double"},
    "payments": {"id": "int", "order_id": "int", "amount": "int", "method": "text"},
}
OPEN = dict.fromkeys(CATALOG)
ROWS = {
    "orders": "(1, 1, 10, true), (2, 1, 10, false), (3, 2, null, null), (4, 9, -5, true)",
    "customers": "(1, 'Ann', null, 0.1), (2, null, 'bo', 1e16), (3, null, null, null)",
    "payments": "(1, 1, 4, 'card'), (2, 1, 6, 'cash'), (3, 1, 6, 'card'), (4, 3, null, null)",
}


def states(edit):
    """The models before and after. `«old|new»` differs, and a model without SQL is absent."""
    return [
        {
            name: written
            for name, sql in edit.items()
            if (written := re.sub(r"«([^«»|]*)\|([^«»|]*)»", side, sql))
        }
        for side in (r"\1", r"\2")
    ]


def reviewed(edit, sources=CATALOG, *tests, **more):
    projects = (make_project(models, sources, tests, **more) for models in states(edit))
    return review(*map(Graph, projects))


@cache
def _warehouse():
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("create schema raw")
    for table, columns in CATALOG.items():
        listed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        connection.execute(f"create table raw.{table} ({listed})")
        connection.execute(f"insert into raw.{table} values {ROWS[table]}")
    return connection


def built(edit, model):
    """A model's rows in each state, as text, so that 1 is not 1.0."""
    results = []
    for models in states(edit):
        for node in make_project(models, CATALOG).nodes.values():
            if not node.is_raw:
                _warehouse().execute(f"create or replace view {node.name} as {node.compiled_code}")
        rows = _warehouse().execute(f"select columns(*)::text from {model} order by all")
        results.append(rows.fetchall())
    return results
