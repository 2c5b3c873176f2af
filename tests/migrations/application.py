"""A small application, and a dbt project that reads all its tables but `sessions`.

`generated/` holds what Alembic 1.20 (`upgrade --sql`), Django 5.2 (`sqlmigrate`) and pg_dump 15
wrote for it, unchanged: `_1` creates the schema, and `_2` alters it. Django's `_3` has a backfill.
"""

from pathlib import Path

from dbt_bcp import Analysis
from dbt_bcp.api.migrations import translate_scripts
from dbt_bcp.migrations.scripts import Script
from tests.projects import generic, make_project

GENERATED = Path(__file__).parent / "generated"
CATALOG = {
    "customers": {"id": "int", "email": "text", "name": "text", "phone": "text"},
    "orders": {
        "id": "int",
        "customer_id": "int",
        "status": "text",
        "total": "numeric(10,2)",
        "weight": "int",
        "note": "text",
    },
    "coupons": {"id": "int", "code": "text"},
    "payments": {"id": "int", "amount": "int"},
}
MODELS = {
    "stg_customers": "select id, email, name from @customers",
    "stg_orders": "select id, customer_id, status as state, total from @orders",
    "phones": "select id, phone from @customers",
    "notes": "select id, note from @orders",
    "weights": "select sum(weight) as weight from @orders",
    "codes": "select code from @coupons",
    "takings": "select sum(amount) as amount from @payments",
}
TESTS = [
    generic("unique", "customers", "email"),
    generic("not_null", "stg_customers", "name"),
    generic("accepted_values", "stg_orders", "state", values=["placed", "shipped"]),
    generic("dbt_utils.accepted_range", "orders", "total", min_value=0),
]


def analysis(catalog=True, models=MODELS, sources=CATALOG, tests=TESTS, **options):
    sources = sources if catalog else dict.fromkeys(sources)
    return Analysis(make_project(models, sources, tests, **{"dialect": "postgres", **options}))


def translated(sql, project=None, before=None, dialect=None):
    before = before and Script("before.sql", before)
    return translate_scripts(project or analysis(), [Script("m.sql", sql)], before, None, dialect)


def said(sql, project=None, before=None, dialect=None):
    """The events, and after a `?` each doubt."""
    found = translated(sql, project, before, dialect)
    return [
        *map(str, found.events),
        *(f"? {each.name}: {each.reason}" for each in found.unanalysed),
    ]
