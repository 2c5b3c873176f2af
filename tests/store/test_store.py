"""What the store keeps, and what it answers."""

from datetime import timedelta, timezone

import pytest
from msgspec.structs import replace

from dbt_bcp.errors import BcpError
from dbt_bcp.store.store import Store
from tests.store.samples import ANALYSIS, add_run, day


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / ".dbt_bcp" / "store.duckdb")


def since(store, **options):
    return {rule.name: rule.failing_since for rule in store.rule_histories(**options).items}


def test_a_missing_store_is_empty_and_stays_missing(store, tmp_path):
    pages = [store.runs(), store.verdicts(1), store.rule_histories(), store.exceptions()]
    assert [(page.items, page.total) for page in [*pages, store.scenarios()]] == [((), 0)] * 5
    assert store.run(1) is store.analysis(1) is store.scenario("x") is None
    assert (store.prune(keep=0), store.delete_scenario("x")) == (0, False)
    assert list(tmp_path.iterdir()) == []


def test_a_run_comes_back_as_it_was_stored(store):
    run, verdicts = add_run(store, 1, rows=2, a="fail", b="pass")
    assert store.run(run.run_id) == run
    assert store.verdicts(run.run_id).items == verdicts
    assert store.verdicts(run.run_id, status="pass").items == verdicts[1:]
    assert store.analysis(run.analysis_id) == ANALYSIS
    assert [(row.name, row.recorded_at, row.data) for row in store.exceptions().items] == [
        ("a", day(1), {"id": index, "total": "-5.00", "note": None}) for index in range(2)
    ]
    assert sorted(path.name for path in store.path.parent.iterdir()) == [
        ".gitignore",
        "store.duckdb",
    ]


def test_odd_values_survive(store):
    run, verdicts = add_run(store, 1, a="fail")
    row = {'it\'s "x"': "a\0b\n'; drop table runs; --", "big": 2**70, "nested": [{"é": 0.1}]}
    run = replace(run, started_at=day(2).astimezone(timezone(timedelta(hours=9))))
    run, _ = store.add_run(ANALYSIS, run, verdicts, {"a": [row]})
    (recorded,) = store.exceptions(run_id=run.run_id, name="a").items
    assert (recorded.data, recorded.recorded_at) == (row, day(2))


def test_an_equal_analysis_is_stored_once(store):
    first, other = store.add_analysis(ANALYSIS), store.add_analysis(replace(ANALYSIS, edges=()))
    assert add_run(store, 1, a="pass")[0].analysis_id == first != other


def test_a_failure_dates_from_the_first_one_since_the_rule_passed(store):
    add_run(store, 1, a="fail", b="fail", c="pass", gone="fail")
    add_run(store, 2, a="pass", b="error", c="error")
    add_run(store, 3, a="fail", b="fail", c="skipped")
    add_run(store, 4, selection="a", a="fail")
    add_run(store, 5, target="prod", a="pass", b="fail")
    assert since(store, target="dev") == {"b": day(1), "a": day(3), "c": None}
    assert since(store, target="prod", failing=True) == {"b": day(5)}
    a = store.rule_histories(target="dev", limit=1, offset=1).items[0]
    assert (a.runs, a.failed_runs, a.last_passed_at, a.checked_at) == (4, 3, day(2), day(4))


def test_a_rule_that_its_own_selection_no_longer_finds_is_not_listed(store):
    add_run(store, 1, selection="-s orders", a="fail", gone="fail")
    add_run(store, 2, selection="-s people", b="fail")
    add_run(store, 3, selection="-s orders", a="fail")
    assert since(store) == {"a": day(1), "b": day(2)}


def test_pruning_keeps_the_start_of_a_failure_and_other_targets(store):
    old, _ = add_run(store, 1, analysis=replace(ANALYSIS, edges=()), a="fail")
    add_run(store, 2, target="prod", a="pass")
    for number in (3, 4):
        latest, _ = add_run(store, number, a="fail")
    assert store.prune(keep=1, before=day(3)) == 1
    assert store.prune(keep=1) == 1
    assert [run.started_at for run in store.runs().items] == [day(4), day(2)]
    assert {row.run_id for row in store.exceptions().items} == {latest.run_id}
    assert since(store, target="dev") == {"a": day(1)}
    assert store.analysis(old.analysis_id) is None
    assert store.analysis(latest.analysis_id) == ANALYSIS
    assert store.prune(before=day(9)) == 2
    assert add_run(store, 9, a="pass")[0].run_id > latest.run_id


def test_pages(store):
    add_run(store, 1, rows=5, a="fail")
    page = store.exceptions(limit=2, offset=3)
    assert ([row.data["id"] for row in page.items], page.total, page.offset) == ([3, 4], 5, 3)
    assert store.exceptions(limit=10**30, offset=10**30).items == ()
    assert store.run(10**40) is store.run(-(10**40)) is None
    with pytest.raises(BcpError, match="negative"):
        store.runs(offset=-1)


def test_scenarios_are_named_texts(store):
    store.save_scenario("b", "old")
    saved = store.save_scenario("b", "drop: [a.b.c]\r\n# é\0")
    store.save_scenario("'a' ../x", "")
    assert store.scenario("b") == saved
    assert [scenario.name for scenario in store.scenarios().items] == ["'a' ../x", "b"]
    assert (store.delete_scenario("b"), store.delete_scenario("b")) == (True, False)
    assert store.scenario("\ud800") is None
    for name, document in ((" ", "x"), ("x", "\ud800")):
        with pytest.raises(BcpError, match="scenario needs a name"):
            store.save_scenario(name, document)
