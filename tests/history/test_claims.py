"""The checks of claims.py do refute false claims: here, those that would be true of a table."""

from datetime import datetime

import pytest
from msgspec.structs import replace

from dbt_bcp.propagation.propagate import propagate
from tests.history.claims import Claims
from tests.history.histories import Row, Run
from tests.history.models import configured
from tests.history.pipelines import HistoryPipeline
from tests.propagation.claims import shared_duckdb

NOW = datetime(2024, 1, 2)
GOOD, BAD = Row(1, 1, "x", NOW, 1), Row(2, None, "x", NOW, 0)


class Mislabelled(HistoryPipeline):
    def project(self, is_built=False, config=None):
        project = super().project(is_built, config)
        nodes = {
            uid: node if node.is_raw else replace(node, materialized="table", config={})
            for uid, node in project.nodes.items()
        }
        return replace(project, nodes=nodes)


def refuted(config, test, *loads):
    code = configured("select * from @t1", {"materialized": "incremental", **config})
    pipeline = Mislabelled({"mart": code})
    pipeline.add_test("origin", "mart", **test)
    history = [Run({"t1": rows}, NOW, NOW) for rows in loads]
    return [*Claims(pipeline, variants=()).refuted([history], shared_duckdb())]


@pytest.mark.parametrize(("config", "count"), [({}, 1), ({"unique_key": "a"}, 0)])
def test_a_key_that_is_appended_twice_fails_alone(config, count):
    claims = refuted(config, {"unique": "a"}, [GOOD], [GOOD])
    assert sum("failed alone" in claim for claim in claims) == count


@pytest.mark.parametrize(("column", "count"), [("b", 1), ("s", 0)])
def test_a_value_that_is_not_merged_is_a_false_alarm(column, count):
    config = {"incremental_strategy": "merge", "unique_key": "a", "merge_exclude_columns": [column]}
    claims = refuted(config, {"not_null": "b"}, [GOOD], [GOOD._replace(b=None)])
    assert sum("false alarm" in claim for claim in claims) == count


def test_a_stored_row_is_no_excuse_unless_the_outcome_says_so():
    (claim,) = refuted({"unique_key": "a"}, {"not_null": "b"}, [BAD], [GOOD])
    assert "failed alone" in claim


@pytest.fixture
def by_induction(monkeypatch):
    def resting(*arguments, **options):
        result = propagate(*arguments, **options)
        outcomes = (replace(each, rests_on=("model.shop.mart",)) for each in result.outcomes)
        return replace(result, outcomes=tuple(outcomes))

    monkeypatch.setattr("tests.history.claims.propagate", resting)


def test_a_failure_after_the_last_run_excuses_an_induction(by_induction):
    assert not refuted({"unique_key": "a"}, {"not_null": "b"}, [BAD], [GOOD])


@pytest.mark.parametrize(("key", "count"), [("a", 1), ("v", 0)])
def test_an_older_failure_excuses_all_but_the_table_s_own_key(by_induction, key, count):
    config = {"unique_key": key, "incremental_predicates": ["b = 2"]}
    replaceable = GOOD._replace(b=2)
    claims = refuted(config, {"unique": "a"}, [replaceable] * 2, [GOOD], [GOOD])
    assert sum("failed alone" in claim for claim in claims) == count
