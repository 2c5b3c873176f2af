"""What is written, refused or left to a person, on copies of one project that dbt compiled."""

import os

import pytest

import dbt_bcp
from dbt_bcp.errors import BcpError
from tests.dbt_runner import write_project
from tests.written_rules import files_under

FILES = {
    "dbt_project.yml": """
        name: shop
        profile: p
        flags: {send_anonymous_usage_stats: false}
        seeds:
          shop:
            +column_types: {zone: varchar}
            plans: {+column_types: {code: varchar}}
        models:
          shop:
            sized: {+zorder: [weight]}
    """,
    "seeds/plans.csv": "code,zone\n007,secret\n",
    "seeds/zones.csv": "zone\nnorth\n",
    "macros/doubled.sql": "{% macro doubled(x) %}{{ x }} * 2{% endmacro %}",
    "macros/idle.sql": "{% macro idle() %}1{% endmacro %}",
    "models/mart.sql": "select id, {{ doubled('n') }} as n from {{ source('raw', 'parcels') }}",
    "models/sized.sql": """
        {{ config(bucket_by='height') }}
        select weight, height, depth, view from {{ source('raw', 'parcels') }}
    """,
    "models/kinds_v1.sql": "select kind as sort from {{ source('raw', 'parcels') }}",
    "models/kinds_v2.sql": "select kind from {{ source('raw', 'parcels') }}",
    "models/attic/shelved.sql": "{{ config(enabled=false) }} select 1 as id",
    "models/sources.yml": """
        sources:
          - name: raw
            tables:
              - name: parcels
                identifier:
              - {name: retired, config: {enabled: false}}
    """,
    "models/schema.yml": """
        models:
          - name: mart
            description: Parcels
            columns:
              - name: id
                data_tests: [not_null]
          - name: sized
            description: Has a view and a depth
            config: {materialized: view, meta: {sql: 'sum(depth)', since: 2024-01-01}}
          - name: kinds
            columns:
              - name: kind
                data_tests: [not_null]
            versions:
              - v: 1
                columns: [{include: all, exclude: [kind]}]
              - v: 2
    """,
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("parcels"), FILES)
    project.dbt("compile")
    return project


@pytest.fixture
def root(compiled, tmp_path):
    return compiled.copy_to(tmp_path / "parcels").root


def edit(root, name, old, new):
    path = root / name
    path.parent.mkdir(exist_ok=True)
    text = path.read_text() if old else ""
    assert old in text
    path.write_text(text.replace(old, new))


def write(root):
    return dbt_bcp.propagate(dbt_bcp.load(root)).write()


def simulated(root, policy="propagate", **event):
    scenario = dbt_bcp.parse_scenario({"events": [event], "policy": policy})
    return dbt_bcp.simulate(dbt_bcp.load(root), scenario, apply=True)


@pytest.mark.parametrize(
    "change",
    [
        ("models/mart.sql", "select id", "select key as id"),
        ("macros/doubled.sql", "* 2", "* 3"),
        ("macros/mine.sql", "", "{% test not_null(model, column_name) %}{% endtest %}"),
        ("models/schema.yml", "name: id", "name: n"),
        ("models/sources.yml", "identifier:", "identifier: boxes"),
        ("seeds/new.yml", "", "seeds: [{name: zones, columns: [{name: zone, tests: [unique]}]}]"),
        ("tests/new.sql", "", "select * from {{ ref('mart') }} where n < 0"),
        ("dbt_project.yml", "profile:", "vars: {a: 1}\nprofile:"),
    ],
    ids=lambda change: change[0],
)
def test_write_refuses_an_outdated_manifest_whatever_the_dates(root, change):
    edit(root, *change)
    os.utime(root / change[0], (1, 1))
    before = files_under(root)
    with pytest.raises(BcpError, match=f"{change[0]} changed since the compile"):
        write(root)
    assert files_under(root) == before


@pytest.mark.parametrize("has_parse_cache", [True, False])
def test_write_allows_unrelated_edits_a_checkout_and_itself(root, has_parse_cache):
    if not has_parse_cache:
        (root / "target/partial_parse.msgpack").unlink()
    for name, content in files_under(root).items():
        (root / name).write_bytes(content.replace(b"\n", b"\r\n"))
    edit(root, "models/sized.sql", "weight,", "weight, 1 as one,")
    edit(root, "models/new.sql", "", "select 1 as id")
    edit(root, "macros/idle.sql", "1", "2")
    edit(root, "models/schema.yml", "Parcels", "All parcels  # really")
    assert write(root)
    assert write(root) == ()
    assert not (root / "target/partial_parse.msgpack").exists(), "it has a versioned model"
    edit(root, "models/schema.yml", "name: id", "name: n")
    with pytest.raises(BcpError, match="changed since the compile"):
        write(root)


@pytest.mark.parametrize(
    ("old", "new"),
    [("sized", "shelved"), ("sized", "SHELVED"), ("zones", "shelved"), ("raw.parcels", "retired")],
)
def test_a_table_cannot_take_the_name_of_a_disabled_one(root, old, new):
    before = files_under(root)
    result = simulated(root, rename_table=old, to=new)
    assert "already has that name" in result.conflicts[0]
    assert files_under(root) == before


def test_a_renamed_model_keeps_its_mode(root):
    (root / "models/mart.sql").chmod(0o640)
    assert simulated(root, rename_table="mart", to="parcels").applied
    assert (root / "models/parcels.sql").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("selected", ["mart", "sized"])
def test_a_selector_that_names_a_renamed_model_is_left_to_a_person(root, selected):
    (root / "selectors.yml").write_text(f"selectors: [{{name: nightly, definition: {selected}}}]")
    assert simulated(root, rename_table="mart", to="parcels").is_complete == (selected != "mart")


def test_an_empty_key_is_filled_rather_than_repeated(root):
    simulated(root, "block", rename_table="raw.parcels", to="boxes")
    text = (root / "models/sources.yml").read_text()
    assert text.count("identifier") == text.count("identifier: boxes") == 1


@pytest.mark.parametrize(
    ("column", "left"),
    [
        ("raw.parcels.weight", [("dbt_project.yml", "replace weight in its zorder")]),
        ("raw.parcels.height", [("models/sized.sql", "replace height in its bucket_by")]),
        ("raw.parcels.depth", [("models/schema.yml", "replace depth in its meta")]),
        ("plans.zone", [("dbt_project.yml", "replace zone in its column_types")]),
        ("raw.parcels.view", []),
    ],
)
def test_a_mention_that_is_not_edited_is_left_to_a_person(root, column, left):
    result = simulated(root, rename=column, to="other")
    assert [(each.file, each.instruction) for each in result.manual] == left


@pytest.mark.parametrize(
    ("column", "file", "text"),
    [
        ("plans.code", "dbt_project.yml", "{other: varchar}"),
        ("raw.parcels.kind", "models/schema.yml", "exclude: [other]"),
    ],
)
def test_a_common_mention_follows_a_rename(root, column, file, text):
    assert simulated(root, rename=column, to="other").is_complete
    assert text in (root / file).read_text()


def test_markdown_has_no_row_of_a_seed(root):
    result = simulated(root, drop="plans.code")
    assert "secret" in result.patch
    report = result.report("markdown")
    assert "secret" not in report and "dbt_project.yml" in report


@pytest.mark.parametrize("name", ["models/more.yml", "tests/more.sql", "snapshots/more.sql"])
def test_a_new_file_stops_a_rewrite(root, name):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text("# it may read the column\n")
    os.utime(root / name, (2**32, 2**32))
    scenario = {"events": [{"rename": "raw.parcels.n", "to": "m"}], "policy": "propagate"}
    result = dbt_bcp.simulate(dbt_bcp.load(root), dbt_bcp.parse_scenario(scenario), apply=True)
    assert not result.applied
    assert [conflict.split()[0] for conflict in result.conflicts] == [name]
