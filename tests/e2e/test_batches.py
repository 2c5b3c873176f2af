"""Tests of a batch in real dbt: each model here keeps `amount` from NULL in a table of its own."""

import json
from types import SimpleNamespace

import duckdb
import pytest

import dbt_bcp
from dbt_bcp.cli import main
from tests.dbt_runner import write_project

WATERMARK = "version > (select max(version) from {{ this }})"


def incremental(table, config="", only=WATERMARK):
    return f"""
        {{{{ config(materialized='incremental', {config}) }}}}
        -- depends_on: {{{{ source('raw', 'changes') }}}}
        select id, amount, version from {{{{ source('{table.replace(".", "', '")}') }}}}
        {{% if is_incremental() %}} where {only} {{% endif %}}
    """


def described(name, more=""):
    return f"{{name: {name}, columns: [{{name: amount, data_tests: [not_null]}}], {more}}}"


OWN = ["plain", "quiet", "aliased", "protected", "versioned", "a_view", "unbuilt", "listed",
       "history", "removed"]  # fmt: skip
FILES = {
    "models/sources.yml": f"""
        sources:
          - name: raw
            schema: raw
            tables: {json.dumps([{"name": name} for name in [*OWN, "changes"]])}
    """,
    "models/plain.sql": incremental("raw.plain"),
    "models/quiet.sql": incremental("raw.quiet"),
    "models/unbuilt.sql": incremental("raw.unbuilt", "schema='missing'"),
    "models/aliased.sql": incremental("raw.aliased", "alias='Other', schema='elsewhere'"),
    "models/protected.sql": incremental("raw.protected", "full_refresh=false"),
    "models/versioned_v1.sql": incremental("raw.versioned"),
    "models/a_view.sql": incremental("raw.a_view"),
    "models/listed.sql": incremental(
        "raw.listed", only="id in (select id from {{ source('raw', 'changes') }})"
    ),
    "models/removed.sql": incremental("raw.removed"),
    "models/removed.yml": f"models: [{described('removed')}]",
    "models/models.yml": f"""
        models:
          - {described("plain")}
          - {described("quiet")}
          - {described("unbuilt")}
          - {described("aliased")}
          - {described("protected")}
          - {described("versioned", "versions: [{v: 1}]")}
          - {described("a_view")}
          - {described("listed")}
        snapshots:
          - {described("history")}
    """,
    "snapshots/history.sql": """
        {% snapshot history %}
        {{ config(
            target_schema='snapshots', unique_key='id', strategy='check', check_cols=['version']
        ) }}
        select id, amount, version from {{ source('raw', 'history') }}
        {% endsnapshot %}
    """,
    "dbt_packages/lib/dbt_project.yml": "name: lib",
    "dbt_packages/lib/models/packaged.sql": incremental("lib.packaged"),
    "dbt_packages/lib/models/lib.yml": f"""
        sources: [{{name: lib, schema: raw, tables: [{{name: packaged}}]}}]
        models: [{described("packaged")}]
    """,
    "dbt_bcp.yml": "handlers: {on_violation: [default, quarantine]}",
}
TABLES = {*OWN, "packaged"}

# The rows that fail when all tables have a late bad row, and all but `quiet` a new one too.
ON_AN_INCREMENTAL_RUN = dict.fromkeys(TABLES, 1) | {"a_view": 2, "unbuilt": 2, "quiet": 0}
ON_A_FULL_REFRESH = dict.fromkeys(TABLES, 2) | {"protected": 1, "history": 1, "quiet": 1}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project, seen = write_project(tmp_path_factory.mktemp("batches"), FILES), SimpleNamespace()

    def on_each(statement, tables=TABLES):
        project.sql(";".join(statement.format(f"raw.{table}") for table in tables))

    def by_table(results):
        return {tables[result.name]: result for result in results if result.name in tables}

    def build(*words):
        run = project.dbt("build", *words, check=False)
        assert not run.names("error"), run.output
        return SimpleNamespace(tests=by_table(run.results.values()), skipped=run.names("skipped"))

    def check(**options):
        found = dbt_bcp.check(analysis, store=False, **options)
        return SimpleNamespace(tests=by_table(found.verdicts), found=found)

    with duckdb.connect(str(project.root / "warehouse.duckdb")) as connection:
        connection.execute("create schema raw; create table raw.changes as select 2 as id")
    on_each("create table {} as select 1 as id, 10 as amount, 5 as version")
    project.dbt("compile")
    result = dbt_bcp.propagate(dbt_bcp.load(project.root))
    result.write()
    tables = {test.name: test.node.rpartition(".")[2] for test in result.generated}
    seen.first = build()
    project.dbt("compile")
    analysis, seen.manifest = dbt_bcp.load(project.root), project.manifest()
    seen.changes = dbt_bcp.propagate(analysis).changes()
    seen.compiled = project.copy_to(project.root.with_name("batches_compiled"))

    on_each("update {} set amount = null")  # with no new version, so no incremental run loads it
    on_each("insert into {} values (2, null, 6)", TABLES - {"quiet"})
    project.sql("drop table a_view; create view a_view as select 9 as version")
    project.sql("drop schema main_missing cascade")
    for name in ("removed.sql", "removed.yml"):
        (project.root / "models" / name).unlink()
    seen.check = check()
    seen.quarantined = project.sql(f"select id from {seen.check.tests['plain'].quarantine}")
    seen.refresh_check = check(full_refresh=True)
    seen.build, seen.refresh = build(), build("--full-refresh", "--exclude", "plain")
    return seen


def failures(run):
    return {table: result.failures for table, result in run.tests.items()}


def test_a_compile_before_and_after_the_first_build_gives_the_same_files(runs):
    assert runs.changes == ()


def test_clean_rows_pass_before_there_is_a_table(runs):
    assert failures(runs.first) == dict.fromkeys(TABLES, 0)


def test_only_a_row_that_the_run_would_load_stops_the_model(runs):
    assert failures(runs.build) == ON_AN_INCREMENTAL_RUN | {"removed": 0}
    assert runs.build.skipped & TABLES == TABLES - {"quiet", "removed"}


def test_a_full_refresh_reads_the_late_row_only_for_the_models_that_it_selects(runs):
    assert failures(runs.refresh) == ON_A_FULL_REFRESH | {"removed": 0, "plain": 1}


def test_check_agrees(runs):
    assert failures(runs.check) == ON_AN_INCREMENTAL_RUN | {"removed": None}
    assert failures(runs.refresh_check) == ON_A_FULL_REFRESH | {"removed": None}
    assert (runs.check.tests["removed"].status, runs.check.found.exit_status) == ("skipped", 1)


def test_check_shows_the_rows_of_the_batch_and_says_so(runs):
    plain, unbuilt = runs.check.tests["plain"], runs.check.tests["unbuilt"]
    assert [row["id"] for row in runs.check.found.rows[plain.name]] == [2]
    assert runs.quarantined == [(2,)]
    assert (plain.message, unbuilt.message) == ("it read only the next batch of plain", None)
    assert "read only the next batch" in runs.check.found.report().split("\n\n")[-1]


def test_a_test_depends_on_the_sources_of_both_branches_and_on_no_model(runs):
    tests = [node for node in runs.manifest["nodes"].values() if "dbt_bcp" in node["tags"]]
    parents = {tuple(sorted(test["depends_on"]["nodes"])) for test in tests}
    assert ("source.p.raw.changes", "source.p.raw.listed") in parents
    assert {parent.split(".")[0] for each in parents for parent in each} == {"source"}


def simulated(runs, tmp_path, *flags):
    """Applies a change to the compiled project. Gives what is left of its generated tests."""
    project = runs.compiled.copy_to(tmp_path / "project")
    assert main(["simulate", *flags, "--apply", "--project-dir", str(project.root)]) in (0, 1)
    files = (project.root / "models/sources.yml", *project.root.glob("tests/dbt_bcp/*"))
    return "".join(file.read_text() for file in files)


def test_a_test_follows_its_renamed_model(runs, tmp_path):
    text = simulated(runs, tmp_path, "--rename-table", "plain=fancy", "--policy", "propagate")
    assert (text.count("('model.p.plain')"), text.count("('model.p.fancy')")) == (0, 3)


@pytest.mark.parametrize(
    ("event", "is_removed"),
    [
        ("--rename raw.plain.version=v", True),
        ("--rename plain.version=v", True),  # of the stored table, on which no test depends
        ("--rename plain.amount=total", False),
        ("--rename raw.plain.id=code", False),
        ("--drop raw.plain.amount", True),
    ],
)
def test_a_test_goes_with_a_column_that_it_reads(runs, tmp_path, capsys, event, is_removed):
    text = simulated(runs, tmp_path, *event.split(), "--policy", "propagate")
    assert ("bcp_raw_plain_" not in text) == is_removed
    assert ("propagate --write" in capsys.readouterr().out) == is_removed
    assert "bcp_raw_quiet_" in text
