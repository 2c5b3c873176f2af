"""What Health and Rules are given agrees with `history`, `why` and `skip`."""

import json

import pytest

from dbt_bcp.api.analysis import load
from dbt_bcp.api.history import history
from dbt_bcp.api.skip import skip
from dbt_bcp.api.store import open_store
from tests.cli.command import edited_manifest
from tests.service.serving import answer, client_for
from tests.service.stored import ORDERS, TEST, check, named, result, why


@pytest.fixture
def store(tmp_path):
    return open_store(path=tmp_path / "store.duckdb")


def items(client, path, **params):
    return answer(client.get(f"/api/{path}", params=params))["items"]


def test_a_rule_fails_until_it_passes_on_its_target(built_sample, store):
    client, warns = client_for(built_sample, store.path), result("w", handlers=("warn",))
    check(store, 1, result("a"), result("b"), result("c"), result("d", "pass"), warns)
    down = result("c", "error", message="down"), result("d", "skipped", message="too large")
    check(store, 2, result("b", "pass"), *down, selection="--select b c d")
    check(store, 3, result("a", "pass"), target="dev")

    assert [(t["target"], [*t["states"].values()]) for t in items(client, "targets")] == [
        ("prod", [2, 1, 1, 1, 0]),
        ("dev", [0, 0, 0, 0, 1]),
    ]
    rules = items(client, "standings")
    assert [
        (r["history"]["name"], r["state"], r["failure"] and r["failure"]["run_id"], r["message"])
        for r in rules
    ] == [
        ("a", "failing", 1, None),
        ("c", "failing", 1, "down"),
        ("w", "warning", 1, None),
        ("d", "unknown", None, "too large"),
        ("b", "recovered", 1, None),
    ]
    assert rules[-1]["failure"]["next_passed_at"] == "2025-01-02T00:00:00Z"
    assert [r.name for r in history(store=store.path).rules if r.failing_since] == ["a", "c", "w"]
    assert [(r["warned"], r["recovered"]) for r in items(client, "runs")] == [
        (0, 0),
        (0, 1),
        (1, 0),
    ]

    check(store, 10, result("b", "pass"), selection="--select b")  # no longer news
    store.prune(keep=3)
    assert [r["history"]["name"] for r in items(client, "standings", test=TEST)] == ["a", "c", "w"]
    store.prune(keep=2)  # the run in which `c` failed goes, but not the fact
    (first, _) = items(client, "standings")
    assert (first["history"]["name"], first["state"], first["failure"]) == ("c", "failing", None)


def test_each_failure_has_the_causes_of_its_own_last_trace(sample, store):
    client = client_for(sample, store.path)
    total, refund = named(sample, TEST), named(sample, "refund_is_within_order_total")
    why(store, 1, total, refund, path=("stg_orders", "fct_orders", "fct_refunds"))
    why(store, 2, refund, count=0)
    why(store, 3, refund, project="another")
    (found,) = items(client, "failures")
    assert (found["failure"]["name"], found["passed_at"]) == (TEST, None)
    assert found["nodes"] == ["model.shop.fct_orders", "model.shop.stg_orders", ORDERS]
    assert found["causes"][0]["cells"][0][0] == ["id", "1234567890123456789"]
    assert items(client, "failures", test=refund["name"]) == []

    check(store, 4, result("a"))
    assert items(client, "failures", rule="a") == [found]
    check(store, 5, result("a", "pass"))
    check(store, 6, result("a"))
    assert items(client, "failures", rule="a") == []  # that trace was of an earlier failure

    for target, has_passed in (("dev", False), ("prod", True)):
        passed = [{"unique_id": total["unique_id"], "status": "pass"}]
        run = {"results": passed, "args": {"target": target}}
        sample.write({"target/run_results.json": json.dumps(run)})
        assert bool(items(client, "failures")[0]["passed_at"]) == has_passed


def test_the_saving_is_that_of_skip_and_follows_the_last_run(sample):
    with edited_manifest(sample) as manifest:
        manifest["nodes"][named(sample, TEST)["unique_id"]]["tags"] = ["dbt_bcp_skip"]
    client = client_for(sample)
    assert answer(client.get("/api/skip"))["saving"]["seconds"] is None
    dearest = items(client, "skip/tests")[-1]["unique_id"]
    results = [{"unique_id": dearest, "status": "pass", "execution_time": 12.5}]
    sample.write({"target/run_results.json": json.dumps({"results": results})})

    expected, found = skip(load(sample.root)), answer(client.get("/api/skip"))
    report = json.loads(expected.report("json"))
    assert (found["saving"], found["saving"]["seconds"]) == (report["saving"], 12.5)
    assert "12.5 s" in found["summary"][0]
    assert items(client, "skip/tests") == report["tests"]
    assert items(client, "skip/needed") == report["held_back"]
    assert items(client, "skip/needed", tagged=True) == report["restore"]


def test_tests_on_sources_are_grouped_apart_and_keep_their_status(client):
    totals, at_source = (
        answer(client.get("/api/propagation")),
        items(client, "tests", group="at source"),
    )
    assert {(t["status"], t["nodes"][0].split(".")[0]) for t in at_source} == {("kept", "source")}
    assert totals["groups"]["at source"] == len(at_source)
    assert totals["groups"]["kept"] + len(at_source) == totals["statuses"]["kept"]
    assert all(t["nodes"][0].startswith("model.") for t in items(client, "tests", group="kept"))


@pytest.mark.parametrize(
    ("words", "name", "kind"),
    [
        ("bcp_shop_orders_total_rule", TEST, "generated test"),
        ("CASH_COLLECTED", "daily_cash_is_not_negative", "column"),
        ("aggregate cash", "daily_cash_is_not_negative", "reason"),
        ("amount_paid overpaid", "orders_are_not_overpaid", "rule"),
        ("overpaid fct_orders'", "orders_are_not_overpaid", "definition"),
    ],
)
def test_a_search_says_where_it_found_a_word(client, words, name, kind):
    found = {t["name"]: [m["kind"] for m in t["matches"]] for t in items(client, "tests", q=words)}
    assert found[name] == [kind]
