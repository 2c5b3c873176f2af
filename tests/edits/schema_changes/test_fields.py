"""The YAML entries of a struct's fields follow the struct, and the field."""

import pytest
import yaml

import dbt_bcp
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
