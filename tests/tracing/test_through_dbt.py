"""`why` and its conversation with real dbt, on what a failed `dbt build` leaves."""

import sys
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest

import dbt_bcp
from dbt_bcp.checks.conversation import Conversation
from dbt_bcp.checks.dbt import Dbt, DbtOptions
from dbt_bcp.errors import BcpError, QueryError
from dbt_bcp.store.store import Store
from tests.cli.command import bcp, edited_manifest
from tests.dbt_runner import write_project

FILES = {
    "dbt_project.yml": """
        name: p
        profile: p
        flags: {send_anonymous_usage_stats: false}
        vars: {since: 0}
    """,
    "profiles.yml": """
        p:
          target: dev
          outputs:
            dev: {type: duckdb, path: nowhere/dev.duckdb}
            prod: {type: duckdb, path: warehouse.duckdb, threads: 4}
    """,
    "dbt_bcp.yml": """
        sources:
          raw.orders: {where: "id > {{ var('since') }}"}
    """,
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: orders}]
        models:
          - name: orders
            columns:
              - {name: note, data_tests: [{unique: {config: {severity: warn}}}]}
              - {name: id, data_tests: [not_null]}
    """,
    "models/orders.sql": "select * from {{ source('raw', 'orders') }}",
    "models/codes.sql": """
        {{ config(materialized='table') }}
        select id,
            cast(code as integer) as code
        from {{ source('raw', 'orders') }}
    """,
}
NOTE = "{{ 1 / 0 }} '); drop table raw.orders; -- é %s \\"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("why") / "a project", FILES)
    with duckdb.connect(str(project.root / "warehouse.duckdb")) as connection:
        connection.execute(
            "create schema raw; create table raw.orders (id int, code text, note text)"
        )
        rows = [(1, "1", NOTE), (2, "2", NOTE), (3, "n/a", "fine")]
        connection.executemany("insert into raw.orders values (?, ?, ?)", rows)
    project.dbt("build", "--target", "prod", check=False)
    return project


def test_it_explains_the_last_command_on_its_target_and_keeps_the_result(project):
    before = {path: path.read_bytes() for path in project.target.rglob("*") if path.is_file()}
    result = dbt_bcp.why(dbt_bcp.load(project.root, partial=True))

    assert [(c.reason, [row["id"] for row in c.rows], c.row_window) for c in result.causes] == [
        ("code cannot be cast to int in codes", [3], "id > 0"),
        ("note is repeated", [1, 2], "id > 0"),
    ]
    assert result.causes[1].rows[0]["note"] == NOTE
    assert result.exit_status == 1 and "2 failures, 2 causes on prod." in result.report()
    assert "```sql" in result.report("markdown")
    assert before == {
        path: path.read_bytes() for path in project.target.rglob("*") if path.is_file()
    }

    store = Store(project.root / ".dbt_bcp/store.duckdb")
    kept = "select name, rows->>'$[0].id' from causes join failures on unique_id = explains[1]"
    for keep, expected in (1, [("codes", "3"), ("unique_orders_note", "1")]), (0, []):
        store.prune(keep=keep)
        with duckdb.connect(str(store.path), read_only=True) as connection:
            assert sorted(connection.execute(kept).fetchall()) == expected


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["why", "orders", "--where", "id = 2"], 1, "id=2, code=2"),
        (["check", "-t", "prod"], 0, "1 passed"),
    ],
)
def test_the_sql_that_dbt_test_leaves_out_is_compiled(project, tmp_path, words, status, expected):
    copy = project.copy_to(tmp_path / "copy")
    with edited_manifest(copy) as manifest:
        for node in manifest["nodes"].values():
            if node["resource_type"] == "model":
                del node["compiled_code"]
    done = bcp(copy, *words, "--no-store")
    assert done.status == status and expected in done.out, done


def test_values_keep_their_types_and_dbt_starts_again_only_after_many_errors(project, monkeypatch):
    monkeypatch.setattr("dbt_bcp.checks.conversation.LIVES", 2)
    values = "1, 1.50, '007', '', null, true, date '2024-02-29', timestamp '2024-02-29 00:00:00'"
    with Conversation(Dbt(DbtOptions(target="prod", threads=1), project.root), project.root) as dbt:
        for _ in range(2):
            with pytest.raises(QueryError, match="Binder Error"):
                dbt.table("select nothing")
            assert dbt.starts == 1
        monkeypatch.delattr("os.mkfifo", raising=False)  # the second start is as on Windows
        _, rows = dbt.table(f"select {values}")
        assert dbt.starts == 2 and dbt.table("select 2")[1] == [(2,)]
    day = date(2024, 2, 29)
    assert rows == [(1, Decimal("1.50"), "007", "", None, True, day, datetime(2024, 2, 29))]


def test_a_dbt_that_ends_without_reading_a_request_is_an_error(project):
    with (
        pytest.raises(BcpError, match="dbt could not run a query"),
        Conversation(Dbt(DbtOptions(executable=sys.executable), project.root), project.root),
    ):
        pass


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["orders", "--where", "1 = 1; drop table x"], "not one SQL condition"),
        (["--where", "id = 1"], "needs one model"),
        (["nothing"], "nothing"),
        (["--run-results", "dbt_project.yml"], "dbt_project.yml"),
    ],
)
def test_bad_input_is_named(project, words, complaint):
    done = bcp(project, "why", *words)
    assert (done.status, done.out) == (2, "") and complaint in done.err
