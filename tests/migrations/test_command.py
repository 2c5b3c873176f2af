"""`simulate` and `comment` in an application's repository, which has only a manifest."""

import os
import shutil
import subprocess

import pytest

from dbt_bcp.cli import main
from dbt_bcp.migrations.scripts import read_scripts
from tests.dbt_runner import SAMPLE_PROJECT
from tests.forge_server import HEAD, ForgeServer

DROP = "alter table orders drop column status;"


@pytest.fixture
def run(built_sample, tmp_path, monkeypatch, capsys):
    """Runs a command on a migration, and gives its status and all that it printed."""
    shutil.copy(built_sample.target / "manifest.json", tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in [n for n in os.environ if n.startswith(("GITHUB_", "GITLAB_", "CI_", "DBT_"))]:
        monkeypatch.delenv(name)

    def run(command, sql, *flags):
        (tmp_path / "V1__a.sql").write_bytes(sql if isinstance(sql, bytes) else sql.encode())
        status = main([command, "--manifest=manifest.json", "--migration=V1__a.sql", *flags])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def server(run, monkeypatch):
    with ForgeServer("github") as server:
        for name, value in {**server.env(), "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        yield server


def test_a_migration_of_other_tables_is_safe_in_one_line(run):
    safe = "Safe: nothing in the project is affected. dbt does not read sessions.\n"
    assert run("simulate", "alter table sessions drop token;") == (0, safe)


def test_a_statement_that_is_not_understood_forbids_safe(run):
    status, out = run("simulate", "\ncall tidy();")
    assert status == 0 and "Safe" not in out and "V1__a.sql:2: not understood: call tidy()" in out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_break_exits_1(run, encoding):
    status, out = run("simulate", DROP.encode(encoding))
    assert status == 1 and "drop shop.orders.status:" in out


@pytest.mark.parametrize(
    ("sql", "flags", "message"),
    [
        (" \n", [], "V1__a.sql is empty"),
        (b"-- \xe9\n", [], "line 1: the text is not UTF-8"),
        (DROP, ["--migration", "none.sql"], "none.sql does not exist"),
        (DROP, ["--migration", "0002_a.py"], "sqlmigrate"),
        (DROP, ["--schema-after", "V1__a.sql"], "either --migration, or both"),
        ("analyze", ["--schema-before", "V1__a.sql"], "V1__a.sql creates no table"),
    ],
)
def test_bad_input_names_its_cause(run, sql, flags, message):
    status, out = run("simulate", sql, *flags)
    assert status == 2 and message in out


def test_files_go_by_version_and_none_undoes(tmp_path):
    played = ["V1_9__a.sql", "V1_10__b.sql", "2_scale_down.sql", "3_c/migration.sql", "R__v.sql"]
    for name in (*played, "U1_9__a.sql", "2_x.down.sql", "3_c/down.sql"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("select 1")
    for paths in ([tmp_path], sorted(tmp_path.rglob("*.sql"))):
        assert [each.name for each in read_scripts(paths)] == [f"{tmp_path}/{n}" for n in played]


def test_the_comment_is_posted_gated_and_kept_up_to_date(run, server):
    assert run("comment", DROP)[0] == 1
    (posted,) = server.comments
    assert "drop `shop.orders.status`" in posted.body and "Finance team" in posted.body
    assert "/blob/" not in posted.body
    assert run("comment", DROP, "--fail-on", "never")[0] == 0
    assert run("comment", 'drop table "<b>@x";')[0] == 0
    (posted,) = server.comments
    assert "✅" in posted.body and "&lt;b&gt;@\u2060x" in posted.body


def test_links_go_only_to_files_of_this_repository(run, server, tmp_path):
    shutil.copytree(SAMPLE_PROJECT / "models", tmp_path / "dbt" / "models")
    shutil.copy(SAMPLE_PROJECT / "dbt_project.yml", tmp_path / "dbt")
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert "/blob/" not in run("comment", DROP, "--project-dir=dbt")[1]
    subprocess.run(["git", "add", "dbt"], check=True)
    assert f"/blob/{HEAD}/dbt/models/" in run("comment", DROP, "--project-dir=dbt")[1]
