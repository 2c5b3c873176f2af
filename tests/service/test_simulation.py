"""Simulations over HTTP: they agree with the command's, in words that suit the page."""

import json
import re

import pytest
from msgspec.structs import replace

from dbt_bcp.api.analysis import load
from dbt_bcp.api.migrations import simulate_migration
from dbt_bcp.api.simulate import simulate
from dbt_bcp.cli import main
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.scenario import parse_scenario
from dbt_bcp.service.routes import simulation as routes
from tests.service.serving import answer, client_for

DROP = {"events": [{"drop": "shop.orders.total"}]}
RENAME = {"events": [{"rename": "shop.orders.total", "to": "amount"}], "policy": "propagate"}
DUMP = "create table orders (id int, total int);\ncreate index by_total on orders (total);"


@pytest.fixture(scope="module")
def analysis(built_sample):
    return load(built_sample.root)


def assert_agree(result, simulation):
    report = json.loads(simulation.report("json"))
    for key in ("verdict", "summary", "complete", "unread_tables", "files"):
        assert result[key] == report[key]
    assert result["stale"]["items"] == report["stale"]
    for key in ("impacts", "unanalysed"):
        assert [each["name"] for each in result[key]["items"]] == [e["name"] for e in report[key]]


@pytest.mark.parametrize("scenario", [DROP, RENAME])
def test_the_headline_and_what_goes_stale_are_the_commands(client, analysis, scenario):
    result = answer(client.post("/api/simulation", json=scenario))
    assert_agree(result, simulate(analysis, parse_scenario(scenario)))
    assert result["skipped"][0] == "exposure.shop.revenue_dashboard"


def test_impacts_are_ordered_and_filtered_before_they_are_paged(client):
    def found(**params):
        return answer(client.post("/api/simulation", json=DROP, params=params))["impacts"]

    assert found(limit=1)["items"][0]["name"] == "stg_orders"
    assert found(limit=1, order="worst")["items"][0]["status"] == "vetoed"
    broken = found(effect="breaks", resource_type="test", limit=1)
    assert (broken["total"], broken["items"][0]["resource_type"]) == (4, "test")
    assert {i["name"] for i in found(q="FINANCE team")["items"]} == {"revenue_dashboard"}
    assert [i["name"] for i in found(q="stg_orders.sql:13")["items"]] == ["stg_orders"]


@pytest.mark.parametrize(
    ("effect", "silent", "lesser"),
    [("changes", 1, {}), ("possible", 0, {"possible": {"model": 1}})],
)
def test_only_what_is_certain_to_go_null_is_silent_and_it_counts_once(
    client, analysis, monkeypatch, effect, silent, lesser
):
    found = simulate(analysis, parse_scenario(RENAME))
    impacts = (replace(found.impacts[0], effect=effect, is_silent=True),)
    monkeypatch.setattr(routes, "simulate", lambda *_: replace(found, impacts=impacts))
    result = answer(client.post("/api/simulation?effect=silent", json=RENAME))
    assert (result["counts"], result["lesser_counts"]) == ({effect: {"model": 1}}, lesser)
    assert result["summary"].count("1 model goes silently NULL") == silent
    assert result["impacts"]["total"] == result["reached"][0]["is_silent"] == silent


@pytest.mark.parametrize(
    ("migration", "verdict"),
    [
        ({"sql": "alter table products drop column category"}, "breaks"),
        ({"sql": "alter table `products` drop `category`", "dialect": "mysql"}, "breaks"),
        ({"sql": "alter table sessions add column at date"}, "safe"),
        ({"sql": "do $$ begin perform f(); end $$;\ndrop table sessions;"}, "possible"),
        ({"sql": "drop table sessions cascade"}, "possible"),
        ({"sql": "drop index by_total", "schema_before": DUMP}, "safe"),
    ],
)
def test_a_pasted_migration_is_judged_as_its_file(
    client, analysis, migration, verdict, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "migration").write_text(migration["sql"])
    (tmp_path / "schema").write_text(DUMP)
    before = "schema" if "schema_before" in migration else None
    expected = simulate_migration(
        analysis, "migration", schema_before=before, dialect=migration.get("dialect")
    )
    result = answer(client.post("/api/simulation", json={"events": [], "migration": migration}))
    assert result["verdict"] == verdict
    assert_agree(result, expected)


def test_an_exported_migration_is_simulated_by_the_command(client, built_sample, tmp_path, capsys):
    sql = "alter table products\n  drop column category;\n"
    scenario = {"version": 1, "events": [], "migration": {"sql": sql}}
    text = client.post("/api/scenario-file/export", json=scenario).text
    assert "    alter table products\n" in text
    assert answer(client.post("/api/scenario-file/import", content=text)) == scenario
    (file := tmp_path / "scenario.yml").write_text(text)
    command = ["simulate", "--project-dir", str(built_sample.root), "--scenario", str(file)]
    assert main(command) == 1
    assert capsys.readouterr().out.startswith("2 models break.")
    (tmp_path / "other.sql").write_text(sql)
    assert main([*command, "--migration", str(tmp_path / "other.sql")]) == 2
    assert "holds a migration already" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({**DROP, "policy": "block"}, "the fallback"),
        (
            {**DROP, "policies": {"models": {"stg_orders": {"on_drop": "block"}}}},
            ", for stg_orders",
        ),
        ({**DROP, "policies": {"models": {"gone": {"on_drop": "block"}}}}, "'gone' names nothing"),
        ({"events": [*DROP["events"], {"drop": "total"}]}, "Change 2: 'total' names no column"),
        ({"events": [{"drop": "shop.orders"}]}, "is a table"),
        ({"events": [{"add_values": "shop.orders.status", "values": [[]]}]}, "values (item 1)"),
        ({"migration": {"sql": "drop table sessions cascade"}}, "the schema before it would tell"),
        ({"migration": {"sql": "alter table audit.orders drop total"}}, "paste the schema"),
        ({"migration": {"sql": "select 1", "schema_before": "select 1"}}, "check the dialect"),
        ({"migration": {"sql": " "}}, "it has no SQL"),
    ],
)
def test_messages_name_neither_flags_nor_paths(client, scenario, words):
    text = client.post("/api/simulation", json=scenario).text
    assert words in text
    assert not re.search(r"(?<!pg_dump )--[a-z]|\w\[\d|policies\.", text)


def test_the_terminal_keeps_its_own_words(client):
    scenario = {"events": [{"drop": "total"}]}
    client.post("/api/simulation", json=scenario)
    with pytest.raises(BcpError, match=r"events\[0\]"):
        parse_scenario(scenario)


def test_only_the_same_scenario_is_reused_and_only_on_request(sample):
    def files(scenario, **params):
        return answer(client.post("/api/simulation", json=scenario, params=params))["files"]

    client = client_for(sample)
    assert files(DROP) == []
    edited = files(RENAME, reuse=True)
    (sample.root / "models/marts/fct_orders.sql").write_text("select 1")
    assert files(RENAME, reuse=True) == edited != []
    assert files(RENAME) == []


def test_a_break_does_not_hide_that_another_column_is_unknown(sample):
    events = [*RENAME["events"], {"drop": "shop.orders.typo"}]
    result = answer(client_for(sample).post("/api/simulation", json={"events": events}))
    assert result["mood"] == "bad"
    assert result["notes"][0].startswith("Nothing names shop.orders.typo")


def test_there_is_no_patch_while_the_analysis_is_behind_the_files(sample):
    client, manifest = client_for(sample), sample.target / "manifest.json"
    model = sample.root / "models/marts/fct_orders.sql"
    for file, content, words in (
        (model, b"select 1", "fct_orders.sql changed since the compile"),
        (manifest, b"{", "newest files cannot be read"),
        (manifest, None, "newest files cannot be read"),
    ):
        before = file.read_bytes()
        file.write_bytes(content) if content else file.unlink()
        refusal = client.post("/api/simulation/patch", json=RENAME)
        assert (refusal.status_code, words in refusal.text) == (422, True)
        result = answer(client.post("/api/simulation", json=RENAME))
        assert (result["verdict"], result["files"], result["complete"]) == ("breaks", [], False)
        file.write_bytes(before)
    assert "amount as order_total" in client.post("/api/simulation/patch", json=RENAME).text
