"""Simulates on a project in memory, and runs its models, as they are or rewritten, on DuckDB."""

from collections import Counter

import duckdb
import jinja2

from dbt_bcp.evolution.results import worst
from dbt_bcp.evolution.rewriting.splices import spliced
from dbt_bcp.evolution.scenario import parse_scenario
from dbt_bcp.evolution.simulation import run
from dbt_bcp.graph.graph import Graph
from tests.projects import make_project

TABLES = {
    "orders": {"id": "integer", "customer_id": "integer", "status": "text", "amount": "integer"},
    "legacy": {"id": "integer", "customer_id": "integer", "status": "text", "amount": "integer"},
    "customers": {"id": "integer", "name": "text", "country": "text"},
}
ROWS = {
    "orders": "(1, 1, 'paid', 10), (2, 1, 'open', 20), (3, 2, 'paid', 20), (4, 9, 'paid', null)",
    "legacy": "(1, 2, 'paid', 5), (7, 2, 'void', 20)",
    "customers": "(1, 'first', 'US'), (2, 'second', 'CN')",
}


class Trial:
    """`Trial({"stg": "select id from @orders"}, {"drop": "raw.orders.id"})`."""

    def __init__(self, models, *events, catalog=True, policy="propagate", scenario=None, **options):
        happened = options.pop("happened", False)
        sources = {name: columns if catalog else None for name, columns in TABLES.items()}
        self.project = make_project(models, options.pop("sources", sources), **options)
        data = {"events": list(events), "policy": policy, **(scenario or {})}
        self.plan = run(Graph(self.project), parse_scenario(data), happened=happened)
        self.result = self.plan.simulation

    def impacts(self, name):
        return [impact for impact in self.result.impacts if impact.name == name]

    @property
    def effects(self):
        return {i.name: worst(self.impacts(i.name)) for i in self.result.impacts}

    @property
    def code(self):
        """Each model's Jinja after the edits."""
        models = (node for node in self.project.nodes.values() if not node.is_raw)
        return {n.name: spliced(n.raw_code, self.plan.code.get(n.unique_id, ())) for n in models}

    def sql(self, name):
        """One model after the edits, with `@name` for each `ref()` and `source()`."""
        code = self.code[name]
        for node in self.project.nodes.values():
            call = f"source('raw', '{node.name}')" if node.source_name else f"ref('{node.name}')"
            code = code.replace("{{ " + call + " }}", f"@{node.name}")
        return code

    def build(self, *statements, rewritten=False):
        """Each model's columns and rows after some DDL: None if it fails, none if an input does."""
        results = {}
        with duckdb.connect(config={"threads": 1}) as db:
            db.execute("create schema raw")
            for table, columns in TABLES.items():
                listed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
                db.execute(f"create table raw.{table} ({listed})")
                db.execute(f"insert into raw.{table} values {ROWS[table]}")
            for statement in statements:
                db.execute(statement)
            for node in self.project.nodes.values():
                parents = [self.project.nodes[uid] for uid in node.depends_on]
                if not node.is_raw and all(p.is_raw or results.get(p.name) for p in parents):
                    code = self.code[node.name] if rewritten else node.raw_code
                    results[node.name] = _built(db, node.name, render(code))
        return results


def render(code):
    names = {"ref": "main.{}".format, "source": "{}.{}".format, "config": lambda **_: ""}
    return jinja2.Template(code).render(**names)


def _built(db, name, sql):
    try:
        db.execute(f"create table main.{name} as {sql}")
    except duckdb.Error:
        return None
    cursor = db.execute(f"from main.{name}")
    return [column[0].lower() for column in cursor.description], Counter(cursor.fetchall())
