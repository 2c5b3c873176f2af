"""`simulate` through real dbt: what it calls broken fails, and what it rewrites builds."""

import json
import os
import pty
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import duckdb
import pytest
import yaml

import dbt_bcp
from tests.dbt_runner import write_project

BUILD = ("build", "--exclude", "source:app")  # nothing loads that source
FILES = {
    "seeds/people.csv": b'id,age,note\r\n1,30,"a, b"\r\n2,40,c\r\n',
    "models/stg.sql": "\n\nselect\n    id,\n    age,\n    note\nfrom {{ ref('people') }}\n",
    "models/mart.sql": """
        {{ config(materialized='table') }}
        select id, age, note from {{ ref('stg') }}
    """,
    "models/child.sql": "select id as person, age as years from {{ ref('stg') }}",
    "snapshots/history.sql": """
        {% snapshot history %}
        {{ config(unique_key='id', strategy='check', check_cols=['age']) }}
        select id, age from {{ ref('stg') }}
        {% endsnapshot %}
    """,
    "tests/adults.sql": "select * from {{ ref('mart') }} where age < 18",
    "tests/fixtures/staged.csv": "id,age,note\n1,30,x\n",
    "models/schema.yml": """
        seeds:
          - name: people
            config:
              column_types: {age: integer, note: text}
        models:
          - name: mart
            config:
              contract: {enforced: true}
              meta: {dbt_bcp_on_rename: propagate, dbt_bcp_on_drop: propagate}
            constraints:
              - {type: check, expression: age > 0}
            columns:
              - name: id
                data_type: integer
                data_tests:
                  - unique:
                      config: {where: "age > 0 and note <> 'age'"}
              - name: age  # in years
                data_type: integer
              - name: note
                data_type: text
                data_tests: [not_null]
          - name: child
            columns:
              - name: years
                data_tests:
                  - relationships:
                      arguments: {to: ref('stg'), field: age}
        unit_tests:
          - name: passes_on
            model: mart
            given:
              - {input: ref('stg'), format: csv, fixture: staged}
            expect:
              format: csv
              rows: |
                id,age,note
                1,30,x
          - name: renames
            model: child
            given:
              - input: ref('stg')
                rows: [{id: 1, age: 3, note: x}]
            expect:
              rows: [{person: 1, years: 3}]
        semantic_models:
          - name: persons
            model: ref('mart')
            defaults: {agg_time_dimension: seen}
            entities: [{name: person, type: primary, expr: id}]
            dimensions:
              - {name: note, type: categorical}
              - {name: seen, type: time, expr: current_date, type_params: {time_granularity: day}}
            measures: [{name: age, agg: max}]
        metrics:
          - {name: oldest, label: Oldest, type: simple, type_params: {measure: age}}
        exposures:
          - name: board
            type: dashboard
            owner: {name: People team}
            depends_on: [metric('oldest')]
    """,
    "models/sources.yml": """
        sources:
          - name: app
            config: {loaded_at_field: seen}
            tables:
              - name: visits
                columns:
                  - name: id
                    data_tests:
                      - unique:
                          config:
                            where: >
                              seen > 0
              - name: others
    """,
    "models/metricflow_time_spine.sql": "select current_date as date_day",
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("people"), FILES)
    project.dbt("compile", "--exclude", "resource_type:unit_test")
    return project


@pytest.fixture
def people(compiled, tmp_path):
    return compiled.copy_to(tmp_path / "people")


def simulate(project, *events, apply=False, **scenario):
    data = {"events": list(events), "policy": "propagate", **scenario}
    analysis = dbt_bcp.load(project.root)
    return dbt_bcp.simulate(analysis, dbt_bcp.parse_scenario(data), apply=apply)


def contents(project):
    files = (p for p in project.root.rglob("*") if p.suffix in (".sql", ".yml", ".csv"))
    return {p.relative_to(project.root): p.read_bytes() for p in files if "target" not in p.parts}


def source_columns(project):
    analysis = dbt_bcp.load(project.root)._project
    sources = (node for node in analysis.nodes.values() if node.source_name)
    return [(node, name) for node in sources for name, _ in node.catalog.columns]


def failing(db, nodes, order):
    """The models and tests whose own SQL fails, and those that cannot be tried for that."""
    failed, skipped = set(), set()
    for uid in order:
        node = nodes[uid]
        if (failed | skipped) & set(node["depends_on"]["nodes"]):
            skipped.add(uid)
            continue
        name = f"tried.{node['name']}" if node["resource_type"] != "test" else "tried.test"
        try:
            db.execute(f"create or replace view {name} as {node['sql']}")
        except duckdb.Error:
            failed.add(uid)
    return failed, skipped


def test_what_a_drop_breaks_in_the_sample_is_what_fails(built_sample):
    nodes = built_sample.manifest()["nodes"]
    models = [node for node in nodes.values() if node["relation_name"]]
    for node in nodes.values():
        node["sql"] = node["compiled_code"]
        if node["resource_type"] == "snapshot":
            node["sql"] = f"select *, null as dbt_valid_to from ({node['sql']})"
        for model in models:
            if model is not node:  # `{{ this }}` is the stored table
                node["sql"] = node["sql"].replace(model["relation_name"], f"tried.{model['name']}")
    graph = {uid: node["depends_on"]["nodes"] for uid, node in nodes.items()}
    order = [uid for uid in TopologicalSorter(graph).static_order() if uid in nodes]
    analysis, columns = dbt_bcp.load(built_sample.root), source_columns(built_sample)
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute(f"attach ':memory:' as {columns[0][0].database}; create schema tried")

        def create(node, without=None):
            listed = ", ".join(f'"{n}" {kind}' for n, kind in node.catalog.columns if n != without)
            db.execute(f"create schema if not exists {node.database}.{node.schema}")
            db.execute(f"create or replace table {node.relation_name} ({listed})")

        for node, _ in columns:
            create(node)
        create(analysis._project.find_node("fct_payments"))
        assert failing(db, nodes, order) == (set(), set())
        for node, column in columns:
            below = analysis._project.descendants(node.unique_id) | {node.unique_id}
            tried = [uid for uid in order if below & set(graph[uid])]
            create(node, without=column)
            failed, skipped = failing(db, nodes, tried)
            create(node)
            failing(db, nodes, [uid for uid in tried if uid in below])
            scenario = dbt_bcp.parse_scenario({"events": [{"drop": f"{node.label}.{column}"}]})
            impacts = dbt_bcp.simulate(analysis, scenario).impacts
            broken = {i.unique_id for i in impacts if i.effect == "breaks" and i.unique_id in nodes}
            assert broken - skipped == failed, f"{node.label}.{column}"


@pytest.mark.parametrize("policy", ["propagate", "block"])
def test_the_sample_builds_after_every_source_column_is_renamed(sample_with_catalog, policy):
    project, columns = sample_with_catalog, source_columns(sample_with_catalog)
    marts = ["dim_customers", "fct_orders", "daily_revenue", "senior_emp_in_large_dept"]
    nodes = project.manifest()["nodes"].values()
    queries = [f"from {n['relation_name']} order by all" for n in nodes if n["name"] in marts]
    before = [project.sql(query) for query in queries]
    if policy == "propagate":  # generated tests read several tables in one argument
        project.bcp("propagate", "--write")
        project.dbt("compile")
    names = {(node.unique_id, name): f"{node.name}_{name}_2" for node, name in columns}
    renames = [f"--rename={n.label}.{name}={names[n.unique_id, name]}" for n, name in columns]
    project.bcp("simulate", *renames, "--policy", policy, "--apply")
    project.sql(
        ";".join(
            f'alter table {node.relation_name} rename "{name}" to {names[node.unique_id, name]}'
            for node, name in columns
        )
    )
    assert "late_orders_count_for_the_same_day" in project.dbt("build").names("pass")
    assert len(before) == len(marts)
    assert [project.sql(query) for query in queries] == before


def test_a_lost_fact_names_the_tests_that_it_covered(built_sample):
    event = {"drop_constraint": "shop.customers", "constraint": "unique", "columns": ["id"]}
    lost = {each.name for each in simulate(built_sample, event).lost_cover}
    assert {"unique_dim_customers_customer_id", "unique_fct_orders_order_id"} <= lost


def test_yaml_seeds_and_snapshots_follow_a_rename_and_a_drop(people):
    events = [{"rename": "people.age", "to": "years_old"}, {"drop": "people.note"}]
    result = simulate(people, *events, apply=True)
    kinds = {impact.resource_type for impact in result.impacts if impact.effect == "breaks"}
    assert kinds == {"model", "snapshot", "test", "unit_test", "semantic_model"}
    assert [(i.file, i.line) for i in result.impacts if i.name == "stg"] == [
        ("models/stg.sql", 3),
        ("models/stg.sql", 4),
    ]
    assert [edit.unique_id for edit in result.manual] == ["snapshot.p.history"]
    assert (people.root / "seeds/people.csv").read_bytes() == b"id,years_old\r\n1,30\r\n2,40\r\n"
    schema = (people.root / "models/schema.yml").read_text()
    assert "- name: years_old  # in years" in schema
    assert "rows: |\n        id,years_old\n        1,30\n" in schema
    assert "measures: [{name: age, agg: max, expr: years_old}]" in schema
    assert {"passes_on", "renames", "adults"} <= people.dbt(*BUILD).names("pass")


def test_a_drop_reaches_metrics_and_their_exposures(compiled):
    found = {i.name: i for i in simulate(compiled, {"drop": "mart.age"}).impacts}
    assert (found["oldest"].effect, found["board"].owners) == ("breaks", ("People team",))


def test_a_renamed_model_takes_its_refs_along(people):
    assert simulate(people, {"rename_table": "stg", "to": "staged"}, apply=True).is_complete
    assert "staged" in people.dbt(*BUILD).names("success")


def test_git_applies_the_diff(people, tmp_path):
    other, arguments = (
        people.copy_to(tmp_path / "other"),
        ("--rename", "stg.note=remark", "--policy=propagate"),
    )
    patch = people.bcp("simulate", *arguments, "--diff", check=False).stdout
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=people.root, check=True)
    report = json.loads(other.bcp("simulate", *arguments, "--apply", "--format=json").stdout)
    assert report["applied"]
    assert contents(people) == contents(other)
    assert b"note as remark" in contents(people)[Path("models/stg.sql")]


@pytest.mark.parametrize("obstacle", ["veto", "decision", "changed file", "changed YAML"])
def test_nothing_is_written(people, obstacle):
    if obstacle == "changed file":
        people.write({"models/child.sql": "select note from {{ ref('stg') }}"})
    elif obstacle == "changed YAML":
        schema = people.root / "models/schema.yml"
        schema.write_text(schema.read_text().replace("[not_null]", "[not_null, unique]"))
    before = contents(people)
    policy = {"veto": "block", "decision": "prompt"}.get(obstacle, "propagate")
    result = simulate(people, {"drop": "people.note"}, policy=policy, apply=True)
    assert (result.applied, result.has_findings, contents(people)) == (False, True, before)


def test_yaml_that_was_only_saved_again_is_not_stale(people):
    (people.root / "models/schema.yml").touch()
    assert simulate(people, {"rename": "stg.note", "to": "remark"}).can_apply


def test_a_table_gets_its_own_loaded_at_field_and_a_folded_where_follows(people):
    result = simulate(people, {"rename": "app.visits.seen", "to": "seen_at"}, apply=True)
    [source] = yaml.safe_load((people.root / "models/sources.yml").read_text())["sources"]
    visits, others = source["tables"]
    assert result.is_complete
    assert (source["config"], others) == ({"loaded_at_field": "seen"}, {"name": "others"})
    assert visits["config"] == {"loaded_at_field": "seen_at"}
    assert visits["columns"][0]["data_tests"][0]["unique"]["config"]["where"] == "seen_at > 0\n"


def test_a_terminal_is_asked_and_the_answer_remembered(people):
    ours, theirs = pty.openpty()
    os.write(ours, b"b\ny\n")
    command = [Path(sys.executable).with_name("dbt-bcp"), "simulate", "--rename=people.note=remark"]
    options = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.PIPE, "timeout": 120}
    done = subprocess.run(command, cwd=people.root, check=False, **options)
    os.close(ours)
    os.close(theirs)
    assert b"absorbs it" in done.stdout
    assert "stg:\n      on_rename: block" in (people.root / "dbt_bcp.yml").read_text()


def test_a_row_of_a_unit_test_is_not_left_without_columns(people):
    (path,) = (p for p in people.root.glob("models/*.yml") if "name: renames" in p.read_text())
    text = path.read_text().replace("[{person: 1, years: 3}]", "[{years: 3}]")
    path.write_text(text.replace("id,age,note\n", "age\n").replace(" 1,30,x\n", " 30\n"))
    people.dbt("compile", "--exclude", "resource_type:unit_test")
    result = simulate(people, {"drop": "stg.age"})
    asked = {edit.instruction for edit in result.manual if edit.unique_id.startswith("unit_test")}
    assert asked == {f"replace the rows that state only {name}" for name in ("age", "years")}
    assert "{}" not in result.patch
