"""Builds an in-memory project on an engine, and asks `why` about it without dbt."""

from contextlib import suppress

from dbt_bcp.errors import QueryError
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.stack import with_deep_stack
from dbt_bcp.tracing.inquiry import inquire
from tests.projects import make_project

SOURCES = ("orders", "customers", "refunds")
DATA = """
    create table raw.orders (
        id int, customer_id int, status varchar(9), amount int, code varchar(9), version int
    );
    insert into raw.orders values
        (1, 2, 'paid', 100, '1', 1), (2, 3, 'paid', 200, '2', 2), (3, 1, 'paid', 300, '3', 3),
        (4, 2, 'open', 400, '4', 4), (5, 3, 'paid', 500, '5', 5), (6, 1, 'paid', 600, '6', 6);
    create table raw.customers (id int, name varchar(30), deleted boolean);
    insert into raw.customers values (1, 'Ana', false), (2, 'Bo', false), (3, 'Cy', false);
    create table raw.refunds (id int, order_id int, refunded int);
    insert into raw.refunds values (1, 1, 5), (2, 1, 20), (3, 2, 5)
"""


class Lab:
    """`engine` needs `table(sql)`. Whatever `raw` and `main` held is dropped."""

    def __init__(self, engine, models, tests, sources=SOURCES, data=DATA, **options):
        self.engine, self.queries = engine, []
        self.project = make_project(
            models, dict.fromkeys(sources), tests, dialect=engine.dialect, **options
        )
        engine.rows("create schema if not exists raw")
        engine.rows("create schema if not exists main")
        self.run(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in reversed(self.project.nodes.values()):
            with suppress(self.engine.error):
                self.engine.rows(f"drop {_kind(node)} if exists {node.relation_name}")

    def run(self, script):
        for statement in filter(str.strip, script.split(";\n")):
            self.engine.rows(statement)

    def build(self):
        """Returns the first model that raises, with its error."""
        for node in self.project.nodes.values():
            if node.compiled_code and node.relation_name:
                try:
                    self.engine.rows(
                        f"create {_kind(node)} {node.relation_name} as {node.compiled_code}"
                    )
                except self.engine.error as error:
                    return {node.unique_id: str(error)}
        return {}

    def why(self, asked=None, **options):
        asked = asked or dict.fromkeys(self.project.tests)
        with quiet_sqlglot():
            return with_deep_stack(lambda: inquire(self.project, asked, self._warehouse, **options))

    def _warehouse(self, sql):
        self.queries.append(sql)
        try:
            return self.engine.table(sql)
        except self.engine.error as error:
            raise QueryError(str(error)) from None


def _kind(node):
    return "view" if node.materialized == "view" else "table"


def blamed(causes):
    """The sorted ids of the reported rows, by table."""
    found = {}
    for cause in causes:
        found.setdefault(cause.node.rpartition(".")[2], set()).update(r["id"] for r in cause.rows)
    return {name: sorted(ids) for name, ids in found.items()}
