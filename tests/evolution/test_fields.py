"""Events on the fields of structs and the keys of documents, against what DuckDB then does."""

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import SemanticElement, SemanticModel
from tests.evolution.trial import Trial
from tests.projects import generic

GEO = "struct(lat integer, lon integer)"
STOPS = {"id": "integer", "lat": "integer", "geo": GEO, "legs": f"{GEO}[]", "doc": "json"}
CREATE = (
    f"create table raw.stops ({', '.join(map(' '.join, STOPS.items()))});"
    """insert into raw.stops values (1, 5, (1, 2), [(3, 4)], '{"k": 1, "n": 2}'),
        (2, 6, (7, 2), [(5, 6)], '{"k": 3}'), (3, 7, null, null, null)"""
)
DROP, RENAME = {"drop": "raw.stops.geo.lat"}, {"rename": "raw.stops.geo.lat", "to": "north"}
DROPPED = "alter table raw.stops drop column geo.lat"
RENAMED = "alter table raw.stops rename column geo.lat to north"
both = pytest.mark.parametrize("columns", [STOPS, None], ids=["catalog", "open"])


def trial(models, *events, columns=STOPS, **options):
    return Trial(models, *events, sources={"stops": columns}, **options)


def outcomes(run, ddl):
    """What becomes of each unedited model."""
    before, after = (run.build(CREATE, *more) for more in ((), (ddl,)))
    assert all(before.values())
    changed = {name: built for name, built in after.items() if built != before[name]}
    return {name: "changes" if built else "breaks" for name, built in changed.items()}


READERS = {
    "named": "select id, geo.lat from @stops",
    "other": "select id, geo.lon, lat from @stops",
    "capitals": "select id, s.GEO.Lat + 1 as v from @stops s",
    "filtered": "select id from @stops where id > 0 and geo.lat > 1",
    "present": "select id from @stops where geo is not null and geo.lon > 1",
    "copied": "with c as (select geo as g from @stops) select 1 as one, (g).lat from c",
    "packed": "select 1 as one, p.g.lat from (select {'g': geo, 'i': id} as p from @stops)",
    "packed_other": "select p.g.lon, p.i from (select {'g': geo, 'i': id} as p from @stops)",
    "spread": "select lat, lon from (select geo.* from @stops)",
    "spread_other": "select lon from (select geo.* from @stops)",
    "picked": "select id, any_value(geo).lat as v from @stops group by id",
    "picked_other": "select id, any_value(geo).lon as v from @stops group by id",
    "united": "select geo.lon from (select geo from @stops union all select geo from @stops)",
    "element": "select legs[1].lat as v from @stops",
}


@both
@pytest.mark.parametrize(("event", "ddl"), [(DROP, DROPPED), (RENAME, RENAMED)])
def test_only_the_readers_of_the_field_are_reached(event, ddl, columns):
    run = trial(READERS, event, columns=columns)
    assert run.effects == outcomes(run, ddl)
    assert len(run.effects) == 7


@both
@pytest.mark.parametrize(("event", "ddl"), [(DROP, DROPPED), (RENAME, RENAMED)])
def test_the_patch_builds(event, ddl, columns):
    run = trial(READERS, event, columns=columns)
    assert not run.result.manual
    before, after = run.build(CREATE), run.build(CREATE, ddl, rewritten=True)
    assert all(after.values())
    if event is RENAME:
        assert {n: rows for n, (_, rows) in after.items()} == {n: b[1] for n, b in before.items()}
        assert after["named"][0] == ["id", "north"]


@pytest.mark.parametrize(
    "sql",
    [
        "select to_json(geo) as v from @stops",
        "select count(*) as n from (select distinct geo from @stops)",
        "select geo['lat'] as v, id from @stops",
        "select lon from (select geo.* exclude (lat) from @stops)",
        "select cast(geo as struct(lat int, lon int)).lat as v from @stops",
        "select coalesce(geo, {'lat': 0, 'lon': 0}).lat as v from @stops",
        "select g.lat from (select geo g from @stops union all select {'lon': 1, 'lat': 2})",
    ],
)
def test_what_takes_the_struct_whole_is_reached(sql):
    run = trial({"m": sql}, DROP)
    assert outcomes(run, DROPPED).keys() == run.effects.keys() == {"m"}


@both
def test_the_field_is_followed_from_model_to_model(columns):
    models = {
        "stg": "select * from @stops",
        "north": "select id, geo.lat from @stg",
        "east": "select geo.lon from @stg",
        "last": "select lat from @north",
    }
    run = trial(models, RENAME, columns=columns)
    assert run.effects == {"stg": "changes", "north": "breaks", "last": "breaks"}
    assert run.impacts("stg")[0].reason == "geo has the field lat, which is renamed to north"
    assert run.sql("last") == "select north from @north"


def test_block_keeps_the_name_by_an_alias_or_asks_a_person():
    models = {"named": "select geo.lat from @stops", "whole": "select geo from @stops"}
    run = trial(models, RENAME, policy="block")
    assert run.sql("named") == "select geo.north as lat from @stops"
    assert [edit.unique_id for edit in run.result.manual] == ["model.shop.whole"]


def test_a_missing_key_of_a_document_is_silently_null():
    models = {"k": "select doc ->> '$.k' as v from @stops", "n": "select doc ->> 'n' v from @stops"}
    run = trial(models, {"drop": "raw.stops.doc.k"})
    without = """update raw.stops set doc = json_merge_patch(doc, '{"k": null}')"""
    assert run.effects == outcomes(run, without) == {"k": "changes"}
    assert all(impact.is_silent for impact in run.impacts("k"))
    assert run.result.manual


def test_a_field_of_an_arrays_elements_has_no_subscript():
    assert trial(READERS, {"drop": "raw.stops.legs.lat"}).effects == {"element": "breaks"}


@both
@pytest.mark.parametrize(
    ("dialect", "unnest"),
    [
        ("duckdb", "unnest(legs) u(leg)"),
        ("bigquery", "unnest(legs) as leg with offset as n"),
        ("spark", "lateral explode(legs) u(leg)"),
    ],
)
def test_a_field_is_followed_through_an_unnest(dialect, unnest, columns):
    if columns and dialect != "duckdb":
        columns = {"id": "int", "legs": "array<struct<lat int, lon int>>"}
    models = {n: f"select id, leg.{n} from @stops, {unnest}" for n in ("lat", "lon")}
    event = {"rename": "raw.stops.legs.lat", "to": "north"}
    run = trial(models, event, columns=columns, dialect=dialect)
    assert run.effects == {"lat": "breaks"}
    assert run.sql("lat") == f"select id, leg.north from @stops, {unnest}"
    if dialect == "duckdb":
        ddl = "alter table raw.stops rename column legs.element.lat to north"
        assert run.effects == outcomes(run, ddl)


def test_a_new_type_is_checked_where_the_field_is_read():
    models = {"sum": "select geo.lat + 1 as v from @stops", "other": READERS["other"]}
    run = trial(models, {"retype": "raw.stops.geo.lat", "to": "varchar"})
    ddl = "alter table raw.stops alter geo type struct(lat varchar, lon integer)"
    assert run.effects == outcomes(run, ddl) == {"sum": "breaks"}


@both
def test_an_added_field_reaches_a_star(columns):
    models = {"star": "select geo.* from @stops", "named": READERS["named"]}
    run = trial(models, {"add": "raw.stops.geo.alt"}, columns=columns)
    ddl = "alter table raw.stops add column geo.alt integer"
    assert run.effects == outcomes(run, ddl) == {"star": "changes"}


def test_a_column_reaches_only_the_field_that_it_is_packed_into():
    models = {
        "packed": "select {'i': id, 'l': lat} as p from @stops",
        "i": "select p.i from @packed",
        "l": "select p.l from @packed",
    }
    run = trial(models, {"change_values": "raw.stops.lat"})
    assert run.effects == {"packed": "changes", "l": "changes"}


def test_tests_and_contracts_name_fields():
    def not_null(field):
        sql = f"select * from @m where geo.{field} is null"
        return generic("not_null", "m", f"geo.{field}", name=field, sql=sql)

    contract = {"m": {"contract_enforced": True, "columns": (DeclaredColumn("geo", GEO),)}}
    tests = [not_null("lat"), not_null("lon")]
    run = trial({"m": "select geo from @stops"}, DROP, tests=tests, overrides=contract)
    assert run.effects == {"m": "breaks", "lat": "breaks"}
    assert [(i.column, i.code) for i in run.impacts("m")][-1] == ("geo.lat", "contract_mismatch")


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([{"drop": "raw.stops.geo.lta"}], "raw.stops.geo has no field 'lta'"),
        ([{"drop": "raw.stops.gep.lat"}], "raw.stops has no column 'gep'"),
        ([{"drop": "raw.stops.id.lat"}], "is of type int, which has no fields"),
        ([{"drop": "raw.stop.geo.lat"}], "No enabled source"),
        ([{"rename": "raw.stops.geo.lat", "to": "LON"}], "has a field 'lon' already"),
        ([DROP, RENAME], "Cannot both"),
        ([{"drop": "raw.stops.geo"}, RENAME], "Cannot both"),
    ],
)
def test_an_event_that_cannot_happen_is_refused(events, message):
    with pytest.raises(BcpError, match=message):
        trial({"m": READERS["named"]}, *events)


def test_a_field_and_a_column_of_one_name_are_apart():
    run = trial({"m": "select lat, geo.lat as v from @stops"}, {"drop": "raw.stops.lat"}, RENAME)
    assert run.sql("m") == "select geo.north as v from @stops"


def test_an_unnested_field_needs_no_qualifier_on_bigquery():
    columns = {"id": "int64", "legs": "array<struct<lat int64, lon int64>>"}
    models = {name: f"select id, {name} from @stops, unnest(legs)" for name in ("lat", "lon")}
    run = trial(models, {"drop": "raw.stops.legs.lat"}, columns=columns, dialect="bigquery")
    assert run.effects == {"lat": "breaks"}
    assert run.sql("lat") == "select id from @stops, unnest(legs)"


LEGS = {"id": "int64", "n": "int64", "legs": "array<struct<lat int64, lon int64>>"}


@pytest.mark.parametrize("columns", [LEGS, None], ids=["catalog", "open"])
@pytest.mark.parametrize(
    "inner", ["lat, lon from unnest(legs)", "l.* from unnest(s.legs) l", "l.lat from s.legs l"]
)
def test_a_subquery_that_is_not_understood_reads_the_outer_columns_that_it_names(inner, columns):
    models = {
        "packed": f"select id, array(select as struct {inner}) as ls from @stops s",
        "reader": "select l.lat from @packed, unnest(ls) l",
    }
    event = {"rename": "raw.stops.legs.lat", "to": "north"}
    run = trial(models, event, columns=columns, dialect="bigquery")
    assert run.effects == {"packed": "possible", "reader": "possible"}
    assert not run.result.is_complete


def test_a_star_over_a_struct_carries_the_fields_of_its_fields():
    models = {"spread": "select d.* from @nested", "reader": "select geo.lat from @spread"}
    run = Trial(models, {"drop": "raw.nested.d.geo.lat"}, sources={"nested": None})
    assert run.effects == {"spread": "changes", "reader": "breaks"}


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("select n, lat from @stops, unnest(legs)", "ambiguous_column"),
        ("select (select sum(lat * n) from unnest(legs)) as v from @stops", "ambiguous_column"),
        ("select s.n, l.* from @stops s, unnest(legs) l", "duplicate_column"),
        ("select s.n, lat from @stops s, unnest(legs)", None),
    ],
)
def test_an_added_field_may_meet_a_column_of_its_name(sql, code):
    run = trial({"m": sql}, {"add": "raw.stops.legs.n"}, columns=LEGS, dialect="bigquery")
    assert [impact.code for impact in run.impacts("m")] == ([code] if code else [])
    assert run.result.is_complete == (code is None)


@pytest.mark.parametrize(
    ("read", "field"), [("struct_extract(geo, 'lat')", "geo.lat"), ("doc ->> 'k'", "doc.k")]
)
def test_block_leaves_a_name_in_a_string_to_a_person(read, field):
    event = {"rename": f"raw.stops.{field}", "to": "north"}
    run = trial({"m": f"select {read} as v from @stops"}, event, policy="block")
    assert not run.result.is_complete


@pytest.mark.parametrize(("expr", "effect"), [("geo.lat", "possible"), ("geo.lat + lat", "breaks")])
def test_a_semantic_models_field_is_not_taken_for_a_column(expr, effect):
    elements = (SemanticElement(kind="dimension", name="north", expr=expr),)
    places = SemanticModel(
        unique_id="semantic_model.shop.places",
        name="places",
        package="shop",
        model="model.shop.m",
        elements=elements,
    )
    models, event = {"m": "select * from @stops"}, {"drop": "raw.stops.lat"}
    run = trial(models, event, semantic_models={places.unique_id: places})
    assert run.effects["places"] == effect
