"""`dbt-bcp check` through real dbt. Each start of dbt is slow, so a run serves many tests."""

import json
from types import SimpleNamespace

import pytest

from dbt_bcp.api.analysis import load
from dbt_bcp.api.check import check
from dbt_bcp.api.store import open_store
from dbt_bcp.checks import session
from dbt_bcp.errors import BcpError
from tests.dbt_runner import load_bad_rows


def files(root):
    """All but the warehouse and the store."""
    paths = (p for p in root.rglob("*") if p.is_file() and p.name != "warehouse.duckdb")
    return {p: p.read_bytes() for p in paths if ".dbt_bcp" not in p.parts}


@pytest.fixture(scope="module")
def run(compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    project = compiled.copy_to(folder / "project")
    before = files(project.root)
    env = {
        "PAGES": str(folder / "pages"),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": "",
        # Each of these would hide a result, if it reached dbt or dbt's log.
        "DBT_EMPTY": "true",
        "DBT_QUIET": "true",
        "DBT_FAIL_FAST": "true",
        "DBT_ENV_SECRET_PASSWORD": "warehouse",
        "DBT_ENV_SECRET_USER": "dbt",
    }
    done = project.bcp("check", "--format", "json", "--exclude", "fancy", check=False, env=env)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    return SimpleNamespace(
        project=project,
        done=done,
        report=report,
        of={test: result for result in report["results"] for test in result["tests"]},
        is_untouched=files(project.root) == before,
        pages=[json.loads(line) for line in (folder / "pages").read_text().splitlines()],
        store=open_store(project.root),
    )


def test_each_rule_has_its_own_result_whatever_happens_to_the_others(run):
    assert {test: (r["status"], r["failures"]) for test, r in run.of.items()} == {
        "positive": ("fail", 3),
        "has_id": ("pass", 0),
        "dropped_column": ("error", None),
        "one_email": ("fail", 1),
        "kind_is_set": ("fail", 1),  # of two, one is outside the window
        "clicked": ("skipped", None),
        "short_code": ("fail", 1),
        "numeric_code": ("error", None),
        "still_there": ("error", None),
        "screened_out": ("error", None),  # no row needs its join, whose table is missing
        "not_built": ("skipped", None),
        "on_plain": ("fail", 2),
    }
    assert (run.done.returncode, run.report["run"]["outcome"]) == (1, "aborted")
    assert run.report["dbt_starts"] <= 3
    assert "Checked 12 of 12" in run.done.stderr


def test_each_violation_is_announced_once_and_before_the_end(run):
    early = run.done.stderr.partition("Checked 12 of 12")[0]
    assert "violation: raw.orders has 3 rows against: total >= 0" in early
    assert early.count(" against: ") == run.done.stderr.count(" against: ") == 5


def test_scans_of_tables_are_answered_before_models_keys_and_samples(project, monkeypatch):
    heard, hear = [], session.Session._hear

    def listen(self, event):
        heard.append(event["event"])
        hear(self, event)

    monkeypatch.setattr(session.Session, "_hear", listen)
    select = "one_email on_plain kind_is_set short_code"
    check(load(project.root), select=select, announce=lambda verdict: heard.append(verdict.label))
    assert [word for word in heard if word not in ("rendered", "began", "counted")] == [
        *("raw.events", "raw.secrets", "plain"),
        *("sampled", "sampled", "quarantined"),
        *("raw.people", "sampled"),
    ]


def test_a_later_start_that_fails_loses_no_earlier_answer(project, monkeypatch):
    monkeypatch.setattr(session, "LARGEST_PLAN", 1)
    broken = {"profiles.yml": "{}"}
    result = check(
        load(project.root), select="kind_is_set one_email", announce=lambda _: project.write(broken)
    )
    assert [verdict.status for verdict in result.verdicts] == ["fail", "error"]
    assert (result.exit_status, result.run.run_id) == (2, 1)


def test_an_error_or_a_skip_says_why(run):
    assert run.of["dropped_column"]["message"].startswith('Binder Error: Referenced column "gone"')
    assert "vanished does not exist" in run.of["still_there"]["message"]
    assert "unbuilt does not exist" in run.of["not_built"]["message"]
    assert run.of["clicked"]["message"] == "raw.clicks has more rows than its max_rows of 2"


def test_the_project_is_left_as_it_was(run):
    assert run.is_untouched
    assert run.project.sql("select count(*) from raw.orders") == [(5,)]


def test_a_violation_has_a_bounded_sample_and_what_it_threatens(run):
    result = run.of["positive"]
    assert (result["models"], result["exposures"]) == (["orders"], ["board"])
    note = "{{ 1 / 0 }} é\x1b[2J"
    assert result["rows"] == [
        {"id": 2, "status": "open", "total": "-1.50", "note": note, "paid": "2024-02-29"},
        {"id": 3, "status": "open", "total": "-2.00", "note": "007", "paid": None},
    ]
    text = run.project.bcp("history", "--run", "1").stdout
    assert "FAIL raw.orders: total >= 0" in text
    assert r"é\x1b[2J" in text


def test_by_default_a_violation_is_recorded_and_aborts_or_warns_by_severity(run):
    assert run.of["short_code"]["handlers"] == ["record", "abort"]
    assert run.of["one_email"]["handlers"] == ["record", "warn"]
    assert "warning: raw.people has 1 repeated value against" in run.done.stderr
    recorded = run.store.exceptions(name=run.of["positive"]["name"]).items
    assert [row.data for row in recorded] == run.of["positive"]["rows"]


def test_without_record_no_row_is_stored(run):
    assert run.of["kind_is_set"]["rows"] == [{"day": 2, "kind": None}]
    assert run.store.exceptions(name=run.of["kind_is_set"]["name"]).total == 0


def test_masked_and_unsampled_values_appear_nowhere(run):
    rows = sorted(run.of["one_email"]["rows"], key=lambda row: row["id"])
    assert rows == [{"id": 1, "EMail": "***"}, {"id": 2, "EMail": "***"}]
    stored = repr((run.store.exceptions(), run.store.verdicts(1)))
    for secret in ("example.com", "hunter2"):
        assert secret not in run.done.output + stored


def test_quarantine_copies_every_violating_row(run):
    copied = f"select id from {run.of['positive']['quarantine']} where bcp_quarantined_at <= now()"
    assert sorted(run.project.sql(copied)) == [(2,), (3,), (4,)]
    assert run.project.sql(f"select count(*) from {run.of['on_plain']['quarantine']}") == [(2,)]
    tables = "select count(*) from duckdb_tables() where schema_name = 'main_quarantine'"
    assert run.project.sql(tables) == [(2,)]


def test_a_callable_that_raises_loses_nothing(run):
    errors = ["alerts:crash raised ValueError: no pager", "alerts:leave raised SystemExit: 0"]
    assert run.of["positive"]["handler_errors"] == errors
    assert run.pages == [[["positive"], run.of["positive"]["rows"], 1]]
    assert "paging" in run.done.stderr
    stored = {verdict.name: verdict for verdict in run.store.verdicts(1).items}
    assert stored[run.of["positive"]["name"]].handler_errors == tuple(errors)


def test_the_target_and_vars_are_those_asked_for_not_those_compiled(project):
    options = ("--target", "prod", "--vars", "{least: 2, since: 1}", "--no-store")
    selection = ("-s", "positive", "source:raw.events", "--exclude", "screened_out")
    done = project.bcp("check", *selection, *options)
    assert done.stdout.startswith("2 rules on prod: 1 failed, 1 passed.\n\nWARN raw.events")
    assert "2 rows where" in done.stdout
    assert not (project.root / ".dbt_bcp").exists()


def test_batches_threads_and_ephemerals_that_dbt_must_compile(project, monkeypatch):
    monkeypatch.setattr(session, "RESTART_SECONDS", -1)  # hand over after the first job
    monkeypatch.setattr(session, "_batches", lambda jobs: [jobs[1:], jobs[:1]])
    config = project.root / "dbt_bcp.yml"
    config.write_text(config.read_text() + "  quarantine_schema: information_schema\n")
    result = check(load(project.root), select="on_fancy on_plain one_email", threads=2)
    fancy, plain, people = result.verdicts
    assert [verdict.failures for verdict in result.verdicts] == [2, 2, 1]
    assert {row["made_by"] for row in result.rows[fancy.name]} == {"fancy"}
    # A quarantine that is refused costs neither the count nor the sample.
    assert plain.handler_errors[0].startswith("the quarantine failed: ")
    assert len(result.rows[plain.name]) == len(result.rows[people.name]) == 2


def test_a_dbt_that_cannot_start_is_one_clear_error_and_no_run(project):
    with pytest.raises(BcpError, match="does not have a target named 'nope'"):
        check(load(project.root), target="nope")
    with pytest.raises(BcpError, match="There is no program 'no-such-dbt'"):
        check(load(project.root), dbt="no-such-dbt")
    assert open_store(project.root).runs().total == 0


def test_the_sample_passes_and_then_fails_on_a_bad_row_in_one_start_each(sample):
    clean = json.loads(sample.bcp("check", "--format", "json").stdout)
    manifest = (sample.target / "manifest.json").read_bytes()
    load_bad_rows(sample, "negative_total")
    (sample.target / "manifest.json").write_bytes(manifest)
    done = sample.bcp("check", "--format", "json", check=False)
    bad = json.loads(done.stdout)
    assert (clean["run"]["outcome"], clean["dbt_starts"], bad["dbt_starts"]) == ("passed", 1, 1)
    (failed,) = [result for result in bad["results"] if result["status"] != "pass"]
    assert (done.returncode, [row["id"] for row in failed["rows"]]) == (1, [901])
    assert failed["exposures"] == ["revenue_dashboard"]
    (rule,) = open_store(sample.root).rule_histories(failing=True).items
    assert (rule.name, rule.runs, rule.failed_runs) == (failed["name"], 2, 1)
