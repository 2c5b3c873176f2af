"""A branch of the sample project, compiled by real dbt, and its comment on a loopback server."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml

from dbt_bcp.api import comment
from dbt_bcp.cli import main
from dbt_bcp.forges import RetryPolicy, post_comment
from tests.dbt_runner import copy_sample
from tests.forge_server import HEAD, TOKEN, ForgeServer

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text(encoding="utf-8"))
STAGING = "models/staging"


class Repository:
    """Holds the project in a folder, and the compiled base beside it."""

    def __init__(self, root):
        self.root, self.base = root / "repository", root / "base"
        self.project = copy_sample(self.root / "analytics")
        self.git("init", "--initial-branch", "main")
        self.commit()
        self.project.dbt("compile", "--target-path", str(self.base))

    def git(self, *args):
        identity = ["-c", "user.name=Analytics team", "-c", "user.email=analytics@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *args]
        subprocess.run(command, cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.git("add", "*.sql", "*.yml", ":!*/target/*", ":!*/.user.yml")
        self.git("commit", "--message", "Edit the project")

    def branch(self, name, edits, env=None):
        """A compiled checkout of a new branch. `edits` are (file, old text, new text)."""
        self.git("switch", "--create", name, "main")
        for file, old, new in edits:
            path = self.project.root / file
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
        self.commit()
        self.project.dbt("compile", env=env)
        return Path(shutil.copytree(self.root, self.root.with_name(name))) / "analytics"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("pull_request"))


@pytest.fixture(scope="module")
def dropped(repository):
    """The arguments for a branch that drops a column, which other models still read."""
    root = repository.branch("drop", [(f"{STAGING}/stg_orders.sql", "        status,\n", "")])
    return [f"--project-dir={root}", f"--state={repository.base}"]


@pytest.fixture
def job(server, monkeypatch, waits, tmp_path):
    """Runs `dbt-bcp comment` as a CI job on the server's pull request would."""
    summary = {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")} if server.github else {}
    for name in [
        n for n in os.environ if n.startswith(("GITHUB_", "GITLAB_", "CI_", "DBT_", "GH_"))
    ]:
        monkeypatch.delenv(name)
    for name, value in {**server.env(), **summary}.items():
        monkeypatch.setenv(name, value)
    patient = partial(post_comment, retries=RetryPolicy(sleep=waits.append))
    monkeypatch.setattr(comment, "post_comment", patient)
    return lambda *arguments: main(["comment", *map(str, arguments)])


def test_the_first_post_says_what_breaks_and_where(server, job, dropped, capsys):
    assert job(*dropped) == 1
    (posted,) = server.comments
    printed = capsys.readouterr()
    assert posted.body.partition("\n\n")[2] == printed.out.rstrip()
    assert "Comment created" in printed.err
    assert TOKEN not in printed.out + printed.err
    assert "drop `stg_orders.status`" in posted.body
    assert f"blob/{HEAD}/analytics/models/intermediate/int_customer_orders.sql#L7)" in posted.body
    assert "Finance team" in posted.body
    assert "fct_refunds" not in posted.body  # it reads other columns of stg_orders


def test_a_what_if_links_to_its_files(job, dropped, capsys):
    main(["simulate", dropped[0], "--drop", "shop.payments.status", "--format", "markdown"])
    assert f"blob/{HEAD}/analytics/{STAGING}/stg_payments.sql#L" in capsys.readouterr().out


def test_one_dropped_column_takes_under_25_lines(dropped, capsys):
    assert main(["impact", *dropped, "--format", "markdown"]) == 1
    lines, depth = 0, 0
    for line in capsys.readouterr().out.splitlines():
        lines += not depth
        depth += line.startswith("<details>") - line.startswith("</details>")
    assert 10 < lines < 25


def test_the_comment_is_updated_on_a_later_page(server, job, dropped, tmp_path):
    (tmp_path / "first.md").write_text("An earlier report", encoding="utf-16")
    for _ in range(120):
        server.add("Looks good", "reviewer")
    assert job(dropped[0], "--body-file", tmp_path / "first.md") == 0
    for _ in range(120):
        server.add("Looks good", "reviewer")
    assert job(*dropped, "--fail-on", "never") == 0
    (own,) = [posted for posted in server.comments if posted.body != "Looks good"]
    assert "stg_orders.status" in own.body


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 429, "headers": {"Retry-After": "3"}},
        {"status": 502},
        {"status": 502, "stored": True},
        {"status": None, "stored": True},
    ],
)
def test_a_fault_leads_to_one_comment(server, job, dropped, waits, fault):
    server.fail("POST", **fault)
    assert job(*dropped) == 1
    assert len(server.comments) == len(waits) == 1


def test_a_host_with_a_lower_limit_gets_the_findings_without_the_detail(server, job, dropped):
    server.size_limit = 2000
    assert job(*dropped) == 1
    (posted,) = server.comments
    assert "Left out to fit the size limit" in posted.body
    assert "`int_customer_orders`" in posted.body


def test_a_read_only_token_loses_neither_report_nor_gate(server, job, dropped, tmp_path, capsys):
    server.read_only = True
    assert job(*dropped) == (1 if server.github else 2)
    printed = capsys.readouterr()
    assert "stg_orders.status" in printed.out
    assert "403" in printed.err
    assert not server.github or "stg_orders.status" in (tmp_path / "summary.md").read_text("utf-8")


@pytest.mark.parametrize("content", [None, b" \n", b"\xff\x00\xfe"])
def test_a_bad_body_file_posts_nothing(server, job, tmp_path, content):
    if content:
        (tmp_path / "body.md").write_bytes(content)
    assert job("--body-file", tmp_path / "body.md") == 2
    assert server.requests == []


def test_the_actions_script_runs_the_real_command(dropped, repository):
    step = ACTION["runs"]["steps"][-1]
    with ForgeServer("github") as server:
        env = {
            **dict.fromkeys(step["env"], ""),
            **server.env(),
            "PATH": os.environ["PATH"],
            "COMMAND": str(Path(sys.executable).with_name("dbt-bcp")),
            "INPUT_STATE": str(repository.base),
            "INPUT_PROJECT_DIR": dropped[0].partition("=")[2],
            "INPUT_RENAMED": "stg_orders.status=\n",
            "INPUT_FAIL_ON": "break",
        }
        shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(shell, env=env, capture_output=True, encoding="utf-8")
        assert (done.returncode, len(server.comments)) == (1, 1), done.stderr


def test_a_tidied_branch_on_another_database_is_no_change(repository, capsys):
    edits = [
        (f"{STAGING}/stg_orders.sql", "renamed", "tidy"),
        (f"{STAGING}/stg_payments.sql", "where status", "-- no attempts\nWHERE\n    STATUS"),
        ("models/marts/fct_orders.sql", "payments.", "paid."),
        ("models/marts/fct_orders.sql", "as payments", "paid"),
        ("macros/cents_to_dollars.sql", "{% macro", "{# Exact. #}\n{% macro"),
        ("profiles.yml", "type: duckdb", "type: duckdb\n      schema: pr_7"),
        ("dbt_project.yml", '"2024-01-01"', '"2024-02-01"'),
    ]
    root = repository.branch("tidy", edits, {"SHOP_DUCKDB_PATH": "ci.duckdb"})
    assert (
        main(["impact", f"--project-dir={root}", f"--state={repository.base}", "--format=json"])
        == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert (report["changes"], report["impacts"], report["drift"]) == ([], [], ["daily_revenue"])
