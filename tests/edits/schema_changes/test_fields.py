"""The YAML entries of a struct's fields follow the struct, and the field."""

from types import SimpleNamespace

import pytest
import yaml

import dbt_bcp
from dbt_bcp.edits.schema_changes.sql_names import with_new_names
from dbt_bcp.graph.dialects import dialect_named
from tests.dbt_runner import write_project

FILES = {
    "models/mart.sql": "select id, lat, geo from {{ source('raw', 'stops') }}",
    "models/schema.yml": """
        sources: [{name: raw, tables: [{name: stops}]}]
        models:
          - name: mart
            columns:
              - name: id
              - name: geo.lat
                data_tests: [not_null]
              - name: geo.lon
                data_tests:
                  - not_null: {config: {where: geo.lat > lat}}
              - name: geo.datum.name
    """,
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("stops"), FILES)
    project.dbt("compile")
    return project


@pytest.mark.parametrize(
    ("column", "to", "names", "where"),
    [
        ("geo", "place", "id place.lat place.lon place.datum.name", "place.lat > lat"),
        ("geo.lat", "north", "id geo.north geo.lon geo.datum.name", "geo.north > lat"),
        ("geo.datum", "crs", "id geo.lat geo.lon geo.crs.name", "geo.lat > lat"),
        ("lat", "north", "id geo.lat geo.lon geo.datum.name", "geo.lat > north"),
        ("geo.lat", None, "id geo.lon geo.datum.name", None),
        ("geo", None, "id", None),
    ],
)
def test_entries_follow(compiled, tmp_path, column, to, names, where):
    root, target = compiled.copy_to(tmp_path / "stops").root, f"raw.stops.{column}"
    event = {"rename": target, "to": to} if to else {"drop": target}
    scenario = dbt_bcp.parse_scenario({"events": [event], "policy": "propagate"})
    assert dbt_bcp.simulate(dbt_bcp.load(root), scenario, apply=True).manual == ()
    entries = yaml.safe_load((root / "models/schema.yml").read_text())["models"][0]["columns"]
    assert [entry["name"] for entry in entries] == names.split()
    tests = [test for entry in entries for test in entry.get("data_tests", ())]
    assert tests == (["not_null", {"not_null": {"config": {"where": where}}}] if where else [])


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("bigquery", "geo.lat + lat", "geo.lat + north"),
        ("bigquery", "extract(year from geo.lat)", None),
        ("bigquery", "legs[offset(0)].lat", None),
        ("bigquery", "DBT_INTERNAL_DEST.lat > 0", "DBT_INTERNAL_DEST.north > 0"),
        ("bigquery", "{{ model }}.lat > 0", "{{ model }}.north > 0"),
        ("bigquery", "select max(t.lat) from t", "select max(t.north) from t"),
        ("duckdb", "(geo).lat", None),
        ("snowflake", "doc:lat::int + doc:geo.lat + lat", "doc:lat::int + doc:geo.lat + north"),
        ("snowflake", "doc:lat.x || {'a': lat}", "doc:lat.x || {'a': north}"),
    ],
)
def test_a_renamed_column_leaves_a_field_of_its_name_alone(dialect, sql, expected):
    dialect, north = dialect_named(dialect), SimpleNamespace(spelling="north")
    assert with_new_names(sql, {dialect.normalize("lat"): north}, dialect) == (expected or sql)
