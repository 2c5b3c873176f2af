"""`dbt-bcp history`, on a project that was never compiled."""

import json

import pytest

from dbt_bcp.api.store import open_store
from dbt_bcp.cli import main
from tests.dbt_runner import write_project
from tests.store.samples import add_run


@pytest.fixture
def history(tmp_path, capfd, monkeypatch):
    write_project(tmp_path, {})
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DBT_PROJECT_DIR", raising=False)

    def run(*words, status=0):
        assert main(["history", *words]) == status
        return "".join(capfd.readouterr())

    return run


def test_without_a_store_it_says_so_and_makes_none(history, tmp_path):
    assert "No run has been stored" in history()
    assert "for the target prod" in history("--target", "prod")
    assert history("--prune", "--keep", "0") == "Pruned 0 runs.\n"
    assert not (tmp_path / ".dbt_bcp").exists()


def test_it_shows_runs_and_since_when_a_rule_fails_and_prunes(history):
    store = open_store()
    add_run(store, 1, a="pass", b="pass")
    add_run(store, 2, a="fail", b="pass")
    add_run(store, 3, rows=2, a="fail", b="error")
    assert history("--limit", "2").splitlines() == [
        "Failing: 1 rule",
        "  shop.orders: total >= 0",
        "    failing since 2025-01-02 00:00 UTC; last passed 2025-01-01 00:00 UTC",
        "    had 2 failures in run 3; failed in 2 of 3 runs",
        "    a on dev",
        "",
        "Not known: 1 rule",
        "  shop.orders: total >= 0",
        "    last passed 2025-01-02 00:00 UTC",
        "    could not run in run 3; failed in 0 of 3 runs",
        "    b on dev",
        "",
        "The latest 2 of 3 runs",
        "  Run 3, 2025-01-03 00:00 UTC, on dev: aborted; 1 failed, 1 could not run",
        "  Run 2, 2025-01-02 00:00 UTC, on dev: aborted; 1 failed, 1 passed",
    ]
    assert "2 rows, failing since 2025-01-02 00:00 UTC\n    id=0, total=" in history("--run", "3")
    assert "- `shop.orders`: `total >= 0`" in history("--format", "markdown")
    assert history("--prune", "--keep", "1", "--older-than", "30") == "Pruned 2 runs.\n"
    report = json.loads(history("--format", "json"))
    assert (report["total_runs"], report["rules"][0]["failing_since"]) == (
        1,
        "2025-01-02T00:00:00Z",
    )
    assert "has no run 2" in history("--run", "2", status=2)


@pytest.mark.parametrize("words", [["--prune"], ["--keep", "1"]])
def test_pruning_must_be_meant(history, words):
    assert "--prune goes with --keep" in history(*words, status=2)
