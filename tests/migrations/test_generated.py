"""DDL that Alembic, Django and pg_dump really wrote, and what real dbt then does on PostgreSQL."""

import json
import re

import pytest

import dbt_bcp
from tests.dbt_runner import write_project
from tests.migrations.application import CATALOG, GENERATED, MODELS, analysis
from tests.warehouses import engines

EVENTS = {
    "drop raw.customers.phone",
    "add raw.customers.country",
    "drop not_null(name) from raw.customers",
    "drop unique(email) from raw.customers",
    "rename raw.orders.note to remark",
    "retype raw.orders.weight to varchar(20)",
    "drop check(total) from raw.orders",
    "drop the table raw.coupons",
    "rename the table raw.payments to charges",
}
WITH_AN_ENUM = ("alembic_postgresql", "alembic_mysql")
TOOLS = (*WITH_AN_ENUM, "alembic_sqlite", "django_postgresql", "django_sqlite")
BROKEN = {"phones", "notes", "weights", "codes", "takings"}
DUMPS = {"schema_before": GENERATED / "pg_dump_1.sql", "schema_after": GENERATED / "pg_dump_2.sql"}


def simulated(project, tool, step=2, **options):
    file, dialect = GENERATED / f"{tool}_{step}.sql", tool.partition("_")[2]
    return dbt_bcp.simulate_migration(project, file, dialect=dialect, **options)


def broken(simulation):
    models = (impact for impact in simulation.impacts if impact.resource_type == "model")
    return {impact.name for impact in models if impact.effect == "breaks"}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_gives_the_same_events(tool):
    simulation = simulated(analysis(), tool, schema_before=GENERATED / f"{tool}_1.sql")
    enum = {"allow 'returned' in raw.orders.status"} if tool in WITH_AN_ENUM else set()
    assert set(map(str, simulation.events)) == EVENTS | enum
    assert (simulation.unanalysed, simulation.unread_tables) == ((), ("sessions",))


@pytest.mark.parametrize("tool", TOOLS)
def test_without_the_schema_the_same_models_break_and_the_rest_is_in_doubt(tool):
    simulation = simulated(analysis(), tool)
    assert broken(simulation) == BROKEN
    assert all("--schema-before" in each.reason for each in simulation.unanalysed)
    assert simulation.unanalysed


def test_djangos_python_is_not_taken_for_harmless():
    simulation = simulated(analysis(), "django_postgresql", step=3)
    (unknown,) = simulation.unanalysed
    assert unknown.name.endswith("django_postgresql_3.sql:18") and "Python" in unknown.reason


def test_two_dumps_break_the_same_models():
    simulation = dbt_bcp.simulate_migration(analysis(), **DUMPS)
    assert broken(simulation) == BROKEN and not simulation.unanalysed
    (test,) = [impact for impact in simulation.impacts if "'returned'" in impact.reason]
    assert (test.name, test.code) == ("accepted_values_stg_orders_state", "constraint_lost")


def test_an_unusual_dump_is_understood(tmp_path):
    before, after = GENERATED / "pg_dump_unusual.sql", tmp_path / "after.sql"
    text = before.read_text().replace("    d double precision,\n", "")
    after.write_text(text.replace("DEFAULT now()", "DEFAULT now( )").replace("'x'::", "'z'::"))
    project = analysis(False, {"m": "select d from @invoice"}, {"billing.invoice": None}, [])
    simulation = dbt_bcp.simulate_migration(project, schema_before=before, schema_after=after)
    events = ["drop billing.invoice.d", "change the values of billing.invoice.state"]
    assert ([*map(str, simulation.events)], simulation.unanalysed) == (events, ())


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("dbt.adapters.postgres")
    with engines.postgres_server() as port, engines.postgres_engine(port) as engine:
        yield port, engine


def migrate(engine, tool, steps):
    engine.rows("drop schema public cascade; create schema public")
    for step in steps:
        engine.rows((GENERATED / f"{tool}_{step}.sql").read_text())


@pytest.fixture(scope="module")
def built(server, tmp_path_factory):
    """The project, built before any migration, and its manifest from then."""
    port, engine = server
    place = {"host": "127.0.0.1", "port": port, "dbname": "postgres", "schema": "marts"}
    output = {"type": "postgres", "user": "postgres", "password": "", **place}
    source = {"name": "raw", "schema": "public", "tables": [{"name": name} for name in CATALOG]}
    models = {
        f"models/{name}.sql": re.sub(r"@(\w+)", r"{{ source('raw', '\1') }}", sql)
        for name, sql in MODELS.items()
    }
    files = {
        "profiles.yml": json.dumps({"p": {"target": "pg", "outputs": {"pg": output}}}),
        "models/sources.yml": json.dumps({"version": 2, "sources": [source]}),
    }
    project = write_project(tmp_path_factory.mktemp("migrated"), files | models)
    migrate(engine, "alembic_postgresql", [1])
    assert project.dbt("build").names("success") == set(MODELS)
    return project, dbt_bcp.load(project.root)


@pytest.mark.postgres
@pytest.mark.parametrize("tool", ["alembic_postgresql", "django_postgresql"])
def test_the_models_that_fail_in_dbt_build_are_those_reported(server, built, tool):
    project, before = built
    migrate(server[1], tool, [1, 2])
    failed = project.dbt("build", check=False).names("error", "skipped")
    assert failed == broken(simulated(before, tool)) == BROKEN
    if tool == "alembic_postgresql":  # the dumps are of its database
        assert failed == broken(dbt_bcp.simulate_migration(before, **DUMPS))
