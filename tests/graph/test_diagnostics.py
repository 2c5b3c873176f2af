"""What odd SQL leaves in the logs, and what becomes of an internal error in lowering."""

import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlglot

import dbt_bcp
from dbt_bcp.cli import main
from dbt_bcp.errors import RAISE_INTERNAL_ERRORS
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from tests.dbt_runner import write_project

WARNS = "json_extract(x, '$[[')"  # sqlglot logs that the path is invalid, in Trino's dialect


def compiled(root, sql):
    """A project with one model, a test of it, and a config that makes sqlglot warn."""

    def node(kind, name, **fields):
        identity = {"unique_id": f"{kind}.p.{name}", "resource_type": kind, "name": name}
        place = {"package_name": "p", "fqn": ["p", name], "original_file_path": f"{name}.sql"}
        return identity["unique_id"], {**identity, **place, **fields}

    nodes = [
        node("model", "m", raw_code=sql, compiled_code=sql, schema="main", alias="m"),
        node(
            "test",
            "t",
            compiled_code=f"select * from main.m where {WARNS} is null",
            depends_on={"nodes": ["model.p.m"]},
        ),
    ]
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "adapter_type": "trino",
        "project_name": "p",
    }
    config = {
        "functions": {"f": {"parameters": ["x"], "definition": WARNS}},
        "rules": [{"name": "r", "model": "m", "holds": f"{WARNS} is not null"}],
    }
    manifest = {"metadata": metadata, "nodes": dict(nodes)}
    files = {"target/manifest.json": manifest, "dbt_bcp.yml": config}
    return write_project(root, {name: json.dumps(data) for name, data in files.items()})


def test_importing_leaves_sqlglots_logger_alone():
    code = (
        "import logging, dbt_bcp; dbt_bcp.load, dbt_bcp.propagate; "
        "logger = logging.getLogger('sqlglot'); print(logger.level, logger.filters)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0 []\n"


def test_the_library_logs_nothing_and_its_host_still_does(tmp_path, caplog):
    dbt_bcp.propagate(dbt_bcp.load(compiled(tmp_path, f"select {WARNS} as x from t").root))
    assert (caplog.messages, logging.getLogger("sqlglot").filters) == ([], [])
    sqlglot.parse_one(WARNS)
    assert "Invalid JSON path" in caplog.text


def test_another_thread_still_logs(caplog):
    with quiet_sqlglot(), ThreadPoolExecutor(1) as pool:
        sqlglot.parse_one("call ours()")
        pool.submit(sqlglot.parse_one, "call theirs()").result()
    assert [message.split("'")[1] for message in caplog.messages] == ["call theirs()"]


@pytest.mark.parametrize(
    "words",
    [
        "propagate --diff",
        "explain t",
        "metrics",
        "graph --level axiom",
        "impact --state base/target",
        "simulate --drop m.x",
    ],
)
def test_no_command_logs_a_warning_of_sqlglots(words, tmp_path, monkeypatch, caplog):
    compiled(tmp_path / "base", f"select {WARNS} as x, 1 as y from t")
    monkeypatch.chdir(compiled(tmp_path, f"select {WARNS} as x from t").root)
    assert main(words.split()) in (0, 1)
    assert caplog.messages == []


@pytest.fixture
def metrics_with_a_bug(tmp_path, monkeypatch):
    def lower_select(*_):
        raise KeyError("a bug")

    monkeypatch.setattr("dbt_bcp.graph.lowering.queries.lower_select", lower_select)
    root = compiled(tmp_path, "select x from t").root
    return ["metrics", "--format", "json", "--project-dir", str(root)]


def test_under_test_an_internal_error_is_raised(metrics_with_a_bug):
    with pytest.raises(KeyError):
        main(metrics_with_a_bug)


def test_for_users_an_internal_error_makes_the_model_opaque(
    metrics_with_a_bug, monkeypatch, capsys
):
    monkeypatch.delenv(RAISE_INTERNAL_ERRORS)
    assert main(metrics_with_a_bug) == 0
    printed = capsys.readouterr()
    assert "its SQL has a shape that is not understood" in printed.out
    assert "KeyError" not in printed.err
